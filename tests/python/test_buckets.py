"""Buckets and servers as they really behave, played by a mock on loopback."""

import gzip
import json
import socket
from pathlib import Path

import numpy as np
import pytest
import slow_services
import tifffile
import zarr
from conftest import attempt, download, segtools
from servers import Answer, refusal, sealed_environment

DENIED = refusal(403, "AccessDenied")


def fails(message, *arguments, env):
    done = attempt(*arguments, env=env)
    assert done.returncode == 1 and message in done.stderr, done.stderr


def test_gcs_from_end_to_end(bucket, expected):
    image, labels = "gs://test/a b#%é/in.zarr", "gs://test/a b#%é/in.zarr/labels/cells"
    segtools("convert", "in.zarr", image, "--shards", "8,10,20", env=bucket.env)
    segtools("pyramid", image, "--num-levels", 2, env=bucket.env)
    segtools("label", image, labels, "--invert", "--table", "gs://test/cells.csv", env=bucket.env)
    fails("--overwrite", "label", image, labels, env=bucket.env)
    segtools("label", image, labels, "--overwrite", "--submit", "{}", "--workers", 2, env=bucket.env)
    np.testing.assert_array_equal(download(labels, bucket.env), expected)
    assert "cells.csv" in bucket.objects and not any("unfinished" in key for key in bucket.objects)
    assert {request.headers["Authorization"] for request in bucket.requests} == {"Bearer token"}


def test_gcs_takes_a_shard_in_parts(bucket):
    voxels = np.random.default_rng(0).integers(1, 256, (3000, 3000), dtype="uint8")
    zarr.create_array("in.zarr", data=voxels)
    options = ["--shards", "3000,3000", "--chunks", "1000,1000", "--codec", "none"]
    segtools("convert", "in.zarr", "gs://test/parts.zarr", *options, env=bucket.env)
    assert sum("partNumber" in request.query for request in bucket.requests) == 2
    assert np.array_equal(download("gs://test/parts.zarr", bucket.env), voxels)


def store_dots(bucket, grid, separator="."):
    """An array with one object in each chunk."""
    encoding = {"name": "v2", "separator": separator}
    shape = [2 * count for count in grid]
    zarr.create_array("in.zarr", shape=shape, chunks=(2, 2), dtype="u1", compressors=None, chunk_key_encoding=encoding)
    bucket.add("in.zarr")
    for row, column in np.ndindex(grid):
        bucket.put(f"in.zarr/{row}{separator}{column}", bytes([1, 0, 0, 0]))


@pytest.mark.parametrize(
    ("scheme", "limit", "gives_tokens", "admits_truncation", "knows_start_after"),
    [
        ("s3", 1000, True, True, True),
        ("s3", 1000, False, False, True),
        ("gs", 1000, False, True, True),
        ("s3", 1000, False, False, False),
        ("s3", 333, False, False, True),
        ("s3", 333, False, True, False),
    ],
)
def test_a_listing_that_is_cut_off_loses_no_chunk(
    bucket, scheme, limit, gives_tokens, admits_truncation, knows_start_after
):
    store_dots(bucket, (40, 40))
    bucket.page_limit, bucket.gives_tokens = limit, gives_tokens
    bucket.admits_truncation, bucket.knows_start_after = admits_truncation, knows_start_after
    assert segtools("label", f"{scheme}://test/in.zarr", "out.zarr", env=bucket.env)["objects"] == 1600


@pytest.mark.parametrize("knows_start_after", [True, False])
@pytest.mark.parametrize("grid", [(110, 10), (10, 110)])
def test_nor_does_one_of_nested_folders(bucket, grid, knows_start_after):
    store_dots(bucket, grid, "/")
    bucket.page_limit, bucket.gives_tokens, bucket.knows_start_after = 100, False, knows_start_after
    assert segtools("label", "s3://test/in.zarr", "out.zarr", env=bucket.env)["objects"] == 1100


@pytest.mark.parametrize("status", [200, 202, 203])
def test_a_page_that_is_no_listing_is_no_empty_folder(bucket, status):
    store_dots(bucket, (40, 40))
    bucket.intercept = lambda request: request.is_listing and Answer(status, b"<html><body>Sign in</body></html>")
    fails("not a bucket's listing", "label", "s3://test/in.zarr", "out.zarr", env=bucket.env)


@pytest.mark.parametrize(("code", "message"), [("NoSuchBucket", "in.zarr"), ("NoSuchKey", "vanished")])
def test_what_goes_away_during_the_run_is_not_background(bucket, code, message):
    store_dots(bucket, (40, 40))
    bucket.intercept = lambda request: request.key == "in.zarr/7.7" and refusal(404, code)
    fails(message, "label", "s3://test/in.zarr", "out.zarr", env=bucket.env)
    bucket.intercept = lambda request: None
    assert segtools("label", "s3://test/in.zarr", "out.zarr", env=bucket.env)["objects"] == 1600


def test_folders_of_planes_and_outputs_are_listed_whole_or_refused(bucket):
    Path("planes").mkdir()
    for z in range(12):
        tifffile.imwrite(f"planes/z{z:02}.tif", np.full((4, 12), z + 1, "uint8"))
    bucket.add("planes")
    bucket.page_limit, bucket.gives_tokens = 5, False
    assert download("s3://test/planes", bucket.env)[:, 0, 0].tolist() == list(range(1, 13))
    segtools("convert", "planes", "s3://test/out.zarr", "--chunks", "1,4,12", env=bucket.env)
    replace = ["convert", "planes", "s3://test/out.zarr", "--overwrite", "--chunks", "12,4,12"]
    segtools(*replace, env=bucket.env)
    assert [key for key in bucket.objects if "/c/" in key] == ["out.zarr/0/c/0/0/0"]

    bucket.page_limit, bucket.knows_start_after = 1, False
    before = dict(bucket.objects)
    for command in [["info", "s3://test/planes"], ["info", "s3://test/planes/z{z}.tif"], replace]:
        fails("may be cut off", *command, env=bucket.env)
    assert bucket.objects == before


def deny_absent_keys(bucket, may_list):
    """S3 tells that a key is absent only to those who may list the whole bucket."""

    def intercept(request):
        is_allowed = may_list if request.is_listing else request.key in bucket.objects
        return None if is_allowed else DENIED

    bucket.intercept = intercept


@pytest.mark.parametrize(("zarr_format", "side"), [(2, 4), (3, 4), (3, 66)])
def test_the_right_to_get_objects_is_enough_where_no_chunk_is_absent(bucket, zarr_format, side):
    voxels = np.random.default_rng(0).integers(1, 256, (side, side), dtype="uint8")
    zarr.create_array("in.zarr", data=voxels, chunks=(2, 2), zarr_format=zarr_format)
    bucket.add("in.zarr")
    deny_absent_keys(bucket, may_list=False)
    np.testing.assert_array_equal(download("s3://test/in.zarr", bucket.env), voxels)


def test_so_it_is_for_a_tiff_and_for_an_array_without_attributes(bucket):
    voxels = np.arange(1, 37, dtype="uint8").reshape(6, 6)
    zarr.create_array("in.zarr", data=voxels, zarr_format=2)
    Path("in.zarr/.zattrs").unlink()
    tifffile.imwrite("in.tif", voxels)
    bucket.add("in.tif")
    bucket.add("in.zarr")
    deny_absent_keys(bucket, may_list=False)
    for name in ["in.zarr", "in.tif"]:
        np.testing.assert_array_equal(download(f"s3://test/{name}", bucket.env), voxels)
    assert ".zattrs is denied" in attempt("info", "s3://test/in.zarr", env=bucket.env).stderr


def test_a_denied_chunk_is_absent_only_if_a_listing_says_so(bucket, expected):
    bucket.add("in.zarr")
    command = ["label", "s3://test/in.zarr", "out.zarr", "--overwrite"]
    deny_absent_keys(bucket, may_list=False)
    fails("s3:ListBucket", *command, env=bucket.env)
    fails("s3:ListBucket", "label", "in.zarr", "s3://test/out.zarr", env=bucket.env)

    deny_absent_keys(bucket, may_list=True)
    segtools(*command, env=bucket.env)
    np.testing.assert_array_equal(zarr.open_array("out.zarr/0")[:], expected)

    for key in ["in.zarr/c/0/1/1", "in.zarr/zarr.json"]:
        bucket.intercept = lambda request, key=key: request.key == key and DENIED
        fails(key, *command, env=bucket.env)


@pytest.mark.parametrize(
    "answer",
    [
        refusal(301, "PermanentRedirect", **{"x-amz-bucket-region": "eu-west-2"}),
        refusal(400, "AuthorizationHeaderMalformed", "<Region>eu-west-2</Region>"),
    ],
)
def test_a_bucket_in_another_region(bucket, expected, answer):
    def is_misdirected(request):
        return "/eu-west-2/s3/" not in request.headers["Authorization"]

    bucket.add("in.zarr")
    bucket.intercept = lambda request: is_misdirected(request) and answer
    segtools("label", "s3://test/in.zarr", "s3://test/out.zarr", env=bucket.env | {"AWS_REGION": "us-west-1"})
    assert sum(map(is_misdirected, bucket.requests)) <= 2
    np.testing.assert_array_equal(download("s3://test/out.zarr", bucket.env), expected)


@pytest.mark.parametrize("scheme", ["s3", "gs"])
def test_every_kind_of_request_is_repeated_when_throttled(bucket, expected, scheme):
    bucket.add("in.zarr")
    seen = set()

    def throttle_once(request):
        kind = (request.method, request.is_listing, "unfinished" in request.key)
        if kind not in seen:
            seen.add(kind)
            return refusal(503, "SlowDown") if scheme == "s3" else refusal(429, "TooManyRequests")

    bucket.intercept = throttle_once
    segtools("label", f"{scheme}://test/in.zarr", f"{scheme}://test/out.zarr", env=bucket.env)
    np.testing.assert_array_equal(download(f"{scheme}://test/out.zarr", bucket.env), expected)


def test_a_refused_connection_is_not_waited_out():
    with socket.socket() as bound_but_deaf:
        bound_but_deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{bound_but_deaf.getsockname()[1]}"
        for location in [f"{url}/in.zarr", "s3://test/in.zarr", "gs://test/in.zarr"]:
            fails("after 6 retries", "info", location, "--anonymous", env=sealed_environment(url))


LAYOUTS = {
    "compressed": {},
    "plain": {"compressors": None},
    "gzip": {"compressors": zarr.codecs.GzipCodec()},
    "sharded": {"shards": (8, 20, 10)},
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("server", ["stored", "inflating", "on the way"])
def test_content_encoding_gzip(bucket, expected, layout, server):
    zarr.create_array("coded.zarr", data=expected, chunks=(4, 10, 10), **LAYOUTS[layout])
    bucket.add("coded.zarr")

    def send_whole_without_length(request):
        if stored := bucket.objects.get(request.key):
            if server == "inflating":
                headers = bucket.describe(stored) | {"x-goog-stored-content-encoding": "gzip"}
                return Answer(200, iter([stored.data]), headers)
            return Answer(200, iter([gzip.compress(stored.data)]), {"Content-Encoding": "gzip"})

    if server == "stored":
        for key, stored in bucket.objects.items():
            bucket.put(key, gzip.compress(stored.data), {"Content-Encoding": "gzip"})
    else:
        bucket.intercept = send_whole_without_length
    root = {"stored": "s3://test", "inflating": "gs://test", "on the way": f"{bucket.url}/test"}[server]
    voxels = download(f"{root}/coded.zarr", bucket.env, "--block-shape", "2,10,10", "--chunks", "2,10,10")
    np.testing.assert_array_equal(voxels, expected)


def test_an_encoding_that_is_stated_but_not_applied(bucket, expected):
    zarr.create_array("coded.zarr", data=expected, chunks=(4, 10, 10), **LAYOUTS["gzip"])
    bucket.add("coded.zarr")
    for stored in bucket.objects.values():
        stored.headers["Content-Encoding"] = "gzip"
    np.testing.assert_array_equal(download("s3://test/coded.zarr", bucket.env), expected)


def test_parts_are_never_cut_from_other_bytes(bucket, expected):
    zarr.create_array("coded.zarr", data=expected, chunks=(4, 10, 10), **LAYOUTS["sharded"])
    bucket.add("coded.zarr")
    shard = bucket.objects["coded.zarr/c/0/0/0"]
    command = ["convert", "s3://test/coded.zarr", "out.zarr"]
    shard.headers["Content-Encoding"] = "br"
    fails("Content-Encoding br", *command, env=bucket.env)
    shard.data, shard.headers["Content-Encoding"] = gzip.compress(shard.data)[:-5], "gzip"
    fails("damaged", *command, env=bucket.env)
    shard.headers.clear()
    bucket.intercept = lambda request: request.headers["Range"] and Answer(200, shard.data, bucket.describe(shard))
    fails("byte ranges", *command, env=bucket.env)


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("status", [500, 400, 403, 404])
def test_metadata_above_an_array_may_be_denied_or_absent_but_must_not_fail(bucket, expected, zarr_format, status):
    options = ["--voxel-size", "2,2,2", "--unit", "um", "--zarr-format", zarr_format]
    segtools("convert", "in.zarr", "i.zarr", *options)
    bucket.add("i.zarr")
    above = ["i.zarr/zarr.json", "i.zarr/.zattrs"]
    bucket.intercept = lambda request: request.key in above and refusal(status, "Failure")
    for root in ["s3://test", f"{bucket.url}/test"]:
        done = attempt("label", f"{root}/i.zarr/0", "out.zarr", "--overwrite", "--json", env=bucket.env)
        if status in (403, 404):
            assert json.loads(done.stdout)["objects"] == expected.max()
            assert ("warning" in done.stderr and "403" in done.stderr) == (status == 403), done.stderr
        else:
            assert done.returncode == 1 and str(status) in done.stderr and not Path("out.zarr").exists()


def test_a_failure_above_an_output_does_not_lift_its_guard(bucket, expected):
    segtools("convert", "in.zarr", "s3://test/i.zarr", env=bucket.env)
    before = dict(bucket.objects)
    bucket.intercept = lambda request: request.key == "i.zarr/zarr.json" and refusal(400, "Failure")
    fails("400", "label", "in.zarr", "s3://test/i.zarr/0", "--overwrite", env=bucket.env)
    assert bucket.objects == before


@pytest.mark.parametrize(
    ("behaviour", "downloads"), [("trickling", [1]), ("stalling", [3]), ("throttling", range(9, 40))]
)
def test_slow_servers_are_outlasted(slow_runs, behaviour, downloads):
    run = slow_runs[behaviour]
    _, errors = run.process.communicate(timeout=300)
    assert run.process.returncode == 0, errors
    np.testing.assert_array_equal(zarr.open_array(run.output / "0")[:], slow_services.VOXELS)
    assert run.downloads() in downloads
