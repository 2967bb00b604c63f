"""Find Trainium chips from the driver's files, without importing the SDK."""

import os
from pathlib import Path
from typing import NamedTuple

SYSFS = Path("/sys/devices/virtual/neuron_device")
_PHYSICAL_CORES = 8  # Per Trn2 chip.


class Chips(NamedTuple):
    """The logical cores that this process can use. `untried` says why they are not the default."""

    cores: int
    untried: str | None = None


def _visible_cores(listing: str) -> int:
    """Count the cores in a value of NEURON_RT_VISIBLE_CORES, such as "0-3,6"."""
    spans = [part.split("-") for part in listing.split(",")]
    return sum(int(span[-1]) - int(span[0]) + 1 for span in spans)


def discover() -> Chips:
    """Return what the Neuron driver offers on this machine."""
    files = SYSFS.glob("neuron*/info/architecture/device_name")
    names = [file.read_text(encoding="ascii").strip() for file in files]
    if not names:
        return Chips(0)
    visible = os.environ.get("NEURON_RT_VISIBLE_CORES")
    if names[0] != "Trainium2":
        return Chips(_visible_cores(visible or "0"), f"this machine has {names[0]}, not Trainium2")
    cores = _visible_cores(visible) if visible else len(names) * _PHYSICAL_CORES // 2
    if os.environ.get("NEURON_LOGICAL_NC_CONFIG", "2") != "2":
        return Chips(cores, "NEURON_LOGICAL_NC_CONFIG is not 2, so the cores are not paired")
    return Chips(cores)
