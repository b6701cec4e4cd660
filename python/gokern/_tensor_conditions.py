"""Moved to gokern._libraries.torch.conditions."""

import importlib
import sys

sys.modules[__name__] = importlib.import_module("gokern._libraries.torch.conditions")
