"""Kernels for quantum chemistry: density fitting and integral screening."""

from .._functions.foreign import publish as _publish
from ._mp2 import mp2_energy
from ._screening import schwarz_bounds, screen_quartets
from ._transform import ao_to_mo_transform

__all__ = ["ao_to_mo_transform", "mp2_energy", "schwarz_bounds", "screen_quartets"]

_publish(globals())
