"""gokern's benchmarks: ``python -m bench``, on Linux, from the repository's root.

`groups` is the table of what can be run. `problems` says how each library does each operation, and
`cases` at which sizes. `runner` checks and times the libraries in turn, while each of the `studies`
measures in a way of its own. `report` prints the outcomes, `store` keeps them, and `publish` writes
them into the docs.
"""
