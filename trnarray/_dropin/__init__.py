"""Unchanged scripts: the user's own modules get a NumPy and a SciPy whose large arrays are ours."""

import builtins
import functools
import os
import sys
from collections.abc import Callable
from typing import Any

from .._context.late import api
from . import array as array
from . import fast, handover, imports, mirror, processes


def install() -> None:
    """From here on, run this program's NumPy and SciPy code as `python -m trnarray run` does.

    It applies to the main module and to every module that is not installed, as they import NumPy.
    The calling module is served even if it has done so already. Arrays made earlier stay NumPy's.
    """
    _install(sys._getframe(1).f_globals)


def load_ipython_extension(shell: Any) -> None:
    """Do `install` for `%load_ext trnarray`."""
    _install(shell.user_ns)


def _install(names: dict[str, Any]) -> None:
    if not isinstance(builtins.__import__, mirror.Importer):
        builtins.__import__ = mirror.Importer(builtins.__import__, imports.for_script)
        build = mirror.ClassBuilder(builtins.__build_class__, handover.from_array_method)
        builtins.__build_class__ = build
        api.forget_settings = functools.partial(_forget_settings, api.forget_settings)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=processes.before_fork, after_in_child=processes.in_child)
    imports.rebind(names)


def _forget_settings(forget_in_array: Callable[[], None]) -> None:
    forget_in_array()
    fast.forget_settings()
