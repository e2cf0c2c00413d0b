"""Run by test_package.py, in the environment that has the wheel."""

import inspect
import os
import pickle
import re
import shutil
import signal
import subprocess
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from keyword import iskeyword
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas
import polars
import pyarrow
import pytest
import segtools
import xarray
import zarr
from conftest import DATA
from dask.distributed import Client, LocalCluster
from scipy import ndimage
from skimage import measure, segmentation

VOXELS = np.random.default_rng(0).random((24, 32, 32), np.float32)
EXPECTED = measure.label(VOXELS >= 0.9)
OPTIONS = {"threshold": 0.9, "block_shape": (8, 8, 8)}


@pytest.fixture(autouse=True)
def ctrl_c_interrupts():
    """As at a terminal. A shell starts a job in the background with that signal ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def stored():
    return zarr.create_array("in.zarr", name="volumes/raw", data=VOXELS, chunks=(8, 8, 8))


def test_the_main_job_from_python_and_the_shell():
    assert segtools.label(DATA / "pinky40.zarr", "a.zarr", multilabel=True)["objects"] == 3619
    assert "3,619 objects" in subprocess.check_output(
        ["segtools", "label", DATA / "pinky40.zarr", "b.zarr", "--multilabel"], text=True
    )
    assert subprocess.run(["segtools", "label"], capture_output=True).returncode == 2


def test_arrays_in_and_arrays_out():
    for source in [VOXELS, VOXELS.astype(">f4"), np.asfortranarray(VOXELS), stored()]:
        np.testing.assert_array_equal(segtools.label(source, **OPTIONS), EXPECTED)
    mask, crop = VOXELS < 0.97, np.s_[2:, :, :9]
    labels = segtools.label(VOXELS, threshold=0.9, mask=mask, roi=crop, dtype=np.int16)
    assert labels.dtype == np.int16 and np.array_equal(labels, measure.label(((VOXELS >= 0.9) & mask)[crop]))
    np.testing.assert_array_equal(segtools.filter(EXPECTED, keep_ids=[2, 5]), EXPECTED * np.isin(EXPECTED, [2, 5]))
    np.testing.assert_array_equal(segtools.fill_holes(mask), ndimage.binary_fill_holes(mask))
    np.testing.assert_array_equal(segtools.distance(mask), ndimage.distance_transform_edt(mask).astype("float32"))
    np.testing.assert_array_equal(segtools.apply_field(VOXELS, VOXELS, op="add"), 2 * VOXELS)
    np.testing.assert_array_equal(segtools.stitch(EXPECTED, tile_shape=EXPECTED.shape), EXPECTED)
    np.testing.assert_array_equal(segtools.smooth(VOXELS, sigma=(1, 0, 2)), ndimage.gaussian_filter(VOXELS, (1, 0, 2)))
    np.testing.assert_array_equal(segtools.dilate(mask, radius=1), ndimage.binary_dilation(mask))
    basins = segtools.watershed(VOXELS, seeds=EXPECTED, from_peaks=True)
    np.testing.assert_array_equal(basins, segmentation.watershed(-VOXELS, EXPECTED))
    offsets, members = segtools.connected_ids([10, 2**64 - 1, 30], [(10, 2**64 - 1)])
    assert (offsets.tolist(), members.tolist()) == ([0, 2, 3], [10, 2**64 - 1, 30])


def test_pandas_and_polars_share_the_table_s_memory():
    table = segtools.measure(EXPECTED, intensity=VOXELS, properties=["voxels", "intensity"], where="voxels >= 1")
    own = table["voxels"].chunk(0).to_numpy()
    np.testing.assert_array_equal(own, np.bincount(EXPECTED.ravel())[1:])
    assert np.shares_memory(own, table.to_pandas(split_blocks=True).voxels.to_numpy())
    assert np.shares_memory(own, polars.from_arrow(table)["voxels"].to_numpy())


def test_errors_are_typed_and_warnings_are_python_s():
    with pytest.raises(segtools.InputError, match="does not exist"):
        segtools.label("missing.zarr", "out.zarr")
    for options in [{"connectivity": 5}, {"treshold": 1}]:
        with pytest.raises(segtools.UsageError, match=next(iter(options))):
            segtools.label(EXPECTED, **options)
    with pytest.warns(segtools.SegtoolsWarning, match="threshold"):
        segtools.label(VOXELS, "out.zarr")
    with pytest.raises(segtools.RefusedError, match="overwrite"):
        segtools.label(EXPECTED, "out.zarr")


def test_no_option_is_passed_over_for_a_result_in_memory():
    for options in [{"where": "voxels > 100"}, {"table": "t.csv"}, {"properties": "all"}, {"labels_name": "cells"}]:
        with pytest.raises(segtools.UsageError):
            segtools.label(EXPECTED, **options)
    for options in [{"num_levels": 2}, {"chunks": (8, 8, 8)}, {"codec": "gzip"}, {"keep_work": True}]:
        with pytest.warns(segtools.SegtoolsWarning, match=f"^{next(iter(options))}="):
            segtools.distance(EXPECTED, **options)
    with ThreadPoolExecutor(1) as executor, pytest.warns(segtools.SegtoolsWarning, match="workers"):
        segtools.smooth(stored(), sigma=1, executor=executor)
    sizes = np.bincount(EXPECTED.ravel())
    np.testing.assert_array_equal(segtools.filter(EXPECTED, where="voxels > 3"), EXPECTED * (sizes[EXPECTED] > 3))


def test_rows_of_a_table_name_objects():
    table, sizes = segtools.measure(EXPECTED, where="voxels > 3"), np.bincount(EXPECTED.ravel())
    for ids in [table, table["label"], table.to_pandas(), polars.from_arrow(table)]:
        np.testing.assert_array_equal(segtools.filter(EXPECTED, keep_ids=ids), EXPECTED * (sizes[EXPECTED] > 3))


def test_mistaken_ids_are_told_by_their_argument():
    df, sizes = segtools.measure(EXPECTED).to_pandas(), np.bincount(EXPECTED.ravel())
    for picked in [df.voxels > 9, (df.voxels > 9).to_numpy(), polars.from_pandas(df)["voxels"] > 9]:
        with pytest.raises(segtools.UsageError, match="^keep_ids holds True and False") as caught:
            segtools.filter(EXPECTED, keep_ids=picked)
    advice = str(caught.value).split("as in ")[1]
    kept = eval(f"segtools.filter(EXPECTED, {advice})")
    np.testing.assert_array_equal(kept, EXPECTED * (sizes[EXPECTED] > 9))
    with pytest.raises(segtools.InputError, match=r"^drop_ids\[1\]: '2.5' is not a whole number"):
        segtools.filter(EXPECTED, drop_ids=[1, 2.5])
    with pytest.raises(segtools.UsageError, match="^keep_ids must be a flat list.*np.unique"):
        segtools.filter(EXPECTED, keep_ids=kept)
    np.testing.assert_array_equal(segtools.filter(EXPECTED, keep_ids=np.unique(kept)), kept)
    np.testing.assert_array_equal(segtools.filter(EXPECTED, keep_ids=np.int64(5)), EXPECTED * (EXPECTED == 5))
    with pytest.warns(segtools.SegtoolsWarning, match="^keep_ids holds no ids"):
        segtools.filter(EXPECTED, keep_ids=[])


def test_whole_floats_are_ids():
    for dtype in ["float32", "float64"]:
        np.testing.assert_array_equal(segtools.filter(EXPECTED.astype(dtype)), EXPECTED.astype("int64"), strict=True)
        assert segtools.measure(EXPECTED.astype(dtype)).equals(segtools.measure(EXPECTED.astype("int64")))
    with pytest.raises(segtools.InputError, match="holds 0.5 at y=0, x=1"):
        segtools.measure(np.array([[1, 0.5]]))


def test_what_would_be_misread_is_refused_or_warned_of():
    for arguments in [(VOXELS, 0.9), (VOXELS, stored()), (np.ma.masked_less(VOXELS, 0.9),), (None,)]:
        with pytest.raises(segtools.UsageError):
            segtools.label(*arguments)
    with pytest.warns(segtools.SegtoolsWarning, match="one object") as caught:
        segtools.measure(VOXELS >= 0.9)
    assert caught[0].filename == __file__
    labels = segtools.label(VOXELS, threshold=np.array(0.9), invert=np.False_, mask=(VOXELS > 0).tolist())
    np.testing.assert_array_equal(labels, EXPECTED)
    assert "threshold_max" in segtools.label.__doc__ and os.listdir() == ["in.zarr"]


@pytest.mark.filterwarnings("ignore")
def test_an_xarray_s_dims_and_even_coordinates_are_used():
    box = np.zeros((6, 16, 20), "uint8")
    box[1:3, 2:5, 3:7] = 1
    assert segtools.label(xarray.DataArray(box, dims=list("tyx"))).max(axis=(1, 2)).tolist() == [0, 1, 2, 0, 0, 0]
    assert segtools.label(zarr.create_array({}, data=box, dimension_names=list("tyx"))).max() == 2
    steps = {"z": 10 + 2 * np.arange(6), "y": 20 - 0.5 * np.arange(16), "x": (30 + 0.1 * np.arange(20)).astype("f4")}
    coordinates = {name: (name, values, {"units": "um"}) for name, values in steps.items()}
    labels = xarray.DataArray(box, coordinates, list("zyx"))
    image = (
        (labels * 0 + labels.x).transpose("x", "z", "y").sel(x=slice(30.15, None)).sortby("y").drop_attrs(deep=False)
    )
    (row,) = segtools.measure(labels, intensity=image, where="volume < 3um3", quiet=True).to_pylist()
    found = [row[name] for name in ["volume", "centroid_z", "centroid_y", "centroid_x", "intensity_mean"]]
    assert found == pytest.approx([2.4, 13, 18.5, 30.45, 30.45], rel=1e-5)
    uneven = labels.assign_coords(z=[0, 1, 2, 4, 8, 16])
    with pytest.warns(UserWarning, match="along z"):
        segtools.measure(uneven)
    assert segtools.measure(uneven, voxel_size=2, unit="um")["volume"].to_pylist() == [192]


def test_an_executor_s_own_failure_is_told():
    class Lacking(ThreadPoolExecutor):
        def submit(self, *_):
            return super().submit(__import__, "absent_package")

    with Lacking(1) as executor, pytest.raises(segtools.ClusterError, match="absent_package"):
        segtools.label(stored(), "out.zarr", executor=executor, **OPTIONS)


@pytest.mark.parametrize("name", [name for name in segtools._commands.__all__ if name != "objects"])
def test_the_keywords_are_the_flags(name):
    text = subprocess.check_output(["segtools", name.replace("_", "-"), "--help"], text=True)
    flags = {flag.replace("-", "_") for flag in re.findall(r"^ +(?:-\w, )?--([a-z-]+)(?: <|$|  )", text, re.MULTILINE)}
    flags = {f"{flag}_" if iskeyword(flag) else flag for flag in flags}
    parameters = inspect.signature(getattr(segtools, name)).parameters.values()
    keywords = {parameter.name for parameter in parameters if parameter.kind == parameter.KEYWORD_ONLY}
    assert flags - {"help", "json"} == keywords - {"executor", "extra_properties", "progress"}
    assert ("executor" in keywords) == ("workers" in keywords)
    assert pickle.loads(pickle.dumps(getattr(segtools, name))) is getattr(segtools, name)


def test_ctrl_c_stops_a_run_that_then_resumes():
    source = stored()
    # The timer runs only if the GIL is free.
    threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        segtools.label(source, "out.zarr", submit="sleep 60; {}", workers=1, **OPTIONS)
    assert segtools.status("out.zarr.work")["running"] is None
    assert segtools.label(source, "out.zarr", submit="{}", workers=2, **OPTIONS)["objects"] == EXPECTED.max()


@pytest.mark.parametrize("make", [ThreadPoolExecutor, lambda count: ProcessPoolExecutor(count, get_context("spawn"))])
def test_any_executor(make):
    with make(2) as executor:
        segtools.label(stored(), "out.zarr", executor=executor, **OPTIONS)
    np.testing.assert_array_equal(zarr.open_array("out.zarr/0")[:], EXPECTED)


@pytest.mark.parametrize("wrap", [lambda client: client, Client.get_executor])
def test_ctrl_c_waits_for_a_task_that_is_running_on_dask(wrap):
    source, chunk = stored(), Path("in.zarr/volumes/raw/c/0/0/0")
    chunk.unlink()
    os.mkfifo(chunk)
    let_go = threading.Event()

    def interrupt():
        # A worker that opens this pipe waits there until it has a writer.
        while not list(Path().glob("out.zarr.work/stages/*/attempts/*/0.started")):
            time.sleep(0.05)
        time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(2)
        let_go.set()
        os.close(os.open(chunk, os.O_RDWR))

    cluster = LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client:
        threading.Thread(target=interrupt, daemon=True).start()
        with pytest.raises(KeyboardInterrupt):
            segtools.label(source, "out.zarr", executor=wrap(client), workers=2, **OPTIONS)
        assert let_go.is_set()


def test_dask_with_a_worker_killed():
    source, chunk = stored(), Path("in.zarr/volumes/raw/c/0/0/0")
    # A worker that opens this pipe waits there until it is killed.
    chunk.rename("saved")
    os.mkfifo(chunk)
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client, ThreadPoolExecutor(1) as driver:
        pids = client.run(os.getpid)
        run = driver.submit(segtools.label, source, "out.zarr", executor=client, keep_work=True, **OPTIONS)
        while not run.done() and len(list(Path().glob("out.zarr.work/stages/*/attempts/*/*.started"))) < 2:
            time.sleep(0.05)
        time.sleep(0.5)
        Path("saved").rename(chunk)
        os.kill(next(pids[worker] for worker, tasks in client.processing().items() if tasks), signal.SIGKILL)
        assert run.result(120)["objects"] == EXPECTED.max()
        np.testing.assert_array_equal(zarr.open_array("out.zarr/0")[:], EXPECTED)
        assert segtools.measure("out.zarr", executor=client).equals(segtools.measure(EXPECTED))
        assert segtools.cleanup("out.zarr.work", executor=client, strategy="distributed")["deleted_by_key"] == 48


LONG = 2**64 - 2
IDS = np.array([[1, 2, 0, LONG]], "uint64")


@pytest.fixture
def no_temporary_files(monkeypatch):
    monkeypatch.delattr("tempfile.NamedTemporaryFile")


@pytest.mark.usefixtures("no_temporary_files")
def test_maps_and_pairs_in_memory():
    columns = {"label": np.array([2, LONG], "uint64"), "to": [7, 1]}
    frames = [pandas.DataFrame(columns), polars.DataFrame(columns), pyarrow.table(columns), columns]
    indexed = frames[0].set_index("label")
    for table in [*frames, indexed, indexed.to, {2: 7, LONG: 1}, [(2, 7), (LONG, 1)], frames[0].to_numpy("uint64")]:
        assert segtools.relabel(IDS, map=table).tolist() == [[1, 7, 0, 1]]
    for table in [*frames, {2: 7, LONG: 1}, {(2, 7), (LONG, 1)}, pandas.DataFrame(frames[0].to_numpy("uint64"))]:
        assert segtools.relabel(IDS, merge=table).tolist() == [[1, 2, 0, 1]]
    assert segtools.relabel(IDS, map=np.array([0, 5, 6]), unlisted=9).tolist() == [[5, 6, 0, 9]]
    assert segtools.relabel(IDS, merge=[], renumber=True).tolist() == [[1, 2, 0, 3]]
    floats = segtools.relabel(IDS, map={LONG: 0.5, 1: 2})
    np.testing.assert_array_equal(floats, np.array([[2, 0, 0, 0.5]], "float32"), strict=True)

    table = segtools.measure(IDS).to_pandas().assign(note="text")
    assert segtools.relabel(IDS, map=table, column="centroid_x").tolist() == [[0, 1, 0, 3]]
    assert segtools.relabel(IDS, merge=segtools.contacts(IDS)).tolist() == [[1, 1, 0, LONG]]
    for keywords, message in [
        ({"map": table}, "pass column="),
        ({"map": table, "column": "note"}, "must hold numbers"),
        ({"map": [(1, 2), (1, 3)]}, "two values: 2 in row 1, and 3 in row 2"),
        ({"merge": table}, "label_a and label_b"),
        ({"merge": [1, 2, 3]}, "shape"),
    ]:
        with pytest.raises(segtools.Error, match=message):
            segtools.relabel(IDS, **keywords)


def test_relating_arrays():
    cells = np.array([[4, 4, 4, 9]])
    assert segtools.overlap(IDS, cells)["label_a"].to_pylist() == [1, 2, LONG]
    assert segtools.measure(IDS, parent={"cell": cells})["cell"].to_pylist() == [4, 4, 9]
    assert segtools.measure(cells, children={"part": IDS})["part_count"].to_pylist() == [2, 1]
    assert segtools.contacts(IDS, with_=cells, distance=1, sites="sites.zarr")["distance"].to_pylist() == [0, 0, 1, 0]
    assert zarr.open_array("sites.zarr/0")[:].tolist() == [[1, 1, 1, 1]]
    assert segtools.compare(IDS, IDS)["f1"] == 1
    with pytest.raises(segtools.UsageError, match="needs a name"):
        segtools.measure(IDS, parent=cells)


def test_a_plate_s_table_in_memory_is_its_map():
    shutil.copytree(
        next((DATA / "ez-zarr-plate").glob("example_data/*.zarr")), "plate.zarr", copy_function=shutil.copyfile
    )
    segtools.label("plate.zarr", labels_name="bright", channel=0, threshold=1)
    table = segtools.measure("plate.zarr", labels_name="bright", properties="voxels")
    report = segtools.relabel("plate.zarr", labels_name="bright", out_name="sizes", map=table)
    assert report["mapped"] == len(table) > 0
