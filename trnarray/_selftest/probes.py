"""Probes: small runs on the device whose answers are compared with the host's.

A real chip runs an operation only after the assumptions of all kernels, and then that operation's
own `sample` in the dtype at hand, have passed on it. So an entry in the operation table is all
that a new kernel needs to be probed, and to be covered by `python -m trnarray check`.
"""

import itertools
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from .._array.convert import adopt
from .._array.dtypes import BFLOAT16, DType, Values, kind
from .._context import profile
from .._context.context import CONTEXT, Context
from .._context.errors import Declined, Distrusted, PlacementError
from .._context.settings import config
from .._memory import memory
from .._runtime.base import DeviceError, OutOfMemory, family_of
from .._runtime.device import CPU, SIM, Accelerator, Device, accelerator
from .._schedule.dispatch import apply
from .._schedule.op import TABLE, Op, Sampler
from .._schedule.plan import Program as Program
from . import verdicts
from .assumptions import ASSUMPTIONS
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

    @property
    def families(self) -> list[str]:
        """The kernel modules that were launched."""
        kernels = [self.kernel, *(program[0] for program in self.programs)]
        return sorted({family for kernel in kernels if (family := family_of(kernel))})


@contextmanager
def _apart(state: Accelerator) -> Iterator[None]:
    """Run a block untouched by the user's settings, profiles and tracer, and unseen by them."""
    settings = {"device": state.device, "placement": "strict", "precision": "full", "values": True}
    context = CONTEXT.get()
    with state.lock, np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        memory.wait(state)  # An earlier launch's failure is not the probe's.
        try:
            state.is_probing = True
            CONTEXT.set(Context(settings))
            yield
        finally:
            state.is_probing = False
            CONTEXT.set(context)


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
        if isinstance(error, OutOfMemory):
            raise error from None
        if not isinstance(error, DeviceError):
            return None
        outcome.failure, outcome.kernel = str(error), error.kernel
    outcome.programs = list(seen._programs)  # type: ignore[arg-type]
    outcome.modelled_seconds = seen.modelled_seconds
    if outcome.failure and not outcome.kernel and outcome.programs:
        outcome.kernel = outcome.programs[-1][0]
    return outcome


def try_assumption(state: Accelerator, name: str) -> Outcome:
    """Probe one of `ASSUMPTIONS`. Its error is the number of bytes that differ."""

    def judge(pairs: list[tuple[memory.Buffer, Values]]) -> tuple[float, float]:
        wrong = 0
        for buffer, expected in pairs:
            want = memory.as_bytes(expected)
            got = np.empty_like(want)
            memory.download(buffer, got)
            wrong += int(np.count_nonzero(got != want))
        return wrong, 0

    with _apart(state):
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


def _sample_call(op: Op, dtype: DType, device: Device) -> Callable[[], Any]:
    assert op.sample
    operands, params = op.sample(Sampler(dtype, SIDE, np.random.default_rng(0)))

    def placed(x: Any) -> Any:
        return adopt(x.copy(), device) if isinstance(x, np.ndarray) else x

    named = {name: placed(x) for name, x in params.items()}
    return partial(apply, op, *map(placed, operands), **named)


def try_operation(state: Accelerator, op: Op, dtype: DType) -> Outcome | None:
    """Probe the sample of `op` in `dtype`. None: it is no valid call, or no route takes it."""
    if op.sample is None or op.device is None:
        return None
    with _apart(state):
        try:
            with config(device=CPU):
                want = _parts(_sample_call(op, dtype, CPU)())
        except (TypeError, ValueError, OverflowError):
            return None
        return _observe(
            state,
            probe_name(op, dtype),
            _sample_call(op, dtype, state.device),
            lambda result: _compare(_parts(result), want, dtype),
        )


def probe_name(op: Op, dtype: DType) -> str:
    """Return the name under which the probe of an operation is remembered."""
    return f"{op.name} in {dtype.name}"


def remember(state: Accelerator, outcome: Outcome) -> None:
    """Keep the verdict of a probe. One that passes vouches for the families that it launched."""
    verdicts.remember(state, outcome.name, Verdict(outcome.failure, outcome.kernel))
    for family in () if outcome.failure else outcome.families:
        verdicts.remember(state, f"family {family}", Verdict())


def _verdict(state: Accelerator, name: str, probe: Callable[[], Outcome | None]) -> Verdict:
    """Return the verdict that is kept under `name`, or else run the probe."""
    if not verdicts.recall(state, name):
        if outcome := probe():
            remember(state, replace(outcome, name=name))
        else:
            verdicts.remember(state, name, Verdict(_NO_PROBE))
    return state.verdicts[name]


def _require(state: Accelerator, name: str, probe: Callable[[], Outcome | None]) -> bool:
    """Raise if the probe fails, now or as remembered. Return whether it applies."""
    verdict = _verdict(state, name, probe)
    if verdict.failure not in (None, _NO_PROBE):
        reason = f"the probe {name!r} failed on this machine ({verdict.failure})"
        raise Distrusted(reason, verdict.kernel)
    return verdict.failure is None


def require(state: Accelerator, op: Op, dtype: DType) -> None:
    """Decline a call of `op` unless its probes have passed, running those that have not run."""
    for name in ASSUMPTIONS:
        _require(state, name, partial(try_assumption, state, name))
    state.can_copy = True
    for tried in (dtype, *USUAL_DTYPES):
        if _require(state, probe_name(op, tried), partial(try_operation, state, op, tried)):
            return
    raise Declined(_NO_PROBE)


def require_family(state: Accelerator, kernel: str) -> None:
    """Refuse a launch unless a probe of its family has passed.

    A call can reach a family that its operation's sample did not. The model then finds a sample
    that does.
    """
    family = family_of(kernel)

    def probe() -> Outcome | None:
        for dtype, op in itertools.product(USUAL_DTYPES, list(TABLE.values())):
            rehearsal = try_operation(accelerator(SIM), op, dtype)
            if rehearsal and family in rehearsal.families:
                return try_operation(state, op, dtype)
        return None

    if failure := _verdict(state, f"family {family}", probe).failure:
        raise DeviceError(
            f"the kernels {family!r} have passed no probe on this machine ({failure})"
        )
