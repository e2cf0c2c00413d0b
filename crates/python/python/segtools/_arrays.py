"""Passes an array to the library without a copy of the whole: as its own memory, or a box at a time."""

import json
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arguments import checked_block, refuse_mask, shape_of
from ._axes import stated_axes
from ._dask import DaskBoxes
from ._errors import UsageError


@dataclass(frozen=True)
class BorrowedArray:
    """One in C order and this machine's byte order. See `array` in the library's `embedded`."""

    bytes: NDArray[np.uint8]
    dtype: str
    axes: str
    is_in_memory = True


class LentArray:
    """Any other, of which the library's threads ask for boxes. See `lent_array` in the library's `embedded`."""

    def __init__(self, array: Any, axes: str, chunks: list[int] | None) -> None:
        self.shape = array.shape
        self.native_dtype = numpy_dtype(array).newbyteorder("=")
        self.dtype = self.native_dtype.name
        self.axes = axes
        self.chunks = chunks
        self.is_in_memory = isinstance(array, np.ndarray)
        self.boxes = DaskBoxes(array) if is_dask(array) else array
        # Many readers of files keep a position in them, and so cannot serve two threads at once.
        suits_threads = self.is_in_memory or is_dask(array)
        self.lock: AbstractContextManager[Any] = nullcontext() if suits_threads else threading.Lock()

    def read_box(self, starts: list[int], stops: list[int]) -> NDArray[np.uint8]:
        """A box may reach beyond the array's end."""
        box = tuple(map(slice, starts, stops))
        inside = tuple(map(slice, starts, map(min, stops, self.shape)))
        with self.lock:
            voxels = checked_block(self.boxes[inside], shape_of(inside), self.native_dtype)
        if inside != box:
            padded = np.zeros(shape_of(box), self.native_dtype)
            padded[tuple(map(slice, voxels.shape))] = voxels
            voxels = padded
        return as_bytes(np.ascontiguousarray(voxels, self.native_dtype))


def pass_array(source: Any, names: Sequence[Any]) -> BorrowedArray | LentArray:
    """`names` are those of its axes, as far as they are known."""
    array = unwrapped(source)
    if numpy_dtype(array).kind not in "biuf" or len(array.shape) == 0:
        raise UsageError(f"expected a path, a URL or an array of numbers, not this {type(source).__name__}")
    if np.isnan(array.shape).any():
        raise UsageError("the array's chunks have unknown sizes; pass its .compute_chunk_sizes()")
    axes = json.dumps(stated_axes(source, array.shape, names))
    if isinstance(array, np.ndarray) and array.flags.c_contiguous and array.dtype.isnative:
        return BorrowedArray(as_bytes(array), array.dtype.name, axes)
    return LentArray(array, axes, chunks_of(array))


def as_bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    return array.reshape(-1).view(np.uint8)


def is_dask(array: Any) -> bool:
    return hasattr(array, "__dask_graph__") and hasattr(array, "numblocks")


def unwrapped(source: Any) -> Any:
    """A NumPy array if the voxels are in memory, and else something that slices give boxes of."""
    if hasattr(source, "coords") and hasattr(source, "variable"):
        # An xarray loads all its voxels if it is asked for `data`, unless Dask holds them.
        is_lazy = source.chunks is None and not getattr(source.variable, "_in_memory", False)
        source = source.variable if is_lazy else source.data
    if hasattr(source, "translate_to"):
        # TensorStore's indices need not start at 0.
        source = source.translate_to[0]
    if isinstance(source, np.ndarray) or not can_be_sliced(source):
        refuse_mask(source)
        return np.asarray(source)
    return source


def can_be_sliced(source: Any) -> bool:
    try:
        numpy_dtype(source)
    except (AttributeError, TypeError):
        return False
    return hasattr(source, "shape") and hasattr(source, "__getitem__")


def numpy_dtype(array: Any) -> np.dtype[Any]:
    dtype: np.dtype[Any] = np.dtype(getattr(array.dtype, "numpy_dtype", array.dtype))
    return dtype


def chunks_of(array: Any) -> list[int] | None:
    """The shape that is decoded or computed as a whole, if the array says. Of irregular chunks, the largest."""
    chunks = getattr(array, "chunks", None)
    if hasattr(array, "chunk_layout"):
        chunks = array.chunk_layout.read_chunk.shape
    elif chunks is None and hasattr(array, "encoding"):
        # An xarray that is not loaded remembers those of its file.
        chunks = [array.encoding.get("preferred_chunks", {}).get(name) for name in array.dims]
    if not isinstance(chunks, Sequence) or len(chunks) != len(array.shape) or None in chunks:
        return None
    return [max(1, int(min(np.max(lens), length))) for lens, length in zip(chunks, array.shape, strict=True)]
