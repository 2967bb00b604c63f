"""Benchmarks, one module to a topic. Run them with `python -m benchmarks`."""
