"""Which function serves which command."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from agentkernel.errors import InvalidInputError
from agentkernel.host.commands import (
    attachment,
    cells,
    comparing,
    conversation,
    exploring,
    files,
    lifecycle,
    mcp,
    memory,
    notebooks,
    queries,
    review,
    running,
    state,
    travel,
    values,
)
from agentkernel.host.commands.call import Call
from agentkernel.protocol import commands as c

R = TypeVar("R")

_HANDLERS: dict[type, Callable[[Call, Any], Awaitable[Any]]] = {
    c.Configure: attachment.configure,
    c.Offer: attachment.offer,
    c.Close: attachment.close,
    c.Interrupt: running.interrupt,
    c.Steer: running.steer,
    c.Choose: attachment.choose,
    c.Approve: running.approve,
    c.AskAgain: running.ask_again,
    c.AgreeToServers: mcp.agree,
    c.RecordCommand: attachment.record_command,
    c.Rename: lifecycle.rename,
    c.Describe: queries.describe,
    c.Survey: queries.survey,
    c.Watch: queries.watch,
    c.Turns: queries.turns,
    c.GetTurn: queries.one_turn,
    c.LayOutTurn: cells.lay_out_turn,
    c.DrawTurn: cells.draw_turn,
    c.CodeOfTurn: cells.code_of_turn,
    c.Timeline: queries.tree,
    c.Recall: queries.recall,
    c.Delivered: queries.delivered,
    c.Run: running.run,
    c.Undo: travel.undo,
    c.Redo: travel.redo,
    c.Checkout: travel.checkout,
    c.Fork: travel.fork,
    c.Explore: exploring.explore,
    c.ReadApproaches: exploring.read,
    c.Explorations: exploring.explorations,
    c.Keep: exploring.keep,
    c.Reset: travel.reset,
    c.Compare: comparing.diff,
    c.CompareValues: comparing.compare,
    c.GetContents: files.contents,
    c.Glance: values.glance,
    c.ViewValue: values.view,
    c.ImportedCells: queries.imported_cells,
    c.Workspace: files.workspace,
    c.ReadFile: files.read_file,
    c.Upload: files.upload,
    c.Apply: files.apply,
    c.GetReview: review.review,
    c.ReviewCells: review.cells,
    c.Accept: review.accept,
    c.Reject: review.reject,
    c.Revert: review.revert,
    c.Pull: files.pull,
    c.Pause: lifecycle.pause,
    c.Restore: lifecycle.restore,
    c.Delete: lifecycle.delete,
    c.Collect: lifecycle.collect,
    c.Verify: lifecycle.verify,
    c.Seed: state.seed,
    c.GetState: state.get,
    c.SetState: state.put,
    c.GetStateText: state.get_text,
    c.SetStateText: state.put_text,
    c.ListMemory: memory.items,
    c.Remember: memory.remember,
    c.Forget: memory.forget,
    c.Messages: conversation.messages,
    c.Compact: conversation.compact,
    c.End: conversation.end,
    c.Inspect: conversation.inspect,
    c.TakeSnapshot: conversation.take_snapshot,
    c.LoadSnapshot: conversation.load_snapshot,
    c.Export: notebooks.export,
    c.Import: notebooks.start_from,
}


async def dispatch(call: Call, command: c.Command[R]) -> R:
    if type(command) not in _HANDLERS:
        raise InvalidInputError("This connection already has its session.")
    if not isinstance(command, c.Close):
        call.session.check_open()
    if isinstance(command, c.GetState | c.SetState) and call.peer in call.session.relayed:
        # The tool or the hook that sent this is at work for an approach.
        call = Call(call.host, *call.session.relayed[call.peer])
    if call.peer.profile is None:
        await call.host.profiles.follow_kernels()
    try:
        result: R = await _HANDLERS[type(command)](call, command)
        return result
    finally:
        call.host.timers.schedule(call.session)
