"""The one way up from `Array` to the functions that implement its operators and methods."""

from types import SimpleNamespace
from typing import Any

api: Any = SimpleNamespace()
"""Filled by `trnarray/__init__.py` with the public namespace, plus what only `Array` calls."""
