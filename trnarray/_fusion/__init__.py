"""Deferred execution: pure operations on large arrays wait, and run together as one chain."""
