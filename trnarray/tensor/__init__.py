"""CP and Tucker decompositions. All work on the whole tensor is matrix products."""

from .._functions.foreign import publish as _publish
from ._common import ConvergenceWarning
from ._cp import cp_decompose, cp_reconstruct
from ._tucker import tucker_decompose, tucker_reconstruct

__all__ = [
    "ConvergenceWarning",
    "cp_decompose",
    "cp_reconstruct",
    "tucker_decompose",
    "tucker_reconstruct",
]

_publish(globals())
