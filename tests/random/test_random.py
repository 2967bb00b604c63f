"""Random streams: the same on every device, and of the right distributions."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats
from scipy.stats import qmc
from support import assert_same

import trnarray as xp
from trnarray import random

FLOATS = [np.float32, np.float64]
EVERYWHERE = [{"device": "cpu"}, {"device": "sim", "placement": "strict"}]


@pytest.fixture(params=EVERYWHERE, ids=["cpu", "kernels"])
def either(request):
    with xp.config(**request.param):
        yield


@pytest.mark.parametrize("counter", [0, 2**32 - 9, 2**64 - 5, 2**128 - 40, 2**256 - 2])
def test_uniform_floats_are_numpys_bits(either, counter):
    ours = random.Generator(random.Philox(5, counter=counter))
    theirs = np.random.Generator(np.random.Philox(5, counter=counter))
    sizes = np.random.default_rng(counter % 97)
    for size in (3, 1, 0, 1, (7, 9), 300, 2, 5):
        dtype = FLOATS[sizes.integers(2)]
        assert_same(ours.random(size, dtype), theirs.random(size, dtype))
    assert_same(ours.uniform(-2, 5, 9), theirs.uniform(-2, 5, 9))
    assert ours.random() == theirs.random()
    assert repr(ours.bit_generator.state) == repr(theirs.bit_generator.state)


def test_a_long_draw_is_numpys_too(either):
    ours, theirs = random.default_rng(6), np.random.Generator(np.random.Philox(6))
    assert_same(ours.random(750_001), theirs.random(750_001))
    assert_same(ours.gamma(2.0, size=3), theirs.gamma(2.0, size=3))


def test_a_draw_that_is_only_timed_moves_the_stream_once():
    with xp.config(device="sim", placement="strict", values="host"):
        timed = draws(np.float32)
    with xp.config(device="cpu"):
        for ours, wanted in zip(timed, draws(np.float32), strict=True):
            assert_same(ours, np.asarray(wanted))


def draws(dtype):
    rng = random.default_rng(7)
    cov = [[2.0, 0.5], [0.5, 1.0]]
    results = [
        rng.standard_normal(301, dtype),
        rng.random(3, np.float32),
        rng.standard_exponential((5, 7), dtype),
        rng.integers(-5, 1000, 99),
        rng.normal([1.0, -1.0], 2.0, (50, 2), dtype=dtype),
        rng.integers(0, 3 * 2**62, 99, np.uint64),
        rng.exponential(3.0, 11, dtype=dtype),
        rng.integers(-128, 127, 50, np.int8, endpoint=True),
        rng.integers(-(2**63), 2**63, 5),
        rng.lognormal(0.0, 0.25, 20, dtype=dtype),
        rng.multivariate_normal([1.0, 2.0], cov, 30, dtype=dtype),
        rng.poisson(4.0, 5),
    ]
    return [np.asarray(x) for x in results]


@pytest.mark.parametrize("dtype", FLOATS)
def test_any_sequence_of_draws_is_the_same_in_kernels(dtype):
    with xp.config(device="sim", placement="strict"):
        in_kernels = draws(dtype)
    for got, want in zip(in_kernels, draws(dtype), strict=True):
        if want.dtype.kind == "f":
            bound = 4 * np.finfo(want.dtype).eps * np.abs(want).max()
            np.testing.assert_allclose(got, want, rtol=0, atol=bound, strict=True)
        else:
            assert_same(got, want)


def test_the_streams_are_pinned():
    """These values must never change: users rely on a seed to repeat a result."""
    for draw, want in [
        (lambda rng: rng.standard_normal(3), [1.8767069, 0.037603599, 0.07359717]),
        (lambda rng: rng.standard_normal(3, np.float32), [2.0651038, 1.2366643, 1.3214443]),
        (lambda rng: rng.standard_exponential(3), [1.7617214, 5.0550378, 0.25543906]),
        (lambda rng: rng.standard_exponential(3, np.float32), [2.8969955, 1.7617215, 0.87345803]),
        (lambda rng: rng.integers(1000, size=3), [171, 6, 774]),
        (lambda rng: rng.integers(2**40, size=3) % 1000, [882, 938, 443]),
    ]:
        np.testing.assert_allclose(np.asarray(draw(random.default_rng(2026))), want, rtol=1e-6)


def test_normals_follow_from_the_raw_words():
    first, second = np.random.Philox(8).random_raw(2)
    radius = np.sqrt(-2 * np.log((int(first) + 0.5) / 2**64)) * (-1) ** int(second & 1)
    angle = np.pi * int(second.astype(np.int64)) / 2**64
    got = random.default_rng(8).standard_normal(2)
    np.testing.assert_allclose(np.asarray(got), [radius * np.cos(angle), radius * np.sin(angle)])


@pytest.mark.parametrize("dtype", FLOATS)
def test_distributions_and_tails(dtype):
    rng = random.default_rng(9)
    normal = np.asarray(rng.standard_normal(4_000_000, dtype), float)
    assert stats.kstest(normal[:300_000], "norm").pvalue > 0.01
    assert (
        stats.binomtest(int(np.sum(np.abs(normal) > 4)), normal.size, 2 * stats.norm.sf(4)).pvalue
        > 0.01
    )
    for power in (1, 2):
        assert abs(np.corrcoef(normal[::2] ** power, normal[1::2] ** power)[0, 1]) < 0.003
    exponential = np.asarray(rng.standard_exponential(300_000, dtype), float)
    assert stats.kstest(exponential, "expon").pvalue > 0.01
    vectors = np.asarray(rng.multivariate_normal([1, 2], [[2, 1], [1, 3]], 200_000, dtype=dtype))
    np.testing.assert_allclose(np.cov(vectors.T), [[2, 1], [1, 3]], atol=0.03)


@pytest.mark.parametrize(("dtype", "largest"), [(np.float32, 6.76), (np.float64, 9.49)])
def test_the_smallest_word_gives_the_far_tail(either, dtype, largest):
    bits = random.Philox(0)
    bits.state = {**bits.state, "buffer": np.zeros(4, np.uint64), "buffer_pos": 0}
    assert float(random.Generator(bits).standard_normal(2, dtype)[0]) == pytest.approx(
        largest, abs=0.01
    )


@pytest.mark.parametrize("span", [7, 3 * 2**30, 3 * 2**62])
def test_integers_are_exact_and_unbiased(span):
    values = np.asarray(random.default_rng(10).integers(0, span, 300_000, np.uint64))
    assert stats.chisquare(np.bincount((values % 7).astype(int))).pvalue > 0.01
    count = 1 + (span > 2**32)
    words = np.random.Philox(10).random_raw((50, count))
    want = [int.from_bytes(row.tobytes(), "little") * span >> 64 * count for row in words]
    assert values[:50].tolist() == want


@pytest.mark.parametrize("settings", [{"device": "cpu"}, {"device": "sim", "placement": "device"}])
def test_a_rejected_integer_is_drawn_again(settings):
    bits = random.Philox(0)
    bits.state = {
        **bits.state,
        "buffer": np.array([0, 2**63, 2**64 - 1, 0], np.uint64),
        "buffer_pos": 0,
    }
    with xp.config(**settings):
        assert random.Generator(bits).integers(0, 3, 2).tolist() == [2, 1]


def test_spawned_streams_are_independent():
    streams = [
        np.asarray(child.standard_normal(50_000)) for child in random.default_rng(11).spawn(4)
    ]
    assert np.abs(np.corrcoef(streams) - np.eye(4)).max() < 0.02


@pytest.mark.parametrize("device", ["cpu", "sim"])
def test_threads_never_get_the_same_numbers(device):
    rng = random.default_rng(12)

    def draw(_):
        with xp.config(device=device, placement="device"):
            return np.asarray(rng.random(101))

    with ThreadPoolExecutor(4) as pool:
        values = np.concatenate(list(pool.map(draw, range(12))))
    assert_same(np.sort(values), np.sort(np.asarray(random.default_rng(12).random(1212))))


def test_one_program_serves_every_seed_and_counter(strict):
    with xp.profile() as p:
        for seed, counter in enumerate([0, 7, 2**64 - 9, 2**200]):
            rng = random.Generator(random.Philox(seed, counter=counter))
            for _ in range(3):
                rng.standard_normal(1002, np.float32)
    assert p.programs == 2  # The stream, and Box-Muller.


def test_modelled_speed(strict):
    with xp.config(values=False), xp.profile() as p:
        random.default_rng(0).standard_normal(2**22, np.float32)
    assert 0 < p.kernel_seconds <= 2.5e-3
    assert p.bytes_to_device < 2000
    assert p.waits == 0


def test_a_generator_is_copied_and_pickled_with_its_state():
    rng = random.default_rng(13)
    rng.random(3, np.float32)
    copies = [pickle.loads(pickle.dumps(rng)), copy.deepcopy(rng)]
    want = rng.random(5, np.float32)
    for other in copies:
        assert isinstance(other, random.Generator)
        assert_same(other.random(5, np.float32), want)


def test_old_scripts_give_their_old_numbers(anywhere):
    def script(lib):
        lib.random.seed(14)
        x = lib.arange(9)
        lib.random.shuffle(x)
        own = lib.random.Generator(lib.random.PCG64(3))
        own.shuffle(x)
        legacy = [lib.random.rand(2, 3), lib.random.randn(4), lib.random.randint(5, size=3)]
        return [x, *legacy, lib.random.choice(x, 3), own.normal(size=4), own.integers(9, size=4)]

    for ours, theirs in zip(script(xp), script(np), strict=True):
        assert isinstance(ours, xp.Array)
        assert_same(ours, theirs)


def test_numpys_conventions(anywhere):
    rng, out = random.default_rng(15), xp.zeros((2, 3))
    assert [type(x) for x in (rng.random(), rng.normal(), rng.lognormal())] == [float] * 3
    assert 0 <= rng.integers(5) < 5
    assert rng.random(out=out) is out
    assert bool(out.all())
    assert rng.normal(np.zeros((2, 1)), np.ones(3)).shape == (2, 3)
    assert random.default_rng(rng) is rng
    assert {name for name in dir(np.random) if name in np.random.__all__} <= set(random.__all__)


def test_scipy_takes_the_generator():
    assert stats.norm.rvs(size=4, random_state=random.default_rng(16)).shape == (4,)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda rng: rng.normal(0, -1, 3), ValueError),
        (lambda rng: rng.normal([0, 0], 1, 3), ValueError),
        (lambda rng: rng.exponential([1, -1]), ValueError),
        (lambda rng: rng.uniform(0, np.inf), OverflowError),
        (lambda rng: rng.random(-1), ValueError),
        (lambda rng: rng.random(3, np.int32), TypeError),
        (lambda rng: rng.random(out=np.zeros(3, np.float32)), TypeError),
        (lambda rng: rng.integers(3, 3, 2), ValueError),
        (lambda rng: rng.integers(0, 300, 2, np.uint8), ValueError),
        (
            lambda rng: rng.multivariate_normal([0, 0], [[1, 2], [2, 1]], check_valid="raise"),
            ValueError,
        ),
    ],
)
def test_bad_arguments_raise_as_in_numpy_and_draw_nothing(anywhere, call, error):
    with pytest.raises(error):
        call(np.random.default_rng(0))
    rng = random.default_rng(0)
    with pytest.raises(error):
        call(rng)
    assert rng.random() == random.default_rng(0).random()


@pytest.mark.filterwarnings("ignore:The balance properties")
@pytest.mark.parametrize(
    ("d", "n", "skip"), [(1, 1, 0), (5, 256, 0), (33, 1000, 77), (21201, 4, 5), (2, 0, 0)]
)
@pytest.mark.parametrize("scramble", [False, True])
def test_sobol_points_are_scipys(either, d, n, skip, scramble):
    if scramble and d > 1000:
        d = 1000  # SciPy takes seconds to scramble them all.
    want = qmc.Sobol(d, scramble=scramble, rng=3).random(skip + n)[skip:]
    assert_same(random.sobol(d, n, scramble, 3, skip), want)
    single = np.minimum(want.astype(np.float32), np.nextafter(np.float32(1), 0))
    assert_same(random.sobol(d, n, scramble, 3, skip, dtype=xp.float32), single)


def test_halton_points_are_scipys_and_warn_in_many_dimensions(anywhere):
    assert_same(random.halton(4, 50, False, skip=9), qmc.Halton(4, scramble=False).random(59)[9:])
    with pytest.warns(UserWarning, match="sobol"):
        random.halton(30, 4)


def test_a_latin_hypercube_has_one_point_in_each_slab(anywhere):
    points = np.asarray(random.latin_hypercube(3, 40, seed=1))
    assert_same(np.sort((points * 40).astype(int), axis=0), np.tile(np.arange(40), (3, 1)).T)


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_uniform_takes_the_width_in_the_precision_of_the_draw(dtype):
    low, high = np.array([-100.1, 0.3]).astype(dtype), np.array([100.7, 9.9]).astype(dtype)
    theirs = np.random.Generator(np.random.Philox(0)).uniform(low, high)
    assert xp.random.default_rng(0).uniform(low, high).tolist() == theirs.tolist()
