"""Writes src/protocol.ts from the Python types. Run it after any change to the protocol."""

import json
from pathlib import Path
from typing import Any

from msgspec import inspect

from agentkernel import wording
from agentkernel.events import AnyEvent
from agentkernel.markup.turns import TURN
from agentkernel.protocol import version
from agentkernel.protocol.commands import Command
from agentkernel.protocol.messages import FromHost

TARGET = Path(__file__).parent / "src" / "protocol.ts"
_HEADER = "// Generated from the Python types by protocol_types.py. Do not edit.\n"
_SCALARS = {
    inspect.AnyType: "unknown",
    inspect.BoolType: "boolean",
    inspect.BytesType: "string",  # base64
    inspect.FloatType: "number",
    inspect.IntType: "number",
    inspect.NoneType: "null",
    inspect.StrType: "string",
}


class Declarations:
    """Names types in TypeScript, and collects an interface for each struct that it meets."""

    def __init__(self) -> None:
        self.interfaces: dict[type, str] = {}

    def of(self, annotation: Any) -> str:
        return self._name(inspect.type_info(annotation))

    def command(self, command: type[Command[Any]]) -> str:
        info = inspect.type_info(command)
        assert isinstance(info, inspect.StructType)
        fields = self._fields(info, defaults_optional=True)
        params = f"{{ {'; '.join(fields)} }}" if fields else "Record<string, never>"
        result = self.of(command.result_type())
        return f"  {json.dumps(info.tag)}: {{ params: {params}; result: {result} }};\n"

    def _name(self, info: inspect.Type) -> str:
        match info:
            case inspect.LiteralType():
                return " | ".join(json.dumps(value) for value in info.values)
            case inspect.UnionType():
                return " | ".join(dict.fromkeys(map(self._name, info.types)))
            case inspect.ListType():
                return f"Array<{self._name(info.item_type)}>"
            case inspect.TupleType():
                return f"[{', '.join(map(self._name, info.item_types))}]"
            case inspect.DictType():
                return f"Record<string, {self._name(info.value_type)}>"
            case inspect.StructType():
                return self._declare(info)
        return _SCALARS[type(info)]

    def _declare(self, info: inspect.StructType) -> str:
        if info.cls not in self.interfaces:
            tag = [f"{info.tag_field}: {json.dumps(info.tag)}"] if info.tag else []
            omitted = info.cls.__struct_config__.omit_defaults
            body = "".join(f"  {line};\n" for line in tag + self._fields(info, omitted))
            self.interfaces[info.cls] = f"export interface {info.cls.__name__} {{\n{body}}}\n"
        return info.cls.__name__

    def _fields(self, info: inspect.StructType, defaults_optional: bool) -> list[str]:
        return [
            f"{field.encode_name}{'?' if defaults_optional and not field.required else ''}: "
            + self._name(field.type)
            for field in info.fields
        ]


def generate() -> str:
    types = Declarations()
    commands = "".join(types.command(command) for command in Command.__subclasses__())
    roots = [
        f"export const PROTOCOL = {version.CURRENT};\n",
        f"export const TURN_TYPE = {json.dumps(TURN)};\n",
        "export const CALLS: Partial<Record<string, [toDo: string, done: string]>> = "
        f"{json.dumps(wording.CALLS, indent=2)};\n",
        f"export interface Commands {{\n{commands}}}\n",
        f"export type AnyEvent = {types.of(AnyEvent)};\n",
        f"export type FromHost = {types.of(FromHost)};\n",
    ]
    return "\n".join([_HEADER, *roots, *sorted(types.interfaces.values())])


if __name__ == "__main__":
    TARGET.write_text(generate(), encoding="utf-8", newline="\n")
