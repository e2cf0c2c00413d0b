"""Slow storage gets many requests at once, also where the work is one task."""

import shutil
import threading

import numpy as np
import pytest
import zarr
from conftest import download, segtools

AT_ONCE = 16
VOXELS = np.random.default_rng(0).integers(1, 200, (64, 128, 128), dtype="uint8")


def holding(bucket, is_held):
    """Holds the first such requests until there are enough of them. The event is set if they come."""
    arrived = []
    enough = threading.Event()
    gave_up = threading.Event()

    def intercept(request):
        if is_held(request) and not gave_up.is_set():
            arrived.append(request)
            if len(arrived) >= AT_ONCE:
                enough.set()
            if not enough.wait(20):
                gave_up.set()

    bucket.intercept = intercept
    return enough


def is_inner_chunk(request):
    return request.method == "GET" and (request.headers["Range"] or "-").removeprefix("bytes=")[0] != "-"


@pytest.mark.parametrize(
    "command",
    ["convert {} out.zarr", "label {} out.zarr", "preview {} out.png", "info {} --stats", "smooth {} o.zarr --sigma 1"],
)
def test_within_one_shard(bucket, command):
    zarr.create_array("in.zarr", data=VOXELS, chunks=(8, 16, 16), shards=VOXELS.shape)
    bucket.add("in.zarr")
    enough = holding(bucket, is_inner_chunk)
    segtools(*command.format("s3://test/in.zarr").split(), "--threads", 1, env=bucket.env)
    assert enough.is_set()
    indices = [request for request in bucket.requests if (request.headers["Range"] or "").startswith("bytes=-")]
    assert len(indices) == 1


def test_the_pieces_of_a_large_shard_come_in_order(bucket):
    voxels = np.tile(VOXELS, (4, 2, 2))
    zarr.create_array("in.zarr", data=voxels, chunks=(64, 64, 64), shards=voxels.shape)
    bucket.add("in.zarr")
    segtools("convert", "s3://test/in.zarr", "many.zarr", env=bucket.env)
    segtools("convert", "in.zarr", "one.zarr", "--threads", 1)
    np.testing.assert_array_equal(zarr.open_array("many.zarr/0")[:], voxels)
    with open("many.zarr/0/c/0/0/0", "rb") as many, open("one.zarr/0/c/0/0/0", "rb") as one:
        assert many.read() == one.read()


def test_the_chunks_that_one_task_writes(bucket):
    zarr.create_array("in.zarr", data=VOXELS, chunks=(32, 32, 32))
    enough = holding(bucket, lambda request: request.method == "PUT" and "/c/" in request.key)
    segtools("convert", "in.zarr", "s3://test/out.zarr", "--threads", 1, env=bucket.env)
    assert enough.is_set()
    np.testing.assert_array_equal(download("s3://test/out.zarr", bucket.env), VOXELS)


@pytest.mark.parametrize("ending", ["/zarr.json", "/0/0/c/0/0"])
def test_the_wells_and_the_fields_of_a_plate(bucket, ending):
    wells = [f"A/{well}" for well in range(20)]
    zarr.create_array("in.zarr", data=VOXELS[0], chunks=VOXELS[0].shape)
    segtools("convert", "in.zarr", "field.zarr")
    zarr.create_group("plate.zarr", attributes={"ome": {"plate": {"wells": [{"path": well} for well in wells]}}})
    for well in wells:
        zarr.create_group(f"plate.zarr/{well}", attributes={"ome": {"well": {"images": [{"path": "0"}]}}})
        shutil.copytree("field.zarr", f"plate.zarr/{well}/0")
    bucket.add("plate.zarr")
    held = {f"plate.zarr/{well}{ending}" for well in wells}
    enough = holding(bucket, lambda request: request.method == "GET" and request.key in held)
    options = ["--labels-name", "cells", "--work", "job", "--threads", 1, "--memory", "2G"]
    assert segtools("label", "s3://test/plate.zarr", *options, env=bucket.env)["objects"] == len(wells)
    assert enough.is_set()


def test_a_bucket_is_listed_in_few_requests_whatever_marks_its_folders(bucket):
    voxels = VOXELS.copy()
    voxels[:8] = 0
    zarr.create_array("in.zarr", data=voxels, chunks=(8, 16, 16))
    bucket.add("in.zarr")
    for marker in ["in.zarr/", "in.zarr/c/", "in.zarr/c/1/", "in.zarr/c/7/7/"]:
        bucket.put(marker, b"")
    bucket.page_limit = 200
    np.testing.assert_array_equal(download("s3://test/in.zarr", bucket.env), voxels)
    assert sum(request.is_listing or request.method == "HEAD" for request in bucket.requests) <= 10
