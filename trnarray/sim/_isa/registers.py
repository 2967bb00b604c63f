"""Sequencer registers, and the run-time scalars of NKI 0.7."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from .. import _chip, _dtypes
from .._dtypes import Data
from .._errors import refusal
from .._memory import Memory
from .._program import Cost, emit, recorder
from .._tensor import Tensor

_LOAD = Cost("sync", _chip.REGISTER_SECONDS)
_ARITHMETIC = Cost("sync", _chip.REGISTER_ARITHMETIC_SECONDS)


class VirtualRegister(Tensor):
    """32 bits that can bound a loop or offset an access, with no arithmetic."""

    __slots__ = ()

    def __init__(self) -> None:
        cell = recorder().allocate((1, 1), _dtypes.int32, Memory.register)
        super().__init__(cell.allocation, cell.dtype, cell.shape, cell.strides)

    def __repr__(self) -> str:
        return f"a {type(self).__name__}"

    def _refuse(self, *_: Any) -> NoReturn:
        raise refusal(
            f"{self!r} has no value while tracing, and in NKI 0.7 only an NkiScalar has +, - and *"
        )

    def _arithmetic(self, op: Callable[[int, int], int], left: Any, right: Any) -> NkiScalar:
        self._refuse()

    __bool__ = __index__ = __floordiv__ = __mod__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse

    def __add__(self, other: Any) -> NkiScalar:
        return self._arithmetic(operator.add, self, other)

    def __sub__(self, other: Any) -> NkiScalar:
        return self._arithmetic(operator.sub, self, other)

    def __rsub__(self, other: Any) -> NkiScalar:
        return self._arithmetic(operator.sub, other, self)

    def __mul__(self, other: Any) -> NkiScalar:
        return self._arithmetic(operator.mul, self, other)

    __radd__, __rmul__ = __add__, __mul__


class NkiScalar(VirtualRegister):
    """A read-only int32 that is known only at run time. Its arithmetic wraps."""

    __slots__ = ()

    def _arithmetic(self, op: Callable[[int, int], int], left: Any, right: Any) -> NkiScalar:
        for operand in (left, right):
            if not isinstance(operand, NkiScalar | int):
                raise refusal(f"an NkiScalar combines with its like or an int, not {operand!r}")

        def compute(out: Data, *cells: Data) -> None:
            scalars = iter(cells)
            a, b = (x if isinstance(x, int) else next(scalars).item() for x in (left, right))
            out.view(np.uint32).fill(op(a, b) % 2**32)

        result, reads = NkiScalar(), [x for x in (left, right) if isinstance(x, Tensor)]
        emit(f"scalar {op.__name__}", _ARITHMETIC, [result], reads, compute)
        return result


def _copy(dst: Data, src: Data) -> None:
    dst[...] = src.reshape(dst.shape)


def _check(name: str, register: Any, memory: Any = None, writable: bool = False) -> None:
    if not isinstance(register, VirtualRegister) or (writable and isinstance(register, NkiScalar)):
        raise refusal(f"{name}: expected a register from register_alloc, got {register!r}")
    if memory is not None and not (
        type(memory) is Tensor
        and memory.size == 1
        and memory.dtype.is_integer
        and memory.buffer is not Memory.psum
    ):
        raise refusal(f"{name}: expected one integer in SBUF or HBM, got {memory!r}")


def register_alloc(x: int | None = None) -> VirtualRegister:
    register = VirtualRegister()
    if x is not None:
        register_move(register, x)
    return register


def register_move(dst: VirtualRegister, src: int | VirtualRegister) -> None:
    _check("register_move", dst, writable=True)
    if isinstance(src, int):
        emit("register_move", _ARITHMETIC, [dst], [], lambda out: out.fill(src))
    else:
        _check("register_move", src)
        emit("register_move", _ARITHMETIC, [dst], [src], _copy)


def register_load(dst: VirtualRegister, src: Tensor) -> None:
    _check("register_load", dst, src, writable=True)
    emit("register_load", _LOAD, [dst], [src], _copy)


def register_store(dst: Tensor, src: VirtualRegister) -> None:
    _check("register_store", src, dst)
    emit("register_store", _LOAD, [dst], [src], _copy)


def scalar_load(src: Tensor) -> NkiScalar:
    scalar = NkiScalar()
    _check("scalar_load", scalar, src)
    if src.dtype is not _dtypes.int32:
        raise refusal(f"scalar_load reads int32, not {src.dtype}")
    emit("scalar_load", _LOAD, [scalar], [src], _copy)
    return scalar


def scalar_store(dst: Tensor, value: NkiScalar) -> None:
    _check("scalar_store", value, dst)
    if not isinstance(value, NkiScalar) or dst.dtype is not _dtypes.int32:
        raise refusal("scalar_store writes an NkiScalar to int32")
    emit("scalar_store", _LOAD, [dst], [value], _copy)
