"""Forms: all that one step of a chain is, apart from its shapes and its values."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._array.dtypes import BFLOAT16, SUPPORTED, DType, Values, kind
from .._ops.elementwise import operations as ops
from .._schedule.op import Op
from .expression import classes_of

_PARAMETERS = frozenset(["dtype", "decimals"])
_ARITHMETIC = frozenset(["add", "subtract", "multiply", "square"])
_CHEAP = frozenset(
    [
        "abs",
        "add",
        "astype",
        "bitwise_and",
        "bitwise_invert",
        "bitwise_or",
        "bitwise_xor",
        "equal",
        "greater",
        "greater_equal",
        "less",
        "less_equal",
        "logical_and",
        "logical_not",
        "logical_or",
        "logical_xor",
        "maximum",
        "minimum",
        "multiply",
        "negative",
        "not_equal",
        "positive",
        "square",
        "subtract",
    ]
)


def _cast(x: Any, out: Values) -> Values:
    np.copyto(out, x, "unsafe")
    return out


class Form:
    """An operation on operands of given dtypes. Equal forms are one object.

    `samples` are operands on which it behaves as on the real ones. `host` computes a block, into
    its argument `out` if it `fills`.
    """

    __slots__ = (
        "dtype",
        "effort",
        "fills",
        "host",
        "is_cheap",
        "is_copy",
        "is_long",
        "name",
        "op",
        "params",
        "samples",
    )

    def __init__(self, op: Op, samples: list[Any], params: dict[str, Any], dtype: DType) -> None:
        self.op, self.samples, self.params, self.dtype = op, samples, params, dtype
        self.is_copy = op is ops.ASTYPE and samples[0].dtype == dtype
        self.fills = op in ops.UFUNCS or op is ops.ASTYPE
        self.name = ops.UFUNCS[op].__name__ if op in ops.UFUNCS else "cast"
        """What NumPy calls it in a warning."""
        sizes = [x.itemsize for x in samples if isinstance(x, np.ndarray)]
        self.is_cheap = op.name in _CHEAP and (op is not ops.ABS or kind(samples[0].dtype) != "c")
        """Whether moving its bytes takes the host longer than its arithmetic."""
        is_wide = dtype in (np.float64, np.complex128)
        is_square = op is ops.POW and type(samples[1]) is int and samples[1] == 2
        is_short = self.is_cheap or is_square or op in (ops.WHERE, ops.CLIP) or kind(dtype) == "b"
        self.is_long = not is_short or (is_wide and (is_square or op.name in _ARITHMETIC))
        """Whether a chip takes much longer over it than over storing its result."""
        self.effort = (sum(sizes) + dtype.itemsize) * (1 if self.is_cheap else 8)
        """The host's time for an element, as that of moving so many bytes."""
        has_bfloat16 = any(getattr(x, "dtype", None) is BFLOAT16 for x in samples)
        host = op.host if has_bfloat16 else op.on_small or op.host
        host = functools.partial(host, **params) if params else host
        self.host: Callable[..., Any] = _cast if op is ops.ASTYPE else host
        if (
            op is ops.POW
            and type(samples[1]) is int
            and samples[1] == 2
            and dtype.kind in "fc"
            and not params
        ):
            # As NumPy's `**` does.
            self.host, self.name = lambda x, _, out: np.square(x, out=out), "square"


def _may_fail_on_values(op: Op, samples: list[Any], dtype: DType) -> bool:
    if op is ops.POW and kind(dtype) in "iu":
        return type(samples[1]) is not int or samples[1] < 0
    return False


@functools.lru_cache(maxsize=4096)
def _form(op: Op, classes: tuple[Any, ...], named: tuple[tuple[str, Any], ...]) -> Form | None:
    samples = [x[1] if type(x) is tuple else np.empty(0, x) for x in classes]
    params = dict(named)
    if op is ops.ASTYPE and kind(samples[0].dtype) == "c" and kind(params["dtype"]) not in "bc":
        return None  # It warns.
    try:
        with np.errstate(all="ignore"):
            dtype = op.host(*samples, **params).dtype
    except (TypeError, ValueError, OverflowError):  # Running it at once will say so.
        return None
    if dtype not in SUPPORTED or _may_fail_on_values(op, samples, dtype):
        return None
    return Form(op, samples, params, dtype)


def form_of(op: Op, operands: Sequence[Any], params: dict[str, Any]) -> Form | None:
    """Return the form of a call, or None if it might raise or warn, and so cannot wait."""
    classes = classes_of(operands)
    if op is ops.POW and type(classes[1]) is tuple:  # An exponent may shape the program.
        classes[1] = type(operands[1]), operands[1]
    if not params:
        return _form(op, tuple(classes), ())
    is_plain = all(isinstance(x, int | type | np.dtype) for x in params.values())
    if not is_plain or not _PARAMETERS.issuperset(params):
        return None
    return _form(op, tuple(classes), tuple(params.items()))


def cast_form(given: DType, dtype: DType) -> Form | None:
    """Return the form of a cast, which may be a copy."""
    return _form(ops.ASTYPE, (given,), (("dtype", dtype),))
