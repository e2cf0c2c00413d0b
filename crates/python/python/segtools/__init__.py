"""Exact, fast post-processing of segmentations that are too large for memory.

Each function is the command of the same name, and its keywords are that command's flags: see `segtools label --help`.
A source is a path, a URL, a `zarr.Array` or a NumPy array. Given an output path, a function returns the command's
report as a dict; without one, it returns the result in memory. `executor=` takes a `dask.distributed.Client` or a
`concurrent.futures.Executor` whose workers see the same files.
"""

from . import _native
from ._commands import (
    apply_field,
    cleanup,
    connected_ids,
    convert,
    demo,
    distance,
    fill_holes,
    filter,
    info,
    label,
    measure,
    merge,
    preview,
    pyramid,
    status,
    stitch,
)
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

# Tracebacks and pickles then name the public module.
for _name in __all__:
    globals()[_name].__module__ = __name__
