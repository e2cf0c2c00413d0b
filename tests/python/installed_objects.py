"""`objects()` and `extra_properties`, against scikit-image. Run by test_package.py."""

import functools
import inspect
import os
import re
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import segtools
import zarr
from skimage import measure

RANDOM = np.random.default_rng(0)
LABELS = measure.label(RANDOM.random((12, 30, 34)) > 0.88).astype("uint16")
IMAGE = RANDOM.integers(1, 200, LABELS.shape, "uint8")
CHANNELS = RANDOM.random((*LABELS.shape, 2), "float32")
BLOCKS = {"block_shape": (5, 8, 9)}
MIGRATING = (Path(__file__).parents[2] / "docs/migrating.md").read_text()


@pytest.mark.parametrize("image", [IMAGE, CHANNELS], ids=["grey", "channels"])
@pytest.mark.parametrize("wrap", [np.asarray, functools.partial(da.from_array, chunks=7)], ids=["numpy", "dask"])
def test_objects_are_scikit_image_s(image, wrap):
    regions = {region.label: region for region in measure.regionprops(LABELS, image)}
    for found in segtools.objects(wrap(LABELS), wrap(image), **BLOCKS):
        region = regions.pop(found.label)
        assert found.slice == region.slice
        np.testing.assert_array_equal(found.image, region.image, strict=True)
        np.testing.assert_array_equal(found.image_intensity, region.image_intensity, strict=True)
    assert not regions


def test_ids_conditions_margins_and_coordinates():
    movie = np.zeros((2, 6, 8), "int64")
    movie[:, 1:3, 4:7] = -5
    movie[1, 5, 0] = 2**40
    zarr.create_array("movie.zarr", data=movie, chunks=(1, 4, 4), dimension_names=list("tyx"))
    place = {"voxel_size": (2, 0.5), "unit": "um", "origin": (10, 20)}
    (found,) = segtools.objects("movie.zarr", "movie.zarr", [-5], "t == 1 and voxels > 1", "2um", **place)
    assert (found.label, found.t, found.c, found.slice) == (-5, 1, 0, (slice(0, 4), slice(0, 8)))
    assert (found.voxel_size, found.origin, found.unit) == ((2, 0.5), (10, 20), "micrometer")
    np.testing.assert_array_equal(found.box_intensity, movie[1, :4])

    with pytest.warns(segtools.SegtoolsWarning, match="such as 7") as warned:
        (found,) = segtools.objects("movie.zarr", ids=[2**40, 7], **place)
    assert found.origin == (20, 20) and warned[0].filename == __file__
    assert not hasattr(found, "image_intensity")


def test_the_signature_and_the_docstring():
    parameters = inspect.signature(segtools.objects).parameters
    positional = {name: one.default for name, one in parameters.items() if one.kind != one.KEYWORD_ONLY}
    assert positional == {"labels": inspect.Parameter.empty, "intensity": None, "ids": None, "where": None, "margin": 0}
    assert re.findall(r"^(\w+) : ", segtools.objects.__doc__, re.MULTILINE) == list(parameters)
    assert '>>> segtools.objects("nuclei.zarr", intensity="cells.zarr"' in segtools.objects.__doc__


def test_a_box_that_does_not_fit_is_named_and_the_remedy_works():
    labels = zarr.create_array("wide.zarr", shape=(4000, 4000, 4000), chunks=(50,) * 3, dtype="uint8")
    labels[0, 0, 0] = labels[-1, -1, -1] = 9
    labels[0, 0, 1] = 4
    with pytest.raises(segtools.MemoryLimitError, match="object 9, with a box of 4000 x 4000 x 4000") as raised:
        next(segtools.objects("wide.zarr", memory="100M"))
    assert 'where="label != 9"' in str(raised.value)
    with pytest.raises(segtools.MemoryLimitError, match="object 9"):
        segtools.measure("wide.zarr", extra_properties=[np.count_nonzero], memory="100M")
    table = segtools.measure("wide.zarr", extra_properties=[np.count_nonzero], memory="100M", where="label != 9")
    assert table["count_nonzero"].to_pylist() == [1]


def test_a_loop_that_is_left_early_leaves_nothing(monkeypatch):
    os.mkdir("scratch")
    monkeypatch.setenv("TMPDIR", os.path.abspath("scratch"))
    monkeypatch.setattr(tempfile, "tempdir", None)
    many = np.arange(1, 10_001).reshape(100, 100)
    for _ in segtools.objects(many):
        assert os.listdir("scratch")
        break
    assert not os.listdir("scratch") and "segtools.objects" not in [thread.name for thread in threading.enumerate()]
    script = "import numpy, segtools; left = segtools.objects(numpy.arange(10_000).reshape(100, 100)); next(left)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr, os.listdir("scratch")) == (0, b"", [])


def planes(mask):
    return len(mask)


def is_full(mask):
    return mask.all()


def quartiles(mask, intensities, ends=(25, 75)):
    return np.percentile(intensities[mask], ends)


def intensity_median(mask, intensities):
    return np.median(intensities[mask].astype(float))


@pytest.mark.parametrize("image", [IMAGE.astype(float), CHANNELS.astype(float)], ids=["grey", "channels"])
def test_extra_properties_are_scikit_image_s_in_memory_and_in_a_file(image):
    functions = [planes, is_full, quartiles]
    theirs = pd.DataFrame(measure.regionprops_table(LABELS, image, ["label"], extra_properties=functions))
    options = {"intensity": image, "properties": "voxels", "extra_properties": functions, **BLOCKS}
    pd.testing.assert_frame_equal(segtools.measure(LABELS, **options).to_pandas().drop(columns="voxels"), theirs)
    report = segtools.measure(LABELS, "out.parquet", where="label > 3", **options)
    stored = pd.read_parquet("out.parquet")
    assert report["columns"] == list(stored)
    pd.testing.assert_frame_equal(stored.drop(columns="voxels"), theirs[3:].reset_index(drop=True))


def test_a_name_is_free_unless_the_table_has_it():
    options = {"intensity": IMAGE, "extra_properties": [intensity_median]}
    ours = segtools.measure(LABELS, intensity=IMAGE, properties="quantiles")
    assert segtools.measure(LABELS, **options)["intensity_median"] == ours["intensity_median"]
    with pytest.raises(segtools.UsageError, match="'intensity_median' is taken"):
        segtools.measure(LABELS, properties="quantiles", **options)
    assert segtools.measure(LABELS * 0, **options).column_names[-1] == "intensity_median"


def test_an_exception_comes_back_as_it_is_with_the_id():
    error = ZeroDivisionError("mine")
    largest = max(measure.regionprops(LABELS), key=lambda region: region.area)

    def fails(mask):
        if mask.sum() == largest.area:
            raise error
        return 0

    with pytest.raises(ZeroDivisionError) as raised:
        segtools.measure(LABELS, "out.csv", extra_properties=[fails])
    assert raised.value is error and f"object {largest.label} " in error.__notes__[0]
    assert not os.path.exists("out.csv")
    assert segtools.measure(LABELS, "out.csv", extra_properties=[planes])["objects"] == LABELS.max()


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda mask: "round", "loop over segtools.objects"),
        (lambda mask: np.argwhere(mask), "numbers of one shape"),
        (quartiles, "pass intensity="),
        (lambda: 0, "must take a mask"),
        ("area", "list of functions"),
    ],
)
def test_what_cannot_be_a_column_is_refused(function, message):
    with pytest.raises(segtools.UsageError, match=message):
        segtools.measure(LABELS, extra_properties=[function])


def test_the_migration_guide_has_every_property_and_its_lines_hold():
    labels = measure.label(RANDOM.random((30, 40)) > 0.55)
    image = RANDOM.random(labels.shape) + 1
    regions = measure.regionprops(labels, image)
    section = MIGRATING.split("## scikit-image's properties")[1].split("\n## ")[0]
    rows = re.findall(r"^\| (`.*?) \| (.*?) \|", section, re.MULTILINE)
    assert {name for names, _ in rows for name in re.findall(r"`(\w+)`", names)} >= set(regions[0])

    scope = {"np": np, "region": lambda m, i=None: measure.regionprops(m.astype("u1"), i)[0]}
    lines = {name.strip("`"): eval(line.strip("`"), scope) for name, line in rows if line.startswith("`lambda")}
    ours = segtools.measure(labels, intensity=image, extra_properties=lines)
    for column, values in measure.regionprops_table(labels, image, list(lines)).items():
        np.testing.assert_allclose(ours[column], values, atol=1e-9, err_msg=column)
    of_objects = [(name.strip("`"), line.strip("`")) for name, line in rows if re.search(r"\bo\.", line)]
    for found in segtools.objects(labels, image):
        for name, line in of_objects:
            np.testing.assert_array_equal(eval(line, scope | {"o": found}), regions[found.label - 1][name])
    assert len(lines) + len(of_objects) > 20
