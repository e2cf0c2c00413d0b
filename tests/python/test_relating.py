"""`compare`, `contacts`, `overlap` and `relabel` against scikit-image and cc3d, on real data."""

import cc3d
import h5py
import numpy as np
import pandas
import pytest
import zarr
from conftest import DATA, segtools
from scipy import ndimage
from skimage import metrics, util

GALA = DATA.parent / "samples/gala-fibsem"


def gala(part):
    voxels = h5py.File(GALA / f"test-{part}.lzf.h5")["stack"][:]
    zarr.create_array(f"{part}.zarr", data=voxels, chunks=(25, 50, 50))
    return voxels


def loaded(path):
    return zarr.open_array(f"{path}/0")[:]


def scores(path, truth):
    """The command's, which must be scikit-image's."""
    report = segtools("compare", path, "gt.zarr", "--block-shape", "20,64,64")
    expected = [
        *metrics.variation_of_information(truth, loaded(path), ignore_labels=[0]),
        metrics.adapted_rand_error(truth, loaded(path))[0],
    ]
    assert [report[name] for name in ["vi_split", "vi_merge", "adapted_rand_error"]] == pytest.approx(expected, 1e-9)
    return report


def test_merging_across_weak_boundaries_mends_splits():
    truth = gala("gt")
    gala("p1")
    segtools("watershed", "p1.zarr", "fragments.zarr", "--min-depth", 0.03)
    segtools("contacts", "fragments.zarr", "merges.csv", "--intensity", "p1.zarr", "--where", "intensity_mean < 0.3")
    segtools("relabel", "fragments.zarr", "neurons.zarr", "--merge", "merges.csv")
    before, after = scores("fragments.zarr", truth), scores("neurons.zarr", truth)
    assert after["vi_split"] < before["vi_split"] - 0.15
    assert after["vi_merge"] < before["vi_merge"] + 0.01


def test_a_result_s_background_is_scored_as_an_id():
    truth = gala("gt")
    gala("p1")
    segtools("label", "p1.zarr", "cores.zarr", "--threshold-max", 0.1, "--connectivity", 6)
    assert scores("cores.zarr", truth)["worst_merges"][0]["label"] == 0


def test_overlaps_are_the_contingency_table():
    expected = metrics.contingency_table(gala("gt"), gala("ws")).tocoo()
    segtools("overlap", "gt.zarr", "ws.zarr", "out.parquet", "--background", "--block-shape", "20,64,64")
    found = pandas.read_parquet("out.parquet")[["label_a", "label_b", "voxels"]]
    np.testing.assert_array_equal(found, sorted(zip(expected.row, expected.col, expected.data, strict=True)))


def test_a_measurement_is_painted_on_its_objects():
    truth = gala("gt")
    gala("p1")
    segtools("measure", "gt.zarr", "table.csv", "--intensity", "p1.zarr")
    segtools("relabel", "gt.zarr", "out.zarr", "--map", "table.csv", "--column", "intensity_mean", "--num-levels", 2)
    table = pandas.read_csv("table.csv")
    expected = util.map_array(truth, table.label.to_numpy(copy=True), table.intensity_mean.to_numpy("float32"))
    np.testing.assert_array_equal(loaded("out.zarr"), expected, strict=True)


def test_sites_follow_from_scipy_s_distances():
    truth = gala("gt")
    sides = [truth * (truth % 4 == rest) for rest in [1, 2]]
    for name, side in zip("ab", sides, strict=True):
        zarr.create_array(f"{name}.zarr", data=side, chunks=(25, 50, 50))
    placed = ["--voxel-size", "10,8,8", "--unit", "nm", "--block-shape", "25,50,100"]
    segtools("contacts", "a.zarr", "out.csv", "--with", "b.zarr", "--distance", "30nm", "--sites", "out.zarr", *placed)
    between = sum(ndimage.distance_transform_edt(side == 0, (10, 8, 8)) for side in sides) <= 30 * (1 + 1e-9)
    np.testing.assert_array_equal(loaded("out.zarr"), ndimage.label(between, np.ones((3, 3, 3)))[0])


def test_contacts_are_cc3d_s_on_all_of_pinky40():
    labels = zarr.open_array(DATA / "pinky40.zarr", mode="r")[:]
    expected = cc3d.contacts(labels, connectivity=6, anisotropy=(40, 32, 32))
    segtools("contacts", DATA / "pinky40.zarr", "out.parquet", "--voxel-size", "40,32,32")
    found = pandas.read_parquet("out.parquet")
    pairs = list(zip(found.label_a, found.label_b, strict=True))
    assert pairs == sorted(expected)
    # cc3d adds areas up in float32.
    np.testing.assert_allclose(found.contact_area, [expected[pair] for pair in pairs], rtol=1e-6)
