"""Runs the code in the README and the docs, a page at a time, in an empty directory.

    ```python            joins the page's one script
    ```text              right after that: part of what the script prints
    ```c title=NAME      is saved as NAME, in any language
    ```console           has commands after "$ ", which must succeed and print the other lines.
                         They are for a Unix shell, so Windows passes over them
    ```sh                tells the reader what to type, and is not run

A block is passed over if the line before it is ``<!-- not run: reason -->``.
"""

import os
import re
import sys
from pathlib import Path
from typing import NamedTuple

from processes import PACKAGE, ROOT, SYSTEM, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]

_BLOCK = re.compile(
    r"^(?P<excused> *<!-- not run: .+ -->\n)? *```(?P<language>\w*)(?: title=(?P<title>\S+))?\n"
    r"(?P<text>(?s:.*?))^ *```$",
    re.MULTILINE,
)


class Block(NamedTuple):
    language: str
    title: str | None
    text: str


def blocks(page):
    found = _BLOCK.finditer(page.read_text("utf-8"))
    return [Block(*m.group("language", "title", "text")) for m in found if not m["excused"]]


def prose(page):
    return _BLOCK.sub("", page.read_text("utf-8"))


def with_code(*, torch):
    """The pages that have something to run, and that do or do not need PyTorch for it."""

    def wanted(page):
        code = "".join(b.text for b in blocks(page) if b.language in ("python", "console"))
        return code and ("import torch" in code) == torch

    return list(filter(wanted, PAGES))


def follow(page, directory):
    variables = {
        "CHECKOUT": str(ROOT),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(PACKAGE.parent),
    }

    def check(command, expected):
        printed = run(command, cwd=directory, timeout=300, **variables)
        for part in expected:
            assert part in printed, f"{page.name} promises\n{part}\nbut printed\n{printed}"

    script, expected, previous = "", [], None
    for language, title, text in blocks(page):
        if title:
            (directory / title).write_text(text, "utf-8")
        elif language == "python":
            script += text
        elif language == "text" and previous == "python":
            expected.append(text)
        elif language == "console":
            if SYSTEM == "windows":
                continue
            lines = text.splitlines(keepends=True)
            commands = "".join(line[2:] for line in lines if line.startswith("$ "))
            check(["bash", "-ec", commands], ["".join(x for x in lines if not x.startswith("$ "))])
        else:
            assert language in ("sh", "text"), f"nothing runs this block of {page.name}:\n{text}"
        previous = language
    if script:
        (directory / "page.py").write_text(script, "utf-8")
        check([sys.executable, "page.py"], expected)
