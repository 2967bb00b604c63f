"""How each dtype lies in tiles, and which number type computes it.

bool is a `Flag`, integers up to 16 bits a `Small`, 32-bit ones a `Word` and 64-bit ones a `Long`.
Floats up to 32 bits are a `Float`, float64 a `Double`, and complex numbers a `Complex` of those.
"""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...._array.dtypes import BFLOAT16, DType, kind
from ...._context.errors import Declined
from ...._numbers import narrow
from ...._numbers.complexes import Complex
from ...._numbers.float64 import Double
from ...._numbers.graph import Flag, Float, Lane, Small, Word
from ...._numbers.integers import Long


@functools.cache
def family(dtype: DType) -> str:
    """Return the name under which the functions for `dtype` are defined."""
    if dtype.char in "gG":
        raise Declined("the chip has no long double")
    if kind(dtype) in "iu" and dtype.itemsize < 4:
        return "short"
    return "float32" if kind(dtype) == "f" and dtype.itemsize < 4 else dtype.name


@functools.cache
def tile_format(dtype: DType) -> tuple[str, int]:
    """Return the dtype of the tiles, and how many of their elements make one of `dtype`."""
    if dtype.itemsize > 4:
        return "float32" if family(dtype) == "complex64" else "int32", dtype.itemsize // 4
    return {"bool": "uint8", "uint32": "int32", "bfloat16": "int16"}.get(dtype.name, dtype.name), 1


def from_tiles(dtype: DType, parts: Sequence[Any]) -> Any:
    """Return the number that the lanes of its tiles make."""
    match family(dtype):
        case "bool":
            return parts[0] != 0
        case "int64" | "uint64":
            return Long(*parts)
        case "float64":
            return Double(*parts)
        case "complex64":
            return Complex(*parts)
        case "complex128":
            return Complex(Double(*parts[:2]), Double(*parts[2:]))
    return narrow.from_bfloat16(parts[0]) if dtype == BFLOAT16 else parts[0]


def to_tiles(dtype: DType, number: Any) -> list[Lane]:
    """Return the lanes to store for a number."""
    if isinstance(number, tuple | Double):
        return [lane for part in number for lane in to_tiles(dtype, part)]
    if dtype.itemsize >= 4:
        return [number]
    if isinstance(number, Float):
        return [narrow.stored(number, dtype.name)]
    return [number.converted(tile_format(dtype)[0])]


def constant(value: np.generic) -> Any:
    """Return the number that is `value` in every lane."""
    name, _ = tile_format(value.dtype)
    if family(value.dtype) == "float32":
        return Float.of(float(value))
    if value.dtype == np.float64:
        return Double.of(float(value))
    if value.dtype == np.bool_:
        return Flag.of(int(value))
    lane: Any = Float if "float" in name else Word if name == "int32" else Small
    parts = np.asarray(value).reshape(1).view(name)
    return from_tiles(value.dtype, [lane.of(part.item()) for part in parts])
