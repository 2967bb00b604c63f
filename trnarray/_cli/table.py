"""The whole operation table."""

import importlib
import pkgutil
from pathlib import Path

from .._schedule.op import TABLE, Op

_WITHOUT_OPERATIONS = ("dask", "einops", "sim", "testing")


def operations() -> dict[str, Op]:
    """Return every operation, including those of the namespaces that load on first use."""
    for module in pkgutil.iter_modules([str(Path(__file__).parents[1])]):
        if not module.name.startswith("_") and module.name not in _WITHOUT_OPERATIONS:
            importlib.import_module(f"trnarray.{module.name}")
    return TABLE
