"""Probes: small runs on the device whose answers are compared with the host's.

A real chip runs an operation only after the assumptions of its kernels, and then that operation's
own `sample` in the dtype at hand, have passed on it. So an entry in the operation table is all
that a new kernel needs to be probed, and to be covered by `python -m trnarray check`.
"""

import itertools
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from .._array.convert import adopt
from .._array.dtypes import BFLOAT16, DType, Values, kind
from .._compile.programs import Programs
from .._context import clock, profile
from .._context.context import CONTEXT, Context
from .._context.errors import Declined, Distrusted, PlacementError
from .._context.settings import config, overridden
from .._memory import memory
from .._runtime.base import DeviceError, NotReady, OutOfMemory, Program, Unavailable, family_of
from .._runtime.device import CPU, Accelerator, Device
from .._runtime.folders import kernel_modules
from .._schedule.call import Call
from .._schedule.dispatch import apply
from .._schedule.op import NO_VALID_CALL, TABLE, Op, Sample, Sampler
from .._schedule.plan import Plan, on_stage
from . import verdicts
from .assumptions import ASSUMPTIONS, Expected, assumed_by
from .verdicts import Verdict

SIDE = 136  # A whole tile and a ragged one.
USUAL_DTYPES = tuple(map(np.dtype, ["float32", "complex64", "int32", "bool", "float64", "int64"]))
"""Where a sample makes no sense in the dtype at hand, the first of these that does stands in."""
_NO_PROBE = "no probe covers it"


@dataclass
class Outcome:
    """One run of a probe. `seconds` is wall-clock time, with any compiling."""

    name: str
    failure: str | None = None
    kernel: str | None = None
    error: float = 0.0
    seconds: float = 0.0
    modelled_seconds: float = 0.0
    programs: list[Program] = field(default_factory=list)
    lasts: bool = True
    """False if it did not get to run: the compiler may do better next time."""

    @property
    def families(self) -> list[str]:
        """The kernel modules that were launched."""
        return _families([self.kernel, *(program[0] for program in self.programs)])


class Probe(NamedTuple):
    """A probe that has been rehearsed, so that its programs can be compiled before it runs."""

    name: str
    plan: Plan
    run: Callable[[Accelerator], Outcome | None]

    @property
    def programs(self) -> tuple[Program, ...]:
        return self.plan.programs

    @property
    def seconds(self) -> float:
        return self.plan.seconds

    @property
    def families(self) -> list[str]:
        return _families(program[0] for program in self.programs)


def _families(kernels: Iterable[str | None]) -> list[str]:
    return sorted({family for kernel in kernels if (family := family_of(kernel))})


@contextmanager
def _apart(device: Device) -> Iterator[None]:
    """Run a block untouched by the user's settings, profiles and tracer, and unseen by them."""
    context = CONTEXT.get()
    settings = {"device": device, "placement": "strict", "precision": "full", "values": True}
    settings |= {name: context.settings.get(name) for name in ("waits", "first_run")}
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        try:
            CONTEXT.set(Context(settings))
            yield
        finally:
            CONTEXT.set(context)


@contextmanager
def _probing(state: Accelerator) -> Iterator[None]:
    with state.lock:
        memory.wait(state)  # An earlier launch's failure is not the probe's.
        try:
            state.is_probing = True
            with _apart(state.device):
                yield
        finally:
            state.is_probing = False


def _observe(
    state: Accelerator,
    name: str,
    run: Callable[[], Any],
    judge: Callable[[Any], tuple[float, float]],
) -> Outcome | None:
    """Time `run`, and have `judge` give its error and the tolerance. None: no route took it."""
    outcome = Outcome(name)
    try:
        with profile.profile() as seen:
            start = time.perf_counter()
            result = run()
            memory.wait(state)
            outcome.seconds = time.perf_counter() - start
        outcome.error, tolerance = judge(result)
        if not outcome.error <= tolerance:
            outcome.failure = (
                f"wrong answer: the error is {outcome.error:.3g}, over {tolerance:.3g}"
            )
    except (DeviceError, PlacementError) as raised:
        error = raised.__cause__ if isinstance(raised, PlacementError) else raised
        if isinstance(error, OutOfMemory | NotReady):
            raise error from None
        if not isinstance(error, DeviceError):
            return None
        outcome.failure, outcome.kernel = str(error), error.kernel
        outcome.lasts = not isinstance(error, Unavailable)
    outcome.programs = list(seen._programs)
    outcome.modelled_seconds = seen.modelled_seconds
    if outcome.failure and not outcome.kernel and outcome.programs:
        outcome.kernel = outcome.programs[-1][0]
    return outcome


def try_assumption(state: Accelerator, name: str) -> Outcome:
    """Probe one of `ASSUMPTIONS`. Its error is the number of bytes that differ."""

    def judge(expectations: Expected) -> tuple[float, float]:
        wrong = 0
        for buffer, offset, expected in expectations:
            want = memory.as_bytes(expected)
            got = np.empty(offset + want.size, np.uint8)
            memory.download(buffer, got)
            wrong += int(np.count_nonzero(got[offset:] != want))
        return wrong, 0

    with _probing(state):
        outcome = _observe(state, name, partial(ASSUMPTIONS[name], state), judge)
    assert outcome
    return outcome


def _parts(result: Any) -> list[Values]:
    if isinstance(result, tuple | list):
        return [part for item in result for part in _parts(item)]
    return [] if result is None else [result._values()]


def _epsilon(dtype: DType) -> float:
    return 2.0**-7 if dtype == BFLOAT16 else float(np.finfo(dtype).eps)


def _compare(got: list[Values], want: list[Values], dtype: DType) -> tuple[float, float]:
    """Return the relative error and the tolerance of the part that fares worst.

    Two thirds of the digits must agree, which no lesser format achieves. The factors of a
    factorisation have free signs and are sensitive, so they are compared loosely, by magnitude.
    """
    if [(x.shape, x.dtype) for x in got] != [(x.shape, x.dtype) for x in want]:
        return np.inf, 0.0
    found = [(0.0, 0.0)]
    for a, b in zip(got, want, strict=True):
        if kind(b.dtype) in "biu":
            found.append((float(np.count_nonzero(a != b)), 0.0))
            continue
        eps = max(_epsilon(d) for d in (b.dtype, dtype) if kind(d) in "fc")
        is_factor = len(want) > 1 and b.ndim > 1
        a, b = (abs(x) if is_factor else x for x in (a.astype(complex), b.astype(complex)))
        finite = np.isfinite(b)
        if not np.isfinite(a[finite]).all() or not np.array_equal(a[~finite], b[~finite], True):
            return np.inf, 0.0
        error = np.abs(a - b)[finite].max(initial=0) / (np.abs(b[finite]).max(initial=0) or 1)
        found.append((float(error), eps ** (1 / 3 if is_factor else 2 / 3)))
    return max(found, key=lambda pair: (not pair[0] <= pair[1], pair[0]))


def _sample(op: Op, dtype: DType, device: Device) -> Sample:
    assert op.sample
    operands, params = op.sample(Sampler(dtype, SIDE, np.random.default_rng(0)))

    def placed(x: Any) -> Any:
        return adopt(x.copy(), device) if isinstance(x, np.ndarray) else x

    return tuple(map(placed, operands)), {name: placed(x) for name, x in params.items()}


def _answer(op: Op, dtype: DType) -> list[Values] | None:
    """Return the host's answer to the sample. None: it is no valid call, or has no route."""
    if op.sample is None or op.device is None:
        return None
    try:
        with config(device=CPU):
            operands, params = _sample(op, dtype, CPU)
            return _parts(apply(op, *operands, **params))
    except NO_VALID_CALL:
        return None


def try_operation(state: Accelerator, op: Op, dtype: DType) -> Outcome | None:
    """Probe the sample of `op` in `dtype`. None: it is no valid call, or no route takes it."""
    with _probing(state):
        if (want := _answer(op, dtype)) is None:
            return None
        operands, params = _sample(op, dtype, state.device)
        return _observe(
            state,
            probe_name(op, dtype),
            partial(apply, op, *operands, **params),
            lambda result: _compare(_parts(result), want, dtype),
        )


def probe_name(op: Op, dtype: DType) -> str:
    """Return the name under which the probe of an operation is remembered."""
    return f"{op.name} in {dtype.name}"


@cache
def assumption_probe(name: str) -> Probe:
    """Return the probe of one of `ASSUMPTIONS`."""
    with clock.counted_as(clock.PLANNING):
        plan = on_stage(lambda stage: ASSUMPTIONS[name](stage.accelerator))
    return Probe(name, plan, partial(try_assumption, name=name))


@cache
def operation_probe(op: Op, dtype: DType) -> Probe | None:
    """Return the probe of an operation. None: its sample is no valid call, or no route takes it."""
    with clock.counted_as(clock.PLANNING), _apart(CPU), suppress(Declined):
        if _answer(op, dtype) is not None:
            operands, params = _sample(op, dtype, CPU)
            plan = Call.of(op, operands, params.pop("out", None), params)._plan()
            return Probe(probe_name(op, dtype), plan, partial(try_operation, op=op, dtype=dtype))
    return None


@cache
def _family_probe(family: str) -> Probe | None:
    """Find a sample that reaches a family, first among the operations that lie beside it."""

    folder = kernel_modules()[family].partition("._kernels")[0]

    def is_far(op: Op) -> bool:
        return not getattr(op.device, "func", op.device).__module__.startswith(folder)

    operations = sorted((op for op in list(TABLE.values()) if op.device), key=is_far)
    for _, near in itertools.groupby(operations, is_far):
        for dtype, op in itertools.product(USUAL_DTYPES, list(near)):
            if (probe := operation_probe(op, dtype)) and family in probe.families:
                return probe._replace(name=f"family {family}")
    return None


def remember(programs: Programs, outcome: Outcome) -> None:
    """Keep the verdict of a probe. One that passes vouches for the families that it launched."""
    verdict = Verdict(outcome.failure, outcome.kernel)
    verdicts.remember(programs, outcome.name, verdict, lasts=outcome.lasts)
    for family in () if outcome.failure else outcome.families:
        verdicts.remember(programs, f"family {family}", Verdict())


def _recalled(programs: Programs, name: str) -> Verdict | None:
    """Return what is known of a probe, or raise if it has failed."""
    verdict = verdicts.recall(programs, name)
    if verdict and verdict.failure not in (None, _NO_PROBE):
        reason = f"the probe {name!r} failed on this machine ({verdict.failure})"
        raise Distrusted(reason, verdict.kernel)
    return verdict


def _of_operation(programs: Programs, op: Op, dtype: DType) -> list[Probe]:
    op = TABLE.get(op.name, op)  # An unlisted operation is a form of the one whose name it has.
    for tried in (dtype, *USUAL_DTYPES):
        verdict = _recalled(programs, probe_name(op, tried))
        if verdict and not verdict.failure:
            return []
        if not verdict:
            if probe := operation_probe(op, tried):
                return [probe]
            verdicts.remember(programs, probe_name(op, tried), Verdict(_NO_PROBE))
    raise Declined(_NO_PROBE)


def _of_family(programs: Programs, family: str) -> list[Probe]:
    if not (verdict := _recalled(programs, name := f"family {family}")):
        if probe := _family_probe(family):
            return [probe]
        # A later run may have loaded a namespace that has one.
        verdicts.remember(programs, name, verdict := Verdict(_NO_PROBE), lasts=False)
    if verdict.failure:
        raise Distrusted(f"no probe covers the kernels {family!r}", f"{family}.")
    return []


def pending(
    programs: Programs, operations: Iterable[tuple[Op, DType]], kernels: Iterable[str]
) -> list[Probe]:
    """Return the probes that must still pass before `operations` may launch `kernels`, in order.

    It raises `Declined` if one has failed, or if there is none. A call can reach a family that its
    operation's sample does not, and then another sample must.
    """
    families = set(_families(kernels))
    names = [name for name in assumed_by(families) if not _recalled(programs, name)]
    found = [assumption_probe(name) for name in names]
    found += [probe for op, dtype in operations for probe in _of_operation(programs, op, dtype)]
    for family in sorted(families):
        if not any(family in probe.families for probe in found):
            found += _of_family(programs, family)
    return found


def run(programs: Programs, probe: Probe, waits: bool) -> None:
    """Run a probe and keep its verdict. It raises `Distrusted` if it fails."""
    with overridden(waits=waits):
        outcome = probe.run(programs.accelerator)
    remember(
        programs, replace(outcome, name=probe.name) if outcome else Outcome(probe.name, _NO_PROBE)
    )
    _recalled(programs, probe.name)


def assume(programs: Programs, probe: Probe) -> None:
    """Take a probe to have passed, on the model."""
    remember(programs, Outcome(probe.name, programs=list(probe.programs)))
