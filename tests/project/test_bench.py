"""The benchmark's arithmetic, and the pages that it writes. Nothing here is timed."""

import shutil

import pytest
from processes import ROOT

from bench import publish, report
from bench.case import Case, Contender, Failure, Floor, Outcome, Timing
from bench.figures import Figures
from bench.libraries import FAISS, GOKERN, NUMPY
from bench.machine import Limits

PAGES = ("README.md", "docs/benchmarks.md")
LIMITS = Limits(bandwidth=1e9, peak=1e9)


def outcome(name, ours, theirs, floor=None):
    results = {
        Contender(GOKERN, ""): Timing(ours, 0) if ours else Failure("wrong result"),
        Contender(NUMPY, ""): Timing(theirs, 0),
    }
    return Outcome(Case(name, None, [floor or Floor(1)]), 1000, 0, 4, results)


def test_a_speed_up_is_the_median_of_paired_turns():
    assert outcome("paired", [1, 2, 10], [3, 100, 20]).ratio() == 3
    assert outcome("a peer that dropped out", [1, 2, 10], [100]).ratio() == 50


@pytest.mark.parametrize(
    "floor, verdict",
    [
        (Floor(2), "2x met"),
        (Floor(3, NUMPY), "3x NumPy **missed**"),
        (Floor(1, FAISS), "1x faiss **no peer**"),
    ],
)
def test_a_floor_is_met_only_against_its_own_peer(floor, verdict):
    assert report.FLOOR.text(outcome("case", [1], [2], floor)) == verdict


def test_figures_are_kept_only_under_the_same_conditions(tmp_path):
    path, figures = tmp_path / "figures.json", Figures("here")
    figures.record(outcome("case", [1], [2]), LIMITS)
    figures.save(path)
    assert Figures.load(path, "here") == figures
    with pytest.raises(SystemExit, match="other conditions"):
        Figures.load(path, "elsewhere")

    figures.record(outcome("case", None, [2]), LIMITS)
    assert not figures.rows


def test_the_figures_replace_those_in_the_pages(tmp_path):
    (tmp_path / "docs").mkdir()
    for page in PAGES:
        shutil.copy(ROOT / page, tmp_path / page)

    def written(win):
        figures = Figures("Measured nowhere.")
        for name, ratio in (("a win", win), ("a loss", 0.5), ("a call", 3)):
            figures.record(outcome(name, [1], [ratio]), LIMITS)
        *jobs, call = figures.rows.values()
        publish.write_pages(tmp_path, figures, {"Jobs": jobs}, {"Lone calls": [call]})
        return [" ".join((tmp_path / page).read_text().split()) for page in PAGES]

    written(win=777)
    readme, benchmarks = written(win=8)
    assert "2.0 times as fast as the fastest peer on 2 jobs, and 3.0 times on 1 lone" in readme
    assert "| Jobs | NumPy | 2.0x | 0.50x to 8.0x | 1 of 2 |" in readme
    assert "| a loss | 1 s | NumPy | 500 ms | 0.50x |" in benchmarks
    assert "777" not in readme + benchmarks
