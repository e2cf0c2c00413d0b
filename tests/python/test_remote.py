"""S3 against MinIO, and HTTP against a server that fails on purpose. Both listen on loopback only."""

import http.server
import shlex
from pathlib import Path

import numpy as np
import pytest
import zarr
from conftest import BINARY, attempt, download, segtools
from servers import serving


def test_s3_from_end_to_end(s3, expected):
    image, labels = "s3://test/a b#%é/in.zarr", "s3://test/a b#%é/in.zarr/labels/cells"
    segtools("convert", "in.zarr", image, "--shards", "8,10,20", env=s3)
    segtools("pyramid", image, "--num-levels", 2, env=s3)
    segtools("label", image, labels, "--invert", "--table", "s3://test/cells.csv", env=s3)
    assert "--overwrite" in attempt("label", image, labels, env=s3).stderr
    segtools("label", image, labels, "--overwrite", "--submit", "{}", "--workers", 2, env=s3)
    np.testing.assert_array_equal(download(labels, s3), expected)
    assert segtools("info", labels, env=s3)["levels"] == 2
    assert attempt("convert", "in.zarr", image, "--overwrite", env=s3).returncode == 1
    for flags, changed in [(["--anonymous"], {}), ([], {"AWS_SECRET_ACCESS_KEY": "wrong"})]:
        done = attempt("label", image, "out.zarr", *flags, env=s3 | changed)
        assert done.returncode == 1 and "403" in done.stderr


def test_an_unfinished_upload_never_opens_and_never_blocks(s3, expected):
    Path("in.zarr/c/1/0/0").rename("saved")
    Path("in.zarr/c/1/0/0").write_text("damaged")
    command = ["convert", "in.zarr", "s3://test/resumed.zarr", "--block-shape", "4,10,10"]
    assert attempt(*command, env=s3).returncode == attempt("info", command[2], env=s3).returncode == 1
    Path("saved").rename("in.zarr/c/1/0/0")
    segtools(*command, env=s3)
    np.testing.assert_array_equal(download(command[2], s3), expected > 0)


def test_what_appears_at_the_output_meanwhile_is_not_replaced(s3, expected):
    intruder = f"{shlex.quote(str(BINARY))} convert in.zarr s3://test/taken/other.zarr"
    done = attempt("label", "in.zarr", "s3://test/taken", "--submit", intruder + "; {}", "--workers", 1, env=s3)
    assert done.returncode == 1 and "already exists" in done.stderr
    np.testing.assert_array_equal(download("s3://test/taken/other.zarr", s3), expected > 0)


def test_many_keys_and_a_shard_in_several_parts(s3):
    voxels = np.random.default_rng(0).integers(1, 256, (4400, 4400), dtype="uint8")
    zarr.create_array("in.zarr", data=voxels)
    for name, options in [
        ("keys", ["--chunks", "4400,4"]),
        ("parts", ["--shards", "4400,4400", "--chunks", "550,550"]),
    ]:
        segtools("convert", "in.zarr", f"s3://test/{name}.zarr", *options, env=s3)
        assert np.array_equal(download(f"s3://test/{name}.zarr", s3), voxels)


@pytest.mark.parametrize(("fault", "count"), [(None, 0), (503, 2), (403, 99), (500, 99), ("cut", 99)])
def test_only_not_found_means_background(expected, fault, count):
    faults = [fault] * count

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            if not (self.path.endswith("c/0/1/1") and faults):
                return super().do_GET()
            self.send_response(200 if faults.pop() == "cut" else fault)
            self.send_header("Content-Length", "20" if fault == "cut" else "0")
            self.end_headers()

    with serving(Handler) as url:
        done = attempt("label", f"{url}/in.zarr", "out.zarr")
    if count < 99:
        assert done.returncode == 0, done.stderr
        np.testing.assert_array_equal(zarr.open_array("out.zarr/0")[:], expected)
    else:
        assert done.returncode == 1 and "c/0/1/1" in done.stderr and faults and not Path("out.zarr").exists()


def test_nested_chunks_on_a_server_that_refuses_head(expected):
    expected[:4, :10, :10] = 0
    nested = {"zarr_format": 2, "chunk_key_encoding": {"name": "v2", "separator": "/"}}
    zarr.create_array("v2.zarr", data=expected, chunks=(4, 10, 10), **nested)
    Path("v2.zarr/.zarray").write_text(Path("v2.zarr/.zarray").read_text().replace("dimension_separator", "unknown"))

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_HEAD(self):
            self.send_error(405)

    with serving(Handler) as url:
        np.testing.assert_array_equal(download(f"{url}/v2.zarr", None), expected)
