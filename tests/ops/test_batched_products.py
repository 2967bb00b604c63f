"""Products of stacks: an operand that repeats is read in place, and results lie as NumPy's do."""

import numpy as np
import pytest
from support import assert_same, resident

import trnarray as xp
from trnarray._memory import memory

DTYPES = ["float32", "float64", "complex128", "int32"]


def whole(shape, dtype="float64", seed=0):
    return np.random.default_rng(seed).integers(-9, 9, shape).astype(dtype)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int16"])
@pytest.mark.parametrize(
    ("left", "right"), [((3, 1), (4,)), ((2, 1, 3), (1, 4, 3)), ((2, 3), (2, 1)), ((3,), (2, 1))]
)
def test_any_axes_broadcast(strict, left, right, dtype):
    a, b = whole((*left, 5, 6), dtype), whole((*right, 6, 2), dtype, 1)
    assert_same(resident(a) @ resident(b), a @ b)


def test_views_that_repeat(strict):
    a, b = whole((3, 5, 6), "int8"), whole((6, 2))
    x, y = xp.broadcast_to(resident(a), (2, 3, 5, 6)), xp.broadcast_to(resident(b), (2, 3, 6, 2))
    want = np.broadcast_to(a @ b, (2, 3, 5, 2))
    assert_same(x @ y, want)
    assert_same(xp.einsum("pqij,pqjk->pqik", x, y), want)
    assert_same(xp.einsum("pqij,pqjk->ik", x, y), want.sum((0, 1)))


def repeated(x, *batch):
    return xp.broadcast_to(x, (*batch, *x.shape))


CALLS = {
    "rows": (lambda a, b: a @ b, (10, 20, 1, 256), (256, 256)),
    "crossed": (lambda a, b: a @ b, (40, 1, 2, 2048), (40, 2048, 2)),
    "cast": (lambda a, b: a @ repeated(b.real.astype(xp.int8), 200), (200, 1, 256), (256, 256)),
    "matvec": (xp.matvec, (2, 1, 128, 128), (100, 128)),
    "vecmat": (xp.vecmat, (100, 1, 128), (2, 128, 128)),
    "vecdot": (xp.vecdot, (40, 1, 512), (40, 512)),
    "einsum": (lambda a, b: xp.einsum("bi,bij->bj", a, repeated(b, 200)), (200, 256), (256, 256)),
    "dots": (
        lambda a, b: xp.einsum("bij,bij->bi", a[:, None], repeated(b, 200)),
        (200, 256),
        (256, 256),
    ),
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", CALLS)
def test_memory_does_not_grow_with_the_repeats(strict, monkeypatch, name, dtype):
    """The planes of a split operand take up to five times its bytes. Copies would take forty."""
    call, *shapes = CALLS[name]
    sizes, allocate = [], memory.allocate
    monkeypatch.setattr(
        memory, "allocate", lambda *args: sizes.append(4 * args[1]) or allocate(*args)
    )
    with xp.config(values=False):
        operands = [resident(np.zeros(shape, dtype)) for shape in shapes]
        result = call(*operands)
    assert 0 < max(sizes) <= 8 * max(x.nbytes for x in (*operands, result))


def lying(a, axes):
    """The same values, with the axes in that order in memory."""
    return np.ascontiguousarray(a.transpose(axes)).transpose(np.argsort(axes))


@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (1, 0, 2, 3), (3, 2, 1, 0), (2, 1, 3, 0)])
@pytest.mark.parametrize(
    "call",
    [
        lambda lib, a: a @ a,
        lambda lib, a: a[0, 0, 0] @ a,
        lambda lib, a: lib.matvec(a, a[0, 0, 0]),
        lambda lib, a: lib.einsum("...ij,...jk", a, a),
        lambda lib, a: lib.einsum("ij,jk->ki", a[0, 0], a[1, 1]),
        lambda lib, a: lib.einsum("pqij->jp", a),
        lambda lib, a: lib.einsum("pqij,pqij->iqp", a, a),
        lambda lib, a: lib.einsum("pqij,jk->pqik", a, a[0, 0], order="f"),
        lambda lib, a: lib.einsum("pqij,pqjk->pik", a, a, order="A"),
    ],
)
def test_results_lie_as_numpys(anywhere, call, axes):
    a = lying(whole((3, 4, 20, 20), "float32"), axes)
    got, want = call(xp, xp.asarray(a)), call(np, a)
    assert_same(got, want)
    assert got.strides == want.strides


def test_einsum_checks_order_and_out():
    with pytest.raises(ValueError, match="order"):
        xp.einsum("i,i", xp.ones(2), xp.ones(2), order="W")
    with pytest.raises(TypeError, match="out"):
        xp.einsum("i,i", xp.ones(2), xp.ones(2), out="test")
