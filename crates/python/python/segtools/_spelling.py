"""Turns Python's values into the command's words."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from . import _axes, _native, _stores, _tables
from ._arguments import id_lines, path, text
from ._arrays import BorrowedArray, LentArray, as_bytes, pass_array
from ._declarations import Command, Parameter
from ._errors import UsageError, warn
from ._stores import LentNode
from ._wording import ARGUMENT_FILE

NEEDS_PATH = (
    "{what} cannot use a Zarr store that only this Python can read. Pass its URL, with the endpoint and credentials in "
    "the environment, such as AWS_ENDPOINT_URL, or with anonymous=True; or copy it first with segtools.convert"
)


class Speller:
    """Makes the words of one call, and holds the arrays and files that some of those words stand for."""

    def __init__(self, command: Command, sources: list[Any], flags: Mapping[str, Any], files: ExitStack) -> None:
        self.command = command
        self.sources = sources
        self.flags = flags
        self.files = files
        self.is_on_plate = "labels_name" in flags or "out_name" in flags
        # What the words `memory:N` stand for.
        self.passed: list[BorrowedArray | LentArray | LentNode | list[_tables.Column]] = []
        self.are_volumes_in_memory = True

    def words(self, output: Any) -> list[str]:
        words = [self.command.command]
        for name, value in self.flags.items():
            parameter = self.command.keywords[name]
            for item in parameter.items(value):
                words.append(parameter.flag if item is True else f"{parameter.flag}={self.word(parameter, item)}")
        words += ["--", *map(self.volume, self.sources)]
        return words if output is None else [*words, path(output)]

    def word(self, parameter: Parameter, value: Any) -> str:
        if parameter.name == "intensity":
            return self.intensity(value)
        spell_argument: Any = {"ids": self.ids, "table": self.table, "named": self.named}
        if parameter.kind in spell_argument:
            return str(spell_argument[parameter.kind](parameter.name, value))
        spell: Any = {"volume": self.volume, "path": path, "dtype": dtype_name, "text": text}
        return str(spell[parameter.kind](value))

    def keep(self, passed: BorrowedArray | LentArray | LentNode | list[_tables.Column]) -> str:
        self.passed.append(passed)
        return f"memory:{len(self.passed) - 1}"

    def intensity(self, image: Any) -> str:
        names = _axes.names_with_channels(image, self.sources[0], self.flags.get("axes"))
        if not names:
            return self.volume(image)
        if not _stores.is_zarr(image):
            return self.keep_volume(self.array(image, names))
        # A store may name the axes in attributes, or in an image above the array, whose channels are never last.
        is_bare = not image.attrs and image.shape[1:] != self.sources[0].shape
        return self.keep_volume(pass_array(image, names)) if is_bare else self.volume(image)

    def volume(self, source: Any) -> str:
        if (found := _stores.location(source, "anonymous" in self.flags)) is not None:
            self.are_volumes_in_memory = False
            return found
        return self.keep_volume(self.lent_node(source) or self.array(source, _axes.names(source)))

    def keep_volume(self, volume: BorrowedArray | LentArray | LentNode) -> str:
        self.are_volumes_in_memory &= volume.is_in_memory
        return self.keep(volume)

    def lent_node(self, source: Any) -> LentNode | None:
        """None unless it is in a Zarr store, and the library can decode it."""
        if not _stores.can_lend(source):
            return None
        if (what := self.what_needs_paths()) is not None:
            raise UsageError(NEEDS_PATH.format(what=what))
        node = LentNode(source)
        if hasattr(source, "shape"):
            if not _native.can_decode(node):
                return None
            if node.may_hide_group and "voxel_size" not in self.flags:
                warn("the store begins at the array, so no group above it is read; open the image, or pass voxel_size=")
        return node

    def what_needs_paths(self) -> str | None:
        """What opens the inputs anew, or writes into them."""
        if "workers" in self.flags:
            return "workers"
        if self.is_on_plate:
            return "the fields of a plate"
        return "pyramid" if self.command.name == "pyramid" else None

    def array(self, source: Any, axis_names: Sequence[Any]) -> BorrowedArray | LentArray:
        array = pass_array(source, axis_names)
        if _stores.is_zarr(source):
            warn("only zarr-python can read this array, so its voxel size is not read; pass voxel_size= and unit=")
        elif getattr(source, "attrs", None):
            warn("the attributes of an array in memory are not read; pass voxel_size= and unit= if it has them")
        return array

    def named(self, argument: str, item: Any) -> str:
        if isinstance(item, str):
            return item
        if not (isinstance(item, tuple) and len(item) == 2 and isinstance(item[0], str)) or "=" in item[0]:
            raise UsageError(f"{argument} needs a name without = for each volume, as in {argument}={{'cell': cells}}")
        return f"{item[0]}={self.volume(item[1])}"

    def table(self, argument: str, table: Any) -> str:
        if isinstance(table, str | os.PathLike):
            return path(table)
        columns = _tables.columns(argument, table, self.flags.get("column"))
        if self.is_on_plate:
            return self.file_of(argument, columns)
        if len(set(zip(*(columns.pop(name).tolist() for name in _tables.FIELD if name in columns), strict=True))) > 1:
            raise UsageError(f"{argument} lists objects of several wells or fields; pass only this field's rows")
        return self.keep(
            [_tables.Column(name, as_bytes(values), values.dtype.name) for name, values in columns.items()]
        )

    def file_of(self, argument: str, columns: _tables.Columns) -> str:
        """Each field of a plate reads its table anew, from a file."""
        import pyarrow.parquet

        file = self.files.enter_context(tempfile.NamedTemporaryFile(prefix=ARGUMENT_FILE, suffix=f".{argument}"))
        # Windows would not let pyarrow open the file a second time.
        pyarrow.parquet.write_table(pyarrow.table(columns), file.file)
        file.flush()
        return file.name

    def ids(self, argument: str, ids: Any) -> str:
        if isinstance(ids, str | os.PathLike):
            return path(ids)
        file = self.files.enter_context(tempfile.NamedTemporaryFile(prefix=ARGUMENT_FILE, suffix=f".{argument}"))
        file.writelines(f"{line}\n".encode() for line in id_lines(argument, ids))
        file.flush()
        return file.name


def dtype_name(dtype: Any) -> str:
    return str(np.dtype(dtype).name)
