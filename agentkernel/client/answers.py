"""Answering the host's questions with the user's tools, hooks, schema and variables."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol, assert_never
from weakref import WeakValueDictionary

import msgspec

from agentkernel.client import hooks, values
from agentkernel.client.attachment import Attachment
from agentkernel.client.hooks import AfterToolCallEvent, Agent, BeforeToolCallEvent, ToolUse
from agentkernel.client.memory import Memory
from agentkernel.client.outputs import Output
from agentkernel.client.state import State
from agentkernel.client.tools import OfferedTool, as_answer
from agentkernel.client.waiting import call_out, offload, own_loop
from agentkernel.errors import InvalidInputError, NotFoundError
from agentkernel.protocol import commands, messages
from agentkernel.turns import Turn


class Namespace(Protocol):
    """A notebook's variables. Each method raises while the notebook is busy with other work."""

    def describe(self, own_turn: bool) -> dict[str, str]: ...

    def news(self, digests: dict[str, str], own_turn: bool) -> messages.NotebookNews: ...

    def get(self, name: str, own_turn: bool) -> object: ...


class Answers:
    def __init__(self, attachment: Attachment, state: State) -> None:
        self._attachment = attachment
        self.agent = Agent(state, Memory(attachment), {})
        self.tools: dict[str, OfferedTool] = {}
        self.hooks: dict[str, list[Callable[..., Any]]] = {}
        self.namespace: Namespace | None = None
        # By id. Each lasts as long as the call that expects it.
        self.outputs = WeakValueDictionary[str, Output]()
        # An async client's own, where its tools run even in a turn that another client started.
        self._loop = own_loop()
        attachment.answer, attachment.on_idle = self._answer, self.agent.scratch.clear

    async def offer(self) -> None:
        """Tell the host what this client answers for."""
        offer = commands.Offer(
            tools=[tool.definition for tool in self.tools.values()],
            hooks=msgspec.convert(list(self.hooks), list[commands.HookName]),
            variables=self.namespace is not None,
            validates=self.agent.state._schema is not None,
        )
        if offer != self._attachment.offered:
            await self._attachment.offer(offer)

    async def _answer(self, ask: messages.Ask) -> Any:
        question, own_turn = ask.question, ask.request is not None
        match question:
            case messages.CallTool():
                return await self._call_tool(question)
            case messages.CheckOutput():
                return await offload(self.outputs[question.id].fault_of, question.answer)
            case messages.CallHook():
                return await self._call_hooks(question)
            case messages.ValidateState():
                return await offload(self.agent.state._checked, question.name, question.value)
            case messages.DescribeVariables() if self.namespace:
                return self.namespace.describe(own_turn)
            case messages.FetchVariable() if self.namespace:
                value = self.namespace.get(question.name, own_turn)
                values.pack(question.name, value, self._attachment.transfer_file(question.file))
                return values.fingerprint(question.name, value)
            case messages.ReadNews() if self.namespace:
                return self.namespace.news(question.digests, own_turn)
            case (
                messages.DescribeVariables()
                | messages.FetchVariable()
                | messages.ReadCells()
                | messages.EditCells()
                | messages.ReadNews()
            ):
                raise NotFoundError("This client has no notebook.")
            case messages.ReadContext():
                return self._attachment.context
        assert_never(question)

    async def _call_tool(self, call: messages.CallTool) -> str | messages.Illustrated:
        if call.name not in self.tools:
            raise NotFoundError(f"The tool {call.name} is no longer offered.")
        invoke = self.tools[call.name].invoke
        return await offload(
            as_answer, await call_out(invoke, call.input, self.agent, loop=self._loop)
        )

    async def _call_hooks(self, call: messages.CallHook) -> dict[str, Any]:
        fields = dict(call.fields)
        for name, kind in (("tool", ToolUse), ("turn", Turn)):
            if name in fields:
                fields[name] = msgspec.convert(fields[name], kind)
        event = hooks.EVENTS[call.event](self.agent, **fields)
        for hook in self.hooks.get(call.event, []):
            verdict = await call_out(hook, event, loop=self._loop)
            if verdict is False and isinstance(event, BeforeToolCallEvent):
                event.deny(event.denied or "")
        if isinstance(event, BeforeToolCallEvent):
            return {"input": event.tool.input, "denied": event.denied}
        return {"result": str(event.result)} if isinstance(event, AfterToolCallEvent) else {}


def tool_table(functions: Iterable[Callable[..., Any]]) -> dict[str, OfferedTool]:
    table: dict[str, OfferedTool] = {}
    for offered in map(OfferedTool, functions):
        if table.setdefault(offered.name, offered) is not offered:
            raise InvalidInputError(f"Two tools are named {offered.name!r}. Rename one.")
    return table


def hook_table(functions: Iterable[Callable[..., Any]]) -> dict[str, list[Callable[..., Any]]]:
    table: dict[str, list[Callable[..., Any]]] = {}
    for hook in functions:
        for event in hooks.events_of(hook):
            table.setdefault(event, []).append(hook)
    return table
