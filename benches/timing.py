"""Times whole processes side by side."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
BINARY = Path(os.environ.get("SEGTOOLS", ROOT / "target/release/segtools"))
RUNS = int(os.environ.get("RUNS", 5))
SCRATCH = Path(tempfile.gettempdir()) / f"segtools-benchmark-{os.getpid()}"
OUT = SCRATCH / "out.zarr"
TABLE = SCRATCH / "out.parquet"
BOUNDED = ["--memory", "256M"]
Command = list[object]
missed: list[str] = []


@dataclass
class Cost:
    seconds: float
    mebibytes: float
    report: Any
    processor_seconds: float = 0

    def __str__(self) -> str:
        return f"{self.seconds:.3f} s, {self.mebibytes:.0f} MiB"


def segtools(*arguments: object) -> Command:
    return [BINARY, *arguments, "--json", "--quiet"]


def peer(job: str, source: Path, *arguments: object) -> Command:
    return [sys.executable, ROOT / "benches/peers.py", job, source, OUT, *arguments]


def level_linked(level: Path, command: Command) -> Command:
    """The command, with a fresh image at OUT whose first level is a link."""
    axes = [{"name": name, "type": "space"} for name in "zyx"]
    dataset = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [1, 1, 1]}]}
    ome = {"version": "0.5", "multiscales": [{"axes": axes, "datasets": [dataset]}]}
    group = json.dumps({"zarr_format": 3, "node_type": "group", "attributes": {"ome": ome}})
    script = f'mkdir {OUT} && ln -s {level} {OUT}/0 && echo "$0" >{OUT}/zarr.json && exec "$@"'
    return ["sh", "-c", script, group, *command]


def timed(command: Command, environment: dict[str, str] | None = None) -> Cost:
    """One run that starts with an empty scratch folder and nothing waiting to be written. Needs GNU time."""
    shutil.rmtree(SCRATCH, ignore_errors=True)
    SCRATCH.mkdir()
    os.sync()
    start = time.perf_counter()
    words = ["/usr/bin/time", "-f%M %U %S", "-o", str(SCRATCH / "peak"), *map(str, command)]
    output = subprocess.run(words, stdout=subprocess.PIPE, check=True, env=environment).stdout
    seconds = time.perf_counter() - start
    kibibytes, user, system = map(float, (SCRATCH / "peak").read_text().split())
    return Cost(seconds, kibibytes / 1024, json.loads(output) if output else None, user + system)


def side_by_side(*commands: Command, runs: int = RUNS) -> list[Cost]:
    """Each command's median time and highest peak, running them in turn. The last one's output stays."""
    rounds = [[timed(command) for command in commands] for _ in range(runs)]
    return [
        Cost(statistics.median(cost.seconds for cost in costs), max(cost.mebibytes for cost in costs), costs[0].report)
        for costs in zip(*rounds, strict=True)
    ]


def check(what: str, value: float, least: float = 0, most: float = float("inf"), detail: object = "") -> None:
    is_met = least <= value <= most
    missed.extend([] if is_met else [what])
    target = " and ".join([f">= {least:g}"] * (least > 0) + [f"<= {most:g}"] * (most < float("inf"))) or "none"
    print(f"{'ok  ' if is_met else 'MISS'} {what}: {value:.2f} (target {target}) {detail}", flush=True)
