"""Run a script or a module as `python` does, in this process."""

import builtins
import functools
import importlib.machinery
import io
import os
import pkgutil
import runpy
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import ModuleType, TracebackType
from typing import Any

from . import install
from .callers import TRNARRAY, kind_of


@dataclass(frozen=True)
class Program:
    """A file, a folder or zip file with a `__main__.py`, or with `is_module` a module's name."""

    name: str
    arguments: Sequence[str] = ()
    is_module: bool = False

    def run(self) -> None:
        """Become the program, with trnarray installed. Its exceptions pass through."""
        main = sys.modules["__main__"] = ModuleType("__main__")
        vars(main).update(__builtins__=builtins, __annotations__={})
        sys.argv[:] = ["-m" if self.is_module else self.name, *self.arguments]
        install()
        try:
            if self.is_module:
                runpy._run_module_as_main(self.name)  # type: ignore[attr-defined]
            elif pkgutil.get_importer(self.name):
                _search_first(os.path.abspath(self.name), even_if_safe=True)
                runpy._run_module_as_main("__main__", alter_argv=False)  # type: ignore[attr-defined]
            else:
                _search_first(os.path.dirname(os.path.realpath(self.name)))
                _run_file(os.path.join(os.getcwd(), self.name), main)
        except BaseException:
            sys.excepthook = functools.partial(_report, sys.excepthook)
            raise


def _search_first(folder: str, *, even_if_safe: bool = False) -> None:
    """Put `folder` in the place of the working directory, which `python -m` has put first."""
    if not sys.flags.safe_path:
        sys.path[0] = folder
    elif even_if_safe:
        sys.path.insert(0, folder)


def _run_file(path: str, main: ModuleType) -> None:
    loader = importlib.machinery.SourceFileLoader("__main__", path)
    vars(main).update(__file__=path, __cached__=None, __loader__=loader)
    with io.open_code(path) as file:
        code = compile(file.read(), path, "exec", dont_inherit=True)
    exec(code, vars(main))


def _report(
    hook: Callable[..., Any], kind: type, error: BaseException, traceback: TracebackType | None
) -> None:
    """Report an exception that ends the program, without the frames that started it, or ours."""
    entries = []
    while traceback:
        entries.append(traceback)
        traceback = traceback.tb_next
    codes = [entry.tb_frame.f_code for entry in entries]
    start = codes.index(Program.run.__code__) if Program.run.__code__ in codes else 0
    for entry in reversed(entries[start:]):
        if kind_of(entry.tb_frame.f_globals) is not TRNARRAY:
            traceback = TracebackType(traceback, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    hook(kind, error.with_traceback(traceback), traceback)
