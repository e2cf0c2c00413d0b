"""What Python's arguments stand for: paths, arrays, ids and the text of flags."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import UsageError, warn


def path(value: Any) -> str:
    if not isinstance(value, str | os.PathLike):
        raise UsageError(f"expected a path or URL, not a {type(value).__name__}; pass options as keywords")
    return str(os.path.expanduser(value))


def location(source: Any) -> str | None:
    """The path or URL of a source, unless it lives in memory."""
    if isinstance(source, str | os.PathLike):
        return path(source)
    store = getattr(source, "store", None)
    store = getattr(store, "_store", store)
    if store is None or not hasattr(source, "path"):
        return None
    if hasattr(store, "fs"):
        root = store.fs.unstrip_protocol(store.path)
    else:
        root = getattr(store, "root", None) or getattr(store, "path", None)
    return None if root is None or str(root).startswith("memory://") else f"{root}/{source.path}".rstrip("/")


def voxels(source: Any) -> NDArray[Any]:
    """A source that is not stored, in C order and this machine's byte order."""
    if np.ma.is_masked(source):
        raise UsageError("a masked array's mask would be ignored; pass its .filled(0)")
    if hasattr(source, "__dask_graph__"):
        warn("a dask array is computed whole, in memory; save a large one with to_zarr, and pass the path")
    elif getattr(source, "attrs", None):
        warn("the attributes of an array in memory are not read; pass voxel_size= and unit= if it has them")
    array = np.asarray(source)
    if array.dtype.kind not in "biuf" or array.ndim == 0:
        raise UsageError(f"expected a path, a URL or an array of numbers, not this {type(source).__name__}")
    return np.ascontiguousarray(array, array.dtype.newbyteorder("="))


def id_text(argument: str, value: Any) -> str:
    if isinstance(value := plain(value), bool):
        raise UsageError(
            f"{argument} holds True and False, not ids; pass the rows that they pick, as in "
            f"{argument}=df[df.voxels > 9]"
        )
    if isinstance(value, Iterable) and not isinstance(value, str):
        raise UsageError(f"{argument} must be a flat list of ids; for those in an array, pass np.unique(array)")
    return text(value)


def id_lines(argument: str, ids: Any) -> Iterator[str]:
    """The lines of an id file for one id or several, or for a table with a `label` column."""
    names = getattr(ids, "column_names", getattr(ids, "columns", None))
    if names is None:
        yield "label"
        values = ids.to_pylist() if hasattr(ids, "to_pylist") else ids
        yield from (id_text(argument, value) for value in (values if isinstance(values, Iterable) else [values]))
        return
    if "label" not in names:
        raise UsageError(f"{argument} is a table without a 'label' column; name the column of ids so")
    names = [name for name in ["label", "t", "c", "well", "field"] if name in names]
    yield ",".join(names)
    yield from map(text, zip(*(np.asarray(ids[name]).tolist() for name in names), strict=True))


def plain(value: Any) -> Any:
    """Python's own value for a NumPy scalar, or an array without axes."""
    return np.asarray(value).item() if getattr(value, "shape", None) == () else value


def text(value: Any) -> str:
    if isinstance(value := plain(value), str | os.PathLike):
        return str(os.fspath(value))
    if isinstance(value, slice):
        if value.step not in (None, 1):
            raise UsageError("a roi cannot have a step")
        return ":".join("" if end is None else str(end) for end in (value.start, value.stop))
    return ",".join(map(text, value)) if isinstance(value, Iterable) else str(value)
