"""The kernels as operators of PyTorch, in the namespace ``torch.ops.gokern``.

`operator` is what they share, and `route` decides how a call reaches one. `formulas` has the
distances in PyTorch's own operators. Each other module is a family of operators.
"""
