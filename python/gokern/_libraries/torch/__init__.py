"""PyTorch's tensors, as inputs and as results. PyTorch is never imported here."""

from gokern._libraries.torch.conditions import as_bools, run_with_condition
from gokern._libraries.torch.tensors import Torch, run, the_library

__all__ = ["Torch", "as_bools", "run", "run_with_condition", "the_library"]
