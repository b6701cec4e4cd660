"""Moved to gokern._inputs.conditions."""

import importlib
import sys

sys.modules[__name__] = importlib.import_module("gokern._inputs.conditions")
