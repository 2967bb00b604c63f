"""Plans: what a route would launch, found by rehearsing it on arrays that hold nothing.

A rehearsal runs the route's own code on a stage, where launches are only counted, each at the time
that it estimates for itself. So a plan cannot drift from what is launched.
"""

import functools
import math
import mmap
import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from .._array.array import Array
from .._compile.pool import texts_of
from .._context import clock, profile
from .._context.context import CONTEXT, Context
from .._context.profile import Profile
from .._context.settings import setting
from .._memory import memory
from .._memory.storage import Storage
from .._runtime import costs
from .._runtime.base import Bytes, Handle, Launched, Program
from .._runtime.device import Accelerator, Stage
from .outline import is_read_by_routes, outline


@dataclass(frozen=True, eq=False)
class Plan:
    """`seconds` counts kernels, launches, waits and host steps, with the operands resident.

    Unless the plan `is_whole`, its rehearsal was given up as too dear, and `seconds` is a floor.
    """

    seconds: float
    programs: tuple[Program, ...] = ()
    is_whole: bool = True
    texts: Sequence[object] = ()
    """What the programs name by digest, kept so that they can be compiled later."""


class _TooDear(Exception):
    """The launches and host steps alone have taken the budget."""


class _Counter:
    """The runtime of a stage."""

    is_model = True
    capacity = sys.maxsize

    def __init__(self, budget: float) -> None:
        self.versions: Mapping[str, str] = {}
        self.budget = budget

    def spend(self, seconds: float) -> None:
        self.budget -= seconds
        if self.budget < 0:
            raise _TooDear

    def allocate(self, words: int) -> Handle:
        return None

    def upload(self, data: Bytes, words: int) -> Handle:
        return None

    def download(self, handle: Handle, into: Bytes) -> None:
        pass

    def launch(self, kernel: str, written: Sequence[Handle], *rest: Any) -> Launched:
        self.spend(costs.LAUNCH_SECONDS)
        return Launched(written)

    def synchronize(self) -> None:
        pass


def _counter() -> _Counter | None:
    """Return the runtime of the rehearsal that is under way, if one is."""
    stage = CONTEXT.get().settings.get("device")
    return cast(_Counter, stage.accelerator.runtime) if isinstance(stage, Stage) else None


def spend(seconds: float) -> None:
    """Count host work that is about to be rehearsed. It ends a rehearsal that cannot afford it."""
    profile.charge(modelled_seconds=seconds)
    if counter := _counter():
        counter.spend(seconds)


@functools.lru_cache(maxsize=4096)
def _kept(key: Hashable) -> list[Plan]:
    """Return the place of a plan."""
    return [Plan(0.0, is_whole=False)]


def _staged(x: Any, stage: Stage, twins: dict[Any, Any]) -> Any:
    """Return an argument with each array replaced by a resident one that lies the same way."""
    if isinstance(x, tuple | list):
        return getattr(x, "_make", type(x))([_staged(part, stage, twins) for part in x])
    if not isinstance(x, Array):
        return x
    if x._storage not in twins:
        pages = mmap.mmap(-1, max(1, x._storage.nbytes))  # `np.zeros` may write every one.
        twin = twins[x._storage] = Storage(stage, np.frombuffer(pages, np.uint8, x._storage.nbytes))
        twin.written_on_device(memory.Buffer(stage.accelerator, None, twin.words, blank=True))
        twin.host_is_current = is_read_by_routes(x)
    if id(x) not in twins:
        twin, offset = twins[x._storage], x._storage.offset_of(x._view) if x.size else 0
        view = np.ndarray(x.shape, x.dtype, twin.whole, offset, x.strides)
        twins[id(x)] = Array._make(view, twin, x._scalar)
    return twins[id(x)]


def on_stage(act: Callable[[Stage], object], budget: float = math.inf) -> Plan:
    """Return the plan of whatever `act` launches on the device that it is given."""
    stage, seen, context = Stage("rehearsal"), Profile(), CONTEXT.get()
    stage.accelerator = Accelerator(stage, _Counter(budget))
    settings = {**context.settings, "device": stage, "placement": "device", "values": False}
    try:
        CONTEXT.set(Context(settings | {"cold": False, "first_run": None}, (seen,), in_route=True))
        with np.errstate(all="ignore"):
            act(stage)
    except _TooDear:
        return Plan(max(budget, seen.modelled_seconds), is_whole=False)
    finally:
        CONTEXT.set(context)
    return Plan(seen.modelled_seconds, tuple(seen._programs), texts=texts_of(seen._programs))


def _rehearsed(
    route: Callable[..., Any], operands: Sequence[Any], params: Mapping[str, Any], budget: float
) -> Plan:
    def act(stage: Stage) -> None:
        given, values = _staged((operands, list(params.values())), stage, {})
        route(*given, **dict(zip(params, values, strict=True)))

    return on_stage(act, budget)


def rehearse(
    route: Callable[..., Any],
    operands: Sequence[Any],
    params: Mapping[str, Any],
    *,
    budget: float = math.inf,
    name: Hashable = None,
    numbers_are_data: bool = False,
) -> Plan:
    """Return the plan of `route(*operands, **params)`, or raise `Declined` as the route does.

    Plans are kept by shape, and by `name` if the route is a closure. Rehearsing a launch takes
    about as long as a launch, so it stops once the launches alone pass the `budget` in seconds,
    or what is left of an outer rehearsal's.
    """
    known = _kept(
        (name, setting("precision"), outline(operands, (route, params), numbers_are_data))
    )
    if not known[0].is_whole and (outer := _counter()):
        budget = min(budget, outer.budget)
    if not known[0].is_whole and known[0].seconds < budget:
        # With room to spare, so that a budget that creeps up does not rehearse every time.
        with clock.counted_as(clock.PLANNING):
            known[0] = _rehearsed(route, operands, params, 1.25 * budget)
    return known[0]
