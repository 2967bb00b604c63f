"""The one way up, from `Array` and the launcher to the layers that build on them."""

from types import SimpleNamespace
from typing import Any

api: Any = SimpleNamespace()
"""Filled by `trnarray/__init__.py`: the public namespace, plus what only lower layers call."""
