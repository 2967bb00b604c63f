"""Run one operation: find its device, place it, and wrap what it returns."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from .._array.array import Array
from .._array.convert import adopt, arrays_in, as_result, as_values, share
from .._compile.lookup import programs_of
from .._compile.programs import Programs, Work
from .._context import clock, interrupts, profile
from .._context.context import CONTEXT, Context
from .._context.errors import Declined, Distrusted, Invalid, PlacementError
from .._context.settings import chosen_device, setting
from .._memory import memory
from .._memory.storage import Storage
from .._runtime.base import DeviceError, NotReady, OutOfMemory, family_of
from .._runtime.device import CPU, Accelerator, Device, accelerator
from . import order, placement, routes, shadow
from .op import Op
from .plan import Plan, rehearse

_AS_THEY_ARE = frozenset([bool, int, float, complex, type(None)])
_PLANNING_SECONDS = 0.01
_LINALG_PLANNING_SECONDS = 0.1  # A factorisation has hundreds of launches.


def _map(function: Callable[[Any], Array], result: Any) -> Any:
    """Apply `function` to each array of a result, which may be a tuple, a named tuple or a list."""
    if not isinstance(result, tuple | list):
        return None if result is None else function(result)
    parts = [_map(function, part) for part in result]
    return getattr(result, "_make", type(result))(parts)


def _mixed(name: str, first: Device, second: Device) -> ValueError:
    return ValueError(
        f"{name}: the arrays are on different devices, {first!r} and {second!r}. "
        "Move one with x.to_device(...)."
    )


def common_device(name: str, arrays: Sequence[Array], device: str | None = None) -> Device:
    """Return the device of `arrays`, which must be one; if there are none, the chosen device.

    A 0-d array on the default device joins the others, like a number. SciPy makes constants so.
    """
    devices = list(dict.fromkeys(x.device for x in arrays))
    if len(devices) > 1:
        default = chosen_device(None)
        devices = list(dict.fromkeys(x.device for x in arrays if x.ndim or x.device != default))
    if len(devices) > 1:
        raise _mixed(name, *devices[:2])
    return devices[0] if devices else chosen_device(device)


def describe(arrays: Sequence[Array]) -> str:
    """Return the dtypes and shapes of `arrays`, for people."""
    return ", ".join(f"{x.dtype}[{', '.join(map(str, x.shape))}]" for x in arrays)


@functools.cache
def _work_of(op: Op, dtype: np.dtype[Any]) -> Work:
    seconds = _LINALG_PLANNING_SECONDS if op.name.startswith("linalg.") else _PLANNING_SECONDS
    return Work(f"{op.name} in {dtype}", ((op, dtype),), seconds)


class Call:
    """One call of an operation, whose arrays are all `Array`s of one device."""

    has_results_beside_out = False
    _whole_plan: Plan | None = None

    def __init__(
        self, op: Op, device: Device, operands: list[Any], out: Array | None, params: dict[str, Any]
    ) -> None:
        self.op, self.device, self.operands, self.out = op, device, operands, out
        self.inputs = [x for x in (*operands, *params.values()) if isinstance(x, Array)]
        self.arrays = self.inputs if out is None else [*self.inputs, out]
        self.params = params if out is None else {**params, "out": out}
        self.overwrites = op.overwrites and "where" not in params
        self.is_nested = CONTEXT.get().in_route

    @classmethod
    def of(cls, op: Op, operands: Sequence[Any], out: Any, params: dict[str, Any]) -> Call:
        """Return the call for the arguments of `apply`, which may be any array-likes."""
        if out is not None and not isinstance(out, Array | np.ndarray):
            raise TypeError(f"{op.name}: out must be an array, not {type(out).__name__}")
        requested = params.pop("device", None)
        arrays = arrays_in([*operands, *params.values(), out])
        device = common_device(op.name, arrays, requested)
        if any(x.device != device for x in arrays):
            if isinstance(out, Array) and out.device != device:
                raise _mixed(op.name, out.device, device)
            operands = [x.to_device(device) if isinstance(x, Array) else x for x in operands]
            params |= {k: x.to_device(device) for k, x in params.items() if isinstance(x, Array)}
        ours = [
            x if isinstance(x, Array) or type(x) in _AS_THEY_ARE else share(as_values(x), device)
            for x in operands
        ]
        target = share(out, device) if isinstance(out, np.ndarray) else out
        return cls(op, device, ours, target, params)

    def run(self) -> Any:
        """Return the result, or None if it went to `out`."""
        self._compute_operands()
        if self.device is CPU:
            return self._on_host("the array is on the cpu device")
        return self._placed()

    def predict(self) -> tuple[bool, float]:
        """Do `dispatch.predict`."""
        mode = setting("placement")
        for x in self.arrays:
            x._storage.compute()
        if self.device is not CPU and mode != "host" and self.op.device:
            with suppress(Declined):
                self._check_operands(CONTEXT.get())
                if self._decide(mode).on_device:
                    return True, self._plan().seconds
        return False, self._host_seconds()

    # What a fused chain does in its own way.

    def _compute_operands(self) -> None:
        for x in self.inputs:
            x._storage.compute()
        if self.out is not None:
            self.out._storage.before_write()

    def _host_seconds(self) -> float:
        return placement.host_seconds(self.op, self.operands, self.params)

    def _title(self) -> tuple[str, str | None]:
        """Return the name for a record, and the user's lines if they are not the running one."""
        return self.op.name, None

    def _errors_raise(self) -> bool:
        return "raise" in np.geterr().values()

    @functools.cached_property
    def _axes(self) -> order.Axes | None:
        """Within a route every result is row-major."""
        if self.out is not None or self.is_nested:
            return None
        return order.result_axes(self.op, self.operands, self.params)

    # Placing.

    def _placed(self) -> Any:
        op, context = self.op, CONTEXT.get()
        mode = setting("placement")
        if mode == "host":
            return self._on_host("placement is 'host'")
        if op.device is None and not self.inputs:
            return self._on_host("created on the host")
        if mode == "auto" and op.is_elementwise and self._is_on_scalars():
            return self._on_host("too small to repay a launch")
        state = accelerator(self.device)
        # Inside a route, a fault of the device ends the whole route.
        faults = () if context.in_route else (OutOfMemory, DeviceError)
        try:
            if op.device is None:
                raise Declined("no kernel for this operation")
            self._check_operands(context)
            is_shadowed = state.is_model and setting("values") == "host"
            settings = {**context.settings, "device": self.device}
            programs = None if context.in_route else programs_of(state)
            if programs and state.is_model and not setting("values"):
                settings["waits"] = True  # The host could not take over: there are no values.
            if is_shadowed:
                settings["values"] = False
            with state.lock:
                try:  # Not `changed`: Ctrl-C could leave its generator suspended.
                    CONTEXT.set(Context(settings, context.profiles, context.tracer, in_route=True))
                    if context.in_route:
                        return self._flagged(op.device(*self.operands, **self.params))
                    state.step += not state.is_probing  # A probe runs within another operation.
                    for x in self.arrays:
                        x._storage.use()
                    if programs and not state.is_probing:
                        decision = self._decide_if_ready(mode, programs)
                    else:
                        decision = self._decide(mode)
                    if mode == "auto" and (decision.on_device or decision.seconds_lost):
                        for x in self.inputs:
                            x._storage.seconds_lost = decision.seconds_lost
                    if decision.on_device and programs and not state.is_probing:
                        return self._while_ready(programs, decision, is_shadowed)
                    if decision.on_device:
                        return self._on_device(state, decision, is_shadowed)
                finally:
                    CONTEXT.set(context)
        except (Declined, *faults) as error:
            if mode == "strict" and not isinstance(error, Invalid):
                raise PlacementError(
                    f"{self._title()[0]}({describe(self.inputs)}) would run on the host: {error}. "
                    "Placement 'device' or 'auto' allows that."
                ) from (None if isinstance(error, Declined) else error)
            if isinstance(error, DeviceError | Distrusted):
                state.warn_once(family_of(error.kernel), error)
            decision = placement.Decision(False, str(error))
        return self._on_host(decision.reason, decision.seconds_lost)

    def _check_operands(self, context: Context) -> None:
        """Decline the calls that no kernel may take."""
        if self.out is not None and not self.out._view.flags.writeable:
            raise Invalid("the output is read-only")
        if not context.in_route and self._errors_raise():
            raise Invalid("errstate raises, and kernels report no floating-point errors")
        for x in self.arrays:
            view, storage = x._view, x._storage
            if not view.dtype.isnative:
                raise Declined("the byte order is not the machine's")
            if not storage.is_aligned(view):
                raise Declined("the memory is not aligned to its elements")
            if storage.words > memory.MAX_WORDS:
                raise Declined(memory.TOO_LARGE)

    def _work(self) -> Work:
        return _work_of(self.op, placement.cost_dtype(self.operands, self.params))

    def _plan(self, budget: float = math.inf) -> Plan:
        op = self.op
        assert op.device
        if self._whole_plan:
            return self._whole_plan
        plan = rehearse(
            op.device,
            self._route_operands,
            self.params,
            budget=budget,
            name=op,
            numbers_are_data=op.numbers_are_data,
        )
        self._whole_plan = plan if plan.is_whole else None
        return plan

    @property
    def _route_operands(self) -> list[Any]:
        if self.op.is_elementwise and self._axes:
            return [order.turned(x, self._axes) for x in self.operands]
        return self.operands

    def _decide(self, mode: str, programs: Programs | None = None) -> placement.Decision:
        if mode != "auto":
            return placement.Decision(True, f"placement is {mode!r}")

        def plan(on_host: float, download: float) -> Plan:
            if programs:
                programs.before_planning(self._work(), on_host, download)
            return self._plan(on_host + download)

        out = self.out
        whole = out is None or (self.overwrites and out._storage.is_covered_by(out._view))
        needed = self.inputs if whole else self.arrays
        return placement.decide(self._host_seconds(), plan, needed, out)

    def _decide_if_ready(self, mode: str, programs: Programs) -> placement.Decision:
        """Keep a call on the host until its programs are compiled and its probes have passed."""
        decision = self._decide(mode, programs)
        if decision.on_device:
            plan = self._plan()
            try:
                programs.before_call(plan, self._work(), decision.gain, decision.download)
            except NotReady as error:
                if mode == "strict":
                    raise
                if error.program:
                    programs.note_unforeseen(plan, error.program)
                return placement.Decision(False, str(error), decision.upload)
        return decision

    # The device's route.

    def _while_ready(
        self, programs: Programs, decision: placement.Decision, is_shadowed: bool
    ) -> Any:
        """Do `_on_device`, which a program that the plan has not foreseen may end."""
        outer = programs.editing
        try:
            programs.editing = [x._storage for x in self.arrays]
            return self._on_device(programs.accelerator, decision, is_shadowed)
        except NotReady as error:
            if error.program:
                programs.note_unforeseen(self._plan(), error.program)
            raise
        finally:
            programs.editing = outer

    def _on_device(
        self, state: Accelerator, decision: placement.Decision, is_shadowed: bool
    ) -> Any:
        storages = list(dict.fromkeys([x._storage for x in self.arrays]))
        if 4 * sum([storage.words for storage in storages]) > state.runtime.capacity:
            raise OutOfMemory("the operands do not fit the device's memory")
        before = self._spent()
        if self.out is None or self.out._storage.host_is_current:
            result = self._edit(storages, is_shadowed)
        else:
            with interrupts.held():  # There is no other copy to go back to.
                result = self._edit(storages, is_shadowed)
        self._record("nki", decision.reason, before)
        return self._flagged(result, decision.seconds_lost)

    def _edit(self, storages: list[Storage], is_shadowed: bool) -> Any:
        out = self.out
        try:
            old = out._storage.peek() if is_shadowed and out is not None else None
            for storage in storages:
                storage.begin()
            result = self._computed()
            if is_shadowed:
                with clock.counted_as(clock.UNCOUNTED):
                    result = shadow.supply(self.op, self.operands, self.params, old, result)
            for storage in storages:
                storage.commit(out._view if out is not None and storage is out._storage else None)
        except BaseException as error:
            for storage in storages:
                storage.roll_back(f"{self.op.name} was writing it and ended with {error!r}")
            raise
        return result

    def _computed(self) -> Any:
        assert self.op.device
        result = self.op.device(*self._route_operands, **self.params)
        if self._axes and not self.op.is_elementwise:
            result = routes.copied(order.turned(result, self._axes))
        return order.turned_back(result, self._axes) if self._axes else result

    def _flagged(self, result: Any, seconds_lost: float = 0.0) -> Any:
        def flag(x: Array) -> Array:
            x._storage.seconds_lost = seconds_lost
            return x._as_scalar(self.op.scalars and not x.ndim)

        return _map(flag, result) if self.out is None or self.has_results_beside_out else None

    # The host's route.

    def _on_host(self, reason: str, seconds_lost: float = 0.0) -> Any:
        op, out = self.op, self.out
        # Outside a profile the fast path takes small calls, so only NumPy's part of them counts.
        is_small = bool(CONTEXT.get().profiles) and self._is_small()
        before = self._spent(clock.UNCOUNTED if is_small else clock.HOST)
        operands = [x._values() if isinstance(x, Array) else x for x in self.operands]
        params = {
            name: x._values() if isinstance(x, Array) else x
            for name, x in self.params.items()
            if name != "out"
        }
        host = op.host
        if is_small and op.on_small and all(x.itemsize != 2 for x in self.arrays):
            host = op.on_small  # As on the fast path.

        def run(**target: Any) -> Any:
            if is_small:
                return clock.count_alone(host, operands, params | target)
            return host(*operands, **params, **target)

        if out is None:
            result = run()
        elif self.device is CPU:
            result = run(out=out._view)
            out._storage.version += 1
        else:
            result = self._write_on_host(out, lambda into: run(out=into))
            out._storage.seconds_lost = seconds_lost or out._storage.seconds_lost
        self._record("host", reason, before)
        has_results = out is None or self.has_results_beside_out
        return self._flagged(_map(self._adopted, result), seconds_lost) if has_results else None

    def _is_small(self) -> bool:
        return all(
            x.size <= placement.SMALL_ELEMENTS and x._storage.host_is_current for x in self.arrays
        )

    def _is_on_scalars(self) -> bool:
        return not any(x.ndim for x in self.arrays) and self._is_small()

    def _write_on_host(self, out: Array, write: Callable[[Any], Any]) -> Any:
        storage = out._storage
        with storage.accelerator.lock:
            if self.overwrites and not storage.host_is_current and out._view.flags.writeable:
                # The old values need no download, but must survive if the call fails.
                fresh = np.empty(out.shape, out.dtype)
                result = write(fresh)
                storage.overwrite(out._view, fresh)
                return result
            storage.write(out._view)
            return write(out._view)

    def _adopted(self, result: Any) -> Array:
        """Return a host result. Off `cpu` it has memory of its own, as a kernel's result would."""
        values = as_result(result)
        viewed = next((x for x in self.inputs if np.may_share_memory(values, x._view)), None)
        if self.device is CPU and viewed is not None:
            return Array._make(values, viewed._storage, False)
        if self.device is not CPU and (viewed is not None or not values.flags.writeable):
            values = values.copy("K")
        return adopt(values, self.device)

    # Records.

    @staticmethod
    def _spent(account: clock.Account = clock.HOST) -> tuple[float, int] | None:
        """Return the seconds and the records of the outermost profile so far."""
        if not (profiles := CONTEXT.get().profiles):
            return None
        clock.settle(account)
        return profiles[0].modelled_seconds, len(profiles[0].records)

    def _record(self, route: Any, reason: str, before: tuple[float, int] | None) -> None:
        if before is None:
            return
        with clock.counted_as(clock.UNCOUNTED):
            seen, (name, line) = CONTEXT.get().profiles[0], self._title()
            inner = sum(record.seconds for record in seen.records[before[1] :])
            seconds = max(0.0, seen.modelled_seconds - before[0] - inner)
            profile.record(name, describe(self.inputs), route, reason, seconds, line)
