"""DLPack and pickle."""

from typing import Any

import numpy as np

from .._array.array import Array
from .._array.convert import adopt, as_result, share
from .._array.dlpack import export_values, import_values
from .._array.dtypes import Values
from .._context.settings import chosen_device
from .._runtime.device import ACCELERATORS, CPU, SIM
from .conversion import asarray


def export_dlpack(x: Array, **options: Any) -> Any:
    """Return a capsule that shares the host copy of `x`."""
    values = x._values() if options["copy"] else x.__array__(copy=False)
    return export_values(values, **options)


def from_dlpack(x: Any, /, *, device: str | None = None, copy: bool | None = None) -> Array:
    """Return an array over the host memory of `x`, which is shared unless `copy` is true."""
    if isinstance(x, Array):
        return asarray(x, device=device, copy=copy)
    target, values = chosen_device(device), import_values(x, copy)
    return adopt(values.copy(), target) if copy else share(values, target)


def restore(values: Values, device: str, scalar: bool) -> Array:
    """Rebuild a pickled array: on the default device, if its own is a core that is not in use here.

    A core belongs to one process, so opening a pickle must not claim one. Stored pickles call this
    as `trnarray._restore`, so that name and these arguments must stay.
    """
    target = chosen_device(device if device in (CPU, SIM) or device in ACCELERATORS else None)
    # Out-of-band buffers would otherwise be shared with whoever holds them.
    return adopt(as_result(np.require(values, requirements=("O", "W"))), target, scalar)


restore.__module__, restore.__qualname__ = "trnarray", "_restore"
