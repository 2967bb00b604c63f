"""A model of one Trn2 logical core, which runs NKI source and estimates its time.

It follows the chip's arithmetic and refuses what the chip or its compiler would refuse. Its times
are modelled, never measured.
"""

from ._errors import KernelError
from ._kernel import Run, run
from ._loader import load

__all__ = ["KernelError", "Run", "load", "run"]
