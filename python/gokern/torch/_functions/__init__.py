"""The public functions, by topic.

A drop-in has the arguments of PyTorch's function, and hands it any call that it would refuse, so
the exceptions are its own. The others have the arguments and errors of gokern's top level.
"""
