"""The manual holds together. `test_package.py` runs its examples."""

import re
import subprocess

import pytest
from conftest import BINARY, ROOT
from pages import INTERPRETERS, PAGES, blocks_of, prose_of

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page
def test_no_example_escapes_being_run(page):
    """`console` blocks build or install, and `text` is output."""
    assert "```" not in prose_of(page)
    for language, code in blocks_of(page):
        if language == "console":
            assert all(line.startswith(("cargo ", "pip ", ".ci/")) for line in code.splitlines()), code
        elif language not in INTERPRETERS:
            assert language == "text" and not code.startswith("segtools "), code


@each_page
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r'(?:\]\(|src=")([^)":]+)[)"]', prose_of(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    assert broken == []


def test_the_readme_leads_to_every_page():
    readme, *others = PAGES
    assert [page.name for page in others if f"(docs/{page.name})" not in readme.read_text()] == []


def test_the_reference_lists_the_commands_as_the_help_does():
    text = subprocess.check_output([BINARY, "-h"], text=True)
    tasks = re.findall(r"^  ([A-Z].*?)  +(.*)", text, re.MULTILINE)
    reference = (ROOT / "docs/commands.md").read_text()
    assert tasks
    for task, commands in tasks:
        section = reference.split(f"\n## {task}\n")[1].split("\n## ")[0]
        first_cells = " ".join(re.findall(r"^\| (`.*?) \|", section, re.MULTILINE))
        assert re.findall(r"`([a-z-]+)", first_cells) == commands.split(", ")
