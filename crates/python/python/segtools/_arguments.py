"""What Python's arguments stand for: paths, arrays, ids and the text of flags."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError, UsageError

# A range along each axis.
Box = tuple[slice, ...]


def path(value: Any) -> str:
    if not isinstance(value, str | os.PathLike):
        raise UsageError(f"expected a path or URL, not a {type(value).__name__}; pass options as keywords")
    return str(os.path.expanduser(value))


def shape_of(box: Box) -> tuple[int, ...]:
    return tuple(part.stop - part.start for part in box)


def refuse_mask(array: Any) -> None:
    if np.ma.is_masked(array):
        raise UsageError("a masked array's mask would be ignored; pass its .filled(0)")


def checked_block(block: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """A part of a lazy array. That only claims a shape and a type, and NumPy would silently bend the part to them."""
    refuse_mask(block)
    voxels = np.asarray(block)
    if voxels.shape != shape:
        raise InputError(f"the array gave a block of shape {voxels.shape}, where {shape} was due; correct its chunks")
    if not (np.can_cast(voxels.dtype, dtype) or np.array_equal(voxels.astype(dtype), voxels)):
        raise InputError(f"the array says that it holds {dtype}, but gave a block of {voxels.dtype}; correct its dtype")
    return voxels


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
