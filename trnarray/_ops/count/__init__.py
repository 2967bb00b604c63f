"""Searching sorted tables, and counting in bins."""
