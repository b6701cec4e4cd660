"""Moved to gokern._fallbacks.conditions."""

import importlib
import sys

sys.modules[__name__] = importlib.import_module("gokern._fallbacks.conditions")
