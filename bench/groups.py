"""Everything that `python -m bench` can run, in the order in which it runs."""

import importlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from bench import report
from bench.case import Case, Outcome
from bench.cases import hunt, jobs, linalg, lone
from bench.cases.sweeps import distance, embeddings, labels, matmul, sampling, selection
from bench.libraries import (
    DASK,
    FPSAMPLE,
    NUMBA,
    NUMKONG,
    NUMPY,
    PEERS,
    POLARS,
    PYTENSOR,
    PYTORCH,
    SCIPY,
    VESIN,
    Library,
)
from bench.report import Row
from bench.studies import contention, cores, gpu, scaling
from bench.timing import BRISK, CAREFUL, INTERLEAVED, Effort


@dataclass(frozen=True)
class Group:
    key: str
    """Its name on the command line."""
    title: str
    cases: Callable[[], Iterable[Case]]


@dataclass(frozen=True)
class Comparison(Group):
    """gokern and its peers take turns at each case."""

    peers: tuple[Library, ...] = (NUMKONG, POLARS, *PEERS)
    effort: Effort = CAREFUL
    row: Callable[[Outcome], Row] = report.with_floor
    worst_first: bool = False


@dataclass(frozen=True)
class Study(Group):
    measure: Callable[[Case], Row]


def _later(module: str, function: str) -> Callable[[], Iterable[Case]]:
    """For cases whose module imports a library that the other groups do without."""
    return lambda: getattr(importlib.import_module(f"bench.cases.{module}"), function)()


def _sweep(
    key: str, title: str, cases: Callable[[], Iterable[Case]], *peers: Library
) -> Comparison:
    return Comparison(
        key, title, cases, (*peers, *PEERS), BRISK, report.by_library, worst_first=True
    )


def _pytorch(key: str, title: str, module: str, function: str, effort: Effort) -> Comparison:
    return Comparison(key, title, _later(module, function), (PYTORCH,), effort)


def hunt_with(seed: int) -> Comparison:
    title = "Random cases of every operation, worst first"
    return _sweep("hunt", title, partial(hunt.cases, seed), VESIN, FPSAMPLE)


HUNT = hunt_with(0)

JOBS = [
    Comparison("small", "Small calls", jobs.SMALL.copy),
    _pytorch("pytorch", "Unmodified PyTorch under patch()", "steps", "jobs", INTERLEAVED),
    Comparison("points", "Points", jobs.POINTS.copy),
    Comparison("embeddings", "Embeddings", jobs.EMBEDDINGS.copy),
    Comparison("index", "An Index that is filtered, changed and stored", jobs.INDEX.copy),
    Comparison("geometry", "Geometry", jobs.GEOMETRY.copy, (VESIN, FPSAMPLE, *PEERS)),
    Comparison("extremes", "Searches at their extremes", jobs.EXTREMES.copy),
    Comparison("conditions", "Conditions", jobs.CONDITIONS.copy),
    Comparison("labels", "Labels", jobs.LABELS.copy),
    Comparison("products", "Products", jobs.PRODUCTS.copy),
    Comparison("matrices", "Small matrices", linalg.JOBS.copy, (NUMBA, *PEERS)),
]
LONE_CALLS = Comparison("lone", "Lone calls", lone.WORKLOADS.copy, row=report.with_limit)
PUBLISHED = [*JOBS, LONE_CALLS]

ADAPTERS = [
    _pytorch("torch-backward", "gokern.torch with backward", "torch", "backward", CAREFUL),
    Comparison("pytensor", "PyTensor under enable()", _later("pytensor", "cases"), (PYTENSOR,)),
    Comparison("pytensor-linalg", "Batched densities", _later("densities", "cases"), (PYTENSOR,)),
    Comparison("dask", "Dask arrays", _later("dask", "cases"), (DASK,)),
]

GROUPS: list[Group] = [
    Comparison("demo", "Main calls", lone.DEMO.copy, (NUMPY, SCIPY), row=report.with_agreement),
    *PUBLISHED,
    _sweep("sweep-selection", "Counts, indices and masks, worst first", selection.cases),
    _sweep("sweep-matmul", "Products, worst first", matmul.cases),
    _sweep("sweep-distance", "Distances and searches, worst first", distance.cases),
    _sweep("sweep-embeddings", "Searches of embeddings, worst first", embeddings.cases),
    _sweep("sweep-labels", "Counts and sums by label, worst first", labels.cases),
    _sweep("sweep-sampling", "Farthest points, worst first", sampling.cases, FPSAMPLE),
    _sweep("sweep-linalg", "Solves and factorisations, worst first", linalg.sweep),
    HUNT,
    _sweep("huge", "Selection from 10^9 elements", selection.huge_cases),
    _pytorch("patch", "patch(), and each operator alone", "steps", "operators", INTERLEAVED),
    _pytorch("thresholds", "Sizes about patch()'s thresholds", "torch", "thresholds", BRISK),
    _pytorch("torch-lone", "The lone calls through gokern.torch", "torch", "lone", CAREFUL),
    *ADAPTERS,
    Study("scaling", "Each operation at ten times the size", scaling.CASES.copy, scaling.measure),
    Study(
        "contention", "The lone calls with a core taken", lone.WORKLOADS.copy, contention.measure
    ),
    Study("cores", "The lone calls on 1, 2, 4 and all cores", lone.WORKLOADS.copy, cores.measure),
    Study("gpu-first", "First calls on a GPU", gpu.FIRST_CALLS.copy, gpu.measure_first_call),
    Study("gpu", "On a GPU, beside PyTorch and CuPy", gpu.CASES.copy, gpu.measure),
]
