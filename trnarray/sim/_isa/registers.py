"""Sequencer registers, and the barrier between the two cores."""

from collections.abc import Sequence

from .. import _chip, _dtypes
from .._dtypes import Data
from .._errors import kernel_line, refusal
from .._program import Barrier, Cost, emit, recorder
from .._tensor import Memory, Tensor
from . import enums

_COST = Cost((("sync", _chip.REGISTER_SECONDS),))


def _copy(dst: Data, src: Data) -> None:
    dst[...] = src.reshape(dst.shape)


def _transfer(name: str, register: Tensor, other: Tensor, dst: Tensor, src: Tensor) -> None:
    if not isinstance(register, Tensor) or register.buffer is not Memory.register:
        raise refusal(f"{name}: expected a register, got {register!r}")
    if other.size != 1 or not other.dtype.is_integer or other.buffer is Memory.psum:
        raise refusal(f"{name}: expected one integer in SBUF or HBM, got {other!r}")
    emit(name, _COST, [dst], [src], _copy)


def register_alloc(x: int | None = None) -> Tensor:
    register = recorder().allocate((1, 1), _dtypes.int32, Memory.register)
    if x is not None:
        register_move(register, x)
    return register


def register_move(dst: Tensor, src: int | Tensor) -> None:
    if isinstance(src, Tensor):
        _transfer("register_move", src, dst, dst, src)
    else:
        emit("register_move", _COST, [dst], [], lambda out: out.fill(src))


def register_load(dst: Tensor, src: Tensor) -> None:
    _transfer("register_load", dst, src, dst, src)


def register_store(dst: Tensor, src: Tensor) -> None:
    _transfer("register_store", src, dst, dst, src)


def core_barrier(
    data: Tensor,
    cores: Sequence[int],
    engine: enums.engine = enums.engine.gpsimd,
    name: str | None = None,
) -> None:
    current = recorder()
    if current.cores != 2 or tuple(cores) != (0, 1) or data.buffer is not Memory.shared_hbm:
        raise refusal("core_barrier needs both cores, cores=(0, 1) and a tensor in shared_hbm")
    current.body.items.append(Barrier(kernel_line()))
