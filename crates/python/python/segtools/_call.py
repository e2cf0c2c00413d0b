"""Turns Python's arguments into the command's words, and its results into Python's values."""

import functools
import json
import os
import tempfile
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _executor, _native
from ._arguments import id_lines, location, path, plain, text, voxels

IN_MEMORY = "memory:"
VOLUMES = {"mask", "exclude_mask", "intensity", "image"}
PATHS = {"work", "table", "keep_ids", "drop_ids"}
REPEATED = {"mask", "exclude_mask", "intensity_channel", "cluster_arg"}


def or_memory(output: Any) -> Any:
    return IN_MEMORY if output is None else output


def is_several(key: str, value: Any) -> bool:
    """Whether a keyword has a list of values. Nested lists are one array."""
    return key in REPEATED and isinstance(value, list | tuple) and not any(isinstance(item, list) for item in value)


def call(command: str, sources: list[Any], outputs: list[Any], options: Mapping[str, Any]) -> Any:
    """Runs a command. An output of `IN_MEMORY` is returned."""
    arrays: list[tuple[Any, str, list[int]]] = []

    def name(source: Any) -> str:
        if (found := location(source)) is not None:
            return found
        array = voxels(source)
        arrays.append((array.reshape(-1).view(np.uint8), array.dtype.name, list(array.shape)))
        return f"{IN_MEMORY}{len(arrays) - 1}"

    outputs = [path(output) for output in outputs if output is not None]
    flags = {key: value if key == "dtype" else plain(value) for key, value in options.items()}
    flags = {key: value for key, value in flags.items() if value is not None and value is not False}
    executor, launch = flags.pop("executor", None), None
    if executor is not None:
        flags = {"workers": _executor.slots(executor), "threads": 1} | flags
        launch = functools.partial(_executor.Workers, executor)
    # An array in memory is quick, and silent unless asked.
    quiet = options.get("quiet", IN_MEMORY in outputs and all(location(source) is None for source in sources))
    with tempfile.NamedTemporaryFile("w") as keep, tempfile.NamedTemporaryFile("w") as drop:
        for key, file in [("keep_ids", keep), ("drop_ids", drop)]:
            if not isinstance(flags.get(key, ""), str | os.PathLike):
                print(*id_lines(flags[key]), sep="\n", file=file, flush=True)
                flags[key] = file.name
        if "dtype" in flags:
            flags["dtype"] = np.dtype(flags["dtype"]).name
        words = [command]
        for key, value in flags.items():
            flag = f"--{key.replace('_', '-')}"
            spell = name if key in VOLUMES else path if key in PATHS else text
            for item in value if is_several(key, value) else [value]:
                if item is not None:
                    words.append(flag if item is True else f"{flag}={spell(item)}")
        words += ["--", *map(name, sources), *outputs]
        kind, value = _native.call(words, arrays, bool(quiet), launch)
    if kind == "table":
        import pyarrow

        table = pyarrow.table(dict(value[0]))
        # No cell is ever null, as the schema of a Parquet table says too.
        fields = [field.with_nullable(False) for field in table.schema]
        return table.cast(pyarrow.schema(fields, metadata={"unit": value[1] or "voxel"}))
    return json.loads(value) if kind == "report" else value.view(kind)


def call_through_disk(command: str, sources: list[Any], out: Any, options: Mapping[str, Any]) -> Any:
    """Runs a command whose stages need a work folder. Without `out`, its result is read back from a temporary one."""
    if out is not None:
        return call(command, sources, [out], options)
    with tempfile.TemporaryDirectory() as folder:
        call(command, sources, [f"{folder}/out.zarr"], {"quiet": True, "codec": "none", **options})
        return call("convert", [f"{folder}/out.zarr"], [IN_MEMORY], {"quiet": True})
