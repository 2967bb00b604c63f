"""Device loops, and which core is being traced."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext

from .._errors import kernel_line, refusal
from .._isa.registers import NkiScalar, VirtualRegister, register_alloc, register_move
from .._program import recorder

Bound = int | VirtualRegister


def program_id(axis: int = 0) -> int:
    """Return which core is being traced."""
    return recorder().core


def num_programs(axes: int = 0) -> int:
    """Return how many cores run the kernel."""
    return recorder().cores


def program_ndim() -> int:
    return recorder().cores - 1


def no_reorder() -> AbstractContextManager[None]:
    """Values never depend on the order, and the model's timing does not heed this."""
    return nullcontext()


def affine_range(start: int, stop: int | None = None, step: int = 1) -> range:
    return range(0, start, step) if stop is None else range(start, stop, step)


def dynamic_range(start: Bound, stop: Bound | None = None, step: int = 1) -> Iterator[Bound]:
    """Yield the index of a device loop, once. In NKI 0.7 only the parser has this."""
    lower, upper = (0, start) if stop is None else (start, stop)
    if step < 1 or not all(isinstance(bound, Bound) for bound in (lower, upper)):
        raise refusal("a device loop takes integers or registers as bounds, and a positive step")
    plain = VirtualRegister in (type(lower), type(upper))
    index = VirtualRegister() if plain else NkiScalar()
    with recorder().loop(index, (lower, upper, step), kernel_line()):
        yield index


def fori_loop(
    lower: Bound, upper: Bound, body_fun: Callable[[Bound], object], step: int = 1
) -> None:
    """Run `body_fun(index)` in a loop on the device. The body is traced once."""
    for index in dynamic_range(lower, upper, step):
        body_fun(index)


def while_loop(
    init: VirtualRegister, body_fun: Callable[[VirtualRegister], VirtualRegister]
) -> None:
    """Run `body_fun` on the device while the register that it returns is not zero."""
    condition = register_alloc()
    register_move(condition, init)
    with recorder().loop(condition, None, kernel_line()):
        register_move(condition, body_fun(condition))
