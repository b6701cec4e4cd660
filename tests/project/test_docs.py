"""The code in the docs runs and prints what they say, and their links lead somewhere."""

import inspect
import re

import pages
import pytest
from processes import SYSTEM
from samples import optional

import gokern as gk
from gokern._operations import table

NEEDS = {
    "api": "pandas",
    "c-api": "Cython",
    "dask": "distributed",
    "pytensor": "pytensor.tensor",
    "sklearn": "sklearn",
}


@pytest.mark.parametrize("page", pages.with_code(torch=False), ids=lambda page: page.stem)
def test_the_code_runs(page, tmp_path):
    optional(NEEDS.get(page.stem, "scipy"))
    pages.follow(page, tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        "```python\n1 / 0\n```",
        "```python\nprint(1)\n```\n\n```text\n2\n```",
        "```console\n$ false\n$ true\n```",
        "```console\n$ echo 1\n2\n```",
        "```c\nint x;\n```",
    ],
)
def test_a_wrong_page_is_caught(text, tmp_path):
    if "console" in text and SYSTEM == "windows":
        pytest.skip("needs a Unix shell")
    (tmp_path / "wrong.md").write_text(text)
    with pytest.raises(AssertionError):
        pages.follow(tmp_path / "wrong.md", tmp_path)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", pages.prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", pages.PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", pages.prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


FUNCTIONS = [name for name in gk.__all__ if name.islower() and name in vars(table)]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_reference_has_the_signatures(name):
    page = {"bincount": "labels", "farthest_points": "geometry"}.get(name, "api")
    reference = (pages.ROOT / f"docs/{page}.md").read_text("utf-8").replace('"', "'")
    assert f"gk.{name}{inspect.signature(getattr(gk, name))}\n" in reference
