"""gokern's benchmarks, run from the repository's root.

    python -m bench          the reference workloads, beside every peer
    python -m bench.demo     a few of them, beside NumPy and SciPy
    python -m bench.sweep    hundreds of shapes, dtypes and layouts, worst first

Each command hands a list of cases to `runner`, which checks and times them, and prints the
outcomes through `report`. `problems` says how each library does each operation.
"""
