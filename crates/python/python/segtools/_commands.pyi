# Written by `cargo run -- python-stubs`. To change it, change the command's options in Rust.
# fmt: off

from collections.abc import Iterator, Sequence
from typing import Any, Literal, overload

import pyarrow
from numpy.typing import NDArray

from ._object import Object
from ._picture import Picture
from ._types import Functions, Ids, Named, Path, Progress, Report, Setting, Source, Table, Text

__all__ = [
    "label",
    "merge",
    "measure",
    "filter",
    "fill_holes",
    "stitch",
    "dilate",
    "erode",
    "opening",
    "closing",
    "watershed",
    "split",
    "overlap",
    "contacts",
    "compare",
    "relabel",
    "smooth",
    "distance",
    "apply_field",
    "convert",
    "pyramid",
    "preview",
    "cleanup",
    "status",
    "info",
    "demo",
    "objects",
]

@overload
def label(
    src: Source, out: None = None, *,
    no_merge: Literal[False] | None = None, multilabel: bool | None = None, connectivity: int | None = None,
    threshold: Setting | None = None, threshold_max: Setting | None = None, invert: bool | None = None,
    smooth: Setting | None = None, mask: Source | Sequence[Source] | None = None, mask_ids: Sequence[int] | None = None,
    exclude_mask: Source | Sequence[Source] | None = None, fill_holes: bool | None = None,
    min_size: Setting | None = None, max_size: Setting | None = None, table: Path | None = None,
    properties: Text | None = None, intensity: Source | None = None,
    intensity_channel: Setting | Sequence[Setting] | None = None, percentiles: Sequence[float] | None = None,
    align: Text | None = None, parent: Named | None = None, children: Named | None = None,
    parent_by: Text | None = None, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, overwrite: bool | None = None,
    dtype: Any | None = None, zarr_format: int | None = None, chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None, codec: Text | None = None, num_levels: Setting | None = None,
    ome_axes: bool | None = None, out_name: None = None, work: Path | None = None, keep_work: bool | None = None,
    restart: bool | None = None, block_shape: Sequence[int] | None = None, threads: int | None = None,
    memory: Setting | None = None, anonymous: bool | None = None, dry_run: bool | None = None,
    cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, labels_name: None = None, executor: Any | None = None,
    quiet: bool | None = None, progress: Progress | None = None,
) -> NDArray[Any]:
    """Find connected objects, numbered as scipy.ndimage.label numbers them."""
@overload
def label(
    src: Source, out: Path, *,
    no_merge: bool | None = None, multilabel: bool | None = None, connectivity: int | None = None,
    threshold: Setting | None = None, threshold_max: Setting | None = None, invert: bool | None = None,
    smooth: Setting | None = None, mask: Source | Sequence[Source] | None = None, mask_ids: Sequence[int] | None = None,
    exclude_mask: Source | Sequence[Source] | None = None, fill_holes: bool | None = None,
    min_size: Setting | None = None, max_size: Setting | None = None, table: Path | None = None,
    properties: Text | None = None, intensity: Source | None = None,
    intensity_channel: Setting | Sequence[Setting] | None = None, percentiles: Sequence[float] | None = None,
    align: Text | None = None, parent: Named | None = None, children: Named | None = None,
    parent_by: Text | None = None, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, overwrite: bool | None = None,
    dtype: Any | None = None, zarr_format: int | None = None, chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None, codec: Text | None = None, num_levels: Setting | None = None,
    ome_axes: bool | None = None, out_name: Text | None = None, work: Path | None = None, keep_work: bool | None = None,
    restart: bool | None = None, block_shape: Sequence[int] | None = None, threads: int | None = None,
    memory: Setting | None = None, anonymous: bool | None = None, dry_run: bool | None = None,
    cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, labels_name: Text | None = None, executor: Any | None = None,
    quiet: bool | None = None, progress: Progress | None = None,
) -> Report:
    """Find connected objects, numbered as scipy.ndimage.label numbers them."""
@overload
def label(
    src: Source, out: None = None, *,
    no_merge: Literal[True], multilabel: bool | None = None, connectivity: int | None = None,
    threshold: Setting | None = None, threshold_max: Setting | None = None, invert: bool | None = None,
    smooth: Setting | None = None, mask: Source | Sequence[Source] | None = None, mask_ids: Sequence[int] | None = None,
    exclude_mask: Source | Sequence[Source] | None = None, fill_holes: bool | None = None,
    min_size: Setting | None = None, max_size: Setting | None = None, table: Path | None = None,
    properties: Text | None = None, intensity: Source | None = None,
    intensity_channel: Setting | Sequence[Setting] | None = None, percentiles: Sequence[float] | None = None,
    align: Text | None = None, parent: Named | None = None, children: Named | None = None,
    parent_by: Text | None = None, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, overwrite: bool | None = None,
    dtype: Any | None = None, zarr_format: int | None = None, chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None, codec: Text | None = None, num_levels: Setting | None = None,
    ome_axes: bool | None = None, out_name: Text | None = None, work: Path | None = None, keep_work: bool | None = None,
    restart: bool | None = None, block_shape: Sequence[int] | None = None, threads: int | None = None,
    memory: Setting | None = None, anonymous: bool | None = None, dry_run: bool | None = None,
    cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, labels_name: Text | None = None, executor: Any | None = None,
    quiet: bool | None = None, progress: Progress | None = None,
) -> Report:
    """Find connected objects, numbered as scipy.ndimage.label numbers them."""
@overload
def label(
    src: Source, out: None = None, *,
    no_merge: Literal[False] | None = None, multilabel: bool | None = None, connectivity: int | None = None,
    threshold: Setting | None = None, threshold_max: Setting | None = None, invert: bool | None = None,
    smooth: Setting | None = None, mask: Source | Sequence[Source] | None = None, mask_ids: Sequence[int] | None = None,
    exclude_mask: Source | Sequence[Source] | None = None, fill_holes: bool | None = None,
    min_size: Setting | None = None, max_size: Setting | None = None, table: Path | None = None,
    properties: Text | None = None, intensity: Source | None = None,
    intensity_channel: Setting | Sequence[Setting] | None = None, percentiles: Sequence[float] | None = None,
    align: Text | None = None, parent: Named | None = None, children: Named | None = None,
    parent_by: Text | None = None, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, overwrite: bool | None = None,
    dtype: Any | None = None, zarr_format: int | None = None, chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None, codec: Text | None = None, num_levels: Setting | None = None,
    ome_axes: bool | None = None, out_name: Text, work: Path | None = None, keep_work: bool | None = None,
    restart: bool | None = None, block_shape: Sequence[int] | None = None, threads: int | None = None,
    memory: Setting | None = None, anonymous: bool | None = None, dry_run: bool | None = None,
    cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, labels_name: Text | None = None, executor: Any | None = None,
    quiet: bool | None = None, progress: Progress | None = None,
) -> Report:
    """Find connected objects, numbered as scipy.ndimage.label numbers them."""
@overload
def label(
    src: Source, out: None = None, *,
    no_merge: Literal[False] | None = None, multilabel: bool | None = None, connectivity: int | None = None,
    threshold: Setting | None = None, threshold_max: Setting | None = None, invert: bool | None = None,
    smooth: Setting | None = None, mask: Source | Sequence[Source] | None = None, mask_ids: Sequence[int] | None = None,
    exclude_mask: Source | Sequence[Source] | None = None, fill_holes: bool | None = None,
    min_size: Setting | None = None, max_size: Setting | None = None, table: Path | None = None,
    properties: Text | None = None, intensity: Source | None = None,
    intensity_channel: Setting | Sequence[Setting] | None = None, percentiles: Sequence[float] | None = None,
    align: Text | None = None, parent: Named | None = None, children: Named | None = None,
    parent_by: Text | None = None, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, overwrite: bool | None = None,
    dtype: Any | None = None, zarr_format: int | None = None, chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None, codec: Text | None = None, num_levels: Setting | None = None,
    ome_axes: bool | None = None, out_name: None = None, work: Path | None = None, keep_work: bool | None = None,
    restart: bool | None = None, block_shape: Sequence[int] | None = None, threads: int | None = None,
    memory: Setting | None = None, anonymous: bool | None = None, dry_run: bool | None = None,
    cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, labels_name: Text, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Find connected objects, numbered as scipy.ndimage.label numbers them."""
@overload
def label(
    src: Source, out: Path | None = None, *,
    no_merge: bool | None = None, multilabel: bool | None = None, connectivity: int | None = None,
    threshold: Setting | None = None, threshold_max: Setting | None = None, invert: bool | None = None,
    smooth: Setting | None = None, mask: Source | Sequence[Source] | None = None, mask_ids: Sequence[int] | None = None,
    exclude_mask: Source | Sequence[Source] | None = None, fill_holes: bool | None = None,
    min_size: Setting | None = None, max_size: Setting | None = None, table: Path | None = None,
    properties: Text | None = None, intensity: Source | None = None,
    intensity_channel: Setting | Sequence[Setting] | None = None, percentiles: Sequence[float] | None = None,
    align: Text | None = None, parent: Named | None = None, children: Named | None = None,
    parent_by: Text | None = None, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, overwrite: bool | None = None,
    dtype: Any | None = None, zarr_format: int | None = None, chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None, codec: Text | None = None, num_levels: Setting | None = None,
    ome_axes: bool | None = None, out_name: Text | None = None, work: Path | None = None, keep_work: bool | None = None,
    restart: bool | None = None, block_shape: Sequence[int] | None = None, threads: int | None = None,
    memory: Setting | None = None, anonymous: bool | None = None, dry_run: bool | None = None,
    cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, labels_name: Text | None = None, executor: Any | None = None,
    quiet: bool | None = None, progress: Progress | None = None,
) -> Report | NDArray[Any]:
    """Find connected objects, numbered as scipy.ndimage.label numbers them."""

@overload
def merge(
    work: Source, out: None = None, *,
    fill_holes: bool | None = None, min_size: Setting | None = None, max_size: Setting | None = None,
    table: Path | None = None, properties: Text | None = None, intensity: Source | None = None,
    intensity_channel: Setting | Sequence[Setting] | None = None, percentiles: Sequence[float] | None = None,
    align: Text | None = None, parent: Named | None = None, children: Named | None = None,
    parent_by: Text | None = None, overwrite: bool | None = None, dtype: Any | None = None,
    zarr_format: int | None = None, chunks: Sequence[int] | None = None, shards: Sequence[int] | None = None,
    codec: Text | None = None, num_levels: Setting | None = None, ome_axes: bool | None = None,
    threads: int | None = None, memory: Setting | None = None, anonymous: bool | None = None,
    dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> NDArray[Any]:
    """Join the blocks in a work folder into a label image, without reading the input again."""
@overload
def merge(
    work: Source, out: Path, *,
    fill_holes: bool | None = None, min_size: Setting | None = None, max_size: Setting | None = None,
    table: Path | None = None, properties: Text | None = None, intensity: Source | None = None,
    intensity_channel: Setting | Sequence[Setting] | None = None, percentiles: Sequence[float] | None = None,
    align: Text | None = None, parent: Named | None = None, children: Named | None = None,
    parent_by: Text | None = None, overwrite: bool | None = None, dtype: Any | None = None,
    zarr_format: int | None = None, chunks: Sequence[int] | None = None, shards: Sequence[int] | None = None,
    codec: Text | None = None, num_levels: Setting | None = None, ome_axes: bool | None = None,
    threads: int | None = None, memory: Setting | None = None, anonymous: bool | None = None,
    dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Join the blocks in a work folder into a label image, without reading the input again."""

@overload
def measure(
    labels: Source, table: None = None, *,
    properties: Text | None = None, grid: Text | None = None, where: Text | None = None,
    intensity: Source | None = None, intensity_channel: Setting | Sequence[Setting] | None = None,
    percentiles: Sequence[float] | None = None, align: Text | None = None, parent: Named | None = None,
    children: Named | None = None, parent_by: Text | None = None, level: int | None = None,
    channel: Setting | None = None, roi: Text | None = None, axes: Text | None = None,
    voxel_size: Sequence[float] | None = None, unit: Text | None = None, origin: Sequence[float] | None = None,
    coordinates: Text | None = None, overwrite: bool | None = None, labels_name: Text | None = None,
    work: Path | None = None, keep_work: bool | None = None, restart: bool | None = None,
    block_shape: Sequence[int] | None = None, threads: int | None = None, memory: Setting | None = None,
    anonymous: bool | None = None, dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None,
    workers: int | None = None, cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, extra_properties: Functions | None = None,
    quiet: bool | None = None, progress: Progress | None = None,
) -> pyarrow.Table:
    """Write a table with one row for each object."""
@overload
def measure(
    labels: Source, table: Path, *,
    properties: Text | None = None, grid: Text | None = None, where: Text | None = None,
    intensity: Source | None = None, intensity_channel: Setting | Sequence[Setting] | None = None,
    percentiles: Sequence[float] | None = None, align: Text | None = None, parent: Named | None = None,
    children: Named | None = None, parent_by: Text | None = None, level: int | None = None,
    channel: Setting | None = None, roi: Text | None = None, axes: Text | None = None,
    voxel_size: Sequence[float] | None = None, unit: Text | None = None, origin: Sequence[float] | None = None,
    coordinates: Text | None = None, overwrite: bool | None = None, labels_name: Text | None = None,
    work: Path | None = None, keep_work: bool | None = None, restart: bool | None = None,
    block_shape: Sequence[int] | None = None, threads: int | None = None, memory: Setting | None = None,
    anonymous: bool | None = None, dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None,
    workers: int | None = None, cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, extra_properties: Functions | None = None,
    quiet: bool | None = None, progress: Progress | None = None,
) -> Report:
    """Write a table with one row for each object."""

@overload
def filter(
    labels: Source, out: None = None, *,
    keep_ids: Ids | None = None, drop_ids: Ids | None = None, largest: int | None = None, renumber: bool | None = None,
    min_size: Setting | None = None, max_size: Setting | None = None, table: Path | None = None,
    properties: Text | None = None, where: Text | None = None, intensity: Source | None = None,
    intensity_channel: Setting | Sequence[Setting] | None = None, percentiles: Sequence[float] | None = None,
    align: Text | None = None, parent: Named | None = None, children: Named | None = None,
    parent_by: Text | None = None, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, overwrite: bool | None = None,
    dtype: Any | None = None, zarr_format: int | None = None, chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None, codec: Text | None = None, num_levels: Setting | None = None,
    ome_axes: bool | None = None, out_name: None = None, labels_name: None = None, work: Path | None = None,
    keep_work: bool | None = None, restart: bool | None = None, block_shape: Sequence[int] | None = None,
    threads: int | None = None, memory: Setting | None = None, anonymous: bool | None = None,
    dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> NDArray[Any]:
    """Keep only the objects that pass every given test."""
@overload
def filter(
    labels: Source, out: Path, *,
    keep_ids: Ids | None = None, drop_ids: Ids | None = None, largest: int | None = None, renumber: bool | None = None,
    min_size: Setting | None = None, max_size: Setting | None = None, table: Path | None = None,
    properties: Text | None = None, where: Text | None = None, intensity: Source | None = None,
    intensity_channel: Setting | Sequence[Setting] | None = None, percentiles: Sequence[float] | None = None,
    align: Text | None = None, parent: Named | None = None, children: Named | None = None,
    parent_by: Text | None = None, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, overwrite: bool | None = None,
    dtype: Any | None = None, zarr_format: int | None = None, chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None, codec: Text | None = None, num_levels: Setting | None = None,
    ome_axes: bool | None = None, out_name: Text | None = None, labels_name: Text | None = None,
    work: Path | None = None, keep_work: bool | None = None, restart: bool | None = None,
    block_shape: Sequence[int] | None = None, threads: int | None = None, memory: Setting | None = None,
    anonymous: bool | None = None, dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None,
    workers: int | None = None, cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Keep only the objects that pass every given test."""
@overload
def filter(
    labels: Source, out: None = None, *,
    keep_ids: Ids | None = None, drop_ids: Ids | None = None, largest: int | None = None, renumber: bool | None = None,
    min_size: Setting | None = None, max_size: Setting | None = None, table: Path | None = None,
    properties: Text | None = None, where: Text | None = None, intensity: Source | None = None,
    intensity_channel: Setting | Sequence[Setting] | None = None, percentiles: Sequence[float] | None = None,
    align: Text | None = None, parent: Named | None = None, children: Named | None = None,
    parent_by: Text | None = None, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, overwrite: bool | None = None,
    dtype: Any | None = None, zarr_format: int | None = None, chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None, codec: Text | None = None, num_levels: Setting | None = None,
    ome_axes: bool | None = None, out_name: Text, labels_name: Text | None = None, work: Path | None = None,
    keep_work: bool | None = None, restart: bool | None = None, block_shape: Sequence[int] | None = None,
    threads: int | None = None, memory: Setting | None = None, anonymous: bool | None = None,
    dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Keep only the objects that pass every given test."""
@overload
def filter(
    labels: Source, out: None = None, *,
    keep_ids: Ids | None = None, drop_ids: Ids | None = None, largest: int | None = None, renumber: bool | None = None,
    min_size: Setting | None = None, max_size: Setting | None = None, table: Path | None = None,
    properties: Text | None = None, where: Text | None = None, intensity: Source | None = None,
    intensity_channel: Setting | Sequence[Setting] | None = None, percentiles: Sequence[float] | None = None,
    align: Text | None = None, parent: Named | None = None, children: Named | None = None,
    parent_by: Text | None = None, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, overwrite: bool | None = None,
    dtype: Any | None = None, zarr_format: int | None = None, chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None, codec: Text | None = None, num_levels: Setting | None = None,
    ome_axes: bool | None = None, out_name: None = None, labels_name: Text, work: Path | None = None,
    keep_work: bool | None = None, restart: bool | None = None, block_shape: Sequence[int] | None = None,
    threads: int | None = None, memory: Setting | None = None, anonymous: bool | None = None,
    dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Keep only the objects that pass every given test."""

@overload
def fill_holes(
    labels: Source, out: None = None, *,
    level: int | None = None, channel: Setting | None = None, roi: Text | None = None, axes: Text | None = None,
    voxel_size: Sequence[float] | None = None, unit: Text | None = None, origin: Sequence[float] | None = None,
    coordinates: Text | None = None, overwrite: bool | None = None, dtype: Any | None = None,
    zarr_format: int | None = None, chunks: Sequence[int] | None = None, shards: Sequence[int] | None = None,
    codec: Text | None = None, num_levels: Setting | None = None, ome_axes: bool | None = None, out_name: None = None,
    labels_name: None = None, work: Path | None = None, keep_work: bool | None = None, restart: bool | None = None,
    block_shape: Sequence[int] | None = None, threads: int | None = None, memory: Setting | None = None,
    anonymous: bool | None = None, dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None,
    workers: int | None = None, cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> NDArray[Any]:
    """Fill each hole with the one label around it."""
@overload
def fill_holes(
    labels: Source, out: Path, *,
    level: int | None = None, channel: Setting | None = None, roi: Text | None = None, axes: Text | None = None,
    voxel_size: Sequence[float] | None = None, unit: Text | None = None, origin: Sequence[float] | None = None,
    coordinates: Text | None = None, overwrite: bool | None = None, dtype: Any | None = None,
    zarr_format: int | None = None, chunks: Sequence[int] | None = None, shards: Sequence[int] | None = None,
    codec: Text | None = None, num_levels: Setting | None = None, ome_axes: bool | None = None,
    out_name: Text | None = None, labels_name: Text | None = None, work: Path | None = None,
    keep_work: bool | None = None, restart: bool | None = None, block_shape: Sequence[int] | None = None,
    threads: int | None = None, memory: Setting | None = None, anonymous: bool | None = None,
    dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Fill each hole with the one label around it."""
@overload
def fill_holes(
    labels: Source, out: None = None, *,
    level: int | None = None, channel: Setting | None = None, roi: Text | None = None, axes: Text | None = None,
    voxel_size: Sequence[float] | None = None, unit: Text | None = None, origin: Sequence[float] | None = None,
    coordinates: Text | None = None, overwrite: bool | None = None, dtype: Any | None = None,
    zarr_format: int | None = None, chunks: Sequence[int] | None = None, shards: Sequence[int] | None = None,
    codec: Text | None = None, num_levels: Setting | None = None, ome_axes: bool | None = None, out_name: Text,
    labels_name: Text | None = None, work: Path | None = None, keep_work: bool | None = None,
    restart: bool | None = None, block_shape: Sequence[int] | None = None, threads: int | None = None,
    memory: Setting | None = None, anonymous: bool | None = None, dry_run: bool | None = None,
    cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Fill each hole with the one label around it."""
@overload
def fill_holes(
    labels: Source, out: None = None, *,
    level: int | None = None, channel: Setting | None = None, roi: Text | None = None, axes: Text | None = None,
    voxel_size: Sequence[float] | None = None, unit: Text | None = None, origin: Sequence[float] | None = None,
    coordinates: Text | None = None, overwrite: bool | None = None, dtype: Any | None = None,
    zarr_format: int | None = None, chunks: Sequence[int] | None = None, shards: Sequence[int] | None = None,
    codec: Text | None = None, num_levels: Setting | None = None, ome_axes: bool | None = None, out_name: None = None,
    labels_name: Text, work: Path | None = None, keep_work: bool | None = None, restart: bool | None = None,
    block_shape: Sequence[int] | None = None, threads: int | None = None, memory: Setting | None = None,
    anonymous: bool | None = None, dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None,
    workers: int | None = None, cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Fill each hole with the one label around it."""

@overload
def stitch(
    labels: Source, out: None = None, *,
    tile_shape: Sequence[int], min_iou: float | None = None, level: int | None = None, channel: Setting | None = None,
    roi: Text | None = None, axes: Text | None = None, voxel_size: Sequence[float] | None = None,
    unit: Text | None = None, origin: Sequence[float] | None = None, coordinates: Text | None = None,
    overwrite: bool | None = None, dtype: Any | None = None, zarr_format: int | None = None,
    chunks: Sequence[int] | None = None, shards: Sequence[int] | None = None, codec: Text | None = None,
    num_levels: Setting | None = None, ome_axes: bool | None = None, out_name: None = None, labels_name: None = None,
    work: Path | None = None, keep_work: bool | None = None, restart: bool | None = None,
    block_shape: Sequence[int] | None = None, threads: int | None = None, memory: Setting | None = None,
    anonymous: bool | None = None, dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None,
    workers: int | None = None, cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> NDArray[Any]:
    """Join the ids of a segmentation that was made tile by tile."""
@overload
def stitch(
    labels: Source, out: Path, *,
    tile_shape: Sequence[int], min_iou: float | None = None, level: int | None = None, channel: Setting | None = None,
    roi: Text | None = None, axes: Text | None = None, voxel_size: Sequence[float] | None = None,
    unit: Text | None = None, origin: Sequence[float] | None = None, coordinates: Text | None = None,
    overwrite: bool | None = None, dtype: Any | None = None, zarr_format: int | None = None,
    chunks: Sequence[int] | None = None, shards: Sequence[int] | None = None, codec: Text | None = None,
    num_levels: Setting | None = None, ome_axes: bool | None = None, out_name: Text | None = None,
    labels_name: Text | None = None, work: Path | None = None, keep_work: bool | None = None,
    restart: bool | None = None, block_shape: Sequence[int] | None = None, threads: int | None = None,
    memory: Setting | None = None, anonymous: bool | None = None, dry_run: bool | None = None,
    cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Join the ids of a segmentation that was made tile by tile."""
@overload
def stitch(
    labels: Source, out: None = None, *,
    tile_shape: Sequence[int], min_iou: float | None = None, level: int | None = None, channel: Setting | None = None,
    roi: Text | None = None, axes: Text | None = None, voxel_size: Sequence[float] | None = None,
    unit: Text | None = None, origin: Sequence[float] | None = None, coordinates: Text | None = None,
    overwrite: bool | None = None, dtype: Any | None = None, zarr_format: int | None = None,
    chunks: Sequence[int] | None = None, shards: Sequence[int] | None = None, codec: Text | None = None,
    num_levels: Setting | None = None, ome_axes: bool | None = None, out_name: Text, labels_name: Text | None = None,
    work: Path | None = None, keep_work: bool | None = None, restart: bool | None = None,
    block_shape: Sequence[int] | None = None, threads: int | None = None, memory: Setting | None = None,
    anonymous: bool | None = None, dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None,
    workers: int | None = None, cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Join the ids of a segmentation that was made tile by tile."""
@overload
def stitch(
    labels: Source, out: None = None, *,
    tile_shape: Sequence[int], min_iou: float | None = None, level: int | None = None, channel: Setting | None = None,
    roi: Text | None = None, axes: Text | None = None, voxel_size: Sequence[float] | None = None,
    unit: Text | None = None, origin: Sequence[float] | None = None, coordinates: Text | None = None,
    overwrite: bool | None = None, dtype: Any | None = None, zarr_format: int | None = None,
    chunks: Sequence[int] | None = None, shards: Sequence[int] | None = None, codec: Text | None = None,
    num_levels: Setting | None = None, ome_axes: bool | None = None, out_name: None = None, labels_name: Text,
    work: Path | None = None, keep_work: bool | None = None, restart: bool | None = None,
    block_shape: Sequence[int] | None = None, threads: int | None = None, memory: Setting | None = None,
    anonymous: bool | None = None, dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None,
    workers: int | None = None, cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Join the ids of a segmentation that was made tile by tile."""

@overload
def dilate(
    labels: Source, out: None = None, *,
    radius: Setting, mask: Source | Sequence[Source] | None = None, mask_ids: Sequence[int] | None = None,
    exclude_mask: Source | Sequence[Source] | None = None, align: Text | None = None, level: int | None = None,
    channel: Setting | None = None, roi: Text | None = None, axes: Text | None = None,
    voxel_size: Sequence[float] | None = None, unit: Text | None = None, origin: Sequence[float] | None = None,
    coordinates: Text | None = None, overwrite: bool | None = None, dtype: Any | None = None,
    zarr_format: int | None = None, chunks: Sequence[int] | None = None, shards: Sequence[int] | None = None,
    codec: Text | None = None, num_levels: Setting | None = None, ome_axes: bool | None = None, out_name: None = None,
    labels_name: None = None, work: Path | None = None, keep_work: bool | None = None, restart: bool | None = None,
    block_shape: Sequence[int] | None = None, threads: int | None = None, memory: Setting | None = None,
    anonymous: bool | None = None, dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None,
    workers: int | None = None, cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> NDArray[Any]:
    """Grow labels into the background, each as far as it is the nearest."""
@overload
def dilate(
    labels: Source, out: Path, *,
    radius: Setting, mask: Source | Sequence[Source] | None = None, mask_ids: Sequence[int] | None = None,
    exclude_mask: Source | Sequence[Source] | None = None, align: Text | None = None, level: int | None = None,
    channel: Setting | None = None, roi: Text | None = None, axes: Text | None = None,
    voxel_size: Sequence[float] | None = None, unit: Text | None = None, origin: Sequence[float] | None = None,
    coordinates: Text | None = None, overwrite: bool | None = None, dtype: Any | None = None,
    zarr_format: int | None = None, chunks: Sequence[int] | None = None, shards: Sequence[int] | None = None,
    codec: Text | None = None, num_levels: Setting | None = None, ome_axes: bool | None = None,
    out_name: Text | None = None, labels_name: Text | None = None, work: Path | None = None,
    keep_work: bool | None = None, restart: bool | None = None, block_shape: Sequence[int] | None = None,
    threads: int | None = None, memory: Setting | None = None, anonymous: bool | None = None,
    dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Grow labels into the background, each as far as it is the nearest."""
@overload
def dilate(
    labels: Source, out: None = None, *,
    radius: Setting, mask: Source | Sequence[Source] | None = None, mask_ids: Sequence[int] | None = None,
    exclude_mask: Source | Sequence[Source] | None = None, align: Text | None = None, level: int | None = None,
    channel: Setting | None = None, roi: Text | None = None, axes: Text | None = None,
    voxel_size: Sequence[float] | None = None, unit: Text | None = None, origin: Sequence[float] | None = None,
    coordinates: Text | None = None, overwrite: bool | None = None, dtype: Any | None = None,
    zarr_format: int | None = None, chunks: Sequence[int] | None = None, shards: Sequence[int] | None = None,
    codec: Text | None = None, num_levels: Setting | None = None, ome_axes: bool | None = None, out_name: Text,
    labels_name: Text | None = None, work: Path | None = None, keep_work: bool | None = None,
    restart: bool | None = None, block_shape: Sequence[int] | None = None, threads: int | None = None,
    memory: Setting | None = None, anonymous: bool | None = None, dry_run: bool | None = None,
    cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Grow labels into the background, each as far as it is the nearest."""
@overload
def dilate(
    labels: Source, out: None = None, *,
    radius: Setting, mask: Source | Sequence[Source] | None = None, mask_ids: Sequence[int] | None = None,
    exclude_mask: Source | Sequence[Source] | None = None, align: Text | None = None, level: int | None = None,
    channel: Setting | None = None, roi: Text | None = None, axes: Text | None = None,
    voxel_size: Sequence[float] | None = None, unit: Text | None = None, origin: Sequence[float] | None = None,
    coordinates: Text | None = None, overwrite: bool | None = None, dtype: Any | None = None,
    zarr_format: int | None = None, chunks: Sequence[int] | None = None, shards: Sequence[int] | None = None,
    codec: Text | None = None, num_levels: Setting | None = None, ome_axes: bool | None = None, out_name: None = None,
    labels_name: Text, work: Path | None = None, keep_work: bool | None = None, restart: bool | None = None,
    block_shape: Sequence[int] | None = None, threads: int | None = None, memory: Setting | None = None,
    anonymous: bool | None = None, dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None,
    workers: int | None = None, cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Grow labels into the background, each as far as it is the nearest."""

@overload
def erode(
    labels: Source, out: None = None, *,
    radius: Setting, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, overwrite: bool | None = None,
    dtype: Any | None = None, zarr_format: int | None = None, chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None, codec: Text | None = None, num_levels: Setting | None = None,
    ome_axes: bool | None = None, out_name: None = None, labels_name: None = None, work: Path | None = None,
    keep_work: bool | None = None, restart: bool | None = None, block_shape: Sequence[int] | None = None,
    threads: int | None = None, memory: Setting | None = None, anonymous: bool | None = None,
    dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> NDArray[Any]:
    """Shrink labels away from the background and from each other."""
@overload
def erode(
    labels: Source, out: Path, *,
    radius: Setting, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, overwrite: bool | None = None,
    dtype: Any | None = None, zarr_format: int | None = None, chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None, codec: Text | None = None, num_levels: Setting | None = None,
    ome_axes: bool | None = None, out_name: Text | None = None, labels_name: Text | None = None,
    work: Path | None = None, keep_work: bool | None = None, restart: bool | None = None,
    block_shape: Sequence[int] | None = None, threads: int | None = None, memory: Setting | None = None,
    anonymous: bool | None = None, dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None,
    workers: int | None = None, cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Shrink labels away from the background and from each other."""
@overload
def erode(
    labels: Source, out: None = None, *,
    radius: Setting, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, overwrite: bool | None = None,
    dtype: Any | None = None, zarr_format: int | None = None, chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None, codec: Text | None = None, num_levels: Setting | None = None,
    ome_axes: bool | None = None, out_name: Text, labels_name: Text | None = None, work: Path | None = None,
    keep_work: bool | None = None, restart: bool | None = None, block_shape: Sequence[int] | None = None,
    threads: int | None = None, memory: Setting | None = None, anonymous: bool | None = None,
    dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Shrink labels away from the background and from each other."""
@overload
def erode(
    labels: Source, out: None = None, *,
    radius: Setting, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, overwrite: bool | None = None,
    dtype: Any | None = None, zarr_format: int | None = None, chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None, codec: Text | None = None, num_levels: Setting | None = None,
    ome_axes: bool | None = None, out_name: None = None, labels_name: Text, work: Path | None = None,
    keep_work: bool | None = None, restart: bool | None = None, block_shape: Sequence[int] | None = None,
    threads: int | None = None, memory: Setting | None = None, anonymous: bool | None = None,
    dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Shrink labels away from the background and from each other."""

@overload
def opening(
    labels: Source, out: None = None, *,
    radius: Setting, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, overwrite: bool | None = None,
    dtype: Any | None = None, zarr_format: int | None = None, chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None, codec: Text | None = None, num_levels: Setting | None = None,
    ome_axes: bool | None = None, out_name: None = None, labels_name: None = None, work: Path | None = None,
    keep_work: bool | None = None, restart: bool | None = None, block_shape: Sequence[int] | None = None,
    threads: int | None = None, memory: Setting | None = None, anonymous: bool | None = None,
    dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> NDArray[Any]:
    """Take away the thin parts of labels: erode, then dilate."""
@overload
def opening(
    labels: Source, out: Path, *,
    radius: Setting, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, overwrite: bool | None = None,
    dtype: Any | None = None, zarr_format: int | None = None, chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None, codec: Text | None = None, num_levels: Setting | None = None,
    ome_axes: bool | None = None, out_name: Text | None = None, labels_name: Text | None = None,
    work: Path | None = None, keep_work: bool | None = None, restart: bool | None = None,
    block_shape: Sequence[int] | None = None, threads: int | None = None, memory: Setting | None = None,
    anonymous: bool | None = None, dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None,
    workers: int | None = None, cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Take away the thin parts of labels: erode, then dilate."""
@overload
def opening(
    labels: Source, out: None = None, *,
    radius: Setting, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, overwrite: bool | None = None,
    dtype: Any | None = None, zarr_format: int | None = None, chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None, codec: Text | None = None, num_levels: Setting | None = None,
    ome_axes: bool | None = None, out_name: Text, labels_name: Text | None = None, work: Path | None = None,
    keep_work: bool | None = None, restart: bool | None = None, block_shape: Sequence[int] | None = None,
    threads: int | None = None, memory: Setting | None = None, anonymous: bool | None = None,
    dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Take away the thin parts of labels: erode, then dilate."""
@overload
def opening(
    labels: Source, out: None = None, *,
    radius: Setting, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, overwrite: bool | None = None,
    dtype: Any | None = None, zarr_format: int | None = None, chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None, codec: Text | None = None, num_levels: Setting | None = None,
    ome_axes: bool | None = None, out_name: None = None, labels_name: Text, work: Path | None = None,
    keep_work: bool | None = None, restart: bool | None = None, block_shape: Sequence[int] | None = None,
    threads: int | None = None, memory: Setting | None = None, anonymous: bool | None = None,
    dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Take away the thin parts of labels: erode, then dilate."""

@overload
def closing(
    labels: Source, out: None = None, *,
    radius: Setting, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, overwrite: bool | None = None,
    dtype: Any | None = None, zarr_format: int | None = None, chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None, codec: Text | None = None, num_levels: Setting | None = None,
    ome_axes: bool | None = None, out_name: None = None, labels_name: None = None, work: Path | None = None,
    keep_work: bool | None = None, restart: bool | None = None, block_shape: Sequence[int] | None = None,
    threads: int | None = None, memory: Setting | None = None, anonymous: bool | None = None,
    dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> NDArray[Any]:
    """Fill the narrow gaps in labels: dilate, then erode."""
@overload
def closing(
    labels: Source, out: Path, *,
    radius: Setting, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, overwrite: bool | None = None,
    dtype: Any | None = None, zarr_format: int | None = None, chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None, codec: Text | None = None, num_levels: Setting | None = None,
    ome_axes: bool | None = None, out_name: Text | None = None, labels_name: Text | None = None,
    work: Path | None = None, keep_work: bool | None = None, restart: bool | None = None,
    block_shape: Sequence[int] | None = None, threads: int | None = None, memory: Setting | None = None,
    anonymous: bool | None = None, dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None,
    workers: int | None = None, cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Fill the narrow gaps in labels: dilate, then erode."""
@overload
def closing(
    labels: Source, out: None = None, *,
    radius: Setting, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, overwrite: bool | None = None,
    dtype: Any | None = None, zarr_format: int | None = None, chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None, codec: Text | None = None, num_levels: Setting | None = None,
    ome_axes: bool | None = None, out_name: Text, labels_name: Text | None = None, work: Path | None = None,
    keep_work: bool | None = None, restart: bool | None = None, block_shape: Sequence[int] | None = None,
    threads: int | None = None, memory: Setting | None = None, anonymous: bool | None = None,
    dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Fill the narrow gaps in labels: dilate, then erode."""
@overload
def closing(
    labels: Source, out: None = None, *,
    radius: Setting, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, overwrite: bool | None = None,
    dtype: Any | None = None, zarr_format: int | None = None, chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None, codec: Text | None = None, num_levels: Setting | None = None,
    ome_axes: bool | None = None, out_name: None = None, labels_name: Text, work: Path | None = None,
    keep_work: bool | None = None, restart: bool | None = None, block_shape: Sequence[int] | None = None,
    threads: int | None = None, memory: Setting | None = None, anonymous: bool | None = None,
    dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Fill the narrow gaps in labels: dilate, then erode."""

@overload
def watershed(
    height: Source, out: None = None, *,
    seeds: Source | None = None, min_depth: Setting | None = None, from_peaks: bool | None = None,
    connectivity: int | None = None, smooth: Setting | None = None, threshold: Setting | None = None,
    threshold_max: Setting | None = None, mask: Source | Sequence[Source] | None = None,
    mask_ids: Sequence[int] | None = None, exclude_mask: Source | Sequence[Source] | None = None,
    align: Text | None = None, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, overwrite: bool | None = None,
    dtype: Any | None = None, zarr_format: int | None = None, chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None, codec: Text | None = None, num_levels: Setting | None = None,
    ome_axes: bool | None = None, out_name: None = None, labels_name: None = None, work: Path | None = None,
    keep_work: bool | None = None, restart: bool | None = None, block_shape: Sequence[int] | None = None,
    threads: int | None = None, memory: Setting | None = None, anonymous: bool | None = None,
    dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> NDArray[Any]:
    """Flood an image from seeds, or from its own deep basins."""
@overload
def watershed(
    height: Source, out: Path, *,
    seeds: Source | None = None, min_depth: Setting | None = None, from_peaks: bool | None = None,
    connectivity: int | None = None, smooth: Setting | None = None, threshold: Setting | None = None,
    threshold_max: Setting | None = None, mask: Source | Sequence[Source] | None = None,
    mask_ids: Sequence[int] | None = None, exclude_mask: Source | Sequence[Source] | None = None,
    align: Text | None = None, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, overwrite: bool | None = None,
    dtype: Any | None = None, zarr_format: int | None = None, chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None, codec: Text | None = None, num_levels: Setting | None = None,
    ome_axes: bool | None = None, out_name: Text | None = None, labels_name: Text | None = None,
    work: Path | None = None, keep_work: bool | None = None, restart: bool | None = None,
    block_shape: Sequence[int] | None = None, threads: int | None = None, memory: Setting | None = None,
    anonymous: bool | None = None, dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None,
    workers: int | None = None, cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Flood an image from seeds, or from its own deep basins."""
@overload
def watershed(
    height: Source, out: None = None, *,
    seeds: Source | None = None, min_depth: Setting | None = None, from_peaks: bool | None = None,
    connectivity: int | None = None, smooth: Setting | None = None, threshold: Setting | None = None,
    threshold_max: Setting | None = None, mask: Source | Sequence[Source] | None = None,
    mask_ids: Sequence[int] | None = None, exclude_mask: Source | Sequence[Source] | None = None,
    align: Text | None = None, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, overwrite: bool | None = None,
    dtype: Any | None = None, zarr_format: int | None = None, chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None, codec: Text | None = None, num_levels: Setting | None = None,
    ome_axes: bool | None = None, out_name: Text, labels_name: Text | None = None, work: Path | None = None,
    keep_work: bool | None = None, restart: bool | None = None, block_shape: Sequence[int] | None = None,
    threads: int | None = None, memory: Setting | None = None, anonymous: bool | None = None,
    dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Flood an image from seeds, or from its own deep basins."""
@overload
def watershed(
    height: Source, out: None = None, *,
    seeds: Source | None = None, min_depth: Setting | None = None, from_peaks: bool | None = None,
    connectivity: int | None = None, smooth: Setting | None = None, threshold: Setting | None = None,
    threshold_max: Setting | None = None, mask: Source | Sequence[Source] | None = None,
    mask_ids: Sequence[int] | None = None, exclude_mask: Source | Sequence[Source] | None = None,
    align: Text | None = None, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, overwrite: bool | None = None,
    dtype: Any | None = None, zarr_format: int | None = None, chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None, codec: Text | None = None, num_levels: Setting | None = None,
    ome_axes: bool | None = None, out_name: None = None, labels_name: Text, work: Path | None = None,
    keep_work: bool | None = None, restart: bool | None = None, block_shape: Sequence[int] | None = None,
    threads: int | None = None, memory: Setting | None = None, anonymous: bool | None = None,
    dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Flood an image from seeds, or from its own deep basins."""

@overload
def split(
    labels: Source, out: None = None, *,
    min_depth: Setting | None = None, min_size: Setting | None = None, level: int | None = None,
    channel: Setting | None = None, roi: Text | None = None, axes: Text | None = None,
    voxel_size: Sequence[float] | None = None, unit: Text | None = None, origin: Sequence[float] | None = None,
    coordinates: Text | None = None, overwrite: bool | None = None, dtype: Any | None = None,
    zarr_format: int | None = None, chunks: Sequence[int] | None = None, shards: Sequence[int] | None = None,
    codec: Text | None = None, num_levels: Setting | None = None, ome_axes: bool | None = None, out_name: None = None,
    labels_name: None = None, work: Path | None = None, keep_work: bool | None = None, restart: bool | None = None,
    block_shape: Sequence[int] | None = None, threads: int | None = None, memory: Setting | None = None,
    anonymous: bool | None = None, dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None,
    workers: int | None = None, cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> NDArray[Any]:
    """Split objects that are fused, at their necks."""
@overload
def split(
    labels: Source, out: Path, *,
    min_depth: Setting | None = None, min_size: Setting | None = None, level: int | None = None,
    channel: Setting | None = None, roi: Text | None = None, axes: Text | None = None,
    voxel_size: Sequence[float] | None = None, unit: Text | None = None, origin: Sequence[float] | None = None,
    coordinates: Text | None = None, overwrite: bool | None = None, dtype: Any | None = None,
    zarr_format: int | None = None, chunks: Sequence[int] | None = None, shards: Sequence[int] | None = None,
    codec: Text | None = None, num_levels: Setting | None = None, ome_axes: bool | None = None,
    out_name: Text | None = None, labels_name: Text | None = None, work: Path | None = None,
    keep_work: bool | None = None, restart: bool | None = None, block_shape: Sequence[int] | None = None,
    threads: int | None = None, memory: Setting | None = None, anonymous: bool | None = None,
    dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Split objects that are fused, at their necks."""
@overload
def split(
    labels: Source, out: None = None, *,
    min_depth: Setting | None = None, min_size: Setting | None = None, level: int | None = None,
    channel: Setting | None = None, roi: Text | None = None, axes: Text | None = None,
    voxel_size: Sequence[float] | None = None, unit: Text | None = None, origin: Sequence[float] | None = None,
    coordinates: Text | None = None, overwrite: bool | None = None, dtype: Any | None = None,
    zarr_format: int | None = None, chunks: Sequence[int] | None = None, shards: Sequence[int] | None = None,
    codec: Text | None = None, num_levels: Setting | None = None, ome_axes: bool | None = None, out_name: Text,
    labels_name: Text | None = None, work: Path | None = None, keep_work: bool | None = None,
    restart: bool | None = None, block_shape: Sequence[int] | None = None, threads: int | None = None,
    memory: Setting | None = None, anonymous: bool | None = None, dry_run: bool | None = None,
    cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Split objects that are fused, at their necks."""
@overload
def split(
    labels: Source, out: None = None, *,
    min_depth: Setting | None = None, min_size: Setting | None = None, level: int | None = None,
    channel: Setting | None = None, roi: Text | None = None, axes: Text | None = None,
    voxel_size: Sequence[float] | None = None, unit: Text | None = None, origin: Sequence[float] | None = None,
    coordinates: Text | None = None, overwrite: bool | None = None, dtype: Any | None = None,
    zarr_format: int | None = None, chunks: Sequence[int] | None = None, shards: Sequence[int] | None = None,
    codec: Text | None = None, num_levels: Setting | None = None, ome_axes: bool | None = None, out_name: None = None,
    labels_name: Text, work: Path | None = None, keep_work: bool | None = None, restart: bool | None = None,
    block_shape: Sequence[int] | None = None, threads: int | None = None, memory: Setting | None = None,
    anonymous: bool | None = None, dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None,
    workers: int | None = None, cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Split objects that are fused, at their necks."""

@overload
def overlap(
    a: Source, b: Source, table: None = None, *,
    background: bool | None = None, where: Text | None = None, level: int | None = None, channel: Setting | None = None,
    roi: Text | None = None, axes: Text | None = None, voxel_size: Sequence[float] | None = None,
    unit: Text | None = None, origin: Sequence[float] | None = None, coordinates: Text | None = None,
    overwrite: bool | None = None, labels_name: Text | None = None, work: Path | None = None,
    keep_work: bool | None = None, restart: bool | None = None, block_shape: Sequence[int] | None = None,
    threads: int | None = None, memory: Setting | None = None, anonymous: bool | None = None,
    dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, align: Text | None = None, executor: Any | None = None,
    quiet: bool | None = None, progress: Progress | None = None,
) -> pyarrow.Table:
    """Write a table with one row for each pair of objects that overlap in two volumes."""
@overload
def overlap(
    a: Source, b: Source, table: Path, *,
    background: bool | None = None, where: Text | None = None, level: int | None = None, channel: Setting | None = None,
    roi: Text | None = None, axes: Text | None = None, voxel_size: Sequence[float] | None = None,
    unit: Text | None = None, origin: Sequence[float] | None = None, coordinates: Text | None = None,
    overwrite: bool | None = None, labels_name: Text | None = None, work: Path | None = None,
    keep_work: bool | None = None, restart: bool | None = None, block_shape: Sequence[int] | None = None,
    threads: int | None = None, memory: Setting | None = None, anonymous: bool | None = None,
    dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, align: Text | None = None, executor: Any | None = None,
    quiet: bool | None = None, progress: Progress | None = None,
) -> Report:
    """Write a table with one row for each pair of objects that overlap in two volumes."""

@overload
def contacts(
    labels: Source, table: None = None, *,
    distance: Setting | None = None, with_: Source | None = None, sites: Path | None = None,
    intensity_channel: Setting | Sequence[Setting] | None = None, percentiles: Sequence[float] | None = None,
    align: Text | None = None, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, overwrite: bool | None = None,
    dtype: Any | None = None, zarr_format: int | None = None, chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None, codec: Text | None = None, num_levels: Setting | None = None,
    ome_axes: bool | None = None, labels_name: Text | None = None, work: Path | None = None,
    keep_work: bool | None = None, restart: bool | None = None, block_shape: Sequence[int] | None = None,
    threads: int | None = None, memory: Setting | None = None, anonymous: bool | None = None,
    dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, where: Text | None = None, intensity: Source | None = None,
    out_name: Text | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> pyarrow.Table:
    """Write a table with one row for each pair of objects that touch, or come near."""
@overload
def contacts(
    labels: Source, table: Path, *,
    distance: Setting | None = None, with_: Source | None = None, sites: Path | None = None,
    intensity_channel: Setting | Sequence[Setting] | None = None, percentiles: Sequence[float] | None = None,
    align: Text | None = None, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, overwrite: bool | None = None,
    dtype: Any | None = None, zarr_format: int | None = None, chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None, codec: Text | None = None, num_levels: Setting | None = None,
    ome_axes: bool | None = None, labels_name: Text | None = None, work: Path | None = None,
    keep_work: bool | None = None, restart: bool | None = None, block_shape: Sequence[int] | None = None,
    threads: int | None = None, memory: Setting | None = None, anonymous: bool | None = None,
    dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, where: Text | None = None, intensity: Source | None = None,
    out_name: Text | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Write a table with one row for each pair of objects that touch, or come near."""

def compare(
    result: Source, truth: Source, *,
    min_iou: float | None = None, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, labels_name: Text | None = None,
    work: Path | None = None, keep_work: bool | None = None, restart: bool | None = None,
    block_shape: Sequence[int] | None = None, threads: int | None = None, memory: Setting | None = None,
    anonymous: bool | None = None, dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None,
    workers: int | None = None, cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, align: Text | None = None, executor: Any | None = None,
    quiet: bool | None = None, progress: Progress | None = None,
) -> Report:
    """Score a segmentation against the truth, and name its worst splits and merges."""

@overload
def relabel(
    labels: Source, out: None = None, *,
    map: Table | None = None, column: Text | None = None, unlisted: Setting | None = None, merge: Table | None = None,
    renumber: bool | None = None, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, overwrite: bool | None = None,
    dtype: Any | None = None, zarr_format: int | None = None, chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None, codec: Text | None = None, num_levels: Setting | None = None,
    ome_axes: bool | None = None, out_name: None = None, labels_name: None = None, work: Path | None = None,
    keep_work: bool | None = None, restart: bool | None = None, block_shape: Sequence[int] | None = None,
    threads: int | None = None, memory: Setting | None = None, anonymous: bool | None = None,
    dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> NDArray[Any]:
    """Give objects the values in a table, or join pairs of them."""
@overload
def relabel(
    labels: Source, out: Path, *,
    map: Table | None = None, column: Text | None = None, unlisted: Setting | None = None, merge: Table | None = None,
    renumber: bool | None = None, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, overwrite: bool | None = None,
    dtype: Any | None = None, zarr_format: int | None = None, chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None, codec: Text | None = None, num_levels: Setting | None = None,
    ome_axes: bool | None = None, out_name: Text | None = None, labels_name: Text | None = None,
    work: Path | None = None, keep_work: bool | None = None, restart: bool | None = None,
    block_shape: Sequence[int] | None = None, threads: int | None = None, memory: Setting | None = None,
    anonymous: bool | None = None, dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None,
    workers: int | None = None, cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Give objects the values in a table, or join pairs of them."""
@overload
def relabel(
    labels: Source, out: None = None, *,
    map: Table | None = None, column: Text | None = None, unlisted: Setting | None = None, merge: Table | None = None,
    renumber: bool | None = None, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, overwrite: bool | None = None,
    dtype: Any | None = None, zarr_format: int | None = None, chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None, codec: Text | None = None, num_levels: Setting | None = None,
    ome_axes: bool | None = None, out_name: Text, labels_name: Text | None = None, work: Path | None = None,
    keep_work: bool | None = None, restart: bool | None = None, block_shape: Sequence[int] | None = None,
    threads: int | None = None, memory: Setting | None = None, anonymous: bool | None = None,
    dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Give objects the values in a table, or join pairs of them."""
@overload
def relabel(
    labels: Source, out: None = None, *,
    map: Table | None = None, column: Text | None = None, unlisted: Setting | None = None, merge: Table | None = None,
    renumber: bool | None = None, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, overwrite: bool | None = None,
    dtype: Any | None = None, zarr_format: int | None = None, chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None, codec: Text | None = None, num_levels: Setting | None = None,
    ome_axes: bool | None = None, out_name: None = None, labels_name: Text, work: Path | None = None,
    keep_work: bool | None = None, restart: bool | None = None, block_shape: Sequence[int] | None = None,
    threads: int | None = None, memory: Setting | None = None, anonymous: bool | None = None,
    dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Give objects the values in a table, or join pairs of them."""

@overload
def smooth(
    src: Source, out: None = None, *,
    sigma: Setting, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, overwrite: bool | None = None,
    dtype: Any | None = None, zarr_format: int | None = None, chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None, codec: Text | None = None, num_levels: Setting | None = None,
    ome_axes: bool | None = None, out_name: None = None, labels_name: None = None, work: Path | None = None,
    keep_work: bool | None = None, restart: bool | None = None, block_shape: Sequence[int] | None = None,
    threads: int | None = None, memory: Setting | None = None, anonymous: bool | None = None,
    dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> NDArray[Any]:
    """Smooth an image with a Gaussian, as scipy.ndimage.gaussian_filter does."""
@overload
def smooth(
    src: Source, out: Path, *,
    sigma: Setting, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, overwrite: bool | None = None,
    dtype: Any | None = None, zarr_format: int | None = None, chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None, codec: Text | None = None, num_levels: Setting | None = None,
    ome_axes: bool | None = None, out_name: Text | None = None, labels_name: Text | None = None,
    work: Path | None = None, keep_work: bool | None = None, restart: bool | None = None,
    block_shape: Sequence[int] | None = None, threads: int | None = None, memory: Setting | None = None,
    anonymous: bool | None = None, dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None,
    workers: int | None = None, cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Smooth an image with a Gaussian, as scipy.ndimage.gaussian_filter does."""
@overload
def smooth(
    src: Source, out: None = None, *,
    sigma: Setting, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, overwrite: bool | None = None,
    dtype: Any | None = None, zarr_format: int | None = None, chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None, codec: Text | None = None, num_levels: Setting | None = None,
    ome_axes: bool | None = None, out_name: Text, labels_name: Text | None = None, work: Path | None = None,
    keep_work: bool | None = None, restart: bool | None = None, block_shape: Sequence[int] | None = None,
    threads: int | None = None, memory: Setting | None = None, anonymous: bool | None = None,
    dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Smooth an image with a Gaussian, as scipy.ndimage.gaussian_filter does."""
@overload
def smooth(
    src: Source, out: None = None, *,
    sigma: Setting, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, overwrite: bool | None = None,
    dtype: Any | None = None, zarr_format: int | None = None, chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None, codec: Text | None = None, num_levels: Setting | None = None,
    ome_axes: bool | None = None, out_name: None = None, labels_name: Text, work: Path | None = None,
    keep_work: bool | None = None, restart: bool | None = None, block_shape: Sequence[int] | None = None,
    threads: int | None = None, memory: Setting | None = None, anonymous: bool | None = None,
    dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Smooth an image with a Gaussian, as scipy.ndimage.gaussian_filter does."""

@overload
def distance(
    src: Source, out: None = None, *,
    signed: bool | None = None, multilabel: bool | None = None, max_distance: Setting | None = None,
    threshold: Setting | None = None, threshold_max: Setting | None = None, invert: bool | None = None,
    level: int | None = None, channel: Setting | None = None, roi: Text | None = None, axes: Text | None = None,
    voxel_size: Sequence[float] | None = None, unit: Text | None = None, origin: Sequence[float] | None = None,
    coordinates: Text | None = None, overwrite: bool | None = None, dtype: Any | None = None,
    zarr_format: int | None = None, chunks: Sequence[int] | None = None, shards: Sequence[int] | None = None,
    codec: Text | None = None, num_levels: Setting | None = None, ome_axes: bool | None = None, out_name: None = None,
    labels_name: None = None, work: Path | None = None, keep_work: bool | None = None, restart: bool | None = None,
    block_shape: Sequence[int] | None = None, threads: int | None = None, memory: Setting | None = None,
    anonymous: bool | None = None, dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None,
    workers: int | None = None, cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> NDArray[Any]:
    """Compute the exact distance from the foreground to the background."""
@overload
def distance(
    src: Source, out: Path, *,
    signed: bool | None = None, multilabel: bool | None = None, max_distance: Setting | None = None,
    threshold: Setting | None = None, threshold_max: Setting | None = None, invert: bool | None = None,
    level: int | None = None, channel: Setting | None = None, roi: Text | None = None, axes: Text | None = None,
    voxel_size: Sequence[float] | None = None, unit: Text | None = None, origin: Sequence[float] | None = None,
    coordinates: Text | None = None, overwrite: bool | None = None, dtype: Any | None = None,
    zarr_format: int | None = None, chunks: Sequence[int] | None = None, shards: Sequence[int] | None = None,
    codec: Text | None = None, num_levels: Setting | None = None, ome_axes: bool | None = None,
    out_name: Text | None = None, labels_name: Text | None = None, work: Path | None = None,
    keep_work: bool | None = None, restart: bool | None = None, block_shape: Sequence[int] | None = None,
    threads: int | None = None, memory: Setting | None = None, anonymous: bool | None = None,
    dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Compute the exact distance from the foreground to the background."""
@overload
def distance(
    src: Source, out: None = None, *,
    signed: bool | None = None, multilabel: bool | None = None, max_distance: Setting | None = None,
    threshold: Setting | None = None, threshold_max: Setting | None = None, invert: bool | None = None,
    level: int | None = None, channel: Setting | None = None, roi: Text | None = None, axes: Text | None = None,
    voxel_size: Sequence[float] | None = None, unit: Text | None = None, origin: Sequence[float] | None = None,
    coordinates: Text | None = None, overwrite: bool | None = None, dtype: Any | None = None,
    zarr_format: int | None = None, chunks: Sequence[int] | None = None, shards: Sequence[int] | None = None,
    codec: Text | None = None, num_levels: Setting | None = None, ome_axes: bool | None = None, out_name: Text,
    labels_name: Text | None = None, work: Path | None = None, keep_work: bool | None = None,
    restart: bool | None = None, block_shape: Sequence[int] | None = None, threads: int | None = None,
    memory: Setting | None = None, anonymous: bool | None = None, dry_run: bool | None = None,
    cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Compute the exact distance from the foreground to the background."""
@overload
def distance(
    src: Source, out: None = None, *,
    signed: bool | None = None, multilabel: bool | None = None, max_distance: Setting | None = None,
    threshold: Setting | None = None, threshold_max: Setting | None = None, invert: bool | None = None,
    level: int | None = None, channel: Setting | None = None, roi: Text | None = None, axes: Text | None = None,
    voxel_size: Sequence[float] | None = None, unit: Text | None = None, origin: Sequence[float] | None = None,
    coordinates: Text | None = None, overwrite: bool | None = None, dtype: Any | None = None,
    zarr_format: int | None = None, chunks: Sequence[int] | None = None, shards: Sequence[int] | None = None,
    codec: Text | None = None, num_levels: Setting | None = None, ome_axes: bool | None = None, out_name: None = None,
    labels_name: Text, work: Path | None = None, keep_work: bool | None = None, restart: bool | None = None,
    block_shape: Sequence[int] | None = None, threads: int | None = None, memory: Setting | None = None,
    anonymous: bool | None = None, dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None,
    workers: int | None = None, cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Compute the exact distance from the foreground to the background."""

@overload
def apply_field(
    image: Source, field: Source, out: None = None, *,
    op: Text, align: Text | None = None, level: int | None = None, channel: Setting | None = None,
    roi: Text | None = None, axes: Text | None = None, voxel_size: Sequence[float] | None = None,
    unit: Text | None = None, origin: Sequence[float] | None = None, coordinates: Text | None = None,
    overwrite: bool | None = None, dtype: Any | None = None, zarr_format: int | None = None,
    chunks: Sequence[int] | None = None, shards: Sequence[int] | None = None, codec: Text | None = None,
    num_levels: Setting | None = None, ome_axes: bool | None = None, out_name: None = None, labels_name: None = None,
    work: Path | None = None, keep_work: bool | None = None, restart: bool | None = None,
    block_shape: Sequence[int] | None = None, threads: int | None = None, memory: Setting | None = None,
    anonymous: bool | None = None, dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None,
    workers: int | None = None, cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> NDArray[Any]:
    """Correct an image by a coarse field, such as a bias field."""
@overload
def apply_field(
    image: Source, field: Source, out: Path, *,
    op: Text, align: Text | None = None, level: int | None = None, channel: Setting | None = None,
    roi: Text | None = None, axes: Text | None = None, voxel_size: Sequence[float] | None = None,
    unit: Text | None = None, origin: Sequence[float] | None = None, coordinates: Text | None = None,
    overwrite: bool | None = None, dtype: Any | None = None, zarr_format: int | None = None,
    chunks: Sequence[int] | None = None, shards: Sequence[int] | None = None, codec: Text | None = None,
    num_levels: Setting | None = None, ome_axes: bool | None = None, out_name: Text | None = None,
    labels_name: Text | None = None, work: Path | None = None, keep_work: bool | None = None,
    restart: bool | None = None, block_shape: Sequence[int] | None = None, threads: int | None = None,
    memory: Setting | None = None, anonymous: bool | None = None, dry_run: bool | None = None,
    cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Correct an image by a coarse field, such as a bias field."""
@overload
def apply_field(
    image: Source, field: Source, out: None = None, *,
    op: Text, align: Text | None = None, level: int | None = None, channel: Setting | None = None,
    roi: Text | None = None, axes: Text | None = None, voxel_size: Sequence[float] | None = None,
    unit: Text | None = None, origin: Sequence[float] | None = None, coordinates: Text | None = None,
    overwrite: bool | None = None, dtype: Any | None = None, zarr_format: int | None = None,
    chunks: Sequence[int] | None = None, shards: Sequence[int] | None = None, codec: Text | None = None,
    num_levels: Setting | None = None, ome_axes: bool | None = None, out_name: Text, labels_name: Text | None = None,
    work: Path | None = None, keep_work: bool | None = None, restart: bool | None = None,
    block_shape: Sequence[int] | None = None, threads: int | None = None, memory: Setting | None = None,
    anonymous: bool | None = None, dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None,
    workers: int | None = None, cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Correct an image by a coarse field, such as a bias field."""
@overload
def apply_field(
    image: Source, field: Source, out: None = None, *,
    op: Text, align: Text | None = None, level: int | None = None, channel: Setting | None = None,
    roi: Text | None = None, axes: Text | None = None, voxel_size: Sequence[float] | None = None,
    unit: Text | None = None, origin: Sequence[float] | None = None, coordinates: Text | None = None,
    overwrite: bool | None = None, dtype: Any | None = None, zarr_format: int | None = None,
    chunks: Sequence[int] | None = None, shards: Sequence[int] | None = None, codec: Text | None = None,
    num_levels: Setting | None = None, ome_axes: bool | None = None, out_name: None = None, labels_name: Text,
    work: Path | None = None, keep_work: bool | None = None, restart: bool | None = None,
    block_shape: Sequence[int] | None = None, threads: int | None = None, memory: Setting | None = None,
    anonymous: bool | None = None, dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None,
    workers: int | None = None, cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Correct an image by a coarse field, such as a bias field."""

@overload
def convert(
    src: Source, out: None = None, *,
    mosaic: bool | None = None, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, overwrite: bool | None = None,
    dtype: Any | None = None, zarr_format: int | None = None, chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None, codec: Text | None = None, num_levels: Setting | None = None,
    ome_axes: bool | None = None, out_name: None = None, labels_name: None = None, work: Path | None = None,
    keep_work: bool | None = None, restart: bool | None = None, block_shape: Sequence[int] | None = None,
    threads: int | None = None, memory: Setting | None = None, anonymous: bool | None = None,
    dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> NDArray[Any]:
    """Write any input as OME-Zarr or OME-TIFF. It also rechunks, shards and makes plates."""
@overload
def convert(
    src: Source, out: Path, *,
    mosaic: bool | None = None, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, overwrite: bool | None = None,
    dtype: Any | None = None, zarr_format: int | None = None, chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None, codec: Text | None = None, num_levels: Setting | None = None,
    ome_axes: bool | None = None, out_name: Text | None = None, labels_name: Text | None = None,
    work: Path | None = None, keep_work: bool | None = None, restart: bool | None = None,
    block_shape: Sequence[int] | None = None, threads: int | None = None, memory: Setting | None = None,
    anonymous: bool | None = None, dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None,
    workers: int | None = None, cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Write any input as OME-Zarr or OME-TIFF. It also rechunks, shards and makes plates."""
@overload
def convert(
    src: Source, out: None = None, *,
    mosaic: bool | None = None, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, overwrite: bool | None = None,
    dtype: Any | None = None, zarr_format: int | None = None, chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None, codec: Text | None = None, num_levels: Setting | None = None,
    ome_axes: bool | None = None, out_name: Text, labels_name: Text | None = None, work: Path | None = None,
    keep_work: bool | None = None, restart: bool | None = None, block_shape: Sequence[int] | None = None,
    threads: int | None = None, memory: Setting | None = None, anonymous: bool | None = None,
    dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Write any input as OME-Zarr or OME-TIFF. It also rechunks, shards and makes plates."""
@overload
def convert(
    src: Source, out: None = None, *,
    mosaic: bool | None = None, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, overwrite: bool | None = None,
    dtype: Any | None = None, zarr_format: int | None = None, chunks: Sequence[int] | None = None,
    shards: Sequence[int] | None = None, codec: Text | None = None, num_levels: Setting | None = None,
    ome_axes: bool | None = None, out_name: None = None, labels_name: Text, work: Path | None = None,
    keep_work: bool | None = None, restart: bool | None = None, block_shape: Sequence[int] | None = None,
    threads: int | None = None, memory: Setting | None = None, anonymous: bool | None = None,
    dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None, workers: int | None = None,
    cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Write any input as OME-Zarr or OME-TIFF. It also rechunks, shards and makes plates."""

def pyramid(
    image: Source, *,
    num_levels: Setting | None = None, method: Text | None = None, labels_name: Text | None = None,
    work: Path | None = None, keep_work: bool | None = None, restart: bool | None = None,
    block_shape: Sequence[int] | None = None, threads: int | None = None, memory: Setting | None = None,
    anonymous: bool | None = None, dry_run: bool | None = None, cluster: Text | None = None, submit: Text | None = None,
    workers: int | None = None, cluster_arg: Text | Sequence[Text] | None = None, merge_memory: Setting | None = None,
    cluster_startup: float | None = None, executor: Any | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Add coarser levels to an image, in place."""

def preview(
    labels: Source, out: Path | None = None, *,
    image: Source | None = None, at: Setting | None = None, object: Setting | None = None, outline: bool | None = None,
    grey: bool | None = None, threshold: Setting | None = None, threshold_max: Setting | None = None,
    invert: bool | None = None, labels_name: Text | None = None, image_channel: Setting | None = None,
    align: Text | None = None, overwrite: bool | None = None, level: int | None = None, channel: Setting | None = None,
    roi: Text | None = None, axes: Text | None = None, voxel_size: Sequence[float] | None = None,
    unit: Text | None = None, origin: Sequence[float] | None = None, coordinates: Text | None = None,
    threads: int | None = None, memory: Setting | None = None, anonymous: bool | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Picture:
    """Draw slices through labels or an image, or compare thresholds."""

def cleanup(
    work: Source, *,
    estimate: bool | None = None, force: bool | None = None, strategy: Text | None = None, threads: int | None = None,
    memory: Setting | None = None, anonymous: bool | None = None, cluster: Text | None = None,
    submit: Text | None = None, workers: int | None = None, cluster_arg: Text | Sequence[Text] | None = None,
    merge_memory: Setting | None = None, cluster_startup: float | None = None, executor: Any | None = None,
    quiet: bool | None = None, progress: Progress | None = None,
) -> Report:
    """Delete a work folder, quickly and with progress."""

def status(
    work: Source, *,
    threads: int | None = None, memory: Setting | None = None, anonymous: bool | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Say how far the run in a work folder is."""

def info(
    path: Source, *,
    stats: bool | None = None, histogram: bool | None = None, plot: Path | None = None, overwrite: bool | None = None,
    level: int | None = None, channel: Setting | None = None, roi: Text | None = None, axes: Text | None = None,
    voxel_size: Sequence[float] | None = None, unit: Text | None = None, origin: Sequence[float] | None = None,
    coordinates: Text | None = None, threads: int | None = None, memory: Setting | None = None,
    anonymous: bool | None = None, quiet: bool | None = None, progress: Progress | None = None,
) -> Report:
    """Show a volume's shape, type, chunks and coordinates, and how it was made."""

def demo(
    folder: Source = "segtools-demo", *,
    threads: int | None = None, memory: Setting | None = None, anonymous: bool | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Report:
    """Make a sample volume, and run the main job on it."""

def objects(
    labels: Source, intensity: Source | None = None, ids: Ids | None = None, where: Text | None = None,
    margin: Setting = 0, *,
    intensity_channel: Setting | Sequence[Setting] | None = None, percentiles: Sequence[float] | None = None,
    align: Text | None = None, parent: Named | None = None, children: Named | None = None,
    parent_by: Text | None = None, level: int | None = None, channel: Setting | None = None, roi: Text | None = None,
    axes: Text | None = None, voxel_size: Sequence[float] | None = None, unit: Text | None = None,
    origin: Sequence[float] | None = None, coordinates: Text | None = None, work: Path | None = None,
    keep_work: bool | None = None, restart: bool | None = None, block_shape: Sequence[int] | None = None,
    threads: int | None = None, memory: Setting | None = None, anonymous: bool | None = None, quiet: bool | None = None,
    progress: Progress | None = None,
) -> Iterator[Object]:
    """Yield one object at a time, with its box of the labels and of an image, in the order of storage."""
