"""Run an operation: find its device, place it, and wrap what it returns."""

import functools
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from .._array.array import Array
from .._array.base import apply as apply
from .._array.base import view as view
from .._array.convert import adopt, arrays_in, as_values, share
from .._context import profile
from .._context.context import CONTEXT, Context
from .._context.errors import Declined, Distrusted, Invalid, PlacementError
from .._context.late import api
from .._context.settings import chosen_device, setting
from .._memory import memory
from .._runtime.base import DeviceError, OutOfMemory, family_of
from .._runtime.device import CPU, Accelerator, Device, accelerator
from . import order, placement, routes
from .op import Op
from .plan import Plan, rehearse

_AS_THEY_ARE = frozenset([bool, int, float, complex, type(None)])


def dispatch(op: Op, operands: Sequence[Any], out: Any, params: dict[str, Any]) -> Any:
    """Do an `apply` that the fast path has passed on."""
    if tracer := CONTEXT.get().tracer:
        return tracer.apply(op, *operands, out=out, **params)
    return _Call(op, operands, out, params).run()


def predict(op: Op, /, *operands: Any, out: Any = None, **params: Any) -> tuple[bool, float]:
    """Return whether `apply` would now choose the device, and the time without moving operands.

    Nothing runs or moves, so a route that declines on seeing the values is not foreseen.
    """
    return _Call(op, operands, out, params).predict()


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


class _Call:
    """One call of an operation, with every array-like operand made an `Array` of one device."""

    def __init__(self, op: Op, operands: Sequence[Any], out: Any, params: dict[str, Any]) -> None:
        self.op, self.params = op, params
        self.given_out, self.is_nested = out, CONTEXT.get().in_route
        if out is not None and not isinstance(out, Array | np.ndarray):
            raise TypeError(f"{op.name}: out must be an array, not {type(out).__name__}")
        requested = params.pop("device", None)
        arrays = arrays_in([*operands, *params.values(), out])
        self.device = device = common_device(op.name, arrays, requested)
        if any(x.device != device for x in arrays):
            if isinstance(out, Array) and out.device != device:
                raise _mixed(op.name, out.device, device)
            operands = [x.to_device(device) if isinstance(x, Array) else x for x in operands]
            params |= {k: x.to_device(device) for k, x in params.items() if isinstance(x, Array)}
        self.operands = [
            x if isinstance(x, Array) or type(x) in _AS_THEY_ARE else share(as_values(x), device)
            for x in operands
        ]
        self.inputs = [x for x in (*self.operands, *params.values()) if isinstance(x, Array)]
        self.out = share(out, device) if isinstance(out, np.ndarray) else out
        self.overwrites = op.overwrites and "where" not in params
        if self.out is not None:
            params["out"] = self.out

    def run(self) -> Any:
        if self.device is CPU:
            result = self._on_host("the array is on the cpu device")
        else:
            result = self._placed()
        return result if self.out is None else self.given_out

    def predict(self) -> tuple[bool, float]:
        mode = setting("placement")
        if self.device is not CPU and mode != "host" and self.op.device:
            with suppress(Declined):
                self._check_operands(CONTEXT.get())
                if self._decide(mode).on_device:
                    return True, self._plan().seconds
        return False, placement.host_seconds(self.op, self.operands, self.params)

    def _placed(self) -> Any:
        op, context = self.op, CONTEXT.get()
        mode = setting("placement")
        if mode == "host":
            return self._on_host("placement is 'host'")
        if op.device is None and not self.inputs:
            return self._on_host("created on the host")
        state = accelerator(self.device)
        # Inside a route, a fault of the device ends the whole route.
        faults = () if context.in_route else (OutOfMemory, DeviceError)
        try:
            if op.device is None:
                raise Declined("no kernel for this operation")
            self._check_operands(context)
            with state.lock:
                try:  # Not `changed`: Ctrl-C could leave its generator suspended.
                    settings = {**context.settings, "device": self.device}
                    CONTEXT.set(replace(context, settings=settings, in_route=True))
                    if context.in_route:
                        self._require_probes(state)
                        return self._flagged(op.device(*self.operands, **self.params))
                    state.step += not state.is_probing  # A probe runs within another operation.
                    for x in self._arrays():
                        x._storage.use()
                    decision = self._decide(mode)
                    if mode == "auto" and (decision.on_device or decision.seconds_lost):
                        for x in self.inputs:
                            x._storage.seconds_lost = decision.seconds_lost
                    if decision.on_device:
                        return self._on_device(state, decision)
                finally:
                    CONTEXT.set(context)
        except (Declined, *faults) as error:
            if mode == "strict" and not isinstance(error, Invalid):
                raise PlacementError(
                    f"{op.name}({describe(self.inputs)}) would run on the host: {error}. "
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
        if "raise" in np.geterr().values() and not context.in_route:
            raise Invalid("errstate raises, and kernels report no floating-point errors")
        for x in self._arrays():
            if not x.dtype.isnative:
                raise Declined("the byte order is not the machine's")
            if not x._storage.is_aligned(x._view):
                raise Declined("the memory is not aligned to its elements")
            if x._storage.words > memory.MAX_WORDS:
                raise Declined(memory.TOO_LARGE)

    def _require_probes(self, state: Accelerator) -> None:
        if not state.is_model and not state.is_probing:
            self._plan()  # A call that its route declines needs no probe.
            api.probes().require(state, self.op, placement.cost_dtype(self.operands, self.params))

    def _arrays(self) -> list[Array]:
        return self.inputs if self.out is None else [*self.inputs, self.out]

    def _plan(self, budget: float = math.inf) -> Plan:
        op = self.op
        assert op.device
        return rehearse(
            op.device,
            self._route_operands,
            self.params,
            budget=budget,
            name=op,
            numbers_are_data=op.numbers_are_data,
        )

    @functools.cached_property
    def _axes(self) -> order.Axes | None:
        """Within a route every result is row-major."""
        if self.out is not None or self.is_nested:
            return None
        return order.result_axes(self.op, self.operands, self.params)

    @property
    def _route_operands(self) -> list[Any]:
        if self.op.is_elementwise and self._axes:
            return [order.turned(x, self._axes) for x in self.operands]
        return self.operands

    def _computed(self) -> Any:
        assert self.op.device
        result = self.op.device(*self._route_operands, **self.params)
        if self._axes and not self.op.is_elementwise:
            result = routes.copied(order.turned(result, self._axes))
        return order.turned_back(result, self._axes) if self._axes else result

    def _decide(self, mode: str) -> placement.Decision:
        if mode != "auto":
            return placement.Decision(True, f"placement is {mode!r}")
        out = self.out
        whole = out is None or (self.overwrites and out._storage.is_covered_by(out._view))
        on_host = placement.host_seconds(self.op, self.operands, self.params)
        return placement.decide(on_host, self._plan, self.inputs if whole else self._arrays(), out)

    def _on_device(self, state: Accelerator, decision: placement.Decision) -> Any:
        storages = dict.fromkeys(x._storage for x in self._arrays())
        if 4 * sum(storage.words for storage in storages) > state.runtime.capacity:
            raise OutOfMemory("the operands do not fit the device's memory")
        self._require_probes(state)
        profiles, out = CONTEXT.get().profiles, self.out
        before = (profiles[0].modelled_seconds, len(profiles[0].records)) if profiles else (0.0, 0)
        try:
            for storage in storages:
                storage.begin()
            result = self._computed()
            for storage in storages:
                storage.commit(out._view if out is not None and storage is out._storage else None)
        except BaseException as error:
            for storage in storages:
                storage.roll_back(f"{self.op.name} was writing it and ended with {error!r}")
            raise
        if profiles:
            host_steps = sum(record.seconds for record in profiles[0].records[before[1] :])
            seconds = profiles[0].modelled_seconds - before[0] - host_steps
            profile.record(self.op.name, describe(self.inputs), "nki", decision.reason, seconds)
        return self._flagged(result, decision.seconds_lost)

    def _flagged(self, result: Any, seconds_lost: float = 0.0) -> Any:
        def flag(x: Array) -> Array:
            x._storage.seconds_lost = seconds_lost
            return x._as_scalar(self.op.scalars and not x.ndim)

        return None if self.out is not None else _map(flag, result)

    def _on_host(self, reason: str, seconds_lost: float = 0.0) -> Any:
        op, out, profiles = self.op, self.out, CONTEXT.get().profiles
        before = profiles[0].modelled_seconds if profiles else 0.0
        operands = [x._values() if isinstance(x, Array) else x for x in self.operands]
        params = {
            name: x._values() if isinstance(x, Array) else x
            for name, x in self.params.items()
            if name != "out"
        }
        if out is None:
            result = op.host(*operands, **params)
        elif self.device is CPU:
            op.host(*operands, **params, out=out._view)
        else:
            self._write_on_host(out, lambda into: op.host(*operands, **params, out=into))
            out._storage.seconds_lost = seconds_lost or out._storage.seconds_lost
        if profiles:
            profile.charge(modelled_seconds=placement.host_seconds(op, self.operands, self.params))
            seconds = profiles[0].modelled_seconds - before
            profile.record(op.name, describe(self.inputs), "host", reason, seconds)
        if out is not None:
            return None
        return self._flagged(_map(self._adopted, result), seconds_lost)

    def _write_on_host(self, out: Array, write: Callable[[Any], object]) -> None:
        storage = out._storage
        with storage.accelerator.lock:
            if self.overwrites and not storage.host_is_current and out._view.flags.writeable:
                # The old values need no download, but must survive if the call fails.
                fresh = np.empty(out.shape, out.dtype)
                write(fresh)
                storage.overwrite(out._view, fresh)
            else:
                storage.write(out._view)
                write(out._view)

    def _adopted(self, result: Any) -> Array:
        """Return a host result. Off `cpu` it has memory of its own, as a kernel's result would."""
        values = as_values(result)
        viewed = next((x for x in self.inputs if np.may_share_memory(values, x._view)), None)
        if self.device is CPU and viewed is not None:
            return Array._make(values, viewed._storage, False)
        if self.device is not CPU and (viewed is not None or not values.flags.writeable):
            values = values.copy("K")
        return adopt(values, self.device)
