"""The operations: their table, and the checks that the adapters share."""
