"""Running PyTorch's own functions on gokern.

`patch` is the public handle, and `switches` knows what is in force. The replacements are in
`cdist`, `cpu` and `cuda`. The last two register theirs with `dispatcher`.
"""
