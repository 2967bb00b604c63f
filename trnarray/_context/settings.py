"""Settings: from a `config` block, else from `set_config`, else from the environment."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, Literal

from .._runtime.device import Device, as_device, detected_device
from .context import CONTEXT, changed
from .late import api
from .profile import Profile, profile

Placement = Literal["auto", "device", "strict", "host"]
Precision = Literal["full", "fast"]
ValuesFrom = bool | Literal["host"]

_CHOICES: dict[str, tuple[Any, ...]] = {
    "placement": ("auto", "device", "strict", "host"),
    "precision": ("full", "fast"),
    "values": (True, False, "host"),
    "cold": (False, True),
}
_VARIABLES = {"device": "TRNARRAY_DEVICE", "placement": "TRNARRAY_PLACEMENT"}
_process: dict[str, Any] = {}


@dataclass
class FirstRun:
    """A block in which `sim` keeps track of what is compiled. `profile` sees all of it."""

    profile: Profile
    programs: Any = None


def _checked(source: str, **given: Any) -> dict[str, Any]:
    settings = {name: value for name, value in given.items() if value is not None}
    for name, value in settings.items():
        if isinstance(value, str) and not isinstance(value, Device):
            value = settings[name] = value.strip().lower()
        if name == "device":
            try:
                settings[name] = as_device(value)
            except ValueError as error:
                raise ValueError(f"{source}: {error}") from None
        elif value not in _CHOICES[name]:
            choices = ", ".join(map(repr, _CHOICES[name]))
            raise ValueError(f"{source}: {name} must be one of {choices}, not {value!r}")
    return settings


def setting(name: str) -> Any:
    """Return the value of a setting that is in force here."""
    block = CONTEXT.get().settings
    if name in block:
        return block[name]
    if name not in _process:
        if name in _VARIABLES and (text := os.environ.get(_VARIABLES[name], "").strip()):
            _process.update(_checked(_VARIABLES[name], **{name: text}))
        else:
            _process[name] = detected_device() if name == "device" else _CHOICES[name][0]
    return _process[name]


def chosen_device(device: str | None) -> Device:
    """Return the device that a `device=` argument means."""
    chosen: Device = setting("device") if device is None else as_device(device)
    return chosen


def set_config(
    *,
    device: str | None = None,
    placement: Placement | None = None,
    precision: Precision | None = None,
    values: ValuesFrom | None = None,
) -> None:
    """Change settings for the whole process. They are those of `config`, apart from `cold`."""
    settings = _checked(
        "set_config", device=device, placement=placement, precision=precision, values=values
    )
    api.compute_waiting(everywhere=True)
    _process.update(settings)
    api.forget_settings()


@contextmanager
def config(
    *,
    device: str | None = None,
    placement: Placement | None = None,
    precision: Precision | None = None,
    values: ValuesFrom | None = None,
    cold: bool | None = None,
) -> Iterator[None]:
    """Change settings for a block, in this thread or task only.

    `device` is where new arrays go. `placement` is "auto" (by cost), "device" (wherever a kernel
    exists), "strict" (likewise, and raise `PlacementError` otherwise) or "host".
    `precision="fast"` allows float64 a stated loss of accuracy. With `values=False`, `sim` only
    times its launches, and reading their results raises; with "host", the host supplies them.
    With `cold=True`, `sim` starts with nothing compiled, and compiles on its modelled clock.
    """
    settings = _checked(
        "config", device=device, placement=placement, precision=precision, values=values, cold=cold
    )
    api.compute_waiting()
    with ExitStack() as stack:
        if cold is not None:
            run = FirstRun(stack.enter_context(profile(small_arrays=False))) if cold else None
            settings["first_run"] = run
        stack.enter_context(overridden(**settings))
        yield
        api.compute_waiting()


def overridden(**settings: Any) -> AbstractContextManager[None]:
    """Do `config` for our own code: nothing is checked, and whatever waits goes on waiting."""
    return changed(settings={**CONTEXT.get().settings, **settings})
