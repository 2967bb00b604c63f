"""The policy of compiling, on the model's clock."""

import itertools
from collections import Counter

import numpy as np
import pytest
from support import assert_same

import trnarray as xp
from trnarray._compile import first_runs, modelled, programs
from trnarray._context import profile
from trnarray._context.context import CONTEXT
from trnarray._runtime import costs
from trnarray._runtime.base import NotReady
from trnarray._runtime.device import SIM, accelerator
from trnarray._schedule import host_costs, routes
from trnarray._schedule.dispatch import apply
from trnarray._schedule.op import TABLE, Op, squares

A = np.random.default_rng(0).random((512, 512), np.float32)
SECONDS = 0.25


@pytest.fixture
def op(monkeypatch):
    """A copy that is dear on the host. If its first element is negative, it is transposed."""

    def route(x, out=None):
        result = routes.copied(x) if out is None else out
        if out is not None:
            routes.copy_into(out, x)
        if routes.wait_for(x[:1, :1], assume=0) < 0:
            routes.copy_into(result, x.T)
        return result

    def host(x, out=None):
        profile.charge(modelled_seconds=0 if CONTEXT.get().in_route else SECONDS)
        return np.positive(x.T if x[0, 0] < 0 else x, out=out, order="C")

    costed = host_costs.host_seconds
    monkeypatch.setattr(
        host_costs,
        "host_seconds",
        lambda name, *rest: SECONDS if name == "dear" else costed(name, *rest),
    )
    yield Op("dear", host, route, sample=squares(1))
    del TABLE["dear"]


@pytest.fixture
def cold(_default_settings):
    with xp.config(device="sim", cold=True), xp.profile() as p:
        yield p


def pool():
    return CONTEXT.get().settings["first_run"].programs.pool


def until_on_the_chip(p, step):
    for _ in range(200):
        result = step()
        if p.records[-1].route == "nki":
            return result
    raise AssertionError(p.records[-1])


@pytest.mark.parametrize(
    "call", [lambda x: xp.fft.fft2(x), lambda x: xp.linalg.solve(x, x), lambda x: xp.exp(x @ x)]
)
def test_work_that_is_done_once_is_not_even_planned(cold, call, monkeypatch):
    monkeypatch.setattr("trnarray._schedule.call.rehearse", None)
    call(xp.array(A, xp.float64)).tolist()
    assert (cold.launches, cold.device_seconds, pool().jobs) == (0, 0, {})
    assert "not yet worth compiling" in [record.reason for record in cold.records]


def test_a_loop_works_on_while_its_programs_compile_and_then_moves(cold, op):
    x = xp.array(A)
    assert_same(until_on_the_chip(cold, lambda: apply(op, x)), A)
    reasons = [reason for reason, _ in itertools.groupby(r.reason for r in cold.records)]
    assert reasons == [
        "not yet worth compiling",
        "its programs are being compiled",
        "quicker on the device",
    ]
    host = SECONDS * (len(cold.records) - 1)
    assert cold.device_seconds - host < costs.LOAD_SECONDS * len(pool().outcomes) + 0.1


def test_forced_placement_waits_for_programs_that_compile_side_by_side(cold):
    with xp.config(placement="strict"):
        x = xp.array(A)
        assert_same(x + x, A + A)
    assert len(pool().outcomes) <= 7
    least = costs.WORKER_START_SECONDS + costs.COMPILE_SECONDS
    assert least < cold.device_seconds < least + 3 * costs.COMPILE_SECONDS


def test_a_planned_contraction_does_not_wait(cold):
    x = xp.ones((1024, 1024), xp.float32)
    plan = xp.plan_contraction("ij,jk->ik", x, x)
    assert (plan.backend, float(plan(x, x)[0, 0])) == ("nki", 1024)
    assert (cold.launches, cold.device_seconds) == (0, 0)
    assert pool().jobs


def test_only_kernels_with_a_matmul_need_its_probes(cold):
    def probed():
        return {program[1][0] for program in pool().outcomes if program[0] == "probe.arithmetic"}

    x = xp.array(A)
    with xp.config(placement="strict"):
        assert_same(x + x, A + A)
        before = probed()
        x @ x
    assert probed() - before == {"matmul long_sum"}


def test_each_cold_block_starts_afresh_and_counts_its_planning():
    x = xp.array(A[:77, :33], device="sim")
    for _ in range(2):
        with xp.profile() as p, xp.config(placement="strict", cold=True):
            x @ x.T
        assert p.device_seconds > costs.WORKER_START_SECONDS
        assert p.planning_seconds == 0
    with xp.profile() as p, xp.config(placement="strict", cold=True), xp.config(cold=False):
        x @ x.T
    assert p.device_seconds < costs.LOAD_SECONDS


def test_a_program_that_only_the_values_ask_for_is_not_waited_for(cold, op):
    x, y, out = xp.array(A), xp.array(-A), xp.array(A + 1)
    until_on_the_chip(cold, lambda: apply(op, x, out=xp.array(A)))
    before = cold.device_seconds
    assert_same(apply(op, y, out=out), -A.T)
    assert cold.records[-1].route == "host"
    assert cold.device_seconds - before < SECONDS + costs.LOAD_SECONDS
    assert_same(until_on_the_chip(cold, lambda: apply(op, y, out=xp.array(A))), -A.T)


def test_it_is_waited_for_once_the_only_old_values_are_gone(cold, op):
    x, y, out = xp.array(A), xp.array(-A), xp.array(A + 1)
    until_on_the_chip(cold, lambda: apply(op, x, out=out))
    apply(op, y, out=out)
    assert cold.records[-1].route == "nki"
    assert_same(out, -A.T)


def test_pieces_patches_and_fills_move_whole_arrays_until_they_are_compiled(cold, op):
    x = xp.array(A)
    y = until_on_the_chip(cold, lambda: apply(op, x))
    before, launches, want = cold.device_seconds, cold.launches, A.copy()
    y[3, 5:9] = want[3, 5:9] = 7
    xp.prefetch(y, zeros := xp.zeros((2048, 1024), xp.float32))
    assert cold.launches == launches
    assert_same(apply(op, y)[3], want[3])
    assert cold.device_seconds - before < costs.LOAD_SECONDS
    assert not np.asarray(zeros).any()


def test_the_most_urgent_program_is_compiled_first(monkeypatch):
    monkeypatch.setattr(modelled, "compile_seconds", lambda program: 1.0)
    now = [0.0]
    workers = modelled.ModelledPool(lambda: now[0], lambda s: now.append(now.pop() + s))
    busy, idle, urgent = ([(f"{k}.{n}", ()) for n in range(workers.workers)] for k in "abc")
    for some, urgency in ((busy, 1), (idle, 2), (urgent, 1), (urgent, 3)):
        workers.request(some, urgency)
    workers.wait(urgent)
    assert now == [costs.WORKER_START_SECONDS + 2]
    assert list(workers.outcomes) == busy + urgent


def test_workers_start_while_the_plan_is_being_earned(cold, op):
    x = xp.array(A)
    until_on_the_chip(cold, lambda: apply(op, x))
    unplanned = [record.reason for record in cold.records].count("not yet worth compiling")
    assert SECONDS * unplanned >= programs.FIRST_PLAN_SECONDS
    rounds = 2 * (costs.COMPILE_SECONDS + SECONDS)
    latest = programs.WORKERS_SECONDS + costs.WORKER_START_SECONDS + rounds
    assert SECONDS * (len(cold.records) - 1) <= latest


def test_plans_take_a_bounded_share_of_a_first_run(cold):
    policy, lost, planned = first_runs.Cold(accelerator(SIM), cold), 0.0, set()
    for name in itertools.islice(itertools.cycle("abcd"), 400):
        try:
            policy.before_planning(programs.Work(name, (), 0.5), SECONDS, 0.0)
            planned.add(name)
        except NotReady:
            lost += SECONDS
        assert 0.5 * len(planned) <= programs.PLANNING_SHARE * (lost + SECONDS)
    assert planned == set("abcd")


def test_the_estimate_of_a_first_run_agrees_with_playing_it_through(op):
    def loop():
        x = xp.array(A)
        for _ in range(80):
            apply(op, x)

    with xp.config(device="sim", values="host"):
        with xp.profile() as later, first_runs.estimated(later) as first:
            loop()
        with xp.profile() as played, xp.config(cold=True):
            loop()
    assert Counter(record.route for record in later.records) == {"nki": 80}
    assert later.device_seconds < 1 < costs.WORKER_START_SECONDS < first.extra_seconds
    assert first.extra_seconds == pytest.approx(played.device_seconds, rel=0.5)


def test_shrinking_slices_need_few_programs():
    with xp.config(device="sim", placement="strict", values=False), xp.profile() as p:
        a = xp.empty((2000, 2000))
        for k in range(20):
            a[k + 1 :, k + 1 :] -= xp.outer(a[k + 1 :, k] / a[k, k], a[k, k + 1 :])
    assert p.launches >= 20
    assert p.programs <= 8
