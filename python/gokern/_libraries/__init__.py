"""An adapter for each library whose arrays are used as they are, and whose results are its own.

Each but NumPy's is a `gokern._dispatch.Adapter`.
"""
