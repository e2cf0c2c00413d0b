"""Grouping ids by pairs."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._errors import UsageError
from ._host import Host


def connected_ids(
    nodes: ArrayLike | Iterable[int], edges: ArrayLike | Iterable[Sequence[int]]
) -> tuple[NDArray[np.int64], NDArray[np.uint64]]:
    """Groups ids by the pairs in `edges`.

    Parameters
    ----------
    nodes : array_like of int
        The ids.
    edges : array_like of int, shape (n, 2)
        The pairs of ids that belong together.

    Returns
    -------
    offsets, members : NDArray
        Component `n` is `members[offsets[n]:offsets[n + 1]]`, ascending. Components are sorted by their smallest id.

    Examples
    --------
    >>> segtools.connected_ids([1, 2, 3], [(1, 3)])
    (array([0, 2, 3]), array([1, 3, 2], dtype=uint64))
    """
    pairs = _ids(edges)
    if pairs.size and pairs.shape[1:] != (2,):
        raise UsageError(f"edges must have the shape (n, 2), not {pairs.shape}")
    offsets, members = _native.connected_ids(_ids(nodes).reshape(-1), pairs.reshape(-1), Host())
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
