"""Spectral analysis whose results stay on the device of the input."""

from .._functions.foreign import publish as _publish
from ._short_time import istft, stft
from ._welch import welch

__all__ = ["istft", "stft", "welch"]

_publish(globals())
