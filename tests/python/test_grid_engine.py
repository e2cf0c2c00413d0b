"""`--submit` on a real Grid Engine, with the command that the docs give."""

import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
import zarr
from conftest import BINARY, ROOT, segtools, wait_for
from skimage import measure

(QSUB,) = re.findall(r"`'(qsub [^']*)'`", (ROOT / "docs/cluster.md").read_text())
LABEL = ["label", "in.zarr", "out.zarr", "--block-shape", "8,8,8", "--workers", "3", "--threads", "1"]


@pytest.fixture(scope="module", autouse=True)
def grid_engine():
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        subprocess.run([ROOT / ".ci/grid-engine-sandbox", "up", folder], check=True)
        patch.setenv("PATH", f"{folder}/commands:{os.environ['PATH']}")
        yield
        subprocess.run([ROOT / ".ci/grid-engine-sandbox", "down", folder], check=True)


@pytest.fixture
def expected():
    voxels = np.random.default_rng(0).random((24, 32, 32)) > 0.88
    zarr.create_array("in.zarr", data=voxels, chunks=(8, 8, 8))
    return measure.label(voxels)


def queue():
    lines = subprocess.check_output(["qstat"], text=True).splitlines()
    return [line.split()[0] for line in lines[2:]]


def start_held():
    command = [BINARY, *LABEL, "--submit", QSUB.replace("{}", "-h {}")]
    driver = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    wait_for(lambda: len(queue()) == 3)
    return driver


def test_it_gives_the_local_result_whatever_the_path(expected):
    segtools(*LABEL, "--submit", QSUB, "--work", 'it\'s "$HOME" 100%a', "--table", "there.csv")
    np.testing.assert_array_equal(zarr.open_array("out.zarr/0")[:], expected)
    segtools("measure", "out.zarr", "here.csv")
    assert Path("there.csv").read_text() == Path("here.csv").read_text()
    assert sorted(os.listdir()) == ["here.csv", "in.zarr", "out.zarr", "there.csv"]


def test_deleted_jobs_are_submitted_again_and_ctrl_c_deletes_the_rest(expected):
    driver = start_held()
    first = queue()
    subprocess.run(["qdel", *first], check=True)
    wait_for(lambda: len(set(queue()) - set(first)) == 3)
    driver.send_signal(signal.SIGINT)
    assert driver.wait() == 130 and "again" in driver.stderr.read()
    wait_for(lambda: not queue())
