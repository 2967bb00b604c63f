"""Run an operation: find its device, place it, and wrap what it returns."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from .._runtime.base import DeviceError, OutOfMemory, family_of
from . import costs, memory, placement, profile
from .array import Array
from .context import CONTEXT, Context, changed
from .convert import adopt, arrays_in, as_values, share
from .device import CPU, Accelerator, Device, accelerator
from .dtypes import SUPPORTED
from .errors import Declined, Distrusted, Invalid, PlacementError
from .lean import UPRIGHT, Lean
from .op import Op, Plan
from .settings import chosen_device, setting

_AS_THEY_ARE = frozenset([bool, int, float, complex, type(None)])
_RECENT_STEPS = 8
_make = Array._make


def apply(op: Op, /, *operands: Any, out: Any = None, **params: Any) -> Any:
    """Run `op`, into `out` if that is given.

    Operands are arrays, Python scalars, None, or anything that NumPy makes an array of. Parameters
    pass through, except that an `Array` among them counts as an operand, and `device` says where
    to create a result that has no array to follow.
    """
    context = CONTEXT.get()
    if context.tracer:
        return context.tracer.apply(op, *operands, out=out, **params)
    # The short way, for plain calls on `cpu`.
    values, has_array = [], False
    for x in operands:
        if type(x) is Array and x._storage is None:
            values.append(x._view)
            has_array = True
        elif type(x) in _AS_THEY_ARE:
            values.append(x)
        else:
            return _Call(op, operands, out, params).run()
    if context.profiles or (params and Array in map(type, params.values())):
        return _Call(op, operands, out, params).run()
    if out is not None:
        if type(out) is not Array or out._storage:
            return _Call(op, operands, out, params).run()
        op.host(*values, **params, out=out._view)
        return out
    if not has_array or "device" in params:
        return _Call(op, operands, out, params).run()
    result = op.host(*values, **params)
    if type(result) is np.ndarray and result.ndim and result.dtype in SUPPORTED:
        return _make(result, None, False)
    return _map(lambda part: _on_cpu(op, part), result)


def predict(op: Op, /, *operands: Any, out: Any = None, **params: Any) -> tuple[bool, float]:
    """Return whether `apply` would now choose the device, and the modelled time without transfers.

    Nothing runs or moves, so a route that declines on seeing the values is not foreseen.
    """
    return _Call(op, operands, out, params).predict()


def view(op: Op, x: Array, /, *args: Any) -> Array:
    """Return the view `op.host(x, *args)`. It touches no data, so it is never placed."""
    if tracer := CONTEXT.get().tracer:
        return tracer.view(op, x, *args)
    return _make(op.host(x._view, *args), x._storage, False)


def _map(function: Callable[[Any], Array], result: Any) -> Any:
    """Apply `function` to each array of a result, which may be a tuple, a named tuple or a list."""
    if not isinstance(result, tuple | list):
        return None if result is None else function(result)
    parts = [_map(function, part) for part in result]
    return getattr(result, "_make", type(result))(parts)


def _on_cpu(op: Op, result: Any) -> Array:
    values = as_values(result)
    return _make(values, None, op.scalars and not values.ndim)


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
        self.given_out = out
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
            context = CONTEXT.get()
            with (
                suppress(Declined),
                accelerator(self.device).lock,
                changed(settings={**context.settings, "device": self.device}, in_route=True),
            ):
                self._check_operands(context)
                plan = self.op.device(*self.operands, **self.params)
                if context.in_route or self._decide(plan, mode, commit=False).on_device:
                    fixed = plan.launches * costs.LAUNCH_SECONDS + plan.waits * costs.WAIT_SECONDS
                    return True, plan.seconds + fixed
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
                        plan = op.device(*self.operands, **self.params)
                        self._require_probes(state)
                        return self._flagged(plan.run(), UPRIGHT)
                    state.step += not state.is_probing  # A probe runs within another operation.
                    for x in self._arrays():
                        x._held.use()
                    plan = op.device(*self.operands, **self.params)
                    decision = self._decide(plan, mode)
                    if decision.on_device:
                        return self._on_device(state, plan, decision)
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
        return self._on_host(decision.reason, decision.lean)

    def _check_operands(self, context: Context) -> None:
        """Decline the calls that no kernel may take."""
        if self.out is not None and not self.out._view.flags.writeable:
            raise Invalid("the output is read-only")
        if "raise" in np.geterr().values() and not context.in_route:
            raise Invalid("errstate raises, and kernels report no floating-point errors")
        for x in self._arrays():
            if not x.dtype.isnative:
                raise Declined("the byte order is not the machine's")
            if not x._held.is_aligned(x._view):
                raise Declined("the memory is not aligned to its elements")
            if x._held.words > memory.MAX_WORDS:
                raise Declined(memory.TOO_LARGE)

    def _require_probes(self, state: Accelerator) -> None:
        if not state.is_model and not state.is_probing:
            from . import probes  # It calls `apply`.

            probes.require(state, self.op, placement.cost_dtype(self.operands, self.params))

    def _arrays(self) -> list[Array]:
        return self.inputs if self.out is None else [*self.inputs, self.out]

    def _signature(self) -> tuple[Any, ...]:
        return self.op, *((x.dtype, x._held.words) for x in self._arrays())

    def _decide(self, plan: Plan, mode: str, commit: bool = True) -> placement.Decision:
        if mode != "auto":
            return placement.Decision(True, f"placement is {mode!r}")
        out = self.out
        whole = out is None or (self.overwrites and out._held.is_covered_by(out._view))
        state = accelerator(self.device)
        # What is made from nothing amid the device's work is probably for the device.
        is_amid = not self.inputs and state.step - state.last_kernel_step <= _RECENT_STEPS
        return placement.decide(
            self.op,
            plan,
            placement.host_seconds(self.op, self.operands, self.params),
            self.inputs if whole else self._arrays(),
            out,
            compiled=is_amid or self._signature() in state.compiled,
            commit=commit,
        )

    def _on_device(self, state: Accelerator, plan: Plan, decision: placement.Decision) -> Any:
        storages = dict.fromkeys(x._held for x in self._arrays())
        if 4 * sum(storage.words for storage in storages) > state.runtime.capacity:
            raise OutOfMemory("the operands do not fit the device's memory")
        self._require_probes(state)
        profiles, out = CONTEXT.get().profiles, self.out
        before = (profiles[0].modelled_seconds, len(profiles[0].records)) if profiles else (0.0, 0)
        try:
            for storage in storages:
                storage.begin()
            result = plan.run()
            for storage in storages:
                storage.commit(out._view if out is not None and storage is out._held else None)
        except BaseException as error:
            for storage in storages:
                storage.roll_back(f"{self.op.name} was writing it and ended with {error!r}")
            raise
        state.compiled.get(self._signature(), lambda: (True, 0))
        state.last_kernel_step = state.step
        if not state.is_model:
            profile.charge(kernel_seconds=plan.seconds, modelled_seconds=plan.seconds)
        if profiles:
            host_steps = sum(record.seconds for record in profiles[0].records[before[1] :])
            seconds = profiles[0].modelled_seconds - before[0] - host_steps
            profile.record(self.op.name, describe(self.inputs), "nki", decision.reason, seconds)
        return self._flagged(result, decision.lean)

    def _flagged(self, result: Any, lean: Lean) -> Any:
        def flag(x: Array) -> Array:
            x._held.lean = lean
            return _make(x._view, x._storage, self.op.scalars and not x.ndim)

        return None if self.out is not None else _map(flag, result)

    def _on_host(self, reason: str, lean: Lean = UPRIGHT) -> Any:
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
        elif out._storage is None:
            op.host(*operands, **params, out=out._view)
        else:
            self._write_on_host(out, lambda into: op.host(*operands, **params, out=into))
            out._storage.lean = lean if lean.seconds else out._storage.lean
        if profiles:
            profile.charge(modelled_seconds=placement.host_seconds(op, self.operands, self.params))
            seconds = profiles[0].modelled_seconds - before
            profile.record(op.name, describe(self.inputs), "host", reason, seconds)
        if out is not None:
            return None
        if self.device is CPU:
            return _map(lambda part: _on_cpu(op, part), result)
        return self._flagged(_map(self._adopted, result), lean)

    def _write_on_host(self, out: Array, write: Callable[[Any], object]) -> None:
        storage = out._held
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
        """Give a host result the layout of a device result: row-major, and shared with nothing."""
        values = as_values(result)
        shared = any(np.may_share_memory(values, x._view) for x in self.inputs)
        copy = shared or not values.flags.writeable or None
        return adopt(np.array(values, order="C", copy=copy), self.device)
