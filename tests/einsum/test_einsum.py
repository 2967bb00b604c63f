"""einsum, its plans, and multi_einsum."""

import dataclasses

import numpy as np
import pytest
from support import assert_normwise, assert_same, resident

import trnarray as xp
from trnarray._einsum import device


def integers(rng, shape, dtype):
    """Small whole numbers, so that every order of summation gives the same result."""
    real, imag = rng.integers(-2, 3, (2, *shape))
    return np.asarray(real + 1j * imag if np.dtype(dtype).kind == "c" else real).astype(dtype)


def random_expression(rng, dtype, longest):
    sizes = dict(zip("abcdE", rng.integers(1, longest + 1, 5), strict=True))
    hidden = tuple(rng.integers(1, 4, rng.integers(0, 3)))
    terms, operands = [], []
    for _ in range(rng.integers(1, 4)):
        term = "".join(rng.choice(list(sizes), rng.integers(0, 4)))
        own = {x: 1 if rng.random() < 0.1 else sizes[x] for x in sizes}
        shape = [own[x] for x in term]
        if rng.random() < 0.3:
            at = rng.integers(0, len(term) + 1)
            shape[at:at] = hidden[rng.integers(0, len(hidden) + 1) :]
            term = f"{term[:at]}...{term[at:]}"
        order = rng.permutation(len(shape))
        operands.append(
            integers(rng, [shape[at] for at in order], dtype).transpose(np.argsort(order))
        )
        terms.append(term)
    labels = sorted(set("".join(terms)) - {"."})
    output = "->..." + "".join(rng.permutation(labels)[: rng.integers(0, len(labels) + 1)])
    return ",".join(terms) + (output if rng.random() < 0.8 else ""), operands


DTYPES = [np.float32, np.float64, np.complex64, np.complex128, np.int64, np.int8, np.bool_]


@pytest.mark.parametrize("dtype", DTYPES)
def test_random_expressions_on_the_cpu(dtype):
    rng = np.random.default_rng(1)
    for _ in range(150):
        subscripts, operands = random_expression(rng, dtype, 14)
        assert_same(xp.einsum(subscripts, *operands), np.einsum(subscripts, *operands))


@pytest.mark.parametrize("dtype", DTYPES)
def test_random_expressions_in_kernels(strict, dtype):
    rng = np.random.default_rng(2)
    for _ in range(100 if dtype is np.float32 else 12):
        subscripts, operands = random_expression(rng, dtype, 7)
        got = xp.einsum(subscripts, *map(xp.asarray, operands))
        assert_same(got, np.einsum(subscripts, *operands))


def test_the_interleaved_form_mixed_dtypes_and_out(anywhere):
    a, b = np.arange(6, dtype=np.int16).reshape(2, 3), np.arange(12, dtype=np.float32).reshape(3, 4)
    assert_same(xp.einsum(a, [0, 30], b, [30, 2]), a @ b)
    assert_same(xp.einsum(a, [..., 1], b, [1, 2], [2, ...]), (a @ b).T)
    out = xp.zeros((2, 4))
    assert xp.einsum("ij,jk", a, b, out=out) is out
    assert_same(out, (a @ b).astype(np.float64))
    assert xp.einsum("ij,jk", a, b, dtype=xp.float16, casting="unsafe").dtype == xp.float16


def test_an_expression_without_a_sum_is_a_view(anywhere):
    x = xp.zeros((3, 3))
    xp.einsum("ii->i", x)[...] = 1
    assert_same(x, np.eye(3))


@pytest.mark.parametrize("optimize", [True, "greedy", ["einsum_path", (1, 2), (0, 1)], [(0, 1, 2)]])
def test_any_order_of_contraction(anywhere, optimize):
    rng = np.random.default_rng(3)
    a, b, c = (integers(rng, shape, np.float32) for shape in [(9, 20), (20, 11), (11, 12)])
    assert_same(xp.einsum("ij,jk,kl", a, b, c, optimize=optimize), a @ b @ c)


@pytest.mark.parametrize(
    ("subscripts", "words"),
    [
        ("ij,jk,kl", "names 3 operands"),
        ("ij,ij", "'j' has length 4"),
        ("ii,jk", "'i' has length 3"),
        ("i,jk", "does not label"),
        ("i1,jk", "neither a letter"),
        ("ij,kl->ii", "repeated"),
        ("ij,kl->z", "in no input"),
        ("...j,kl->j", "the output"),
    ],
)
def test_bad_subscripts_are_explained(anywhere, subscripts, words):
    with pytest.raises(ValueError, match=words):
        xp.einsum(subscripts, xp.ones((2, 3)), xp.ones((2, 4)))


@pytest.mark.parametrize(
    ("subscripts", "shapes"),
    [
        ("ijk,klm->ijlm", [(4, 5, 6), (6, 7, 8)]),
        ("ap,bp->ba", [(40, 50), (60, 50)]),
        ("bij,bjk->kbi", [(4, 50, 60), (4, 60, 70)]),
        ("na,inP->iaP", [(60, 50), (4, 60, 70)]),
    ],
)
def test_transposes_fold_into_one_launch(strict, subscripts, shapes):
    with xp.profile() as p:
        xp.einsum(subscripts, *(resident(np.ones(shape, np.float32)) for shape in shapes))
    assert p.launches == 1


@pytest.mark.parametrize("subscripts", ["ij,jk,ikl->il", "ij,jk,ikl->l"])
def test_a_large_intermediate_is_formed_in_slices(strict, monkeypatch, subscripts):
    rng = np.random.default_rng(4)
    operands = [integers(rng, shape, np.float32) for shape in [(50, 3), (3, 50), (50, 50, 4)]]
    launches = []
    for limit in (1 << 30, 3000):
        monkeypatch.setattr(device, "MAX_INTERMEDIATE_BYTES", limit)
        with xp.profile() as p:
            got = xp.einsum(subscripts, *map(xp.asarray, operands), optimize=[(0, 1), (0, 1)])
        assert_same(got, np.einsum(subscripts, *operands))
        launches.append(p.launches)
    assert launches[1] >= 4 * launches[0]


@pytest.mark.parametrize(
    ("subscripts", "shapes", "strategy", "flops"),
    [
        ("ij,jk->ik", [(2, 3), (3, 4)], "matmul", 48),
        ("bij,bjk->bik", [(5, 2, 3), (5, 3, 4)], "bmm", 240),
        ("ij,jk,kl->il", [(2, 3), (3, 4), (4, 5)], "path", 128),
        ("ij,ij->ij", [(2, 3), (2, 3)], "elementwise", 6),
        ("ii", [(3, 3)], "elementwise", 3),
    ],
)
def test_a_plan_describes_and_runs_its_contraction(subscripts, shapes, strategy, flops):
    plan = xp.plan_contraction(subscripts, *shapes)
    assert (plan.strategy, plan.backend, plan.estimated_flops) == (strategy, "host", flops)
    assert xp.estimate_flops(subscripts, *shapes) == flops
    assert f"{flops} flops" in str(plan)
    operands = [np.arange(float(np.prod(shape))).reshape(shape) for shape in shapes]
    assert_same(plan(*operands), np.einsum(subscripts, *operands))
    with pytest.raises(dataclasses.FrozenInstanceError):
        plan.strategy = "path"
    with pytest.raises(ValueError, match="this plan is for"):
        plan(*(x[1:] for x in operands))


@pytest.mark.parametrize(("n", "backend"), [(16, "host"), (2048, "nki")])
def test_a_plan_names_the_backend_that_really_runs(auto, n, backend):
    a = xp.asarray(np.ones((n, n), np.float32))
    plan = xp.plan_contraction("ij,kj->ik", a, a)
    with xp.config(values=False), xp.profile() as p:
        xp.einsum("ij,kj->ik", a, a)
    assert plan.backend == p.records[0].route == backend


@pytest.mark.parametrize("separate", [False, True])
def test_pair_contractions_share_launches_and_uploads(strict, separate):
    b = np.random.default_rng(5).standard_normal((8, 32, 64)).astype(np.float32)
    rows = [xp.asarray(row) for row in b] if separate else list(xp.asarray(b))
    with xp.profile() as p:
        results = xp.multi_einsum(*(("ap,bp->ab", x, y) for x in rows for y in rows))
    assert p.launches <= 4
    assert p.bytes_to_device < 1.1 * b.nbytes
    want = np.einsum("iap,jbp->ijab", b, b, dtype=np.float64).reshape(64, 32, 32)
    assert_normwise(np.stack([np.asarray(x) for x in results]), want, 1e-6, np.float32)


def test_multi_einsum_keeps_the_order_of_mixed_contractions(anywhere):
    rng = np.random.default_rng(6)
    a, b, c = (integers(rng, (5, 5), np.float32) for _ in range(3))
    calls = [("ij,jk", a, b), ("ii", c), ("ij,ij", a, c), ("ij,jk", a, c), ("ij,ij", b, b)]
    for got, call in zip(xp.multi_einsum(*calls), calls, strict=True):
        assert_same(got, np.einsum(*call))
    assert xp.multi_einsum() == []
