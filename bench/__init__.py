"""gokern's benchmarks, run from the repository's root.

    python -m bench              the reference workloads, beside every peer
    python -m bench.demo         a few of them, beside NumPy and SciPy
    python -m bench.sweep        hundreds of shapes, dtypes and layouts, worst first
    python -m bench.scaling      the workloads at ten times their size
    python -m bench.contention   the workloads while another process keeps a core busy
    python -m bench.cores        the workloads on 1, 2, 4 and all cores
    python -m bench.torch        and likewise pytensor, dask and gpu: gokern inside those

A comparison hands a list of cases to `runner`, which checks and times them, and prints the
outcomes through `report`. `problems` says how each library does each operation.
"""
