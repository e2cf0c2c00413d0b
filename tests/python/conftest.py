"""Runs $SEGTOOLS or the release binary, in a temporary folder, for comparison with other tools."""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BINARY = Path(os.environ.get("SEGTOOLS", ROOT / "target/release/segtools"))
DATA = Path(os.environ.get("SEGTOOLS_DATA", ROOT / "../shared/data")).resolve()


@pytest.fixture(autouse=True)
def in_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def slurm():
    """Its arrays are smaller than the number of workers."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("SLURM_SANDBOX_CONF", "MaxArraySize=3")
        patch.setenv("SLURM_CONF", f"{folder}/slurm.conf")
        subprocess.run([ROOT / ".ci/slurm-sandbox", "up", folder], check=True, stdout=subprocess.DEVNULL)
        yield
        subprocess.run([ROOT / ".ci/slurm-sandbox", "down", folder], check=True)


def attempt(*arguments, **options):
    done = subprocess.run([BINARY, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)
    assert "panicked" not in done.stderr, done.stderr
    return done


def segtools(*arguments, **options):
    """The JSON of a command that must succeed."""
    done = attempt(*arguments, "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


SHIM_START = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
"""


def preloaded(source):
    """An environment in which the functions of some C source replace libc's. `REAL(name)` is the one replaced."""
    compiler = ["cc", "-shared", "-fPIC", "-o", "shim.so", "-x", "c", "-"]
    subprocess.run(compiler, input=SHIM_START + source, text=True, check=True)
    return os.environ | {"LD_PRELOAD": os.path.abspath("shim.so")}
