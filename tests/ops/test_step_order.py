"""The order of a wide tile's steps: it keeps values and room, and hides the Scalar Engine."""

import numpy as np
import pytest
from elementwise_support import assert_identical, edges
from support import on_device, resident

import trnarray as xp
from trnarray._numbers import program
from trnarray._ops.elementwise import fused
from trnarray._ops.elementwise.fused.formula import record
from trnarray._runtime import costs
from trnarray._tiles.ordering import ordered
from trnarray._tiles.sharing import program_of
from trnarray._tiles.views import SPARE_TILES

pytestmark = pytest.mark.usefixtures("strict")
FLOAT64 = np.dtype(np.float64)


def arithmetic(x, y):
    return (x + y) * x - y / x


def functions(x, y):
    return fused.where(x < y, fused.call("exp", x), fused.call("log", y)), x + y


def steps_of(formula):
    recorded = record(formula, (), ((FLOAT64, False),) * 2, None)
    return program_of(recorded.text.digest)


@pytest.mark.parametrize("formula", [arithmetic, functions])
def test_steps_follow_their_operands_and_take_little_more_room(formula):
    given = steps_of(formula)
    quicker = ordered(given, 1024, {}, 256)
    assert quicker.steps != given.steps
    assert sorted(quicker.steps, key=repr) == sorted(given.steps, key=repr)
    later = {step.slot for step in given.steps}
    for step in quicker.steps:
        assert later.isdisjoint(program.slots_read(step))
        later.remove(step.slot)
    assert program.live_tiles(quicker) <= program.live_tiles(given) + SPARE_TILES


def test_wide_tiles_give_numpys_bits():
    rng = np.random.default_rng(0)
    plain = rng.standard_normal((2, 1 << 17))
    x, y = np.where(rng.random(plain.shape) < 0.2, rng.choice(edges(FLOAT64), plain.shape), plain)
    got, _ = on_device(lambda *xs: fused.evaluate(arithmetic, *xs), resident(x), resident(y))
    with np.errstate(all="ignore"):
        assert_identical(got, arithmetic(x, y))


def test_the_vector_engine_seldom_waits():
    size = 1 << 22
    own = [step for step in steps_of(arithmetic).steps if not program.on_scalar(step)]
    busy = program.cycles(program.Program((), own, ())) * size / costs.VECTOR_ELEMENTS_PER_SECOND
    with xp.config(values=False):
        arrays = [resident(np.empty(size)) for _ in range(2)]
        _, p = on_device(lambda *xs: fused.evaluate(arithmetic, *xs), *arrays)
    assert p.kernel_seconds < 1.15 * busy
