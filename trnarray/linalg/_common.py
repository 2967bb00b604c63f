"""What the public functions share: result types, and the way that operations are declared."""

from collections.abc import Callable
from typing import Any, NamedTuple

from .._array.array import Array
from .._schedule.op import Op, Sample, Sampler
from ._device import careful


class EigResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class EighResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class QRResult(NamedTuple):
    Q: Array
    R: Array


class SlogdetResult(NamedTuple):
    sign: Array
    logabsdet: Array


class SVDResult(NamedTuple):
    U: Array
    S: Array
    Vh: Array


def cubic(a: Any, *others: Any, **params: Any) -> float:
    """The work of a factorisation: m n min(m, n) for each matrix."""
    shape = getattr(a, "shape", ())
    return getattr(a, "size", 1) * min(shape[-2:], default=1)


def substitution(a: Any, *others: Any, **params: Any) -> float:
    """The work of a solve with factors. A few right-hand sides cost what reading them does."""
    shape: Any = getattr(others[-1], "shape", ())
    return getattr(a, "size", 1) * (16 + (shape[-1] if len(shape) > 1 else 1))


def definite(**params: Any) -> Callable[[Sampler], Sample]:
    """Return the sample of an operation on one positive definite matrix."""
    return lambda make: ((make.definite(),), params)


def operation(
    name: str,
    host: Callable[..., Any],
    device: Callable[..., Any] | None,
    sample: Callable[[Sampler], Sample],
    work: Callable[..., float] = cubic,
) -> Op:
    """Enter `linalg.<name>` in the operation table."""
    return Op(f"linalg.{name}", host, device and careful.route(device, host), work, sample)
