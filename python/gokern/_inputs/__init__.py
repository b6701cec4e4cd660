"""What an argument may be: an array of some library, a table, a scalar or a condition."""
