"""Turns Python's arguments into the command's words, and its results into Python's values."""

from __future__ import annotations

import functools
import json
import os
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _executor, _native, _tables
from ._arguments import id_lines, location, path, plain, text, voxels
from ._axes import stated_axes
from ._errors import ARGUMENT_FILE, UsageError


@dataclass(frozen=True)
class Parameter:
    """See `Parameter` in the library's `embedded::functions`."""

    name: str
    annotation: str
    is_required: bool
    default: str | None
    help: str
    kind: str
    is_repeated: bool

    def items(self, value: Any) -> list[Any]:
        """The values that each get a flag. Nested lists are one array."""
        if self.kind == "named" and isinstance(value, Mapping):
            return list(value.items())
        is_flat_list = isinstance(value, list | tuple) and not any(isinstance(item, list) for item in value)
        return [item for item in value if item is not None] if self.is_repeated and is_flat_list else [value]


@dataclass(frozen=True)
class Command:
    """See `Function` in the library's `embedded::functions`."""

    command: str
    name: str
    about: str
    inputs: list[Parameter]
    output: Parameter | None
    keywords: dict[str, Parameter]
    returns: str
    result_help: str

    @staticmethod
    def of(fields: dict[str, Any]) -> Command:
        parameters: dict[str, Any] = {
            "inputs": [Parameter(**parameter) for parameter in fields["inputs"]],
            "output": fields["output"] and Parameter(**fields["output"]),
            "keywords": {parameter["name"]: Parameter(**parameter) for parameter in fields["keywords"]},
        }
        return Command(**fields | parameters)

    @property
    def positional(self) -> list[Parameter]:
        return [*self.inputs, self.output] if self.output else self.inputs


class Speller:
    """Makes words of values, and holds the arrays and files that some of those words stand for."""

    def __init__(self, files: ExitStack, flags: Mapping[str, Any]) -> None:
        self.files = files
        self.column = flags.get("column")
        self.is_on_plate = "labels_name" in flags or "out_name" in flags
        # An array is its bytes, its type and its axes. A table is a list of the name, bytes and type of each column.
        self.arrays: list[tuple[Any, str, str] | list[tuple[str, Any, str]]] = []

    def word(self, parameter: Parameter, value: Any) -> str:
        spell_argument: Any = {"ids": self.ids, "table": self.table, "named": self.named}
        if parameter.kind in spell_argument:
            return str(spell_argument[parameter.kind](parameter.name, value))
        spell: Any = {"volume": self.volume, "path": path, "dtype": dtype_name, "text": text}
        return spell[parameter.kind](value)

    def flags(self, parameter: Parameter, value: Any) -> list[str]:
        flag = f"--{parameter.name.rstrip('_').replace('_', '-')}"
        return [flag if item is True else f"{flag}={self.word(parameter, item)}" for item in parameter.items(value)]

    def volume(self, source: Any) -> str:
        if (found := location(source)) is not None:
            return found
        array = voxels(source)
        axes = json.dumps(stated_axes(source, array.shape))
        self.arrays.append((array.reshape(-1).view(np.uint8), array.dtype.name, axes))
        return f"memory:{len(self.arrays) - 1}"

    def named(self, argument: str, item: Any) -> str:
        if isinstance(item, str):
            return item
        if not (isinstance(item, tuple) and len(item) == 2 and isinstance(item[0], str)) or "=" in item[0]:
            raise UsageError(f"{argument} needs a name without = for each volume, as in {argument}={{'cell': cells}}")
        return f"{item[0]}={self.volume(item[1])}"

    def table(self, argument: str, table: Any) -> str:
        if isinstance(table, str | os.PathLike):
            return path(table)
        columns = _tables.columns(argument, table, self.column)
        if self.is_on_plate:
            return self.file_of(argument, columns)
        if len(set(zip(*(columns.pop(name).tolist() for name in _tables.FIELD if name in columns), strict=True))) > 1:
            raise UsageError(f"{argument} lists objects of several wells or fields; pass only this field's rows")
        self.arrays.append([(name, values.view(np.uint8), values.dtype.name) for name, values in columns.items()])
        return f"memory:{len(self.arrays) - 1}"

    def file_of(self, argument: str, columns: _tables.Columns) -> str:
        """Each field of a plate reads its table anew, from a file."""
        import pyarrow.parquet

        file = self.files.enter_context(tempfile.NamedTemporaryFile(prefix=ARGUMENT_FILE, suffix=f".{argument}"))
        pyarrow.parquet.write_table(pyarrow.table(columns), file.name)
        return file.name

    def ids(self, argument: str, ids: Any) -> str:
        if isinstance(ids, str | os.PathLike):
            return path(ids)
        file = self.files.enter_context(tempfile.NamedTemporaryFile("w", prefix=ARGUMENT_FILE, suffix=f".{argument}"))
        file.writelines(f"{line}\n" for line in id_lines(argument, ids))
        file.flush()
        return file.name


def dtype_name(dtype: Any) -> str:
    return str(np.dtype(dtype).name)


def given_flags(command: Command, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """`None` and `False` stand for a flag that is left out."""
    flags = {key: value for key, value in arguments.items() if key in command.keywords}
    flags = {key: value if command.keywords[key].kind == "dtype" else plain(value) for key, value in flags.items()}
    return {key: value for key, value in flags.items() if value is not None and value is not False}


def call(command: Command, arguments: Mapping[str, Any]) -> Any:
    """Runs a command. Its product is returned if there is nowhere to write it."""
    sources = [arguments.get(parameter.name, parameter.default) for parameter in command.inputs]
    output = arguments.get(command.output.name) if command.output else None
    flags = given_flags(command, arguments)
    flags.pop("quiet", None)
    # An array in memory is quick, and silent unless asked.
    is_quick = output is None and all(location(source) is None for source in sources)
    quiet = bool(arguments.get("quiet", is_quick))
    launch = None
    if (executor := flags.pop("executor", None)) is not None:
        flags = given_flags(command, {"workers": _executor.slots(executor), "threads": 1}) | flags
        launch = functools.partial(_executor.Workers, executor)

    with ExitStack() as files:
        speller = Speller(files, flags)
        words = [command.command]
        for key, value in flags.items():
            words += speller.flags(command.keywords[key], value)
        words += ["--", *map(speller.volume, sources)]
        if output is not None:
            words.append(path(output))
        kind, value = _native.call(words, speller.arrays, quiet, launch)
    if kind == "report":
        return json.loads(value)
    return value if kind == "table" else value.view(kind)
