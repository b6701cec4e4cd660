"""Moved to gokern._libraries.torch.tensors."""

import importlib
import sys

sys.modules[__name__] = importlib.import_module("gokern._libraries.torch.tensors")
