"""The types that the functions' annotations name."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

Path: TypeAlias = str | os.PathLike[str]
# A path, a URL, or an array of NumPy, Zarr, Dask, xarray, h5py or the like.
Source: TypeAlias = Any
# A path, some ids, or a table of pandas, polars or pyarrow with a `label` column.
Ids: TypeAlias = Any
# A path, a table of pandas, polars or pyarrow, a dict, or an array with a row for each pair.
Table: TypeAlias = Any
# Sources by the names of their columns, or text as the flag takes it, such as "cell=cells.zarr".
Named: TypeAlias = Mapping[str, Source] | str | Sequence[str]
# A number, or text as the flag takes it, such as "16nm" or "8G". Some take one for each axis.
Setting: TypeAlias = float | str | Sequence[float | str]
# Text as the flag takes it, or the items of a list that the flag takes with commas.
Text: TypeAlias = str | Sequence[str | slice]
# Is given a stage's name, the steps that are done, and their total if that is known.
Progress: TypeAlias = Callable[[str, int, int | None], object]
# Functions of a mask, or of a mask and intensities. A dict gives their columns' names.
Functions: TypeAlias = Iterable[Callable[..., Any]] | Mapping[str, Callable[..., Any]]
Report: TypeAlias = dict[str, Any]
