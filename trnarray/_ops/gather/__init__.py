"""Reading and writing at indices that are data."""
