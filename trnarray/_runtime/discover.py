"""Find Trainium chips from the driver's files, without importing the SDK."""

import glob
import os
import re
from typing import NamedTuple

SYSFS = "/sys"
_NAMES = "devices/virtual/neuron_device/neuron*/info/architecture/device_name"
_PHYSICAL_CORES = 8  # Per Trn2 chip.


class Chips(NamedTuple):
    """The logical cores that this process can use. `untried` says why they are not the default."""

    cores: int
    untried: str | None = None


def _read(pattern: str) -> list[str]:
    texts = []
    for name in sorted(glob.glob(os.path.join(SYSFS, pattern))):
        with open(name, encoding="ascii") as file:
            texts.append(file.read().strip())
    return texts


def _granted_cores() -> int | None:
    """Count the cores that the Neuron runtime's variables give this process, if they are set."""
    if listing := os.environ.get("NEURON_RT_VISIBLE_CORES", "").replace(" ", ""):
        if not re.fullmatch(r"\d+(-\d+)?(,\d+(-\d+)?)*", listing):
            raise ValueError(f"NEURON_RT_VISIBLE_CORES must be like '0-3,6', not {listing!r}")
        spans = [part.split("-") for part in listing.split(",")]
        return len({core for span in spans for core in range(int(span[0]), int(span[-1]) + 1)})
    if count := os.environ.get("NEURON_RT_NUM_CORES", "").strip():
        if not count.isdecimal():
            raise ValueError(f"NEURON_RT_NUM_CORES must be a number, not {count!r}")
        return int(count)
    return None


def discover() -> Chips:
    """Return what the Neuron driver offers on this machine."""
    names = _read(_NAMES)
    if not names:
        return Chips(0)
    if names[0] != "Trainium2":
        cores, untried = len(names), f"this machine has {names[0]}, not Trainium2"
    elif os.environ.get("NEURON_LOGICAL_NC_CONFIG", "2") != "2":
        cores = len(names) * _PHYSICAL_CORES
        untried = "NEURON_LOGICAL_NC_CONFIG is not 2, so the cores are not paired"
    else:
        cores, untried = len(names) * _PHYSICAL_CORES // 2, None
    granted = _granted_cores()
    return Chips(cores if granted is None else granted, untried)


def driver_version() -> str:
    """Return the version of the Neuron driver."""
    return next(iter(_read("module/neuron/version")), "unknown")
