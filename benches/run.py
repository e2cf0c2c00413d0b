"""The benchmarks: `.ci/python benches/run.py [SECTION ...]`, after `cargo build --release`.

Without a section it runs `peers`; `all` runs every one. It fails if a target is missed.
"""

import contextlib
import itertools
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import estimates
import instruments
import numcodecs
import numpy as np
import remote
import scaling
import workloads
import zarr
from timing import (
    BINARY,
    BOUNDED,
    OUT,
    ROOT,
    SCRATCH,
    TABLE,
    Command,
    check,
    missed,
    peer,
    segtools,
    side_by_side,
    timed,
)
from workloads import NAMES, cached, create, image, labels, rule, tiled

import operations

BASIC = ["--properties", "voxels,bbox,centroid"]
# The binary of an earlier release, to compare with.
EARLIER = os.environ.get("SEGTOOLS_EARLIER")


def peers() -> None:
    """Against cc3d in memory, with tensorstore for I/O. It draws the chart too, if $CHART names a file."""
    bars = {}
    for name in NAMES:
        label = segtools("label", image(name), OUT, *rule(name))
        earlier = [[path, *label[1:]] for path in [EARLIER] if path]
        theirs, *of_earlier, ours = side_by_side(peer("label", image(name)), *earlier, label)
        assert np.array_equal(zarr.open_array(OUT / "0")[:], zarr.open_array(labels(name))[:])
        check(f"label {name}, times as fast", theirs.seconds / ours.seconds, 5, detail=f"{ours} against {theirs}")
        check(f"label {name}, share of the memory", ours.mebibytes / theirs.mebibytes, most=0.25)
        for cost in of_earlier:
            check(f"label {name}, times as fast as the earlier", cost.seconds / ours.seconds, 1.25, detail=cost)
        floor = decoding_seconds(image(name))
        check(f"label {name}, time against decoding alone", ours.seconds / floor, detail=f"{floor:.3f} s")
        bars[f"label {name}"] = ours.seconds, theirs.seconds
    for name in NAMES:
        measure = segtools("measure", labels(name), TABLE)
        theirs, ours, usual = side_by_side(peer("measure", labels(name)), [*measure, *BASIC], measure)
        check(f"measure {name}, times as fast", theirs.seconds / ours.seconds, 6, detail=f"{ours} against {theirs}")
        check(
            f"measure {name}, default properties", usual.seconds / ours.seconds, most=np.inf if name == "speckle" else 2
        )
        floor = decoding_seconds(labels(name))
        check(f"measure {name}, time against decoding alone", ours.seconds / floor, detail=f"{floor:.3f} s")
        bars[f"measure {name}"] = ours.seconds, theirs.seconds
    if chart := os.environ.get("CHART"):
        draw(bars, chart)


def draw(bars: dict[str, tuple[float, float]], path: str) -> None:
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(figsize=(7, 3.4), layout="constrained")
    for place, (tool, colour) in enumerate([("segtools", "#1f77b4"), ("cc3d in memory", "#bbbbbb")]):
        seconds = [pair[place] for pair in bars.values()]
        drawn = axes.barh(np.arange(len(bars)) + 0.4 * place - 0.2, seconds, 0.4, label=tool, color=colour)
        axes.bar_label(drawn, fmt="%.2f", padding=2, fontsize=8)
    axes.set_yticks(range(len(bars)), list(bars))
    axes.set_xlabel("seconds for 512³ voxels, from disk to disk")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(path, dpi=110)


def decoding_seconds(source: Path) -> float:
    """What libzstd takes on all cores only to read and decode a volume's chunks, into buffers that it reuses."""
    files = sorted(source.glob("c/*/*/*"))
    cores = len(os.sched_getaffinity(0))
    array = zarr.open_array(source, mode="r")
    buffers = [np.ones(array.chunks, array.dtype) for _ in range(cores)]

    def decode(core: int) -> None:
        for file in files[core::cores]:
            numcodecs.Zstd().decode(file.read_bytes(), buffers[core])

    with ThreadPoolExecutor(cores) as pool:
        return statistics.median(timeit.repeat(lambda: list(pool.map(decode, range(cores))), number=1))


def scale() -> None:
    """Ten times the voxels. The large volumes that are measured are segtools' own labels, so ids do not repeat."""
    for name in NAMES:
        sources = [image(name), tiled(image(name), (1, 2, 5))]
        small, large = side_by_side(*(segtools("label", path, OUT, *rule(name), *BOUNDED) for path in sources), runs=3)
        check(f"label {name} x10, time", large.seconds / small.seconds, most=14, detail=large)
        check(f"label {name} x10, MiB", large.mebibytes, most=256)
        with tempfile.TemporaryDirectory() as folder:
            results = [Path(folder, size) for size in ["small", "large"]]
            for source, result in zip(sources, results, strict=True):
                timed(segtools("label", source, result, *rule(name)))
            small, large = side_by_side(*(segtools("measure", path, TABLE, *BOUNDED) for path in results), runs=2)
        check(f"measure {name} x10, time", large.seconds / small.seconds, most=14, detail=large)
        check(f"measure {name} x10, MiB", large.mebibytes, most=256)


def merge() -> None:
    """A lattice of single voxels, each an object."""
    lattice = np.zeros((512,) * 3, np.uint8)
    lattice[::2, ::2, ::2] = 1
    source = cached("lattice", lambda path: create(path, data=lattice))
    costs = []
    for repeats in [1, 3]:
        with tempfile.TemporaryDirectory() as folder:
            timed(segtools("label", tiled(source, (1, 1, repeats)), "--no-merge", "--work", folder))
            costs.append(timed(segtools("merge", folder, OUT)))
    count = costs[1].report["objects"]
    seconds = [cost.report["seconds"]["merge"] for cost in costs]
    check(f"merge of {count:,} labels, bytes each", costs[1].mebibytes * 2**20 / count, most=32, detail=costs[1])
    check("merge of three times the labels, time", seconds[1] / seconds[0], most=4.2, detail=seconds)


def components() -> None:
    """`connected_ids` against SciPy, on 2 million ids and 300,000 edges. The wheel must be installed."""
    from scipy.sparse import coo_array, csgraph
    from segtools import connected_ids

    edges = np.random.default_rng(0).integers(0, 2_000_000, (2, 300_000))
    start = time.perf_counter()
    graph = coo_array((np.ones(300_000, bool), edges), shape=(2_000_000,) * 2)
    found = csgraph.connected_components(graph, directed=False)[1]
    members = np.argsort(found, kind="stable").tolist()
    ends = np.cumsum(np.bincount(found)).tolist()
    groups = [members[first:end] for first, end in itertools.pairwise([0, *ends])]
    theirs = time.perf_counter() - start
    nodes = np.arange(2_000_000, dtype=np.uint64)
    pairs = np.ascontiguousarray(edges.T, np.uint64)
    ours = statistics.median(timeit.repeat(lambda: connected_ids(nodes, pairs), number=1))
    check(
        f"{len(groups):,} components, times as fast", theirs / ours, 20, detail=f"{ours:.3f} s against {theirs:.3f} s"
    )


def threads() -> None:
    for name in NAMES:
        one, two = (segtools("label", image(name), OUT, *rule(name), "--threads", count) for count in [1, 2])
        both: Command = ["sh", "-c", f'"$@" {OUT}1 >/dev/null & "$@" {OUT}2 >/dev/null; wait', "sh", *one[:3], *one[4:]]
        alone, together, threaded = side_by_side(one, both, two)
        gain = alone.seconds / threaded.seconds
        ceiling = 2 * alone.seconds / together.seconds
        serial = threaded.seconds - sum(threaded.report["seconds"][stage] for stage in ["blocks", "merge", "write"])
        detail = f"{gain:.2f} of {ceiling:.2f}; {serial / alone.seconds:.1%} of one thread's time is outside the stages"
        check(f"two threads on {name}, share of two processes' gain", gain / ceiling, 0.9, detail=detail)


def sparse() -> None:
    def make(path: Path, side: int) -> None:
        array = create(path, shape=(side,) * 3, dtype="uint8")
        for corner in np.arange(4) * (side // 4):
            array[(slice(corner, corner + 128),) * 3] = workloads.voxels("blobs")[:128, :128, :128]

    def plane(path: Path, shape: tuple[int, int]) -> None:
        create(path, shape=shape, chunks=(512, 512), dtype="uint8")[:512, :512] = workloads.voxels("blobs")[0]

    cubes = [cached("few", lambda path: make(path, 512)), cached("few-vast", lambda path: make(path, 128_000))]
    planes = [cached("plane", lambda p: plane(p, (1024, 1024))), cached("vast", lambda p: plane(p, (380_928, 921_600)))]
    for what, commands in {
        "label in a grid of 10^9 chunks": [segtools("label", path, OUT, *rule("blobs")) for path in cubes],
        "info on a vast image": [segtools("info", path) for path in planes],
        "a small crop of it": [segtools("label", path, OUT, "--roi", "9:900,9:900") for path in planes],
    }.items():
        small, vast = side_by_side(*commands)
        check(f"{what}, time", vast.seconds / small.seconds, most=3, detail=vast)


def giant() -> None:
    def make(path: Path) -> None:
        create(path, shape=(1536, 1536, 1280), chunks=(1536, 1536, 1280), dtype="uint8", compressors=None)
        (path / "c/0/0").mkdir(parents=True)
        with open(path / "c/0/0/0", "wb") as file:
            for z in range(1536):
                file.write(np.tile(workloads.voxels("blobs")[z % 512], (3, 3))[:, :1280].tobytes())

    cost = timed(segtools("label", cached("giant", make), OUT, *rule("blobs"), *BOUNDED))
    check("one uncompressed chunk of 3 GB, MiB", cost.mebibytes, most=256, detail=cost)


def layouts() -> None:
    options: dict[str, dict[str, tuple[int, ...]]] = {
        "": {},
        "-32": {"chunks": (32,) * 3},
        "-planes": {"chunks": (1, 512, 512)},
        "-shards": {"shards": (512,) * 3},
    }
    for name in NAMES:
        costs = side_by_side(
            *(segtools("label", image(name, key, **options[key]), OUT, *rule(name)) for key in options)
        )
        for key, cost in zip(list(options)[1:], costs[1:], strict=True):
            check(f"{name}{key}, time", cost.seconds / costs[0].seconds, most=2, detail=cost)


def worst() -> None:
    theirs, ours = side_by_side(peer("label", image("noise")), segtools("label", image("noise"), OUT, *BOUNDED), runs=3)
    assert np.array_equal(zarr.open_array(OUT / "0")[:], zarr.open_array(labels("noise"))[:])
    check("50% noise, time against cc3d's", ours.seconds / theirs.seconds, most=1.5, detail=f"{ours} against {theirs}")
    check("50% noise, MiB", ours.mebibytes, most=256)
    cost = timed(segtools("label", image("checkerboard"), OUT, "--connectivity", 6, *BOUNDED))
    found = np.asarray(zarr.open_array(OUT / "0")[:])[workloads.voxels("checkerboard") > 0]
    assert np.array_equal(found, np.arange(1, 2**26 + 1, dtype=np.uint32))
    check("6-connected checkerboard, MiB", cost.mebibytes, most=256, detail=cost)


@contextlib.contextmanager
def slow_mount(real: Path) -> Iterator[Path]:
    """The folder with 2 ms on each open and unlink. Needs bindfs and a C compiler."""
    with tempfile.TemporaryDirectory() as folder:
        shim = Path(folder, "slowfs.so")
        mount = Path(folder, "mount")
        mount.mkdir()
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-o", shim, ROOT / "benches/slowfs.c"], check=True)
        slowed = os.environ | {"SLOWFS_US": "2000", "LD_PRELOAD": str(shim)}
        subprocess.run(["bindfs", "--multithreaded", real, mount], env=slowed, check=True)
        try:
            yield mount
        finally:
            subprocess.run([shutil.which("fusermount3") or "fusermount", "-u", mount], check=True)


def cleanup() -> None:
    def fill(path: Path, shape: tuple[int, int, int]) -> None:
        create(path, shape=shape, chunks=(1, 1, 1), dtype="uint8")
        for z, y in np.ndindex(*shape[:2]):
            (path / f"c/{z}/{y}").mkdir(parents=True)
            for x in range(shape[2]):
                (path / f"c/{z}/{y}/{x}").write_bytes(b"chunk" * 100)

    with tempfile.TemporaryDirectory() as folder, slow_mount(Path(folder)) as mount:
        for what, seen, shape, least in [("slow", mount, (16, 16, 40), 10), ("local", Path(folder), (50, 50, 80), 1)]:
            for copy in "ab":
                fill(Path(folder, copy), shape)
            cluster = ["--cluster", "slurm", "--workers", 20, "--cluster-startup", 0.5]
            print(
                "     with a cluster:", timed(segtools("cleanup", seen / "b", "--force", "--estimate", *cluster)).report
            )
            theirs = timed(["rm", "-rf", seen / "a"])
            ours = timed(segtools("cleanup", seen / "b", "--force"))
            check(
                f"cleanup, {what}, times as fast",
                theirs.seconds / ours.seconds,
                least,
                detail=f"{ours} against {theirs}",
            )
            check(
                f"cleanup, {what}, estimate", ours.report["estimate"]["local_seconds"] / ours.report["seconds"], 0.5, 2
            )


SECTIONS = [peers, scale, merge, components, threads, sparse, giant, layouts, worst, cleanup]
SECTIONS += operations.SECTIONS + estimates.SECTIONS + instruments.SECTIONS + remote.SECTIONS + scaling.SECTIONS

if __name__ == "__main__":
    known = {section.__name__: section for section in SECTIONS}
    wanted = list(known) if sys.argv[1:] == ["all"] else sys.argv[1:] or ["peers"]
    if not BINARY.exists() or not set(wanted) <= set(known):
        sys.exit(f"{__doc__}\nThe sections are {', '.join(known)}.")
    try:
        for section_name in wanted:
            known[section_name]()
    finally:
        shutil.rmtree(SCRATCH, ignore_errors=True)
    sys.exit(bool(missed))
