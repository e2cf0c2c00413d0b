"""The groups quantiles, correlation, topology, hull, ellipse and thickness, against scikit-image, SciPy and NumPy."""

import itertools
import subprocess

import numpy as np
import pandas as pd
import pytest
import tifffile
import zarr
from conftest import BINARY, DATA, attempt, segtools
from scipy import ndimage, spatial
from skimage import measure

NUCLEI_3D = DATA / "idr0062-nuclei/6001240_labels_v0.5.zarr"
NUCLEI_2D = DATA.parent / "samples/nuclei"
PERCENTILES = [0, 2.5, 50, 95, 100]
PROGRAM_MEBIBYTES = 14
EXACT = ("intensity", "euler")


def flat_hull(mask, spacing):
    """scikit-image gives up on a flat 3D object. This is its definition, without the step that fails."""
    faces = np.concatenate([np.eye(3), -np.eye(3)]) / 2
    hull = spatial.ConvexHull((np.argwhere(mask)[:, None] + faces).reshape(-1, 3))
    voxels = np.argwhere(np.ones_like(mask))
    inside = voxels[(voxels @ hull.equations[:, :3].T + hull.equations[:, 3] < 1e-10).all(1)]
    centres = (inside[:, None] + faces).reshape(-1, 3) * spacing
    return len(inside) * np.prod(spacing), spatial.distance.pdist(centres).max()


def shape_columns(region, labels, spacing):
    is_flat = labels.ndim == 3 and np.linalg.matrix_rank(region.coords - region.coords[0]) < 3
    convex, feret = flat_hull(region.image, spacing) if is_flat else (region.area_convex, region.feret_diameter_max)
    around = tuple(slice(max(0, span.start - 1), span.stop + 1) for span in region.slice)
    row = {
        "euler_number": region.euler_number,
        "convex_volume" if labels.ndim == 3 else "convex_area": convex,
        "solidity": region.area / convex,
        "feret_diameter_max": feret,
        "inscribed_radius": np.float32(ndimage.distance_transform_edt(labels[around] == region.label, spacing).max()),
    }
    if labels.ndim == 2:
        row |= {"eccentricity": region.eccentricity, "orientation": region.orientation}
    return row


def intensity_columns(values):
    """`values` maps a column's suffix to the object's values in that channel."""
    row = {}
    for suffix, own in values.items():
        row[f"intensity_median{suffix}"] = np.median(own)
        row |= {f"intensity_p{percent}{suffix}": np.percentile(own, percent) for percent in PERCENTILES}
    for a, b in itertools.combinations(values, 2):
        is_constant = np.ptp(values[a]) == 0 or np.ptp(values[b]) == 0
        row[f"pearson{a}{b}"] = np.nan if is_constant else np.corrcoef(values[a], values[b])[0, 1]
    return row


def assert_agrees(source, image, labels, spacing, channels, *options):
    groups = (
        ["topology", "hull", "thickness"] + ["ellipse"] * (labels.ndim == 2) + ["correlation"] * (len(channels) > 1)
    )
    wanted = ["--properties", ",".join(groups), "--percentiles", ",".join(map(str, PERCENTILES))]
    segtools("measure", source, "out.parquet", "--intensity", image, "--overwrite", *wanted, *options)
    ours = pd.read_parquet("out.parquet").set_index("label")
    rows = {}
    for region in measure.regionprops(labels, spacing=spacing):
        values = {suffix: voxels[region.slice][region.image].astype(float) for suffix, voxels in channels.items()}
        rows[region.label] = shape_columns(region, labels, spacing) | intensity_columns(values)
    theirs = pd.DataFrame.from_dict(rows, orient="index")
    assert list(ours.index) == list(theirs.index) and set(ours) == set(theirs)
    if labels.ndim == 2:
        # scikit-image's rounding decides a round object's direction, and between the two ends of a level axis.
        turn = (ours.orientation - theirs.orientation + np.pi / 2) % np.pi - np.pi / 2
        assert (abs(turn[ours.eccentricity > 1e-3]) < 1e-9).all()
        np.testing.assert_allclose(ours.eccentricity**2, theirs.eccentricity**2, atol=1e-12)
    for column in set(theirs) - {"orientation", "eccentricity"}:
        tolerance = 0 if column.startswith(EXACT) else 2e-7 if column == "inscribed_radius" else 1e-10
        np.testing.assert_allclose(ours[column], theirs[column], rtol=tolerance, atol=tolerance / 100, err_msg=column)


@pytest.mark.parametrize("seed", range(12))
def test_random_labels_in_any_blocks(seed):
    random = np.random.default_rng(seed)
    shape = [(40, 47), (9, 14, 17)][seed % 2]
    spacing = random.choice([0.25, 1, 1.1, 3], len(shape))
    # Specks, and objects that touch, have holes and tunnels, and come in several parts.
    field = ndimage.gaussian_filter(random.standard_normal(shape), seed % 3 * 0.6)
    parts = measure.label(np.digitize(field, np.quantile(field, [0.3, 0.6])), connectivity=1)
    labels = np.where(parts > 0, parts % random.integers(5, 90) + 1, 0).astype(np.int32)
    dtype = ["uint8", "int16", "float32", "float64"][seed // 2 % 4]
    image = (random.random((3, *shape)) * 200 - (dtype != "uint8") * 50).astype(dtype)
    zarr.create_array("labels.zarr", data=labels, chunks=(7,) * len(shape))
    zarr.create_array(
        "image.zarr", data=image, chunks=(2,) + (11,) * len(shape), dimension_names=["c", *"zyx"[-len(shape) :]]
    )
    channels = {f"_{number}": voxels for number, voxels in enumerate(image)}
    options = ["--voxel-size", ",".join(map(str, spacing))]
    assert_agrees("labels.zarr", "image.zarr", labels, spacing, channels, *options)
    blocks = ",".join(map(str, random.integers(1, 9, len(shape))))
    assert_agrees("labels.zarr", "image.zarr", labels, spacing, channels, *options, "--block-shape", blocks)


def test_real_nuclei_in_2d():
    labels, image = (tifffile.imread(NUCLEI_2D / name) for name in ["mask2d.tif", "img2d.tif"])
    options = ["--voxel-size", "1", "--block-shape", "100,70"]
    assert_agrees(NUCLEI_2D / "mask2d.tif", NUCLEI_2D / "img2d.tif", labels, (1, 1), {"": image}, *options)


def test_real_nuclei_in_3d():
    source = NUCLEI_3D / "labels/0"
    labels = zarr.open_array(source / "2", mode="r")[0]
    image = zarr.open_array(NUCLEI_3D / "2", mode="r")[:]
    spacing = segtools("measure", source, "plain.csv", "--level", 2)["voxel_size"]
    channels = {"_LaminB1": image[0], "_Dapi": image[1]}
    assert_agrees(source, NUCLEI_3D, labels, spacing, channels, "--level", 2, "--block-shape", "50,30,20")


def assert_stays_within(mebibytes, *arguments):
    """A debug build's code takes more than the limit allows for, so this compares with a run on one voxel."""

    def peak(*more):
        words = ["/usr/bin/time", "-f%M", "-o", "peak", BINARY, *arguments, "--overwrite", *more]
        subprocess.run(list(map(str, words)), check=True)
        return np.loadtxt("peak") / 1024

    idle = peak("--roi", "0:1,0:1,0:1")
    assert peak("--memory", f"{mebibytes}M") - idle <= mebibytes - PROGRAM_MEBIBYTES


@pytest.mark.parametrize("workers", [[], ["--submit", "{}", "--workers", 2]], ids=["threads", "workers"])
def test_an_object_that_fills_the_volume_stays_within_the_memory(workers):
    shape = (96, 384, 384)
    labels = np.ones(shape, np.uint8)
    labels[40:50, 100:200, 300:310] = 2
    image = np.random.default_rng(0).standard_normal(shape)
    zarr.create_array("labels.zarr", data=labels, chunks=(32, 64, 64))
    zarr.create_array("image.zarr", data=image, chunks=(32, 64, 64), compressors=None)
    options = ["--intensity", "image.zarr", "--properties", "topology,hull", "--percentiles", 1]
    assert_stays_within(64, "measure", "labels.zarr", "out.parquet", *options, *workers)
    table = pd.read_parquet("out.parquet")
    assert list(table.intensity_median) == [np.median(image[labels == label]) for label in [1, 2]]
    assert list(table.intensity_p1) == [np.percentile(image[labels == label], 1) for label in [1, 2]]
    assert list(table.euler_number) == [2, 1] and list(table.convex_volume) == [labels.size, 10_000]


def test_the_hull_of_a_large_ball_stays_within_the_memory():
    squares = np.arange(-255, 256, dtype=np.int32) ** 2
    ball = zarr.create_array("ball.zarr", shape=(511,) * 3, dtype="uint8", chunks=(73, 128, 128))
    for z in range(0, 511, 73):
        ball[z : z + 73] = squares[z : z + 73, None, None] + squares[:, None] + squares <= 255**2
    assert_stays_within(40, "measure", "ball.zarr", "out.csv", "--properties", "hull")
    table = pd.read_csv("out.csv")
    assert 0.99 < table.solidity[0] < 1 and 511 <= table.feret_diameter_max[0] <= 512


def test_nan_spoils_only_its_object_and_what_an_image_leaves_out_does_not_count():
    zarr.create_array(
        "labels.zarr", data=np.array([[1, 1, 2, 2, 2, 2, 3]] * 2, np.uint8), attributes={"resolution": [1, 1]}
    )
    zarr.create_array("image.zarr", data=np.array([[np.nan, 1, 2, 4, 9]] * 2), attributes={"resolution": [1, 1]})
    segtools("measure", "labels.zarr", "out.csv", "--intensity", "image.zarr", "--properties", "quantiles")
    np.testing.assert_array_equal(pd.read_csv("out.csv").intensity_median, [np.nan, 4, np.nan])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--properties quantiles", "need --intensity"),
        ("--properties ellipse", "are for 2D images"),
        ("--properties correlation --intensity in.zarr", "two or more channels"),
        ("--percentiles 5", "pass --intensity"),
        ("--percentiles 5,101 --intensity in.zarr", "from 0 to 100"),
        ("--percentiles nan --intensity in.zarr", "from 0 to 100"),
        ("--where intensity_p5>1 --intensity in.zarr", "among the --percentiles"),
        ("--properties hulls", "topology, hull"),
    ],
)
def test_what_cannot_be_measured_is_refused(expected, options, message):
    done = attempt("measure", "in.zarr", "out.csv", *options.split())
    assert done.returncode == 2 and message in done.stderr, done.stderr
