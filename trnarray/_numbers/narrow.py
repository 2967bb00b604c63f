"""float16 and bfloat16, which are computed as the `Float`s of the same value.

The chip's casts may take float32's subnormals for zero. That cannot touch float16, but bfloat16
has the same subnormals, so its tiles are read and written as int16.
"""

from __future__ import annotations

from . import float32
from .graph import Float, Lane, Node, Small

_HALF_WORD = 1 << 16


def from_bfloat16(bits: Lane) -> Float:
    """Return the number whose upper half is an int16."""
    shifted: Small = Small(bits.node, bits.dtype) * _HALF_WORD
    return shifted.as_float


def rounded(x: Float, dtype: str) -> Float:
    """Return the nearest value of `dtype`."""
    cast = x.converted(dtype)
    if dtype == "float16":
        return Float(Node("widen", "float32", cast))
    size = abs(x).bits.small
    subnormal = (size.to_float() * (size < 1 << 23) * (1 / _HALF_WORD)).converted("int16")
    return from_bfloat16(Lane(Node("bitwise_or", "int16", Lane(cast.node, "int16"), subnormal)))


def stored(x: Float, dtype: str) -> Lane:
    """Return what a tile holds for a value of `dtype`. A widening is undone, not cast back."""
    node = x.node
    if dtype == "float16":
        return (
            node.args[0]
            if node.op == "widen" and node.args[0].dtype == dtype
            else x.converted(dtype)
        )
    if (node.op, node.dtype) == ("multiply", "int32") and node.args[0].dtype == "int16":
        return node.args[0]
    return (x.bits.small * (1 / _HALF_WORD)).converted("int16")


def nextafter(x: Float, toward: Float, dtype: str) -> Float:
    """Return the neighbour of `x` among the values of `dtype`."""
    if dtype == "bfloat16":
        return float32.nextafter(x, toward, lambda y, step: (y.bits + step * _HALF_WORD).as_float)
    return float32.nextafter(x, toward, _stepped_float16)


def _stepped_float16(x: Float, step: Small) -> Float:
    bits = (Small(x.converted("float16").node, "uint16") + step).converted("uint16")
    return Float(Lane(bits.node, "float16").converted("float32").node)
