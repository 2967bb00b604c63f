"""Sort the rows of a matrix: choose the records and the network, and launch."""

import functools

import numpy as np

from ..._array.array import Array
from ..._array.dtypes import BFLOAT16, DType, Values, kind
from ..._context.errors import Declined
from ..._memory import memory
from ..._runtime import costs
from ..._schedule import routes
from ..copy import runs
from ._kernels import sort_shapes
from ._kernels.sort_shapes import Network, Record

_LANES = 256  # The partitions of both cores.
_LANE_WORDS = 1 << 14  # A stage holds two tiles of this width, in 208 KiB.
_FEWEST_LANE_BITS = 4
_PIECE_SPAN = 1024
_MOSTLY_PLAIN = frozenset(["float32", "int32", "uint32", "int64", "uint64"])
# A piece takes descriptors of its own. For so many rows this short, they would outlast the sort.
_SHORT_ROW_BITS, _MANY_ROWS = 8, 1024

_CYCLE_SECONDS = _LANES / costs.VECTOR_ELEMENTS_PER_SECOND
_ACCESS_CYCLES, _SHORTEST_CYCLES = 70, 200
_TILE_SECONDS = 6e-6  # A tile's addresses, and the wait for its load and its store.
_BARRIER_SECONDS = 2e-6
_DESCRIPTOR_SECONDS = 20e-9
_CODING_STEPS = 24  # The instructions that encode and decode a limb.


def _record(dtype: DType, length: int, descending: bool, positions: bool, values: bool) -> Record:
    if dtype.char in "gG":
        raise Declined("the chip has no long double")
    is_float, parts = kind(dtype) in "fc", 1 + (kind(dtype) == "c")
    exponent_bits = 8 if dtype == BFLOAT16 else np.finfo(dtype).nexp if is_float else 0
    return Record(
        8 * dtype.itemsize // parts,
        int(exponent_bits),
        kind(dtype) not in "bu",
        bool(descending),
        _row_bits(length) if positions else 0,
        int(is_float and values),
        parts,
    )


def _row_bits(length: int) -> int:
    return max(1, (length - 1).bit_length())


def _instructions_seconds(count: float, width: float) -> float:
    return count * (_ACCESS_CYCLES + max(width, _SHORTEST_CYCLES)) * _CYCLE_SECONDS


@functools.lru_cache(maxsize=1024)
def _seconds(network: Network, limbs: int) -> float:
    """Estimate the time of a launch."""
    width, span = 1 << network.lane_bits, network.piece_span
    count = 2 if limbs == 1 else 5 + limbs
    stage = _instructions_seconds(count, (2 if limbs == 1 else 4 * limbs - 1) * width / 2 / count)
    moved = 2 * 4 * limbs * _LANES
    total = costs.KERNEL_SECONDS
    for step in network.passes():
        stages = step.bits + sum(min(level, network.lane_bits) for level in step.levels)
        turns = _instructions_seconds(len(step.levels), limbs * width * 0.6)
        transfers = costs.dma_seconds(2 * limbs * _LANES << step.bits, moved * width)
        total += _BARRIER_SECONDS + network.tiles * (
            _TILE_SECONDS + stages * stage + turns + transfers
        )
    coding = _instructions_seconds(_CODING_STEPS * limbs, span) + 128 * _DESCRIPTOR_SECONDS * (
        2 + limbs
    )
    return total + network.tiles * width // span * (coding + _TILE_SECONDS)


@functools.lru_cache(maxsize=1024)
def _network(count: int, length: int, limbs: int) -> Network:
    """Return the quickest network for `count` rows. Few of them serve all counts and lengths."""
    row_bits, found = _row_bits(length), []
    are_packed = row_bits <= _SHORT_ROW_BITS and count >= _MANY_ROWS
    fewest = max(_FEWEST_LANE_BITS, row_bits if are_packed else 0)
    for lane_bits in range(fewest, (_LANE_WORDS // limbs).bit_length()):
        # Tiles hold whole rows, or a core's tiles do, or both cores' tiles hold one row.
        group = max(1, (1 << row_bits) // (_LANES << lane_bits))
        tiles = group * runs.rounded_up(-(-(count << row_bits) // (group * _LANES << lane_bits)))
        span = min(_PIECE_SPAN, 1 << lane_bits)
        if are_packed:
            piece = span >> row_bits, length, span
        else:  # A piece is no longer than the row, which is over half of its class.
            span = min(span, 1 << row_bits - 1)
            piece = 1, span, span
        found.append(Network(row_bits, lane_bits, tiles, *piece))
    return min(found, key=lambda network: _seconds(network, limbs))


def _pieces(network: Network, shape: tuple[int, ...], words: int, start: int, pitch: int) -> Values:
    """Return the table of pieces. `start` and `pitch` place the source's rows, in its units."""
    (count, length), span = shape, network.piece_span
    address = np.arange(0, network.records, span)
    row, column = address >> network.row_bits, address & (1 << network.row_bits) - 1
    is_real = (row < count) & (column < length)
    row = np.minimum(row, count - network.piece_rows)
    first = np.minimum(column, length - network.piece_width)
    table = np.empty((len(address), sort_shapes.COLUMNS), np.int32)
    table[:, sort_shapes.SOURCE] = start + row * pitch + first * words
    table[:, sort_shapes.FIRST] = first
    table[:, sort_shapes.PADDED] = np.minimum(column - first, span)
    table[:, sort_shapes.SORTED] = address - column + first
    table[:, sort_shapes.VALUES] = np.where(is_real, (row * length + first) * words, -1)
    table[:, sort_shapes.POSITIONS] = np.where(is_real, (row * length + first) * 2, -1)
    return table


def _launch(kernel: str, results: list[Array], x: Array, record: Record, *more: str) -> None:
    network = _network(*x.shape, record.limbs)
    if record.limbs * network.records > memory.MAX_WORDS:
        raise Declined("the padded rows do not fit one device buffer")
    has_gaps = x.shape[1] > 1 and x.strides[1] != x.itemsize
    if has_gaps or (network.piece_rows > 1 and not runs.is_run(x)):
        x = runs.copied(x)
    unit, words, start = runs.units(x)
    place = network, x.shape, words, start, x.strides[0] // unit
    shape = network.records // network.piece_span, sort_shapes.COLUMNS
    table = routes.table(("sort", place), shape, np.int32, lambda: _pieces(*place))
    planes = routes.empty((record.limbs, network.records), np.float32)
    constants, seconds = (tuple(record), tuple(network), *more), _seconds(network, record.limbs)
    routes.launch(f"sort.{kernel}", [*results, planes], [x, table], *constants, seconds=seconds)


def sorted_values(
    x: Array, *, descending: bool = False, stable: bool = False, may_be_plain: bool = True
) -> Array:
    """Return a matrix with each row sorted. Only `stable` keeps the order of -0 and +0."""
    result = routes.empty(x.shape, x.dtype)
    record = _record(x.dtype, x.shape[1], descending, stable and kind(x.dtype) in "fc", True)
    if not x.size:
        return result
    if may_be_plain and x.dtype.name in _MOSTLY_PLAIN:
        # Most such values are plain keys, which take a quarter of the work or less.
        misfits = routes.empty((_LANES,), np.int32)
        _launch("plain", [result, misfits], x, record._replace(position_bits=0, is_plain=True))
        if not routes.wait_for(misfits, assume=0).any():
            return result
    _launch("either", [result], x, record, "values")
    return result


def sorted_positions(x: Array, *, descending: bool = False) -> Array:
    """Return the stable order of each row of a matrix."""
    result = routes.empty(x.shape, np.intp)
    record = _record(x.dtype, x.shape[1], descending, True, False)
    if x.size:
        _launch("either", [result], x, record, "positions")
    return result


def sorted_with_positions(x: Array) -> tuple[Array, Array]:
    """Return each row of a matrix stably sorted, and its order."""
    results = routes.empty(x.shape, x.dtype), routes.empty(x.shape, np.intp)
    record = _record(x.dtype, x.shape[1], False, True, True)
    if x.size:
        _launch("both", [*results], x, record)
    return results
