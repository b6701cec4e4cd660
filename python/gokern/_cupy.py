"""Moved to gokern._libraries.cupy."""

import importlib
import sys

sys.modules[__name__] = importlib.import_module("gokern._libraries.cupy")
