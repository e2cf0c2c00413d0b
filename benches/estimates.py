"""`--dry-run` against the run itself, at ten times the workloads' size."""

from pathlib import Path

from timing import OUT, SCRATCH, TABLE, Command, check, segtools, side_by_side, timed
from workloads import NAMES, cached, image, labels, rule, tiled

from operations import TENFOLD

WORK = SCRATCH / "work"


def stored(name: str, path: Path) -> dict[str, int]:
    files = [path] if path.is_file() else [file for file in path.rglob("*") if file.is_file()]
    return {f"{name}_bytes": sum(file.stat().st_size for file in files), f"{name}_files": len(files)}


def foresees(what: str, command: Command, output: Path) -> None:
    dry, real = side_by_side([*command, "--dry-run"], command)
    timed([*command, "--work", WORK, "--keep-work"])
    truth = {"seconds": real.seconds, **stored("output", output), **stored("work", WORK)}
    estimate = dry.report["estimate"]
    check(f"{what}, share of the time", dry.seconds / real.seconds, most=0.1, detail=f"{dry} against {real}")
    for name, value in truth.items():
        check(f"{what}, {name} over the real", estimate[name] / value, 0.5, 2)
    check(f"{what}, peak_memory over the real", estimate["peak_memory"] / 2**20 / real.mebibytes, 1)
    if "objects" in estimate:
        check(f"{what}, objects over the real", estimate["objects"] / real.report["objects"])


def dry_run() -> None:
    for name in NAMES:
        foresees(f"label {name}", segtools("label", tiled(image(name), TENFOLD), OUT, *rule(name)), OUT)
        foresees(f"measure {name}", segtools("measure", tiled(labels(name), TENFOLD), TABLE), TABLE)


def dry_run_of_others() -> None:
    """The operations that read around their blocks, or make several passes."""
    blobs = tiled(image("blobs"), TENFOLD)
    # Unlike in tiled labels, each id is one object here.
    objects = cached("blobs-tenfold-labelled", lambda path: timed(segtools("label", blobs, path, *rule(""))))
    commands = [
        ["smooth", blobs, OUT, "--sigma", 2],
        ["convert", blobs, OUT, "--num-levels", 3],
        ["distance", blobs, OUT, *rule("")],
        ["dilate", objects, OUT, "--radius", 3],
        ["filter", objects, OUT, "--min-size", 500],
        ["fill-holes", objects, OUT],
        ["split", objects, OUT, "--min-depth", 1],
    ]
    for command in commands:
        foresees(str(command[0]), segtools(*command), OUT)


SECTIONS = [dry_run, dry_run_of_others]
