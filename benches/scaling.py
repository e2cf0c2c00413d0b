"""The benchmarks of what decides at terabytes: chunks that lie across, very many blocks, and the driver's share."""

import shlex
import tempfile
from pathlib import Path

import numpy as np
import workloads
import zarr
from timing import BOUNDED, OUT, SCRATCH, TABLE, Command, check, level_linked, segtools, side_by_side, timed
from workloads import cached, create, image, labels, rule, tiled

PLANES = (1, 1024, 1024)
# 50 and 2 billion voxels.
VAST = (5, 8, 10)
LARGE = (2, 2, 4)


def crossed() -> None:
    """Chunks that lie across the blocks and do not fit in memory, against the same with ample memory."""

    def wide(name: str, source: Path, chunks: tuple[int, int, int]) -> Path:
        def make(path: Path) -> None:
            create(path, data=np.tile(zarr.open_array(source, mode="r")[:128], (1, 2, 2)), chunks=chunks)

        return cached(name, make)

    def make_movie(path: Path) -> None:
        frames = np.tile(workloads.voxels("blobs")[:500, :256, :256], (4, 1, 1))
        create(path, data=frames, chunks=(2000, 8, 8), dimension_names=list("tyx"))

    cubes = wide("wide-cubes", labels("blobs"), (128, 128, 128))
    planes = wide("wide-planes", labels("blobs"), PLANES)
    trials: dict[str, tuple[Command, str]] = {
        "cubes, with --intensity in planes": (segtools("measure", cubes, TABLE, "--intensity", planes), "512M"),
        "cubes, with --mask in planes": (segtools("label", cubes, OUT, "--mask", planes), "512M"),
        "cubes to planes": (segtools("label", cubes, OUT, "--chunks", "1,1024,1024"), "256M"),
        "dilate of planes": (segtools("dilate", planes, OUT, "--radius", 3), "256M"),
        "chunks of 2,000 time points": (segtools("label", cached("movie", make_movie), OUT, *rule("")), "100M"),
    }
    for what, (command, memory) in trials.items():
        ample, tight = side_by_side(command, [*command, "--memory", memory], runs=3)
        check(f"{what} under {memory}, time", tight.seconds / ample.seconds, most=3, detail=f"{tight} against {ample}")


def blocks() -> None:
    """2^20 blocks against 2^18."""
    for command in [segtools("measure", labels("blobs"), TABLE), segtools("label", image("blobs"), OUT, *rule(""))]:
        sized = ([*command, *BOUNDED, "--block-shape", shape] for shape in ["8,8,8", "4,4,8"])
        fewer, more = side_by_side(*sized, runs=1)
        check(f"{command[1]}, 2^20 blocks, time", more.seconds / fewer.seconds, most=5, detail=f"{more}; {fewer}")
        check(f"{command[1]}, 2^20 blocks, MiB", more.mebibytes, most=256)


def report_share(what: str, command: Command) -> None:
    """Runs a command on workers, and tells their processor time from the driver's."""
    log = SCRATCH / "workers"
    submit = f"/usr/bin/time -a -o {shlex.quote(str(log))} -f '%U %S' {{}}"
    cost = timed([*command, "--submit", submit, "--workers", 2, "--threads", 1])
    on_workers = sum(map(float, log.read_text().split()))
    on_driver = cost.processor_seconds - on_workers
    gain = cost.processor_seconds / (on_driver + on_workers / 1000)
    detail = f"{on_driver:.1f} s and {on_workers:.0f} s; 1,000 cores would be {gain:.0f} times as fast as one"
    check(f"{what}, per cent on the driver", 100 * on_driver / cost.processor_seconds, detail=detail)


def serial() -> None:
    """The commands whose driver merges or reduces, on 50 billion voxels. It takes a quarter of an hour."""
    with tempfile.TemporaryDirectory() as folder:
        # The ids of a tiled volume would repeat.
        objects = Path(folder, "objects.zarr")
        report_share("label", segtools("label", tiled(image("blobs"), VAST), objects, *rule("")))
        for command in [
            segtools("measure", objects, TABLE),
            segtools("contacts", objects, TABLE),
            segtools("overlap", objects, objects, TABLE),
            segtools("filter", objects, OUT, "--min-size", 100),
            segtools("fill-holes", objects, OUT),
        ]:
            report_share(str(command[1]), command)


def serial_others() -> None:
    """The other commands on 2 billion voxels, where the driver's fixed costs weigh more."""
    heights = tiled(image("blobs"), LARGE)
    with tempfile.TemporaryDirectory() as folder:
        objects = Path(folder, "objects.zarr")
        timed(segtools("label", heights, objects, *rule("")))
        field = workloads.field()
        for command in [
            segtools("compare", objects, objects, "--work", SCRATCH / "work"),
            segtools("relabel", objects, OUT, "--renumber"),
            segtools("stitch", objects, OUT, "--tile-shape", "128,128,128"),
            segtools("convert", objects, OUT),
            *(segtools(name, objects, OUT, "--radius", 2) for name in ["dilate", "erode", "opening", "closing"]),
            segtools("smooth", heights, OUT, "--sigma", 1),
            segtools("apply-field", heights, field, OUT, "--op", "divide", "--align", "extent"),
            segtools("distance", heights, OUT, *rule("")),
        ]:
            report_share(str(command[1]), command)
        report_share("pyramid", level_linked(objects / "0", segtools("pyramid", OUT, "--num-levels", 3)))
    seeds = ["--seeds", labels("blobs"), "--from-peaks"]
    report_share("watershed of 512³", segtools("watershed", image("blobs"), OUT, *seeds))
    report_share("split of 512³", segtools("split", labels("blobs"), OUT))


SECTIONS = [crossed, blocks, serial, serial_others]
