"""Computes boxes of a Dask array, one of its blocks at a time."""

import bisect
import functools
import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arguments import Box, checked_block, shape_of


@dataclass(frozen=True)
class Overlap:
    """What a block and a box share along one axis."""

    block: int
    block_len: int
    in_block: slice
    in_box: slice


class DaskBoxes:
    """Slicing the array would go through its whole graph for each box, so the graph is built once here."""

    def __init__(self, array: Any) -> None:
        import dask

        configured = dask.base.get_scheduler()
        # Our own threads compute blocks side by side. Callbacks, such as Dask's progress bar, would run for each.
        self.compute = configured or functools.partial(dask.get, callbacks=[])
        # Optimising would drop the blocks that a cluster has persisted from the graph.
        if configured is None:
            (array,) = dask.optimize(array)
        self.name = array.name
        self.dtype = array.dtype
        self.graph = dict(array.__dask_graph__())
        self.edges = [[0, *itertools.accumulate(lens)] for lens in array.chunks]

    def __getitem__(self, box: Box) -> NDArray[Any]:
        parts = list(itertools.product(*map(overlaps, self.edges, box)))
        if len(parts) == 1:
            return self.part_of_block(parts[0])
        voxels = np.empty(shape_of(box), self.dtype)
        for part in parts:
            voxels[tuple(overlap.in_box for overlap in part)] = self.part_of_block(part)
        return voxels

    def part_of_block(self, part: tuple[Overlap, ...]) -> NDArray[Any]:
        from dask.optimization import cull

        key = (self.name, *(overlap.block for overlap in part))
        needed, _ = cull(self.graph, [key])
        (computed,) = self.compute(needed, [key])
        block = checked_block(computed, tuple(overlap.block_len for overlap in part), self.dtype)
        return block[tuple(overlap.in_block for overlap in part)]


def overlaps(edges: list[int], wanted: slice) -> list[Overlap]:
    """Those of a range with the blocks between some edges."""
    found = []
    for block in range(bisect.bisect_right(edges, wanted.start) - 1, bisect.bisect_left(edges, wanted.stop)):
        first, end = edges[block : block + 2]
        start = max(first, wanted.start)
        stop = min(end, wanted.stop)
        if start < stop:
            in_box = slice(start - wanted.start, stop - wanted.start)
            found.append(Overlap(block, end - first, slice(start - first, stop - first), in_box))
    return found
