"""Each instruction, view and wrapper gives what its documentation says."""

import numpy as np
import pytest
from ml_dtypes import bfloat16, float8_e4m3
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from sim_support import computed, default_unknowns, hbm, jit, nisa, nl, psum, row, sbuf, stored  # noqa: F401

pytestmark = pytest.mark.usefixtures("default_unknowns")
X, Y = np.random.default_rng(0).integers(-9, 10, (2, 32, 24)).astype(np.float32)
COLUMN = X[:, :1] + 12
INDEX = np.arange(24)
LOWEST = np.finfo(np.float32).min
MASK = (Y > 0).astype(np.uint8)
SKIP = nisa.oob_mode.skip


def scanned(step, start):
    state, result = np.full(32, start, np.float32), []
    for a, b in zip(X.T, Y.T, strict=True):
        result.append(state := step(a, state, b))
    return np.transpose(result)


def overlaid(dst, x, y, _):
    nisa.tensor_copy(dst, x)
    nisa.tensor_copy_predicated(dst, y, nl.greater(y, 0.0, nl.uint8))


ELEMENTWISE = {
    "tensor_scalar": (
        lambda d, x, y, c: nisa.tensor_scalar(d, x, nl.subtract, c, True, nl.maximum, 9.0),
        np.maximum(COLUMN - X, 9),
    ),
    "abs": (lambda d, x, y, c: nisa.tensor_scalar(d, x, nl.abs, 0.0), abs(X)),
    "scalar_tensor_tensor": (
        lambda d, x, y, c: nisa.scalar_tensor_tensor(
            d, x, nl.multiply, c, nl.subtract, y, reverse1=True
        ),
        Y - X * COLUMN,
    ),
    "activation": (
        lambda d, x, y, c: nisa.activation(d, nl.square, x, c, 2.0),
        (2 * X + COLUMN) ** 2,
    ),
    "predicated": (overlaid, np.where(MASK, Y, X)),
    "select_reduce": (
        lambda d, x, y, c: nisa.select_reduce(d, nl.greater(y, 0.0, nl.uint8), x, c),
        np.where(MASK, X, COLUMN),
    ),
    "range_select": (
        lambda d, x, y, c: nisa.range_select(
            d, x, nl.greater_equal, nl.less, c, nl.add(c, 4.0), range_start=1
        ),
        np.where((INDEX + 1 >= COLUMN) & (INDEX + 1 < COLUMN + 4), X, LOWEST),
    ),
    "affine_select": (
        lambda d, x, y, c: nisa.affine_select(d, [[-1, 24]], 1, x, 0.0, nl.greater_equal),
        np.tril(X),
    ),
    "iota": (
        lambda d, x, y, c: nisa.iota(d, [[12, 2], [1, 12]], 5, 24),
        5 + np.arange(768).reshape(32, 24),
    ),
    "shuffle": (lambda d, x, y, c: nisa.nc_stream_shuffle(d, x, list(range(31, -1, -1))), X[::-1]),
    "cumulative": (
        lambda d, x, y, c: nisa.tensor_scalar_cumulative(
            d, x, nl.multiply, nl.add, 2.0, c, nisa.reduce_cmd.load_reduce
        ),
        COLUMN + 2 * X.cumsum(1),
    ),
    "running sum": (
        lambda d, x, y, c: nisa.tensor_tensor_scan(
            d, nl.ones(x.shape, x.dtype), x, c, nl.multiply, nl.add
        ),
        COLUMN + X.cumsum(1),
    ),
    "double sum": (
        lambda d, x, y, c: nisa.tensor_tensor_scan(d, x, y, 1.0, nl.add, nl.add),
        1 + (X + Y).cumsum(1),
    ),
    "scan": (
        lambda d, x, y, c: nisa.tensor_tensor_scan(d, x, y, 1.0, nl.subtract, nl.maximum, True),
        scanned(lambda a, s, b: np.maximum(s - a, b), 1),
    ),
    "dma_compute": (lambda d, x, y, c: nisa.dma_compute(d, [x, y, y], nl.add), X + 2 * Y),
    "nc_n_gather": (
        lambda d, x, y, c: nisa.nc_n_gather(d, x, nl.abs(y, nl.uint32)),
        np.take_along_axis(X, abs(Y).astype(int), 1),
    ),
}


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_instruction(name):
    body, expected = ELEMENTWISE[name]
    assert_array_equal(computed(body, X, Y, COLUMN), expected)


WRAPPERS = {
    "subtract": (lambda x: nl.subtract(1.0, x), lambda x: 1 - x),
    "power": (lambda x: nl.power(x, 2.0), np.square),
    "negative": (nl.negative, np.negative),
    "floor": (nl.floor, np.floor),
    "ceil": (nl.ceil, np.ceil),
    "trunc": (nl.trunc, np.trunc),
    "sin": (nl.sin, np.sin),
    "cos": (nl.cos, np.cos),
    "gelu": (nl.gelu, lambda x: x * special.ndtr(x)),
    "silu": (nl.silu, lambda x: x * special.expit(x)),
    "mean": (lambda x: nl.mean(x, 1), lambda x: x.mean(1)[:, None]),
    "var": (lambda x: nl.var(x.reshape((32, 4, 6)), 2), lambda x: x.reshape(32, 4, 6).var(2)),
    "softmax": (nl.softmax, lambda x: special.softmax(x, 1)),
    "where": (lambda x: nl.where(nl.less(x, 0.0), x, nl.zeros_like(x)), lambda x: np.minimum(x, 0)),
    "transpose": (nl.transpose, np.transpose),
    "matmul": (lambda x: nl.matmul(x, x[:24]), lambda x: x @ x[:24]),
    "identity": (lambda x: nl.matmul(nl.shared_identity_matrix(32, x.dtype), x, True), np.copy),
    "broadcast_to": (
        lambda x: nl.broadcast_to(x[:1, :1], (70, 3)),
        lambda x: np.full((70, 3), x[0, 0]),
    ),
    "slices": (lambda x: x[..., -10:-1:3], lambda x: x[:, -10:-1:3]),
    "rearrange": (
        lambda x: x.rearrange(("p", ("a", "b")), ("p", "b", "a"), {"a": 4}),
        lambda x: x.reshape(32, 4, 6).mT,
    ),
    "ap": (lambda x: x.ap([[24, 32], [0, 2], [2, 3]], 1), lambda x: np.stack([x[:, 1:7:2]] * 2, 1)),
}


@pytest.mark.parametrize("name", WRAPPERS)
def test_wrapper_or_view(name):
    body, reference = WRAPPERS[name]
    result = jit(lambda x: stored(body(nl.load(x))))(1.3 * X)
    assert_allclose(result, reference(1.3 * X), rtol=1e-4, atol=1e-4)


def test_accumulators_carry_over_between_instructions():
    def body(dst, x, y):
        more, scratch = nisa.reduce_cmd.reduce, nl.empty_like(x)
        nisa.tensor_scalar_reduce(scratch, x, nl.add, 1.0, nl.add)
        nisa.activation_reduce(scratch, nl.copy, x, nl.add, dst[:, 0])
        nisa.activation(scratch, nl.copy, y, None, 1.0, nl.add, dst[:, 1], more)
        nisa.scalar_tensor_tensor(
            scratch, x, nl.add, 0.0, nl.multiply, y, False, False, more, nl.add, dst[:, 2]
        )

    expected = [X.sum(1), (X + Y).sum(1), (X + 1 + X * Y).sum(1)]
    assert_array_equal(computed(body, X, Y, shape=(32, 3)).T, expected)


def test_an_accumulator_that_was_never_reset_is_poisoned():
    def body(dst, x):
        nisa.tensor_scalar_reduce(x, x, nl.add, 0.0, nl.add, dst, reduce_cmd=nisa.reduce_cmd.reduce)

    assert np.isnan(computed(body, X, shape=(32, 1))).all()


def test_batch_statistics():
    def body(dst, x):
        statistics = sbuf(32, 2, 6)
        nisa.bn_stats(statistics[:, 0], x[:, :7])
        nisa.bn_stats(statistics[:, 1], x[:, 7:])
        nisa.bn_aggr(dst, statistics)

    assert_allclose(computed(body, X, shape=(32, 2)).T, [X.mean(1), X.var(1)], atol=1e-5)


@pytest.mark.parametrize(("op", "reference"), [(nl.add, np.sum), (nl.maximum, np.max)])
def test_partition_reduce(op, reference):
    result = computed(lambda d, x: nisa.tensor_partition_reduce(d, op, x), X, shape=(1, 24))
    assert_array_equal(result[0], reference(X, axis=0))


def test_searches_pair_repeats_in_opposite_orders():
    @jit
    def search(data):
        x, best, rest = nl.load(data), sbuf(1, 8), sbuf(1, 10)
        found, replaced = (sbuf(1, 8, dtype=nl.uint32) for _ in range(2))
        nisa.max8(best, x)
        nisa.nc_find_index8(found, x, best)
        nisa.nc_match_replace8(rest, x, best, -1.0, replaced)
        return [stored(tile) for tile in (best, found, replaced, rest)]

    best, found, replaced, rest = search(row(9, 0, 9, 1, 2, 3, 4, 5, 6, 7))
    assert_array_equal(best, [[9, 9, 7, 6, 5, 4, 3, 2]])
    assert_array_equal(found, [[0, 2, 9, 8, 7, 6, 5, 4]])
    assert_array_equal(replaced, [[2, 0, 9, 8, 7, 6, 5, 4]])
    assert_array_equal(rest, [[-1, 0, -1, 1, *[-1] * 6]])


def test_local_gather_shares_one_list_among_16_partitions():
    index = (np.arange(64).reshape(32, 2) * 5 % 23).astype(np.uint16)
    result = computed(
        lambda d, x, i: nisa.local_gather(d, x, i, 2, 20), X, index, shape=(32, 20, 2)
    )
    for top in (0, 16):
        starts = index[top : top + 16].T.ravel()[:20, None]
        assert_array_equal(result[top : top + 16], X[top : top + 16][:, starts + np.arange(2)])


def test_nonzero_and_sequence_bounds():
    ids = row(0, 4, 4, 2, 0, dtype=np.int32)
    found = computed(lambda d, x: nisa.nonzero_with_count(d, x, 10), ids, shape=(1, 6))
    assert_array_equal(found, [[11, 12, 13, -1, -1, 3]])
    bounds = computed(nisa.sequence_bounds, ids, shape=(1, 2, 5))
    assert_array_equal(bounds, [[[5, 1, 1, 3, 5], [-1, 3, 3, 4, -1]]])


def test_double_row_contracts_two_rows_of_fp8():
    @jit
    def square(x):
        sums, pairs = psum(12, 12), nl.load(x).reshape((32, 2, 12))
        nisa.nc_matmul(sums, pairs, pairs, perf_mode=nisa.matmul_perf_mode.double_row)
        return stored(sums)

    assert_array_equal(square(X.astype(float8_e4m3)), X.reshape(64, 12).T @ X.reshape(64, 12))


def test_dma_transposes_bit_for_bit():
    x = np.where(MASK, X, np.nan).astype(bfloat16)
    result = jit(lambda t: stored(nl.load_transpose2d(t)))(x)
    assert_array_equal(result.view(np.uint16), x.T.view(np.uint16))


def test_gather_and_scatter_skip_rows_that_are_out_of_range():
    @jit
    def move(source, target, index):
        tile, rows = nl.zeros((3, 24), nl.float32), nl.load(index)
        nisa.dma_copy(tile, source.vector_select(0, rows), oob_mode=SKIP)
        nisa.dma_copy(target.vector_select(0, rows), tile, oob_mode=SKIP)
        there = target.vector_select(0, rows)
        nisa.dma_compute(there, [there, tile], nl.add, oob_mode=SKIP)
        nisa.dma_compute(tile, [tile, source.vector_select(0, rows)], nl.add, oob_mode=SKIP)
        return stored(tile), target

    tile, target = move(X, Y.copy(), np.array([[31], [32], [4]], np.int32))
    assert_array_equal(tile, 2 * np.array([X[31], np.zeros(24), X[4]]))
    assert_array_equal(target, np.where(np.isin(range(32), [4, 31])[:, None], 2 * X, Y))


def test_a_gather_reads_several_columns_of_indices_in_turn():
    @jit
    def gather(source, index):
        tile = sbuf(128, 2, 24)
        nisa.dma_copy(tile, source.ap([[24, 256], [1, 24]], vector_offset=nl.load(index)))
        return stored(tile)

    index = np.random.default_rng(0).integers(0, 32, (128, 2), np.int32)
    assert_array_equal(gather(X, index), X[index])


def test_tiles_at_one_address_share_memory():
    @jit
    def alias(x):
        nl.ndarray((32, 24), nl.float32, address=(32, 64))[...] = x
        out = hbm(32, 4)
        out[...] = nl.ndarray((32, 4), nl.float32, address=(32, 72))
        return out

    assert_array_equal(alias(X), X[:, 2:6])
