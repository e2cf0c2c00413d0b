"""The benchmarks of the commands beside `label` and `measure`, and of the Python package."""

import statistics
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import workloads
from peers import RADIUS
from timing import BOUNDED, OUT, RUNS, TABLE, Command, check, level_linked, peer, segtools, side_by_side, timed
from workloads import NAMES, cached, create, id_map, image, labels, rule, tiled

TENFOLD = (1, 2, 5)


def holds_memory(what: str, command: Command) -> None:
    cost = timed([*command, *BOUNDED])
    check(f"{what} x10, MiB", cost.mebibytes, most=256, detail=cost)


def pyramid() -> None:
    """Two coarser levels."""

    def ours(source: Path, method: str) -> Command:
        return level_linked(source, segtools("pyramid", OUT, "--num-levels", 3, "--method", method))

    for source, method in [(labels(NAMES[-1]), "mode"), (image("blobs"), "mean")]:
        theirs, cost = side_by_side(peer("pyramid", source, method), ours(source, method))
        check(f"pyramid, {method}, times as fast", theirs.seconds / cost.seconds, 2, detail=f"{cost} against {theirs}")
    holds_memory("pyramid", ours(tiled(labels("blobs"), TENFOLD), "mode"))


def convert() -> None:
    with tempfile.TemporaryDirectory() as folder:
        timed(segtools("convert", tiled(image("blobs"), TENFOLD), f"{folder}/planes", "--chunks", "1,1024,2560"))
        holds_memory("planes to cubes", segtools("convert", f"{folder}/planes", OUT, "--chunks", "128,128,128"))


def smooth() -> None:
    options = [OUT, "--smooth", 2, *rule("")]
    theirs, ours = side_by_side(peer("smooth", image("blobs")), segtools("label", image("blobs"), *options))
    check("label --smooth, times as fast", theirs.seconds / ours.seconds, 2.5, detail=f"{ours} against {theirs}")
    check("label --smooth, share of the memory", ours.mebibytes / theirs.mebibytes, most=0.1)
    holds_memory("label --smooth", segtools("label", tiled(image("blobs"), TENFOLD), *options))


def fill_holes() -> None:
    mask = cached("mask", lambda path: create(path, data=(workloads.voxels("blobs") < 128).astype(np.uint8)))
    theirs, ours = side_by_side(peer("fill_holes", mask), segtools("fill-holes", mask, OUT))
    check("fill-holes, times as fast", theirs.seconds / ours.seconds, 2, detail=f"{ours} against {theirs}")
    holds_memory("fill-holes", segtools("fill-holes", tiled(mask, TENFOLD), OUT))


def distance() -> None:
    theirs, ours = side_by_side(peer("distance", image("blobs")), segtools("distance", image("blobs"), OUT, *rule("")))
    check("distance, times as fast", theirs.seconds / ours.seconds, 1, detail=f"{ours} against {theirs}")
    (near,) = side_by_side(segtools("distance", image("blobs"), OUT, *rule(""), "--max-distance", 4))
    check("distance --max-distance 4, share of the time", near.seconds / ours.seconds, most=1, detail=near)
    holds_memory("distance", segtools("distance", tiled(image("blobs"), TENFOLD), OUT, *rule("")))


def compare(what: str, theirs: Command, ours: Command, tenfold: Command, least: float, memory: float = 0.25) -> None:
    """Against a peer, and then against the same on ten times the voxels."""
    peer_cost, cost = side_by_side(theirs, ours, runs=3)
    rounds = f", {cost.report['rounds']} rounds" if "rounds" in cost.report else ""
    check(f"{what}, times as fast", peer_cost.seconds / cost.seconds, least, detail=f"{cost}{rounds}; {peer_cost}")
    check(f"{what}, share of the memory", cost.mebibytes / peer_cost.mebibytes, most=memory)
    small, large = side_by_side([*ours, *BOUNDED], [*tenfold, *BOUNDED], runs=1)
    rounds = f", {large.report['rounds']} rounds" if "rounds" in large.report else ""
    check(f"{what} x10, time", large.seconds / small.seconds, most=14, detail=f"{large}{rounds}; {small}")
    check(f"{what} x10, MiB", large.mebibytes, most=256)


def morphology() -> None:
    for command, least, names in [("dilate", 10, ["blobs"]), ("erode", 3, set(NAMES) - {"speckle"})]:
        for name in sorted(names):
            sources = [labels(name), tiled(labels(name), TENFOLD)]
            ours, tenfold = (segtools(command, source, OUT, "--radius", RADIUS) for source in sources)
            compare(f"{command} {name}", peer(command, labels(name)), ours, tenfold, least)


def watershed() -> None:
    """The blobs' labels are the seeds, and the flood goes down their probabilities."""
    sources = [image("blobs"), labels("blobs")]
    ours, tenfold = (
        segtools("watershed", heights, OUT, "--seeds", seeds, "--from-peaks")
        for heights, seeds in [sources, [tiled(source, TENFOLD) for source in sources]]
    )
    compare("watershed", peer("watershed", *sources), ours, tenfold, 1.5)
    for what, command in {
        "watershed --min-depth": segtools("watershed", image("blobs"), OUT, "--min-depth", 20, "--from-peaks"),
        "split": segtools("split", labels("blobs"), OUT),
    }.items():
        cost = timed([*command, *BOUNDED])
        check(f"{what}, MiB", cost.mebibytes, most=256, detail=f"{cost}, {cost.report['rounds']} rounds")


def relating() -> None:
    """The objects overlap the neurons, so it is left out without them."""
    if "neurons" not in NAMES:
        return
    sizes = {name: [labels(name), tiled(labels(name), TENFOLD)] for name in NAMES}
    for name in ["blobs", "speckle"]:
        ours, tenfold = (segtools("overlap", *both, TABLE) for both in zip(sizes[name], sizes["neurons"], strict=True))
        compare(f"overlap {name}", peer("overlap", labels(name), labels("neurons")), ours, tenfold, 12, 0.1)
    ours, tenfold = (segtools("contacts", source, TABLE) for source in sizes["neurons"])
    compare("contacts neurons", peer("contacts", labels("neurons")), ours, tenfold, 8, 0.1)
    for name in ["speckle", "neurons"]:
        ours, tenfold = (segtools("relabel", source, OUT, "--map", id_map(name)) for source in sizes[name])
        compare(f"relabel {name}", peer("relabel", labels(name), id_map(name)), ours, tenfold, 3, 0.1)


def apply_field() -> None:
    random = np.random.default_rng(0)
    floats = cached("floats", lambda path: create(path, data=random.random((512,) * 3, np.float32)))
    options = [workloads.field(), OUT, "--op", "divide", "--align", "extent"]
    copy, ours = side_by_side(segtools("convert", floats, OUT), segtools("apply-field", floats, *options))
    check("apply-field, time against convert's", ours.seconds / copy.seconds, most=1.5, detail=f"{ours} against {copy}")
    holds_memory("apply-field", segtools("apply-field", tiled(image("blobs"), TENFOLD), *options))


def properties() -> None:
    """scikit-image takes minutes, so it runs once."""
    workloads.note_solid("blobs")
    options = [TABLE, "--properties", "hull,topology,quantiles", "--intensity"]
    theirs = timed(peer("properties", labels("blobs"), image("blobs")))
    (ours,) = side_by_side(segtools("measure", labels("blobs"), *options, image("blobs")))
    what = "hull, topology and quantiles"
    check(f"{what}, times as fast", theirs.seconds / ours.seconds, 10, detail=f"{ours} against {theirs}")
    holds_memory(what, segtools("measure", tiled(labels("blobs"), TENFOLD), *options, tiled(image("blobs"), TENFOLD)))


def objects() -> None:
    """The wheel must be installed."""
    jobs = ["crops", "crops_in_turn", "our_crops"]
    theirs, in_turn, ours = side_by_side(*(peer(job, labels("blobs"), image("blobs")) for job in jobs))
    assert ours.report == theirs.report == in_turn.report
    check("objects(), times as fast", theirs.seconds / ours.seconds, 1, detail=f"{ours} against {theirs}")
    check("objects(), share of the memory", ours.mebibytes / theirs.mebibytes, most=0.1)
    check("objects(), share of a loop over regionprops", ours.mebibytes / in_turn.mebibytes, detail=in_turn)


def python() -> None:
    """NumPy arrays in memory. The wheel must be installed."""
    import cc3d
    import segtools as package

    for name in NAMES:
        is_binary = name != "neurons"
        voxels = workloads.voxels(name) >= 128 if is_binary else workloads.voxels(name)
        calls = [
            partial(cc3d.connected_components, voxels, binary_image=is_binary),
            partial(package.label, voxels, multilabel=not is_binary),
        ]
        rounds = [[timeit.timeit(call, number=1) for call in calls] for _ in range(RUNS)]
        theirs, ours = map(statistics.median, zip(*rounds, strict=True))
        check(f"NumPy {name}, times as fast", theirs / ours, 2, detail=f"{ours:.3f} s against {theirs:.3f} s")


SECTIONS = [pyramid, convert, smooth, fill_holes, distance, morphology, watershed, relating, apply_field]
SECTIONS += [properties, objects, python]
