"""Turns Python's arguments into the command's words, and its results into Python's values."""

import functools
import json
import os
import tempfile
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from . import _executor, _native
from ._errors import UsageError

IN_MEMORY = "memory:"
VOLUMES = {"mask", "exclude_mask", "intensity", "image"}
REPEATED = {"mask", "exclude_mask", "intensity_channel", "cluster_arg"}


def location(source: Any) -> str | None:
    """The path or URL of a source, unless it lives in memory."""
    if isinstance(source, str | os.PathLike):
        return os.fspath(source)
    store = getattr(source, "store", None)
    store = getattr(store, "_store", store)
    if store is None or not hasattr(source, "path"):
        return None
    if hasattr(store, "fs"):
        root = store.fs.unstrip_protocol(store.path)
    else:
        root = getattr(store, "root", None) or getattr(store, "path", None)
    return None if root is None else f"{root}/{source.path}".rstrip("/")


def text(value: Any) -> str:
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    if isinstance(value, slice):
        if value.step not in (None, 1):
            raise UsageError("a roi cannot have a step")
        return ":".join("" if end is None else str(end) for end in (value.start, value.stop))
    if isinstance(value, np.generic):
        return str(value.item())
    return ",".join(map(text, value)) if isinstance(value, Iterable) else str(value)


def call(command: str, sources: list[Any], outputs: list[Any], options: Mapping[str, Any]) -> Any:
    """Runs a command. An output of `IN_MEMORY` is returned."""
    arrays: list[tuple[Any, str, list[int]]] = []

    def name(source: Any) -> str:
        if (found := location(source)) is not None:
            return found
        array = np.asarray(source)
        array = np.ascontiguousarray(array, array.dtype.newbyteorder("="))
        arrays.append((array.reshape(-1).view(np.uint8), array.dtype.name, list(array.shape)))
        return f"{IN_MEMORY}{len(arrays) - 1}"

    flags = {key: value for key, value in options.items() if value is not None and value is not False}
    executor, launch = flags.pop("executor", None), None
    if executor is not None:
        flags = {"workers": _executor.slots(executor), "threads": 1} | flags
        launch = functools.partial(_executor.Workers, executor)
    # An array in memory is quick, and silent unless asked.
    quiet = options.get("quiet", IN_MEMORY in outputs and all(location(source) is None for source in sources))
    with tempfile.NamedTemporaryFile("w") as keep, tempfile.NamedTemporaryFile("w") as drop:
        for key, file in [("keep_ids", keep), ("drop_ids", drop)]:
            if not isinstance(flags.get(key, ""), str | os.PathLike):
                print("label", *map(text, flags[key]), sep="\n", file=file, flush=True)
                flags[key] = file.name
        if "dtype" in flags:
            flags["dtype"] = np.dtype(flags["dtype"]).name
        words = [command]
        for key, value in flags.items():
            flag = f"--{key.replace('_', '-')}"
            for item in value if key in REPEATED and isinstance(value, list | tuple) else [value]:
                if item is not None:
                    words.append(flag if item is True else f"{flag}={name(item) if key in VOLUMES else text(item)}")
        words += ["--", *map(name, sources), *(text(output) for output in outputs if output is not None)]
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
