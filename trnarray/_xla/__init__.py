"""A second executor: trace a function to StableHLO with JAX, and run it through PJRT.

Only `jit.py` is loaded with trnarray. The other modules import JAX.
"""

from .jit import jit

__all__ = ["jit"]
