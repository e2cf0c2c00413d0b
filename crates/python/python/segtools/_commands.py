"""One function for each command."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native, _options
from ._arguments import stored, takes
from ._call import call, call_through_disk, or_memory
from ._errors import UsageError
from ._options import Path, Report, Source

if TYPE_CHECKING:
    from typing_extensions import Unpack


@takes(_options.Label)
def label(src: Source, out: Path | None = None, **options: Unpack[_options.Label]) -> Any:
    """Finds connected objects, numbered as `scipy.ndimage.label` numbers them. The default connectivity is full."""
    has_own_output = options.get("no_merge") or options.get("labels_name")
    return call("label", [src], [out if has_own_output else or_memory(out)], options)


@takes(_options.Merge)
def merge(work: Path, out: Path, **options: Unpack[_options.Merge]) -> Report:
    """Joins the blocks that `label(..., no_merge=True)` left in a work folder into a label image."""
    return call("merge", [work], [out], options)


@takes(_options.Measure)
def measure(labels: Source, table: Path | None = None, **options: Unpack[_options.Measure]) -> Any:
    """Measures every object. Without `table`, returns a `pyarrow.Table`, which pandas and polars take as it is."""
    if table is not None or not any(map(options.get, ["executor", "cluster", "submit", "work", "labels_name"])):
        return call("measure", [labels], [or_memory(table)], options)
    import pyarrow.parquet

    # The work folder lies beside the table, where workers must be able to reach it.
    with tempfile.TemporaryDirectory(prefix="segtools-", dir=os.getcwd()) as folder:
        call("measure", [labels], [f"{folder}/table.parquet"], options)
        return pyarrow.parquet.read_table(f"{folder}/table.parquet")


@takes(_options.Filter)
def filter(labels: Source, out: Path | None = None, **options: Unpack[_options.Filter]) -> Any:
    """Keeps the objects that pass every given test. `keep_ids` and `drop_ids` are files, tables or ids."""
    return call("filter", [labels], [or_memory(out)], options)


@takes(_options.Convert)
def fill_holes(labels: Source, out: Path | None = None, **options: Unpack[_options.Convert]) -> Any:
    """Fills each enclosed piece of background that touches exactly one label."""
    return call("fill-holes", [labels], [or_memory(out)], options)


@takes(_options.Stitch)
def stitch(
    labels: Source, out: Path | None = None, *, tile_shape: Sequence[int], **options: Unpack[_options.Stitch]
) -> Any:
    """Joins ids that are local to each tile, where they are each other's best match across a seam."""
    return call("stitch", [labels], [or_memory(out)], {"tile_shape": tile_shape, **options})


@takes(_options.Distance)
def distance(src: Source, out: Path | None = None, **options: Unpack[_options.Distance]) -> Any:
    """The exact physical distance from the foreground to the nearest background, as float32."""
    return call_through_disk("distance", [src], out, options)


@takes(_options.ApplyField)
def apply_field(
    image: Source, field: Source, out: Path | None = None, *, op: str, **options: Unpack[_options.ApplyField]
) -> Any:
    """Applies a coarse field with linear interpolation. `op` is divide, multiply, subtract or add."""
    return call_through_disk("apply-field", [image, field], out, {"op": op, **options})


@takes(_options.Convert)
def convert(src: Source, out: Path | None = None, **options: Unpack[_options.Convert]) -> Any:
    """Writes any input, TIFF too, as OME-Zarr. Without `out`, reads it into a NumPy array."""
    return call("convert", [src], [or_memory(out)], options)


@takes(_options.Pyramid)
def pyramid(image: Source, **options: Unpack[_options.Pyramid]) -> Report:
    """Adds coarser levels to a stored OME-Zarr image, in place."""
    return call("pyramid", [stored(image)], [], options)


@takes(_options.Preview)
def preview(labels: Source, out: Path, **options: Unpack[_options.Preview]) -> Report:
    """Draws three orthogonal slices to a PNG file."""
    return call("preview", [labels], [out], options)


@takes(_options.Info)
def info(path: Source, **options: Unpack[_options.Info]) -> Report:
    """The shape, type, chunks, axes and coordinates of a stored array or image."""
    return call("info", [stored(path)], [], options)


def status(work: Path) -> Report:
    """How far the run in a work folder is."""
    return call("status", [work], [], {})


@takes(_options.Cleanup)
def cleanup(work: Path, **options: Unpack[_options.Cleanup]) -> Report:
    """Deletes a work folder, here or on the cluster, whichever is estimated to end sooner."""
    return call("cleanup", [work], [], options)


@takes(_options.Run)
def demo(folder: Path = "segtools-demo", **options: Unpack[_options.Run]) -> Report:
    """Makes a sample volume in a folder, and runs the main job on it."""
    return call("demo", [], [folder], options)


def connected_ids(
    nodes: ArrayLike | Iterable[int], edges: ArrayLike | Iterable[Sequence[int]]
) -> tuple[NDArray[np.int64], NDArray[np.uint64]]:
    """Groups ids by the pairs in `edges`. Returns `offsets` and `members`.

    Component `n` is `members[offsets[n]:offsets[n + 1]]`, ascending. Components are sorted by their smallest id.
    """
    pairs = _ids(edges)
    if pairs.size and pairs.shape[1:] != (2,):
        raise UsageError(f"edges must have the shape (n, 2), not {pairs.shape}")
    offsets, members = _native.connected_ids(_ids(nodes).reshape(-1), pairs.reshape(-1))
    return offsets.view(np.int64), members


def _ids(values: Any) -> NDArray[np.uint64]:
    if isinstance(values, Iterable) and not hasattr(values, "__array__"):
        values = list(values)
    array = np.asarray(values)
    if array.dtype.kind == "f" and isinstance(values, list):
        # NumPy makes floats of a list with both signed and unsigned integers.
        exact = np.array(values, object)
        if all(isinstance(value, Integral) and int(value) >= 0 for value in exact.flat):
            array = exact.astype(np.uint64)
    if array.size and (array.dtype.kind not in "iu" or array.min() < 0):
        raise UsageError("ids must be integers from 0 to 2^64 - 1")
    return np.ascontiguousarray(array, np.uint64)
