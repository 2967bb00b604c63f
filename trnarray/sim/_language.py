"""`nki.language` on the model: allocation, dtypes, operators and device loops."""

from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

from . import _chip, _dtypes, _operators
from ._dtypes import DType
from ._errors import refusal
from ._isa.registers import register_alloc, register_move
from ._program import recorder
from ._tensor import Memory, Tensor

NkiTensor = Tensor
sbuf = Memory.sbuf
psum = Memory.psum
private_hbm = Memory.private_hbm
shared_hbm = Memory.shared_hbm
tile_size = SimpleNamespace(
    pmax=_chip.PARTITIONS,
    psum_fmax=_chip.MAX_MOVING,
    gemm_stationary_fmax=_chip.MAX_STATIONARY,
    gemm_moving_fmax=_chip.MAX_MOVING,
)
_NAMES = {dtype.name: dtype for dtype in _dtypes.ALL} | _operators.BY_NAME


def __getattr__(name: str) -> Any:
    if name in _NAMES:
        return _NAMES[name]
    if name.startswith("__"):
        raise AttributeError(name)
    raise refusal(f"nki.language.{name} is not modelled")


def ndarray(shape: Sequence[int], dtype: DType, buffer: Memory = sbuf, name: str = "") -> Tensor:
    """Allocate a tensor without initialising it."""
    if not isinstance(dtype, DType) or not isinstance(buffer, Memory):
        raise refusal(f"expected an nl dtype and an nl buffer, got {dtype!r} and {buffer!r}")
    shape = tuple(shape)
    if not shape or min(shape) < 1:
        raise refusal(f"a tensor cannot have the shape {shape}")
    if buffer in (sbuf, psum) and not (2 <= len(shape) <= 5 and shape[0] <= _chip.PARTITIONS):
        raise refusal(f"a tile has 2 to 5 axes and at most 128 partitions, not the shape {shape}")
    return recorder().allocate(shape, dtype, buffer)


def ds(start: int, size: int) -> slice:
    """Return the slice of `size` elements from `start`."""
    return slice(start, start + size)


def program_id(axis: int) -> int:
    """Return which core is being traced."""
    return recorder().core


def num_programs(axes: int | None = None) -> int:
    """Return how many cores run the kernel."""
    return recorder().cores


def fori_loop(
    lower: int | Tensor, upper: int | Tensor, body_fun: Callable[[Tensor], object], step: int = 1
) -> None:
    """Run `body_fun(index)` in a loop on the device. The body is traced once."""
    bounds = (lower, upper)
    if step < 1 or any(isinstance(b, Tensor) and b.buffer is not Memory.register for b in bounds):
        raise refusal("fori_loop takes integers or registers as bounds, and a positive step")
    index = register_alloc()
    with recorder().loop(index, (lower, upper, step)):
        body_fun(index)


def while_loop(init: Tensor, body_fun: Callable[[Tensor], Tensor]) -> None:
    """Run `body_fun` on the device while the register that it returns is not zero."""
    condition = register_alloc()
    register_move(condition, init)
    with recorder().loop(condition, None):
        register_move(condition, body_fun(condition))
