"""Find Trainium chips from the driver's files, without importing the SDK."""

import os
import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path("/")
_CHIPS = "sys/devices/virtual/neuron_device"
_NAME = "info/architecture/device_name"
_PHYSICAL_CORES = 8  # Per Trn2 chip.
_UNPAIRED = "the kernels need logical cores of two physical ones, so they cannot run there"


class Chips(NamedTuple):
    """The logical cores that this process can use. `unused` says why a chip is not the default."""

    cores: int
    unused: str | None = None


def visible_cores() -> range | None:
    """Return the machine's numbers for the cores that `NEURON_RT_VISIBLE_CORES` names."""
    listing = os.environ.get("NEURON_RT_VISIBLE_CORES", "").replace(" ", "")
    if not listing:
        return None
    if re.fullmatch(r"\d{1,4}(-\d{1,4})?(,\d{1,4}(-\d{1,4})?)*", listing):
        spans = [part.split("-") for part in listing.split(",")]
        cores = [core for span in spans for core in range(int(span[0]), int(span[-1]) + 1)]
        if cores and cores == list(contiguous := range(cores[0], cores[-1] + 1)):
            return contiguous
    raise ValueError(
        f"NEURON_RT_VISIBLE_CORES must be rising and contiguous, like '2' or '0-3', not {listing!r}"
    )


def granted_cores() -> int | None:
    """Count the cores that the Neuron runtime's variables give this process. None: all of them."""
    if visible := visible_cores():
        return len(visible)
    count = os.environ.get("NEURON_RT_NUM_CORES", "").strip() or "0"
    if not count.isdecimal():
        raise ValueError(f"NEURON_RT_NUM_CORES must be a number, not {count!r}")
    return int(count) or None


def discover() -> Chips:
    """Return what the Neuron driver offers this process."""
    listed = sorted(chip for chip in (ROOT / _CHIPS).glob("neuron*") if (chip / _NAME).exists())
    # In a container, sysfs lists all of the host's chips.
    given = [chip for chip in listed if (ROOT / "dev" / chip.name).exists()]
    if not listed:
        return Chips(0)
    if not given:
        return Chips(
            0,
            "the driver lists a chip, but there is no /dev/neuron* file. "
            "Start the container with --device=/dev/neuron0.",
        )
    name, cores = (given[0] / _NAME).read_text(encoding="ascii").strip(), len(given)
    if name == "Trainium3":
        unused = "the kernels are untried on Trainium3. To try them, set TRNARRAY_DEVICE=neuron."
        cores *= _PHYSICAL_CORES // 2
    elif name != "Trainium2":
        unused = f"this machine has {name}, and {_UNPAIRED}."
    elif os.environ.get("NEURON_LOGICAL_NC_CONFIG", "").strip() not in ("", "2"):
        cores, unused = (
            cores * _PHYSICAL_CORES,
            f"NEURON_LOGICAL_NC_CONFIG is not 2, and {_UNPAIRED}.",
        )
    else:
        cores, unused = cores * _PHYSICAL_CORES // 2, None
    return Chips(min(cores, granted_cores() or cores), unused)


def compiler_target() -> str:
    """Return the compiler's name for this machine's chip. Without one it is Trn2."""
    names = (
        file.read_text(encoding="ascii").strip() for file in (ROOT / _CHIPS).glob(f"*/{_NAME}")
    )
    return "trn3" if next(names, None) == "Trainium3" else "trn2"


def driver_version() -> str:
    """Return the version of the Neuron driver."""
    file = ROOT / "sys/module/neuron/version"
    return file.read_text(encoding="ascii").strip() if file.exists() else "unknown"
