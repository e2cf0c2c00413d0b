"""Exact, fast post-processing of segmentations that are too large for memory.

Each function is the command of the same name, and its keywords are that command's flags: see `help(segtools.label)`.
A source is a path, a URL, or an array of NumPy, Zarr, Dask, xarray or h5py. Given an output path, a function returns
the command's report as a dict; without one, it returns the result in memory. `executor=` takes a
`dask.distributed.Client` or a `concurrent.futures.Executor` whose workers see the same files.
"""

from . import _commands, _native
from ._commands import *  # noqa: F403
from ._components import connected_ids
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
from ._object import Object
from ._picture import Picture

__version__: str = _native.__version__
__all__ = [
    "ClusterError",
    "Error",
    "InputError",
    "MemoryLimitError",
    "Object",
    "Picture",
    "RefusedError",
    "SegtoolsWarning",
    "StorageError",
    "UsageError",
    "connected_ids",
]
__all__ += _commands.__all__

# Tracebacks and pickles then name the public module.
for _name in __all__:
    globals()[_name].__module__ = __name__
