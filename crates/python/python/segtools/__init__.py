"""Exact, fast post-processing of segmentations that are too large for memory.

Each function is the command of the same name, and its keywords are that command's flags: see `segtools label --help`.
A source is a path, a URL, a `zarr.Array` or a NumPy array. Given an output path, a function returns the command's
report as a dict; without one, it returns the result in memory. `executor=` takes a `dask.distributed.Client` or a
`concurrent.futures.Executor` whose workers see the same files.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native, _options
from ._call import IN_MEMORY, call, call_through_disk
from ._errors import (
    ClusterError,
    Error,
    InputError,
    MemoryLimitError,
    RefusedError,
    SegtoolsWarning,
    StorageError,
    UsageError,
)
from ._options import Path, Report, Source

if TYPE_CHECKING:
    from typing_extensions import Unpack

__version__: str = _native.__version__
__all__ = [
    "ClusterError",
    "Error",
    "InputError",
    "MemoryLimitError",
    "RefusedError",
    "SegtoolsWarning",
    "StorageError",
    "UsageError",
    "apply_field",
    "cleanup",
    "connected_ids",
    "convert",
    "demo",
    "distance",
    "fill_holes",
    "filter",
    "info",
    "label",
    "measure",
    "merge",
    "preview",
    "pyramid",
    "status",
    "stitch",
]


def label(src: Source, out: Path | None = None, **options: Unpack[_options.Label]) -> Any:
    """Finds connected objects, numbered as `scipy.ndimage.label` numbers them. The default connectivity is full."""
    has_own_output = options.get("no_merge") or options.get("labels_name")
    return call("label", [src], [out if has_own_output else out or IN_MEMORY], options)


def merge(work: Path, out: Path, **options: Unpack[_options.Merge]) -> Report:
    """Joins the blocks that `label(..., no_merge=True)` left in a work folder into a label image."""
    return call("merge", [work], [out], options)


def measure(labels: Source, table: Path | None = None, **options: Unpack[_options.Measure]) -> Any:
    """Measures every object. Without `table`, returns a `pyarrow.Table`, which pandas and polars take as it is."""
    if table is not None or not any(map(options.get, ["executor", "cluster", "submit", "work", "labels_name"])):
        return call("measure", [labels], [table or IN_MEMORY], options)
    import os
    import tempfile

    import pyarrow.parquet

    # The work folder lies beside the table, where workers must be able to reach it.
    with tempfile.TemporaryDirectory(prefix="segtools-", dir=os.getcwd()) as folder:
        call("measure", [labels], [f"{folder}/table.parquet"], options)
        return pyarrow.parquet.read_table(f"{folder}/table.parquet")


def filter(labels: Source, out: Path | None = None, **options: Unpack[_options.Filter]) -> Any:
    """Keeps the objects that pass every given test. `keep_ids` and `drop_ids` are files, or the ids themselves."""
    return call("filter", [labels], [out or IN_MEMORY], options)


def fill_holes(labels: Source, out: Path | None = None, **options: Unpack[_options.Convert]) -> Any:
    """Fills each enclosed piece of background that touches exactly one label."""
    return call("fill-holes", [labels], [out or IN_MEMORY], options)


def stitch(
    labels: Source, out: Path | None = None, *, tile_shape: Sequence[int], **options: Unpack[_options.Stitch]
) -> Any:
    """Joins ids that are local to each tile, where they are each other's best match across a seam."""
    return call("stitch", [labels], [out or IN_MEMORY], {"tile_shape": tile_shape, **options})


def distance(src: Source, out: Path | None = None, **options: Unpack[_options.Distance]) -> Any:
    """The exact physical distance from the foreground to the nearest background, as float32."""
    return call_through_disk("distance", [src], out, options)


def apply_field(
    image: Source, field: Source, out: Path | None = None, *, op: str, **options: Unpack[_options.ApplyField]
) -> Any:
    """Applies a coarse field with linear interpolation. `op` is divide, multiply, subtract or add."""
    return call_through_disk("apply-field", [image, field], out, {"op": op, **options})


def convert(src: Source, out: Path | None = None, **options: Unpack[_options.Convert]) -> Any:
    """Writes any input, TIFF too, as OME-Zarr. Without `out`, reads it into a NumPy array."""
    return call("convert", [src], [out or IN_MEMORY], options)


def pyramid(image: Source, **options: Unpack[_options.Pyramid]) -> Report:
    """Adds coarser levels to a stored OME-Zarr image, in place."""
    return call("pyramid", [image], [], options)


def preview(labels: Source, out: Path, **options: Unpack[_options.Preview]) -> Report:
    """Draws three orthogonal slices to a PNG file."""
    return call("preview", [labels], [out], options)


def info(path: Source, **options: Unpack[_options.Info]) -> Report:
    """The shape, type, chunks, axes and coordinates of a stored array or image."""
    return call("info", [path], [], options)


def status(work: Path) -> Report:
    """How far the run in a work folder is."""
    return call("status", [work], [], {})


def cleanup(work: Path, **options: Unpack[_options.Cleanup]) -> Report:
    """Deletes a work folder, here or on the cluster, whichever is estimated to end sooner."""
    return call("cleanup", [work], [], options)


def demo(folder: Path = "segtools-demo", **options: Unpack[_options.Run]) -> Report:
    """Makes a sample volume in a folder, and runs the main job on it."""
    return call("demo", [], [folder], options)


def connected_ids(nodes: ArrayLike, edges: ArrayLike) -> tuple[NDArray[np.int64], NDArray[np.uint64]]:
    """Groups ids by the pairs in `edges`. Returns `offsets` and `members`.

    Component `n` is `members[offsets[n]:offsets[n + 1]]`, ascending. Components are sorted by their smallest id.
    """
    pairs = _ids(edges)
    if pairs.size and pairs.shape[1:] != (2,):
        raise UsageError(f"edges must have the shape (n, 2), not {pairs.shape}")
    offsets, members = _native.connected_ids(_ids(nodes).reshape(-1), pairs.reshape(-1))
    return offsets.view(np.int64), members


def _ids(values: ArrayLike) -> NDArray[np.uint64]:
    array = np.asarray(values)
    if array.dtype.kind == "f" and not isinstance(values, np.ndarray):
        # NumPy makes floats of a list with integers on both sides of 2^63.
        exact = np.array(values, object)
        if all(isinstance(value, int) and value >= 0 for value in exact.flat):
            array = exact.astype(np.uint64)
    if array.size and (array.dtype.kind not in "iu" or array.min() < 0):
        raise UsageError("ids must be integers from 0 to 2^64 - 1")
    return np.ascontiguousarray(array, np.uint64)
