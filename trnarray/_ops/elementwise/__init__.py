"""Elementwise operations and casts."""
