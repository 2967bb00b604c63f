"""Kernels for quantum chemistry with density fitting."""

from ._mp2 import mp2_energy
from ._transform import ao_to_mo_transform

__all__ = ["ao_to_mo_transform", "mp2_energy"]
