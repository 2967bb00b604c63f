"""The Vector Engine's selections, searches and shuffles."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _dtypes
from .._dtypes import Data, move, store
from .._errors import kernel_line, refusal
from .._operators import BY_NAME
from .._program import emit
from .._tensor import Tensor
from .._unknowns import flipped
from . import enums, rules
from .accumulator import Reduction, emit_reducing
from .lanes import column, combine, like, rows, tiles_among

_MOST_NEGATIVE = float(np.finfo(np.float32).min)


def tensor_copy_predicated(
    dst: Tensor,
    src: Tensor | float,
    predicate: Tensor,
    reverse_pred: bool = False,
    name: str | None = None,
) -> None:
    label, tiles = "tensor_copy_predicated", [predicate, *tiles_among(src)]
    rules.check_elementwise(label, "vector", 3, dst, *tiles)
    if predicate.dtype.numpy.kind != "u":
        raise refusal(f"{label}: the predicate must be unsigned, not {predicate}")
    if not isinstance(src, Tensor):
        rules.check_constant(label, src, dst)
        if isinstance(src, float) == dst.dtype.is_integer:
            raise refusal(f"{label}: {src!r} is not the same kind of number as {dst.dtype}")
    elif src.dtype is not dst.dtype or reverse_pred:
        raise refusal(f"{label}: a tile needs dst's dtype, and no reverse_pred")

    def compute(out: Data, mask: Data, *values: Data) -> None:
        chosen = values[0].reshape(out.shape) if values else out.dtype.type(src)
        out[...] = np.where((mask.reshape(out.shape) == 0) == reverse_pred, chosen, out)

    emit(label, rules.lane_cost("vector", dst, *tiles), (dst,), tiles, compute, partial=True)


def select_reduce(
    dst: Tensor,
    predicate: Tensor,
    on_true: Tensor,
    on_false: float | Tensor,
    reduce_res: Tensor | None = None,
    reduce_cmd: enums.reduce_cmd = enums.reduce_cmd.idle,
    reduce_op: Any = BY_NAME["maximum"],
    reverse_pred: bool = False,
    name: str | None = None,
) -> None:
    rules.check_elementwise("select_reduce", "vector", 2, dst, predicate, on_true)
    rules.check_column("select_reduce", on_false, dst)
    if not predicate.dtype.is_integer or {predicate.dtype, on_true.dtype} & set(rules.WORDS):
        raise refusal("select_reduce takes an 8 or 16-bit predicate, and no 32-bit integers")

    def evaluate(out: Data, mask: Data, values: Data, *columns: Data) -> Data:
        keep = (mask.reshape(out.shape) == 0) == reverse_pred
        return np.where(keep, like(values, out), column(on_false, iter(columns), out))

    cost = rules.lane_cost("vector", dst, predicate, on_true)
    reads = [predicate, on_true, *tiles_among(on_false)]
    reduction = Reduction(reduce_op, reduce_cmd, reduce_res, ["maximum"])
    emit_reducing("select_reduce", cost, dst, reads, evaluate, reduction)


def range_select(
    dst: Tensor,
    on_true_tile: Tensor,
    comp_op0: Any,
    comp_op1: Any,
    bound0: Tensor,
    bound1: Tensor,
    reduce_cmd: enums.reduce_cmd = enums.reduce_cmd.reset_reduce,
    reduce_res: Tensor | None = None,
    reduce_op: Any = BY_NAME["maximum"],
    range_start: int = 0,
    on_false_value: float = _MOST_NEGATIVE,
    name: str | None = None,
) -> None:
    rules.check_elementwise("range_select", "vector", 4, dst, on_true_tile)
    for op, bound in ((comp_op0, bound0), (comp_op1, bound1)):
        if rules.check_operator("range_select", op).kind != "compare" or op.name == "not_equal":
            raise refusal(f"range_select cannot compare by {op!r}")
        rules.check_width("range_select", bound, dst, 1)
        rules.check_column("range_select", bound, dst)
    if on_true_tile.dtype.is_integer or np.float32(on_false_value) != np.float32(_MOST_NEGATIVE):
        raise refusal("range_select takes floats, and fills with the most negative float32")
    location = kernel_line()

    def evaluate(out: Data, values: Data, low: Data, high: Data) -> Data:
        index = (range_start + np.arange(out[0].size)).astype(np.float32)
        keep = combine(comp_op0, index, rows(low), location)
        keep *= combine(comp_op1, index, rows(high), location)
        return np.where(keep, rows(values), np.float32(_MOST_NEGATIVE)).reshape(out.shape)

    cost = rules.lane_cost("vector", dst, on_true_tile)
    reduction = Reduction(reduce_op, reduce_cmd, reduce_res, ["maximum"])
    emit_reducing("range_select", cost, dst, [on_true_tile, bound0, bound1], evaluate, reduction)


def _check_search(name: str, data: Tensor, *eights: Tensor) -> None:
    rules.check_tile(name, data, "vector", 4)
    if not 8 <= data.layout.free_size <= 16_384:
        raise refusal(f"{name} searches 8 to 16,384 elements in each partition, not {data}")
    for tile in eights:
        rules.check_width(name, tile, data, 8)


def max8(dst: Tensor, src: Tensor, name: str | None = None) -> None:
    _check_search("max8", src, dst)

    def compute(out: Data, data: Data) -> None:
        values = rows(data)
        ordered = -np.sort(-values) if "nan-max" in flipped else np.sort(values)[:, ::-1]
        move(out, ordered[:, :8])

    emit("max8", rules.lane_cost("vector", src), [dst], [src], compute)


def _matches(data: Data, wanted: Data, order: Sequence[int]) -> Data:
    """Return the first position of each value that no earlier one took, or -1."""
    remaining, lanes = data.copy(), np.arange(len(data))
    found = np.empty(wanted.shape, np.int64)
    for slot in order:
        equal = remaining == wanted[:, slot, None]
        at = equal.argmax(axis=1)
        hit = equal[lanes, at]
        found[:, slot] = np.where(hit, at, -1)
        remaining[lanes[hit], at[hit]] = np.nan
    return found


def _check_positions(name: str, tile: Tensor) -> None:
    if tile.dtype not in (_dtypes.uint16, _dtypes.uint32):
        raise refusal(f"{name}: positions are uint16 or uint32, not {tile.dtype}")


def nc_find_index8(dst: Tensor, data: Tensor, vals: Tensor, name: str | None = None) -> None:
    _check_search("nc_find_index8", data, dst, vals)
    _check_positions("nc_find_index8", dst)

    def compute(out: Data, values: Data, wanted: Data) -> None:
        out[...] = _matches(rows(values), rows(wanted), range(8)).reshape(out.shape)

    emit("nc_find_index8", rules.lane_cost("vector", data), [dst], [data, vals], compute)


def nc_match_replace8(
    dst: Tensor,
    data: Tensor,
    vals: Tensor,
    imm: float,
    dst_idx: Tensor | None = None,
    name: str | None = None,
) -> None:
    positions = tiles_among(dst_idx)
    _check_search("nc_match_replace8", data, vals, *positions)
    rules.check_elementwise("nc_match_replace8", "vector", 4, dst, data)
    for tile in positions:
        _check_positions("nc_match_replace8", tile)

    def compute(out: Data, *views: Data) -> None:
        values = rows(views[-2]).copy()
        found = _matches(values, rows(views[-1]), range(7, -1, -1))
        values[np.nonzero(found >= 0)[0], found[found >= 0]] = imm
        store(out, values.reshape(out.shape))
        if positions:
            views[0][...] = found.reshape(views[0].shape)

    cost = rules.lane_cost("vector", dst, data)
    emit("nc_match_replace8", cost, [dst, *positions], [data, vals], compute)


def nc_stream_shuffle(
    dst: Tensor, src: Tensor, shuffle_mask: Sequence[int], name: str | None = None
) -> None:
    for tile in (dst, src):
        rules.check_tile("nc_stream_shuffle", tile, "vector", 4)
    if dst.dtype is not src.dtype or dst.layout.free_size != src.layout.free_size:
        raise refusal(f"nc_stream_shuffle: {src} and {dst} differ in dtype or in width")
    if len(shuffle_mask) != 32 or not all(0 <= at < 32 or at == 255 for at in shuffle_mask):
        raise refusal("nc_stream_shuffle: the mask is 32 partition numbers below 32, or 255")
    targets = [to for to in range(dst.shape[0]) if shuffle_mask[to % 32] != 255]
    sources = [to // 32 * 32 + shuffle_mask[to % 32] for to in targets]
    if max(sources, default=0) >= src.shape[0]:
        raise refusal(f"nc_stream_shuffle: the mask reads outside {src}")

    def compute(out: Data, values: Data) -> None:
        out[targets] = values[sources].reshape(len(sources), *out.shape[1:])

    cost = rules.lane_cost("vector", dst, src)
    emit("nc_stream_shuffle", cost, [dst], [src], compute, partial=len(targets) < dst.shape[0])
