"""The policy: which programs are worth compiling, and whether work may wait for them.

Nobody knows how long a script will go on. So each step towards the chip is taken once the host
time that was lost without it equals its price, which at worst doubles the cost of the best choice.
The steps are starting the workers, planning a kind of work, compiling a program, and loading it.
"""

import math
import weakref
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, Protocol

from .._context.context import CONTEXT
from .._context.errors import Declined
from .._context.late import api
from .._context.settings import setting
from .._runtime import costs
from .._runtime.base import NotReady, Program, Unavailable
from .._runtime.device import Accelerator
from .pool import Pool

WORKERS_SECONDS = 1.0
"""A script with less work than this for the chip would end long before its first program."""
FIRST_PLAN_SECONDS = 3.0
"""The first plan loads much of trnarray, in the script's own time, while the workers start."""
PLANNING_SHARE = 0.05
"""Plans may never be used, so a first run gives them at most this share of the host's time."""
_FORESIGHT = 0.1  # The share of a call's time that counts before it has run.
_MOST_ACCOUNTS = 1 << 14
_UNPAID = "not yet worth compiling"
_COMPILING = "its programs are being compiled"


class Work(NamedTuple):
    """Calls that differ only in their shapes. `name` is the same in every run."""

    name: str
    operations: tuple[tuple[Any, Any], ...]
    """Those that must be known to work on a real chip, each with its dtype."""
    planning_seconds: float
    """A guess at what a first rehearsal takes."""


class Planned(Protocol):
    """The launches of a call."""

    @property
    def programs(self) -> tuple[Program, ...]: ...


class Edited(Protocol):
    """The storage of an operand."""

    @property
    def can_roll_back(self) -> bool: ...


def may_wait() -> bool:
    """Return whether work waits for the compiler here, as forced placement does."""
    waits: bool | None = CONTEXT.get().settings.get("waits")
    return setting("placement") != "auto" if waits is None else waits


class Programs:
    """What one device may launch. It is used with the accelerator's lock held."""

    gates_launches = True

    def __init__(self, accelerator: Accelerator, pool: Pool) -> None:
        self.accelerator, self.pool = accelerator, pool
        self.loaded: set[Program] = set()
        """The programs that have run."""
        self.failures: dict[Program, str] = {}
        """Those whose first launch has failed."""
        self.verdicts: dict[str, Any] = {}
        """What the probes have found, by name. None: there is no record."""
        self.editing: Sequence[Edited] | None = None
        """The operands of the route that is running, if one is."""
        self._price = costs.LOAD_SECONDS + costs.COMPILE_SECONDS / pool.workers
        self._has_started = False
        self._all_lost = self._all_planning = 0.0
        self._unplanned: dict[str, float] = defaultdict(float)
        self._planned: set[str] = set()
        self._met: dict[str, bool] = {}
        self._lost: dict[Program, float] = defaultdict(float)
        self._admitted: weakref.WeakSet[Planned] = weakref.WeakSet()
        self._unforeseen: weakref.WeakKeyDictionary[Planned, Program] = weakref.WeakKeyDictionary()

    def before_planning(self, work: Work, on_host: float, download: float) -> None:
        """Raise `NotReady` for work that is too rare so far to repay even its rehearsal."""
        name, seconds = work.name, on_host + download
        if name in self._planned or may_wait():
            return
        spent = self._unplanned[name] - work.planning_seconds
        if self._has_met(name):
            is_due = spent + seconds >= costs.LOAD_SECONDS
        else:
            ahead = _FORESIGHT * seconds
            is_repeated, in_all = spent + ahead >= self._price, self._all_lost + ahead
            if is_repeated and in_all >= WORKERS_SECONDS and not self._has_started:
                self._has_started = True
                self.pool.start()
            planning = self._all_planning + work.planning_seconds
            is_due = is_repeated and in_all >= max(FIRST_PLAN_SECONDS, planning / PLANNING_SHARE)
        if not is_due:
            self._unplanned[name] += seconds
            self._all_lost += seconds
            raise NotReady(_UNPAID)
        self._planned.add(name)
        self._all_planning += work.planning_seconds * (not self._has_met(name))

    def before_call(self, plan: Planned, work: Work, gain: float, download: float) -> None:
        """Raise unless a call may start on the device. The host would lose `gain + download`."""
        if plan in self._admitted:
            return
        self._all_lost += max(gain, 0.0)
        unforeseen = self._unforeseen.get(plan)
        programs = (*plan.programs, unforeseen) if unforeseen else plan.programs
        waits, lost = may_wait(), gain + download + self._unplanned.pop(work.name, 0.0)
        is_forced = waits or setting("placement") != "auto"
        urgency = math.inf if is_forced else self._repaid(programs, lost)
        if not self._has_met(work.name):
            self._met[work.name] = True
            self.pool.note_met(work.name)
        self._prepare(programs, work.operations, urgency, waits)
        self._admitted.add(plan)

    def note_unforeseen(self, plan: Planned, program: Program) -> None:
        """Note that a call was given up for a program that its values or offsets asked for."""
        self._unforeseen[plan] = program
        self._admitted.discard(plan)

    def before_launch(self, program: Program) -> None:
        """Raise `Unavailable` unless a program that is not `loaded` may be launched now.

        Unless a call has foreseen it, it is most likely a copy that would save a transfer.
        """
        waits = may_wait() or not all(storage.can_roll_back for storage in self.editing or ())
        is_under_way = self.editing is not None and self.pool.is_done(program)
        is_due = is_under_way or self.accelerator.is_probing
        try:
            lost = costs.transfer_seconds(4 * max(program[2:]))
            urgency = math.inf if waits or is_due else self._repaid([program], lost)
            self._prepare([program], (), urgency, waits)
        except NotReady as error:
            error.program = error.program or program
            raise
        except Declined as error:
            raise Unavailable(str(error), program[0]) from None

    def note_loaded(self, program: Program) -> None:
        """Note that a first launch has ended well."""
        self.loaded.add(program)

    def _has_met(self, name: str) -> bool:
        if name not in self._met:
            self._met[name] = self.pool.has_met(name)
        return self._met[name]

    def _repaid(self, programs: Sequence[Program], seconds: float) -> float:
        """Share out a loss. Return all that the programs have lost, or raise if one costs more."""
        if len(self._lost) > _MOST_ACCOUNTS:
            self._lost.clear()
        lost, pool = self._lost, self.pool
        prices = {
            program: costs.LOAD_SECONDS if pool.is_done(program) else self._price
            for program in programs
            if program not in self.loaded
        }
        owed = [program for program, price in prices.items() if lost[program] < price]
        for program in (sharing := owed or prices):
            lost[program] += seconds / len(sharing)
        if any(lost[program] < prices[program] for program in owed):
            is_compiled = all(program in pool.outcomes for program in owed)
            raise NotReady("not yet worth loading its programs" if is_compiled else _UNPAID)
        return sum(lost[program] for program in prices)

    def _prepare(
        self, programs: Sequence[Program], operations: Sequence[Any], urgency: float, waits: bool
    ) -> None:
        """Have `programs` compiled, and their probes passed."""
        kernels = [] if self.accelerator.is_probing else [program[0] for program in programs]
        while True:  # A probe may turn out not to cover what it was chosen for.
            probes = api.probes().pending(self, operations, kernels)
            needed = [*programs, *(program for probe in probes for program in probe.programs)]
            self._compile(dict.fromkeys(needed), urgency, waits)
            for probe in probes:
                self._run(probe, waits)
            if not probes:
                break
        for program in programs:
            if failure := self.failures.get(program) or self.pool.outcomes.get(program):
                raise Unavailable(failure, program[0])

    def _compile(self, programs: Collection[Program], urgency: float, waits: bool) -> None:
        self.pool.request(programs, urgency)
        if waits:
            self.pool.wait(programs)
        if not all(map(self.pool.is_done, programs)):
            raise NotReady(_COMPILING)

    def _run(self, probe: Any, waits: bool) -> None:
        api.probes().run(self, probe, waits)
