"""Growing, shrinking and splitting against the reference definitions and scikit-image, and on real data."""

import runpy
import subprocess
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
import zarr
from conftest import BINARY, DATA, segtools
from scipy import ndimage
from skimage import metrics, segmentation

SAMPLES = DATA.parent / "samples"
ORACLES = runpy.run_path(DATA.parent / "bench/oracles.py")


def save(name, voxels):
    zarr.create_array(name, data=voxels, chunks=(16,) * voxels.ndim)


def run(command, *options):
    segtools(command, "in.zarr", "out.zarr", "--overwrite", *options)
    return zarr.open_array("out.zarr/0")[:]


def listed(values):
    return ",".join(map(str, values))


def hills(shape, seed=0):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal(shape), 2)
    return field / field.std()


@pytest.fixture(params=["real", "flat", "anisotropic"])
def objects(request):
    """Labels, their voxel size, and the options that say so."""
    if request.param == "real":
        labels, size = zarr.open_array(DATA / "pinky40.zarr", mode="r")[:20, :70, :70], (40, 32, 32)
        labels[labels % 3 == 0] = 0
    else:
        shape, size = ((90, 120), (7, 7)) if request.param == "flat" else ((24, 40, 50), (23, 9.1, 10.7))
        labels = ndimage.label(hills(shape) > 0.7)[0].astype("uint16")
    save("in.zarr", labels)
    return labels, size, ["--voxel-size", listed(size), "--unit", "nm", "--block-shape", listed([16] * labels.ndim)]


@pytest.mark.parametrize("voxels", [1, 3.5, 20])
def test_dilate_and_erode(objects, voxels):
    labels, size, options = objects
    radius = voxels * size[-1]
    grown = run("dilate", "--radius", f"{radius}nm", *options)
    np.testing.assert_array_equal(grown, ORACLES["dilate"](labels, radius, size), strict=True)
    np.testing.assert_array_equal(grown > 0, segmentation.expand_labels(labels, radius * (1 + 1e-9), size) > 0)
    stays = ORACLES["depth_in_label"](labels, size) > radius * (1 + 1e-9)
    np.testing.assert_array_equal(run("erode", "--radius", f"{radius}nm", *options), labels * stays, strict=True)


def test_opening_and_closing_of_a_mask_are_scipy_s():
    mask = hills((30, 40, 50)) > 0.3
    save("in.zarr", mask)
    ball = np.square(np.indices((5, 5, 5)) - 2).sum(0) <= 4
    opened = ndimage.binary_dilation(ndimage.binary_erosion(mask, ball, border_value=1), ball)
    closed = ndimage.binary_erosion(ndimage.binary_dilation(mask, ball), ball, border_value=1)
    np.testing.assert_array_equal(run("opening", "--radius", 2, "--block-shape", "16,16,16"), opened)
    np.testing.assert_array_equal(run("closing", "--radius", 2, "--block-shape", "16,16,16"), closed)


def test_distance_between_labels(objects):
    labels, size, options = objects
    expected = ORACLES["depth_in_label"](labels, size).astype("float32")
    np.testing.assert_array_equal(run("distance", "--multilabel", *options), expected)
    limit = 2.5 * size[-1]
    np.testing.assert_array_equal(
        run("distance", "--multilabel", "--max-distance", limit, *options), expected.clip(0, limit)
    )


@pytest.mark.parametrize("shape, connectivity", [((70, 90), 1), ((70, 90), 2), ((18, 30, 34), 1), ((18, 30, 34), 3)])
@pytest.mark.parametrize("steps", [None, 3])
def test_watershed(shape, connectivity, steps):
    height = hills(shape) if steps is None else (hills(shape) * steps).astype("int16")
    mask = hills(shape, 1) > -1
    depth = 0.4 if steps is None else 1
    seeds = ORACLES["deep_basins"](height, depth, mask, connectivity)
    for name, voxels in {"in.zarr": height, "mask.zarr": mask, "seeds.zarr": seeds}.items():
        save(name, voxels)
    options = ["--mask", "mask.zarr", "--connectivity", connectivity, "--block-shape", listed([11] * len(shape))]
    expected = ORACLES["watershed"](height, seeds, mask, connectivity)
    np.testing.assert_array_equal(run("watershed", "--min-depth", depth, *options), expected)
    np.testing.assert_array_equal(run("watershed", "--seeds", "seeds.zarr", *options), expected, strict=True)
    if steps is None:
        np.testing.assert_array_equal(expected, segmentation.watershed(height, seeds, connectivity, mask=mask))


def test_smoothed_planes_are_flooded_from_coarse_seeds():
    height = hills((12, 40, 40)).astype("float32")
    seeds = np.zeros((6, 20, 20), "float32")
    seeds[1, 3, 4], seeds[4, 15, 12] = 7, 2
    zarr.create_array("in.zarr", data=height, chunks=(1, 40, 40))
    save("seeds.zarr", seeds)
    found = run("watershed", "--seeds", "seeds.zarr", "--align", "extent", "--smooth", 1, "--block-shape", "8,8,8")
    fine = np.kron(seeds, np.ones((2, 2, 2))).astype("int64")
    expected = ORACLES["watershed"](ndimage.gaussian_filter(height, 1), fine, np.ones(height.shape, bool))
    np.testing.assert_array_equal(found, expected, strict=True)


def test_split(objects):
    labels, size, options = objects
    found = run("split", *options)
    height = -ORACLES["depth_in_label"](labels, size).astype("float32")
    for label, box in enumerate(ndimage.find_objects(np.unique(labels, return_inverse=True)[1]), 1):
        inside = labels[box] == np.unique(labels)[label]
        seeds = ORACLES["deep_basins"](height[box], min(size), inside, labels.ndim)
        pieces = ORACLES["watershed"](height[box], seeds, inside, labels.ndim)
        pairs = set(zip(pieces[inside], found[box][inside], strict=True))
        assert len(pairs) == seeds.max() == len(set(found[box][inside]))
        assert found[box][inside][0] == labels[box][inside][0]
    np.testing.assert_array_equal(found > 0, labels > 0)


def test_real_boundaries_give_their_neurons():
    boundaries, truth = (h5py.File(SAMPLES / f"gala-fibsem/test-{name}.lzf.h5")["stack"][:] for name in ["p1", "gt"])
    zarr.create_array("in.zarr", data=boundaries, chunks=(25, 50, 50))
    found = run("watershed", "--min-depth", 0.1, "--block-shape", "25,50,50")
    assert metrics.adapted_rand_error(truth, found)[0] < 0.08


def f1(truth, found):
    overlaps = np.zeros((truth.max() + 1, found.max() + 1))
    np.add.at(overlaps, (truth, found), 1)
    unions = overlaps.sum(0) + overlaps.sum(1, keepdims=True) - overlaps
    matches = (overlaps >= 0.5 * unions.clip(1))[1:, 1:].sum()
    return 2 * matches / (len(np.unique(truth)) + len(np.unique(found)) - 2)


def test_real_nuclei_that_touch_come_apart():
    mask = SAMPLES / "nuclei/mask2d.tif"
    segtools("label", mask, "in.zarr")
    truth = tifffile.imread(mask)
    assert f1(truth, zarr.open_array("in.zarr/0")[:]) < 0.9
    assert f1(truth, run("split")) >= 0.96


def test_a_real_pore_space_is_split_within_the_memory():
    with zipfile.ZipFile(DATA / "berea/berea.zip") as archive:
        stack = archive.extract(next(name for name in archive.namelist() if name.endswith(".tif")))
    segtools("label", stack, "in.zarr", "--invert")
    command = ["/usr/bin/time", "-f%M", "-o", "peak", BINARY, "split", "in.zarr", "out.zarr", "--memory", "256M"]
    subprocess.run(command, check=True, capture_output=True)
    assert int(Path("peak").read_text()) <= 256 << 10
    pores, pieces = (zarr.open_array(f"{name}.zarr/0")[:] for name in ["in", "out"])
    np.testing.assert_array_equal(pieces > 0, pores > 0)
    assert np.bincount(pores[pores > 0]).max() > 12e6
    assert np.bincount(pieces[pieces > 0]).max() < 1e6
