"""Single values and files that the host hands in or asks for. A failure is returned, in words."""

from .. import runtime, values, workspace
from ..describe import session_variables
from ..rpc import Reply
from . import inbox
from .chunks import CHUNK_SIZE, name_of, pieces
from .outbox import Outbox
from .placing import Placing


def bind(name: str, file: str) -> str | None:
    try:
        runtime.current().namespace[name] = values.load(inbox.path_of(file), trust=True)
    except values.UnreadableError as error:
        return str(error)
    finally:
        inbox.discard([file])
    return None


def send(name: str, socket: str | None) -> Reply:
    variables = session_variables()
    with Outbox(socket) as outbox:
        if name not in variables:
            return outbox.reply({"others": list(variables)})
        try:
            content = values.plain_or_pickled(variables[name])
        except values.UnpicklableError as error:
            return outbox.reply({"failure": str(error)})
        for part in filter(len, content):
            for piece in map(bytes, pieces(memoryview(part).cast("B"))):
                outbox.send(name_of(piece), piece)
        return outbox.reply({})


def upload(path: str, file: str) -> str | None:
    target = runtime.current().top / path
    try:
        if target.is_dir():
            return "a folder has that name"
        with inbox.path_of(file).open("rb") as source:
            content = iter(lambda: source.read(CHUNK_SIZE), b"")
            Placing().write(f"workspace/{path}", content, 0o644, None)
        workspace.current().refresh()
    except OSError as error:
        return error.strerror
    finally:
        inbox.discard([file])
    return None
