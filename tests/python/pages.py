"""The pages of the manual, and their blocks of code."""

import re
from pathlib import Path
from typing import NamedTuple

from conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# What runs an example, by its language.
INTERPRETERS = {"sh": ["bash", "-e"], "python": ["python"]}
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    language: str
    code: str


def blocks_of(page: Path) -> list[Block]:
    return [Block(*found) for found in BLOCK.findall(page.read_text())]


def prose_of(page: Path) -> str:
    return BLOCK.sub("", page.read_text())
