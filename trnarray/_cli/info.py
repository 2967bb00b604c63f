"""Versions, devices and settings."""

import platform
from importlib import metadata

from .. import __array_api_version__, __version__
from .._context.settings import setting
from .._runtime.device import devices

_PACKAGES = ("numpy", "scipy", "torch", "torch-neuronx", "neuronx-cc", "nki", "jax", "dask")


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"


def settings() -> dict[str, str]:
    """Return the settings that are in force."""
    return {name: str(setting(name)) for name in ("device", "placement", "precision")}


def report(in_force: dict[str, str]) -> str:
    """Return the text that `python -m trnarray` prints."""
    sections: dict[str, dict[str, str]] = {
        "Versions": {
            "trnarray": f"{__version__} (array API {__array_api_version__})",
            "python": platform.python_version(),
            **{package: _version(package) for package in _PACKAGES},
        },
        "Devices": {
            device: {"cpu": "NumPy and SciPy", "sim": "NKI kernels on a model of Trn2"}.get(
                device, "NKI kernels on Trainium"
            )
            for device in devices()
        },
        "Settings": in_force,
    }
    return "\n\n".join(
        "\n".join([title, *(f"  {name:14} {value}" for name, value in rows.items())])
        for title, rows in sections.items()
    )
