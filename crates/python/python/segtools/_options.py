"""The keywords of each function, for type checkers and editors. Each is the flag of the same name."""

import os
from collections.abc import Sequence
from typing import Any, TypeAlias, TypedDict

Path: TypeAlias = str | os.PathLike[str]
# A path, a URL, a zarr.Array, or anything that NumPy makes an array of.
Source: TypeAlias = Any
# A path, some ids, or a table of pandas, polars or pyarrow with a `label` column.
Ids: TypeAlias = Any
Report: TypeAlias = dict[str, Any]


class Run(TypedDict, total=False):
    threads: int
    memory: int | str
    anonymous: bool
    quiet: bool


class Cluster(Run, total=False):
    executor: Any
    workers: int
    cluster: str
    cluster_arg: Sequence[str]
    submit: str
    merge_memory: int | str
    cluster_startup: float


class Select(TypedDict, total=False):
    level: int
    channel: int | str
    roi: str | Sequence[slice]
    axes: str
    voxel_size: Sequence[float]
    unit: str


class Work(Cluster, total=False):
    work: Path
    keep_work: bool
    restart: bool
    block_shape: Sequence[int]


class Output(TypedDict, total=False):
    overwrite: bool
    dtype: Any
    zarr_format: int
    chunks: Sequence[int]
    shards: Sequence[int]
    codec: str
    num_levels: int | str


class Foreground(TypedDict, total=False):
    threshold: float
    threshold_max: float
    invert: bool


class Size(TypedDict, total=False):
    min_size: float | str
    max_size: float | str


class Intensity(TypedDict, total=False):
    intensity: Source
    intensity_channel: int | str | Sequence[int | str]
    align: str


class Convert(Select, Output, Work, total=False):
    pass


class Finishing(Size, Intensity, total=False):
    fill_holes: bool
    table: Path
    properties: str | Sequence[str]


class Merge(Finishing, Output, Cluster, total=False):
    pass


class Label(Finishing, Foreground, Convert, total=False):
    multilabel: bool
    connectivity: int
    mask: Source | Sequence[Source]
    mask_ids: Sequence[int]
    exclude_mask: Source | Sequence[Source]
    no_merge: bool
    labels_name: str


class Measure(Intensity, Select, Work, total=False):
    properties: str | Sequence[str]
    where: str
    overwrite: bool
    labels_name: str


class Filter(Size, Intensity, Convert, total=False):
    where: str
    keep_ids: Ids
    drop_ids: Ids
    renumber: bool


class Stitch(Convert, total=False):
    min_iou: float


class Distance(Foreground, Convert, total=False):
    signed: bool
    max_distance: float | str


class ApplyField(Convert, total=False):
    align: str


class Pyramid(Work, total=False):
    num_levels: int | str
    method: str


class Cleanup(Cluster, total=False):
    estimate: bool
    force: bool
    strategy: str


class Info(Select, Run, total=False):
    stats: bool


class Preview(Select, Run, total=False):
    image: Source
    image_channel: int | str
    align: str
    overwrite: bool
