"""The policy on `sim`: a first run, an estimate of one, and compiling ahead for one.

Probes are compiled and charged for, but not run: the model is known to pass them.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from .._context import clock, profile
from .._context.errors import Declined
from .._context.late import api
from .._context.settings import FirstRun, overridden
from .._runtime import costs
from .._runtime.base import NotReady, Program
from .._runtime.device import SIM, Accelerator, accelerator
from .modelled import ModelledPool
from .programs import Planned, Programs, Work


class Cold(Programs):
    """Nothing is compiled yet. `seen` is a profile of the whole run, and serves as its clock."""

    def __init__(self, accelerator: Accelerator, seen: profile.Profile) -> None:
        self._seen = seen
        super().__init__(accelerator, ModelledPool(self._now, self._spend))

    def _now(self) -> float:
        return self._seen.estimated_seconds

    def _spend(self, seconds: float) -> None:
        profile.charge(modelled_seconds=seconds)

    def note_loaded(self, program: Program) -> None:
        if program not in self.loaded:
            self._spend(costs.LOAD_SECONDS)
            self.loaded.add(program)

    def _run(self, probe: Any, waits: bool) -> None:
        for program in probe.programs:
            self.note_loaded(program)
        self._spend(probe.seconds)
        api.probes().assume(self, probe)


class Beside(Cold):
    """The run is a later one. Beside it, the policy adds up what a first run would lose."""

    gates_launches = False

    def __init__(self, accelerator: Accelerator, seen: profile.Profile) -> None:
        super().__init__(accelerator, seen)
        self.extra_seconds = 0.0
        """What the first run takes beyond the profile's time."""
        self._is_unplanned = False
        self._paused: float | None = None

    def _now(self) -> float:
        return (self._paused or self._seen.estimated_seconds) + self.extra_seconds

    def _spend(self, seconds: float) -> None:
        self.extra_seconds += seconds

    def before_planning(self, work: Work, on_host: float, download: float) -> None:
        self._is_unplanned = True
        with suppress(NotReady):
            super().before_planning(work, on_host, 0.0)
            self._is_unplanned = False

    def before_call(self, plan: Planned, work: Work, gain: float, download: float) -> None:
        if plan in self._admitted:
            return
        gain, self._paused = max(gain, 0.0), self._seen.estimated_seconds
        try:
            if self._is_unplanned:
                raise NotReady("")
            with clock.counted_as(clock.UNCOUNTED):
                super().before_call(plan, work, gain, 0.0)
            for program in plan.programs:
                self.note_loaded(program)
        except NotReady:
            self._spend(gain)
        finally:
            self._paused, self._is_unplanned = None, False


@contextmanager
def estimated(seen: profile.Profile) -> Iterator[Beside]:
    """Estimate the first run of a block. `seen` is an open profile."""
    beside = Beside(accelerator(SIM), seen)
    with overridden(first_run=FirstRun(seen, beside)):
        yield beside


class Ahead(Programs):
    """The run is a later one. Whatever it launches, or would probe, goes to a real pool."""

    def before_planning(self, work: Work, on_host: float, download: float) -> None:
        """All work is planned."""

    def _repaid(self, programs: Sequence[Program], seconds: float) -> float:
        return 0.0

    def _prepare(
        self, programs: Sequence[Program], operations: Sequence[Any], urgency: float, waits: bool
    ) -> None:
        self.pool.request(programs, 0.0)
        with suppress(Declined):  # A chip would leave it to the host.
            kernels = [program[0] for program in programs]
            for probe in api.probes().pending(self, operations, kernels):
                self.pool.request(probe.programs, 0.0)
                api.probes().assume(self, probe)
