"""The operations: their table, and the checks that the adapters share."""

from gokern._operations import index, sampling, table
from gokern._operations.declaration import OPERATIONS, Role

__all__ = ["OPERATIONS", "Role", "index", "sampling", "table"]
