"""gokern's benchmarks, run from the repository's root.

    python -m bench              the jobs and the lone calls, beside their best peers
    python -m bench.demo         a few lone calls, beside NumPy and SciPy
    python -m bench.sweep        hundreds of shapes, dtypes and layouts, worst first
    python -m bench.scaling      the lone calls at ten times their size
    python -m bench.contention   the lone calls while another process keeps a core busy
    python -m bench.cores        the lone calls on 1, 2, 4 and all cores
    python -m bench.patch        unmodified PyTorch code, with each operator patched alone
    python -m bench.torch        and likewise pytensor, dask and gpu: gokern inside those

A comparison hands a list of cases to `runner`, which checks and times them, and prints the
outcomes through `report`. `problems` says how each library does each operation, `jobs` and
`workloads` list the cases, and `publish` writes their figures into the docs.
"""
