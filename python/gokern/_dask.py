"""Moved to gokern._libraries.dask."""

import importlib
import sys

sys.modules[__name__] = importlib.import_module("gokern._libraries.dask")
