"""The benchmark's arithmetic, and the pages that it writes. Nothing here is timed."""

import json
import shutil
import sys

import pytest
from processes import ROOT, run

from bench import chart, machine, publish, report
from bench.case import Case, Contender, Failure, Floor, Outcome, Timing
from bench.groups import ADAPTERS, GROUPS, HUNT, JOBS, LONE_CALLS
from bench.libraries import FAISS, GOKERN, NUMPY
from bench.store import Store

PAGES = ("README.md", "docs/benchmarks.md")


def outcome(name, ours, theirs=None, floor=None):
    results = {Contender(GOKERN, ""): Timing(ours, 0) if ours else Failure("wrong result")}
    if theirs:
        results[Contender(NUMPY, "")] = Timing(theirs, 0)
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
    assert report.with_floor(outcome("case", [1], [2], floor))["Floor"] == verdict


def test_times_are_kept_only_under_the_same_conditions(tmp_path):
    path, store = tmp_path / "times.json", Store("here")
    store.add("group", outcome("case", [1], [6]))
    store.save(path)
    with pytest.raises(SystemExit, match="other conditions"):
        Store.resume(path, "elsewhere")

    store = Store.resume(path, "here")
    assert store.add("group", outcome("case", [2])).ratio() == 3  # against the kept peer
    assert store.add("another group", outcome("case", [2])).ratio() is None
    failed = store.add("group", outcome("case", None))
    assert store.get("group", failed.case).timing(GOKERN) is None


def test_the_command_compares_with_kept_times(tmp_path):
    path = tmp_path / "times.json"
    command = [sys.executable, "-m", "bench", "-g", "small", "--alone", "^nonzero"]
    run([*command, "--keep", path], cwd=ROOT)
    assert list(json.loads(path.read_text())["entries"]) == ["small: nonzero bool 8x8 50%"]
    assert "Now / before: " in run([*command, "--once", "--against", path], cwd=ROOT)


def test_the_hunt_draws_by_its_seed_and_gokern_gets_its_cases_right():
    command = [sys.executable, "-m", "bench", "-g", "hunt"]
    first, again, other = (run([*command, "--list", "--seed", seed], cwd=ROOT) for seed in "112")
    assert first == again
    assert len(set(first.splitlines()) & set(other.splitlines())) < 5
    checked = run([*command, "--once", "--alone", "^(count_nonzero|solve) "], cwd=ROOT)
    assert "Failed: 0." in checked


def test_the_manual_names_every_group():
    page = (ROOT / "docs/benchmarks.md").read_text()
    assert [group.key for group in GROUPS if f"`{group.key}`" not in page] == []
    assert [group.key for group in ADAPTERS if f"<!-- bench: {group.key} -->" not in page] == []


def test_the_figures_replace_those_in_the_pages(tmp_path, monkeypatch):
    jobs = [group for group in JOBS if group.key != "pytorch"]  # which imports PyTorch
    monkeypatch.setattr(publish, "JOBS", jobs)
    monkeypatch.setattr(publish, "PUBLISHED", [*jobs, LONE_CALLS])
    monkeypatch.setattr(machine, "limits", lambda: machine.Limits(bandwidth=1e9, peak=1e9))
    monkeypatch.setattr(chart, "draw_speed_ups", lambda *arguments: None)
    (tmp_path / "docs").mkdir()
    for page in PAGES:
        shutil.copy(ROOT / page, tmp_path / page)
    store = Store("Measured nowhere.")

    def time(groups, ratio):
        for group in groups:
            for case in group.cases():
                store.add(group.key, outcome(case.name, [1], [ratio]))

    time(jobs, 7654)
    with pytest.raises(SystemExit, match="nothing was written"):
        publish.write(tmp_path, store)
    time([LONE_CALLS], 0.5)
    assert publish.write(tmp_path, store) == ["machine", "jobs", "lone"]
    time([*jobs, HUNT], 2)
    store.add(HUNT.key, outcome(loss := HUNT.cases()[7].name, [4], [1]))
    assert "hunt" in publish.write(tmp_path, store)

    readme, benchmarks = (" ".join((tmp_path / page).read_text().split()) for page in PAGES)
    assert "2.0 times as fast as the fastest peer on 69 jobs, and 0.5 times on 30 lone" in readme
    assert "| Lone calls | NumPy | 0.5x | 0.50x to 0.5x | 30 of 30 |" in readme
    assert "| nonzero bool 8x8 50% | 1 s | NumPy | 2 s | 2.00x |" in benchmarks
    assert "2.0x. gokern loses 1: |" in benchmarks
    assert f"| {loss} | 4 s | NumPy | 1 s | 0.25x | <!-- /bench -->" in benchmarks
    assert "7654" not in readme + benchmarks
