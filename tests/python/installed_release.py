"""The Python API of release 0.1.0, which every later version keeps. Run by test_package.py, with the wheel."""

import inspect
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow
import pytest
import segtools
import zarr

LABELS = np.zeros((4, 4, 4), "uint8")
LABELS[:2, :2, :2] = 1
LABELS[3, 3, 3] = 2

# Each function's parameters that may be given by position, with a value for each.
POSITIONAL = {
    "label": {"src": "in.zarr", "out": "out.zarr"},
    "merge": {"work": "blocks", "out": "out.zarr"},
    "measure": {"labels": "in.zarr", "table": "out.csv"},
    "filter": {"labels": "in.zarr", "out": "out.zarr"},
    "fill_holes": {"labels": "in.zarr", "out": "out.zarr"},
    "stitch": {"labels": "in.zarr", "out": "out.zarr"},
    "distance": {"src": "in.zarr", "out": "out.zarr"},
    "apply_field": {"image": "in.zarr", "field": "in.zarr", "out": "out.zarr"},
    "convert": {"src": "in.zarr", "out": "out.zarr"},
    "pyramid": {"image": "in.zarr"},
    "preview": {"labels": "in.zarr", "out": "out.png"},
    "info": {"path": "in.zarr"},
    "status": {"work": "blocks"},
    "cleanup": {"work": "blocks"},
    "demo": {"folder": "sample"},
}

RUN = {"threads": 1, "memory": "256M", "anonymous": True, "quiet": True}
CLUSTER = RUN | {"submit": "{}", "workers": 1, "merge_memory": "256M", "cluster_startup": 0.5}
WORK = CLUSTER | {"work": "job", "keep_work": True, "restart": True, "block_shape": (4, 4, 4)}
SELECT = {"level": 0, "channel": 0, "roi": np.s_[:, :, 0:4], "axes": "zyx", "voxel_size": (2, 1, 1), "unit": "nm"}
OUTPUT = {
    "overwrite": True,
    "dtype": np.uint8,
    "zarr_format": 3,
    "chunks": (2, 2, 2),
    "shards": (4, 4, 4),
    "codec": "gzip",
    "num_levels": 2,
}
IMAGE = SELECT | OUTPUT | WORK
FLOATS = IMAGE | {"dtype": "float32"}
FOREGROUND = {"threshold": 5, "threshold_max": 9.5, "invert": True}
SIZE = {"min_size": 2, "max_size": "1e3nm3"}
INTENSITY = {"intensity": "in.zarr", "intensity_channel": [0], "align": "extent"}
FINISHING = SIZE | INTENSITY | {"fill_holes": True, "table": Path("out.csv"), "properties": ["voxels", "intensity"]}
MASKS = {"mask": ["in.zarr", "in.zarr"], "mask_ids": [1, 2], "exclude_mask": "empty.zarr"}

# As many of each function's keywords as go together. The tests below have the rest.
KEYWORDS = {
    "label": IMAGE | FOREGROUND | MASKS | FINISHING | {"multilabel": False, "connectivity": 6},
    "merge": OUTPUT | CLUSTER | FINISHING,
    "measure": SELECT | WORK | INTENSITY | {"properties": "all", "where": "voxels > 1", "overwrite": True},
    "filter": IMAGE | SIZE | INTENSITY | {"where": "voxels > 1", "keep_ids": [1], "drop_ids": [2], "renumber": True},
    "fill_holes": IMAGE,
    "stitch": IMAGE | {"tile_shape": (2, 2, 2), "min_iou": 0.5},
    "distance": FLOATS | FOREGROUND | {"signed": True, "max_distance": "3nm"},
    "apply_field": FLOATS | {"op": "add", "align": "extent"},
    "convert": IMAGE,
    "pyramid": WORK | {"num_levels": 2, "method": "nearest"},
    "preview": SELECT | RUN | {"image": "in.zarr", "image_channel": 0, "align": "extent", "overwrite": True},
    "info": SELECT | RUN | {"stats": True},
    "status": {},
    "cleanup": CLUSTER | {"estimate": True, "force": True, "strategy": "local"},
    "demo": RUN,
}
# What each report must then hold.
REPORTED = {
    "label": {"objects": 1},
    "merge": {"objects": 1},
    "measure": {"objects": 1},
    "filter": {"objects": 1, "dropped": 1},
    "fill_holes": {"holes": 0},
    "stitch": {"objects": 2},
    "distance": {"levels": 2},
    "apply_field": {"levels": 2},
    "convert": {"levels": 2},
    "pyramid": {"levels": 2},
    "preview": {},
    "info": {"nonzero": 9},
    "status": {"command": "label"},
    "cleanup": {"strategy": "local"},
    "demo": {"unit": "nanometer"},
}
ON_CLUSTERS = [name for name, keywords in KEYWORDS.items() if "submit" in keywords]


@pytest.fixture
def stored():
    for name, voxels in [("in.zarr", LABELS), ("empty.zarr", 0 * LABELS)]:
        zarr.create_array("bare.zarr", data=voxels, overwrite=True)
        segtools.convert("bare.zarr", name, voxel_size=(2, 1, 1), unit="nm")
    segtools.label("in.zarr", no_merge=True, work="blocks")


def call(name, **changes):
    return getattr(segtools, name)(**POSITIONAL[name], **KEYWORDS[name] | changes)


def without(keywords, *names):
    return {name: value for name, value in keywords.items() if name not in names}


def test_the_names_and_the_classes_of_errors():
    bases = {
        "Error": [Exception],
        "UsageError": [segtools.Error, ValueError],
        "InputError": [segtools.Error],
        "RefusedError": [segtools.Error],
        "MemoryLimitError": [segtools.Error, MemoryError],
        "StorageError": [segtools.Error, OSError],
        "ClusterError": [segtools.Error],
        "SegtoolsWarning": [UserWarning],
    }
    assert {*POSITIONAL, "connected_ids", *bases} <= set(segtools.__all__)
    for name, classes in bases.items():
        assert all(issubclass(getattr(segtools, name), base) for base in classes), name
    assert isinstance(segtools.__version__, str)


@pytest.mark.parametrize("name", POSITIONAL)
def test_the_order_of_the_parameters(name):
    names = list(POSITIONAL[name])
    bound = inspect.signature(getattr(segtools, name)).bind_partial(*names)
    assert bound.arguments == {parameter: parameter for parameter in names}


def test_the_demo_s_default_folder():
    segtools.demo()
    assert Path("segtools-demo/objects.zarr").is_dir()


@pytest.mark.parametrize("name", KEYWORDS)
def test_every_keyword_in_a_real_call(stored, name):
    report = call(name)
    assert isinstance(report, dict) and report
    assert {field: report[field] for field in REPORTED[name]} == REPORTED[name]


@pytest.mark.parametrize("name", [name for name in KEYWORDS if KEYWORDS[name]])
def test_none_stands_for_a_keyword_that_is_left_out(stored, name):
    needed = {"stitch": ["tile_shape"], "apply_field": ["op"], "filter": ["min_size"]}.get(name, [])
    assert isinstance(call(name, **dict.fromkeys(without(KEYWORDS[name], *needed))), dict)


@pytest.mark.parametrize("name", ON_CLUSTERS)
def test_the_keywords_of_slurm_reach_the_command(stored, name):
    with pytest.raises(segtools.UsageError, match="only slurm"):
        call(name, submit=None, cluster="another")
    with pytest.raises(segtools.UsageError, match="needs --cluster slurm"):
        call(name, cluster_arg=["--time=5", "--qos=low"])


@pytest.mark.parametrize("name", ON_CLUSTERS)
def test_an_executor_in_place_of_a_cluster(stored, name):
    with ThreadPoolExecutor(1) as executor:
        report = call(name, submit=None, executor=executor)
    assert {field: report[field] for field in REPORTED[name]} == REPORTED[name]


@pytest.mark.parametrize("name", [name for name in KEYWORDS if KEYWORDS[name]])
def test_an_unknown_keyword_is_a_usage_error(name):
    with pytest.raises(segtools.UsageError, match="no_such_keyword"):
        call(name, no_such_keyword=1)


def test_multilabel_and_plates(stored):
    zarr.create_group("plate", attributes={"ome": {"plate": {"wells": [{"path": "A/1"}]}}})
    zarr.create_group("plate/A/1", attributes={"ome": {"well": {"images": [{"path": "0"}]}}})
    zarr.create_array("touching.zarr", data=LABELS + 1)
    segtools.convert("touching.zarr", "field.zarr")
    Path("field.zarr").rename("plate/A/1/0")
    assert segtools.label("plate", labels_name="cells", multilabel=True)["objects"] == 3
    table = segtools.measure("plate", labels_name="cells", properties="voxels")
    assert table.to_pylist()[0] == {"label": 1, "well": "A/1", "field": "0", "voxels": 8}


def test_results_in_memory_and_their_types():
    for result, dtype in [
        (segtools.label(src=LABELS, out=None), "uint32"),
        (segtools.filter(labels=LABELS, min_size=1), "uint8"),
        (segtools.fill_holes(labels=LABELS), "uint8"),
        (segtools.stitch(labels=LABELS, tile_shape=(4, 4, 4)), "uint32"),
        (segtools.convert(src=LABELS), "uint8"),
        (segtools.apply_field(image=LABELS, field=np.ones_like(LABELS), op="multiply"), "float32"),
    ]:
        np.testing.assert_array_equal(result, LABELS.astype(dtype), strict=True)
    distances = segtools.distance(src=np.array([[0, 1, 1]], "uint8"))
    np.testing.assert_array_equal(distances, np.array([[0, 1, 2]], "float32"), strict=True)


def test_the_schema_of_a_table_in_memory():
    table = segtools.measure(labels=LABELS, properties="voxels,volume,bbox", voxel_size=(2, 1, 1), unit="nm")
    bbox = [(f"bbox_{end}_{axis}", "int64") for end in ["min", "max"] for axis in "zyx"]
    columns = [("label", "int64"), ("voxels", "int64"), ("volume", "double"), *bbox, ("touches_border", "bool")]
    assert isinstance(table, pyarrow.Table)
    assert [(field.name, str(field.type)) for field in table.schema] == columns
    assert not any(field.nullable for field in table.schema)
    assert table.schema.metadata[b"unit"] == b"nanometer"
    assert segtools.measure(LABELS).schema.metadata[b"unit"] == b"voxel"


def test_connected_ids():
    offsets, members = segtools.connected_ids(nodes=[1, 2, 3], edges=[(1, 3)])
    np.testing.assert_array_equal(offsets, np.array([0, 2, 3], "int64"), strict=True)
    np.testing.assert_array_equal(members, np.array([1, 3, 2], "uint64"), strict=True)
