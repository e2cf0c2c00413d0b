"""The wheel, installed in a new environment, and every example in the docs."""

import os
import shutil
import site
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest
from conftest import DATA, ROOT
from pages import INTERPRETERS, PAGES, blocks_of
from writers import write_cells

DEMO_FIRST = "segtools demo && "


@pytest.fixture(scope="module")
def installed(slurm):
    """The variables that select the new environment and the sandboxed Slurm. It borrows this one's oracles."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
        (packages / "oracles.pth").write_text("\n".join(site.getsitepackages()))
        (wheel,) = (ROOT / "target/wheels").glob("zarr_segtools-*-abi3-*.whl")
        subprocess.run([f"{folder}/bin/pip", "install", "--quiet", "--force-reinstall", "--no-deps", wheel], check=True)
        data = {"SEGTOOLS_DATA": str(DATA), "GALA": str(DATA.parent / "samples/gala-fibsem")}
        yield os.environ | data | {"PATH": f"{folder}/bin:{os.environ['PATH']}"}


@pytest.mark.parametrize(
    "name",
    [
        "installed_anywhere.py",
        "installed_package.py",
        "installed_objects.py",
        "installed_idioms.py",
        "installed_sources.py",
        "installed_release.py",
    ],
)
def test_the_package_s_own_suites(installed, name):
    suite = Path(__file__).with_name(name)
    command = ["python", "-m", "pytest", "-q", "-p", "no:cacheprovider", suite]
    subprocess.run(command, env=installed, check=True, timeout=600)


def test_the_stubs_match_the_modules(installed):
    Path("mypy.ini").write_text("[mypy]\nignore_missing_imports = True\n")
    command = [
        "python",
        "-m",
        "mypy.stubtest",
        "--mypy-config-file",
        "mypy.ini",
        "segtools._native",
        "segtools._commands",
    ]
    subprocess.run(command, env=installed, check=True)


@pytest.fixture(scope="module")
def demo(installed, tmp_path_factory):
    """What `segtools demo` makes. Most pages begin with that, and it takes longer than all their other examples."""
    folder = tmp_path_factory.mktemp("demo")
    subprocess.run(["segtools", "demo"], cwd=folder, env=installed, check=True)
    return folder / "segtools-demo"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_in_the_docs_run(installed, demo, page):
    """`sh` and `python` blocks run in order. `test_docs.py` checks that no other is an example."""
    write_cells("acquisition")
    for language, code in blocks_of(page):
        if language not in INTERPRETERS:
            continue
        if code.startswith(DEMO_FIRST):
            shutil.copytree(demo, demo.name, dirs_exist_ok=True)
        Path("example").write_text(code.removeprefix(DEMO_FIRST))
        subprocess.run([*INTERPRETERS[language], "example"], env=installed, check=True)
        # A reader's shell stays there for the blocks that follow.
        if f"cd {demo.name}" in code:
            os.chdir(demo.name)
