"""Moved to gokern._fallbacks."""

import importlib
import sys

sys.modules[__name__] = importlib.import_module("gokern._fallbacks")
