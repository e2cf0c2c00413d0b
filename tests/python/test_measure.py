"""`measure` against scikit-image and NumPy."""

import numpy as np
import pandas as pd
import pyarrow.parquet
import pytest
import zarr
from conftest import DATA, segtools
from scipy import ndimage
from skimage import measure

NUCLEI = DATA / "idr0062-nuclei/6001240_labels_v0.5.zarr"


def expected_rows(labels, spacing, images):
    """scikit-image's values under our names. `images` maps a column suffix to an image."""
    axes, rows = "zyx"[-labels.ndim :], {}
    for region in measure.regionprops(labels, spacing=spacing):
        variances = np.linalg.eigvalsh(np.cov(region.coords_scaled.T, bias=True))[::-1].clip(0)
        row = rows[region.label] = {
            "voxels": region.num_pixels,
            "volume" if labels.ndim == 3 else "area": region.area,
            "extent": region.extent,
            "equivalent_diameter": region.equivalent_diameter_area,
            "axis_major_length": region.axis_major_length,
            "radius_of_gyration": np.sqrt(variances.sum()),
        }
        # scikit-image takes the root of a rounding error for a flat object, which may be negative.
        row["axis_minor_length"] = region.axis_minor_length if variances[-1] > 1e-6 * variances[0] else 0
        row |= dict(zip([f"bbox_{end}_{axis}" for end in ["min", "max"] for axis in axes], region.bbox, strict=True))
        row |= {f"centroid_{axis}": value for axis, value in zip(axes, region.centroid, strict=True)}
    for suffix, image in images.items():
        for region in measure.regionprops(labels, image.astype(float), spacing=spacing):
            row = rows[region.label]
            row |= {f"intensity_{name}{suffix}": region[f"intensity_{name}"] for name in ["min", "max", "mean", "std"]}
            row[f"intensity_sum{suffix}"] = region.image_intensity.sum()
            row |= {f"centroid_weighted_{a}{suffix}": v for a, v in zip(axes, region.centroid_weighted, strict=True)}
    return pd.DataFrame.from_dict(rows, orient="index")


def assert_agrees(path, labels, spacing, images):
    ours, theirs = pd.read_parquet(path).set_index("label"), expected_rows(labels, spacing, images)
    assert list(ours.index) == list(theirs.index)
    for column in theirs:
        near_zero = 1e-6 if column.startswith(("axis", "radius")) else 1e-12
        np.testing.assert_allclose(ours[column], theirs[column], rtol=1e-9, atol=near_zero, err_msg=column)


@pytest.mark.parametrize("dtype", ["uint8", "int32", "float32", "float64"])
@pytest.mark.parametrize("spacing", [(0.7, 1.9), (3.0, 0.25, 1.1)])
def test_random_labels(spacing, dtype):
    random, rank = np.random.default_rng(len(dtype)), len(spacing)
    shape = (24, 50, 61)[-rank:]
    labels = ndimage.label(ndimage.gaussian_filter(random.standard_normal(shape), 1) > 0.15)[0]
    image = (random.random(shape) * 200 + (1 if dtype == "uint8" else 1e4)).astype(dtype)
    zarr.create_array("labels.zarr", data=labels, chunks=(7,) * rank)
    zarr.create_array("image.zarr", data=image, chunks=(11,) * rank)
    options = ["--voxel-size", ",".join(map(str, spacing)), "--block-shape", ",".join(["14"] * rank)]
    segtools("measure", "labels.zarr", "out.parquet", "--intensity", "image.zarr", *options)
    assert_agrees("out.parquet", labels, spacing, {"": image})


def test_real_neurons():
    segtools("measure", DATA / "pinky40.zarr", "out.parquet", "--voxel-size", "40,32,32", "--roi", "0:128,:,:")
    labels = zarr.open_array(DATA / "pinky40.zarr", mode="r")[:128]
    ids, dense = np.unique(np.append(labels, 0), return_inverse=True)
    table = pd.read_parquet("out.parquet")
    assert list(table.label) == list(ids[1:])
    table.assign(label=range(1, len(ids))).to_parquet("dense.parquet")
    assert_agrees("dense.parquet", dense[:-1].reshape(labels.shape), (40, 32, 32), {})


@pytest.mark.parametrize("level", [2, 0])
def test_real_nuclei_over_both_channels(level):
    def scale(group, level):
        datasets = zarr.open_group(group, mode="r").attrs["ome"]["multiscales"][0]["datasets"]
        return datasets[level]["coordinateTransformations"][0]["scale"][1:]

    segtools("measure", NUCLEI / "labels/0", "out.parquet", "--level", level, "--intensity", NUCLEI)
    labels, image = (
        zarr.open_array(NUCLEI / f"labels/0/{level}", mode="r")[0],
        zarr.open_array(NUCLEI / "2", mode="r")[:],
    )
    fine, coarse = scale(NUCLEI / "labels/0", level), scale(NUCLEI, 0)
    nearest = [
        np.floor(np.arange(n) * f / c + 0.5 + 1e-9).astype(int)
        for n, f, c in zip(labels.shape, fine, coarse, strict=True)
    ]
    padded = np.pad(image.astype(float), [(0, 0)] + [(0, 2)] * 3, constant_values=np.nan)
    images = {f"_{name}": padded[channel][np.ix_(*nearest)] for channel, name in enumerate(["LaminB1", "Dapi"])}
    assert_agrees("out.parquet", labels, fine, images if level == 2 else {})
    table = pd.read_parquet("out.parquet")
    for suffix, values in images.items():
        covered = np.where(np.isnan(values), 0, labels)
        for name, oracle in [("mean", ndimage.mean), ("max", ndimage.maximum), ("sum", ndimage.sum)]:
            expected = oracle(np.nan_to_num(values), covered, table.label)
            np.testing.assert_allclose(table[f"intensity_{name}{suffix}"], expected, rtol=1e-9)


def test_the_major_axis_and_the_perimeter():
    y, x = np.mgrid[-60:60, -60:60]
    zarr.create_array("in.zarr", data=((y - x) / 70) ** 2 + ((y + x) / 30) ** 2 <= 1, chunks=(32, 32))
    segtools("measure", "in.zarr", "out.csv", "--properties", "all", "--block-shape", "32,32")
    row = pd.read_csv("out.csv").iloc[0]
    assert [abs(row.axis_major_y), row.axis_major_y * row.axis_major_x] == pytest.approx([0.5**0.5, -0.5])
    assert row.perimeter == pytest.approx(measure.perimeter_crofton(zarr.open_array("in.zarr")[:]), rel=1e-3)


@pytest.mark.filterwarnings("ignore:The .float_precision")
def test_pandas_reads_every_format_with_exact_ids():
    ids = np.array([[7112614941, 2**53 + 1, 2**64 - 1]], dtype="uint64")
    zarr.create_array("in.zarr", data=ids)
    for name in ["out.csv", "out.tsv", "out.parquet"]:
        segtools("measure", "in.zarr", name, "--voxel-size", "0.1,0.3", "--unit", "um")
    table = pd.read_parquet("out.parquet")
    assert table.label.tolist() == ids[0].tolist()
    for name, separator in [("out.csv", ","), ("out.tsv", "\t")]:
        pd.testing.assert_frame_equal(
            pd.read_csv(name, sep=separator, float_precision="round_trip"), table, check_exact=True
        )
    assert pyarrow.parquet.read_metadata("out.parquet").metadata[b"unit"] == b"micrometer"
