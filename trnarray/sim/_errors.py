"""The model's refusal, and the kernel line that caused it."""

import os
import re
import sys
import traceback
from collections.abc import Mapping
from types import FrameType

_MODEL = os.path.dirname(__file__) + os.sep

Location = tuple[str, int]


class KernelError(Exception):
    """The chip or its compiler would refuse this kernel, or its result would be undefined."""

    __module__ = "trnarray.sim"


def kernel_line() -> Location:
    """Return the innermost line on the stack that is not the model's own."""
    frame: FrameType = sys._getframe(2)
    while frame.f_back and frame.f_code.co_filename.startswith(_MODEL):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


def refusal(message: str, location: Location | None = None) -> KernelError:
    """Return the error for a broken rule, naming the kernel's file and line."""
    file, line = location or kernel_line()
    return KernelError(f"{file}:{line}: {message}")


def as_refusal(error: TypeError) -> Exception:
    """Return a refusal for a kernel's bad call or bad use of a tensor; otherwise `error` itself."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [(f.filename, f.lineno or 0) for f in frames if not f.filename.startswith(_MODEL)]
    if lines and re.search(r"\(\) (got|missing|takes) |'Tensor'", str(error)):
        return refusal(str(error), lines[-1])
    return error


class _Missing(KernelError, AttributeError):
    """Also an `AttributeError`, so that a kernel can probe for a name with `hasattr`."""


def missing(module: str, name: str, reasons: Mapping[str, str]) -> Exception:
    """Return the error for a name that the model lacks. `reasons` lists names under each reason."""
    reason = next((why for why, names in reasons.items() if name in names.split()), None)
    return _Missing(*refusal(f"{module}.{name} {reason or 'is not modelled'}").args)
