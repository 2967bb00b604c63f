"""Sorting, and what follows from it: quantiles, unique values and membership."""
