"""The commands as the library declares them. See `embedded::functions` there."""

from __future__ import annotations

import json
import keyword
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from . import _native


def keyword_of(flag: str) -> str:
    """The keyword for a flag's name, which has no dashes before it."""
    name = flag.replace("-", "_")
    return f"{name}_" if keyword.iskeyword(name) else name


@dataclass(frozen=True)
class Parameter:
    name: str
    annotation: str
    is_required: bool
    default: str | int | None
    help: str
    kind: str
    is_repeated: bool

    @property
    def flag(self) -> str:
        return f"--{self.name.rstrip('_').replace('_', '-')}"

    @property
    def is_switch(self) -> bool:
        return self.annotation == "bool"

    def items(self, value: Any) -> list[Any]:
        """The values that each get a flag. Nested lists are one array."""
        if self.kind == "named" and isinstance(value, Mapping):
            return list(value.items())
        is_flat_list = isinstance(value, list | tuple) and not any(isinstance(item, list) for item in value)
        return [item for item in value if item is not None] if self.is_repeated and is_flat_list else [value]


@dataclass(frozen=True)
class Example:
    operands: list[str]
    # The text of each keyword's values.
    keywords: dict[str, list[str]]

    @staticmethod
    def of(fields: dict[str, Any]) -> Example:
        return Example(fields["operands"], {keyword_of(flag["name"]): flag["values"] for flag in fields["flags"]})


@dataclass(frozen=True)
class Command:
    command: str
    name: str
    about: str
    inputs: list[Parameter]
    output: Parameter | None
    keywords: dict[str, Parameter]
    leading_keywords: int
    returns: str
    result_help: str
    examples: list[Example]

    @staticmethod
    def of(fields: dict[str, Any]) -> Command:
        parsed: dict[str, Any] = {
            "inputs": [Parameter(**parameter) for parameter in fields["inputs"]],
            "output": fields["output"] and Parameter(**fields["output"]),
            "keywords": {parameter["name"]: Parameter(**parameter) for parameter in fields["keywords"]},
            "examples": [Example.of(example) for example in fields["examples"]],
        }
        return Command(**fields | parsed)

    @property
    def positional(self) -> list[Parameter]:
        return [*self.inputs, self.output] if self.output else self.inputs

    @property
    def yields_objects(self) -> bool:
        return self.returns == "Iterator[Object]"

    @property
    def draws_picture(self) -> bool:
        return self.returns == "Picture"


COMMANDS = [Command.of(fields) for fields in json.loads(_native.functions())]
