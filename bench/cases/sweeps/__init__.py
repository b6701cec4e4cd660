"""Sweeps: many cases of a family, timed briefly, to find where gokern is weakest."""
