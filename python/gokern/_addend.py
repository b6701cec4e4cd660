"""Moved to gokern._inputs.scalars."""

from gokern._inputs.scalars import is_python_number as is_number  # noqa: F401
