"""Measurements with a method of their own. Each has a `measure`, from a case to a table's row."""
