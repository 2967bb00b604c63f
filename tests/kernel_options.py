"""A pytest plugin that runs the same tests on another implementation of the kernels.

`--unknowns` flips what the model cannot know. With `--kernels`, each launch on `sim` takes its
values from AWS's simulator or from a chip, while the model still checks and times it.
"""

import importlib
import os

import numpy as np
import pytest

from trnarray._runtime import neuron
from trnarray._runtime.model import ModelRuntime
from trnarray.sim import _unknowns


def pytest_addoption(parser):
    parser.addoption(
        "--unknowns",
        metavar="NAMES",
        help=f"flip these of the model's unknowns, or all: {','.join(_unknowns.SWITCHES)}",
    )
    parser.addoption(
        "--kernels",
        choices=["model", "simulate", "device"],
        default="model",
        help="compute kernels on the model, under AWS's nki.simulate, or on neuron:0",
    )


def under_simulator():
    os.environ.setdefault("NEURON_PLATFORM_TARGET_OVERRIDE", "trn2")  # Its default is trn3.
    try:
        simulate = importlib.import_module("nki").simulate
    except (ImportError, AttributeError) as error:
        raise RuntimeError(f"AWS's nki is needed. Install it with: {neuron.INSTALL}") from error

    def execute(kernel, written, read, constants):
        outputs = simulate(neuron.find_kernel(kernel)[2])(*written, *read, *constants)
        return outputs if isinstance(outputs, tuple | list) else [outputs]

    return execute


def on_device(runtime):
    def execute(kernel, written, read, constants):
        to, of = ([runtime.upload(b.view(np.uint8), b.size) for b in bs] for bs in (written, read))
        results = [np.empty_like(buffer) for buffer in written]
        handles = runtime.launch(kernel, to, of, constants, True).written
        for handle, result in zip(handles, results, strict=True):
            runtime.download(handle, result.view(np.uint8))
        return results

    return execute


def take_values_from(execute, patch):
    modelled = ModelRuntime.launch

    def launch(self, kernel, written, read, constants, values):
        if not values:
            return modelled(self, kernel, written, read, constants, False)
        timed = modelled(self, kernel, [b.copy() for b in written], read, constants, False)
        outputs = execute(kernel, written, read, constants)
        return timed._replace(written=[np.array(output, np.int32) for output in outputs])

    patch.setattr(ModelRuntime, "launch", launch)


def pytest_configure(config):
    patch = pytest.MonkeyPatch()
    config.add_cleanup(patch.undo)
    try:
        _unknowns.flipped.update(_unknowns.parse(config.getoption("unknowns") or ""))
        if config.getoption("kernels") == "simulate":
            take_values_from(under_simulator(), patch)
        elif config.getoption("kernels") == "device":
            take_values_from(on_device(neuron.connect(0)), patch)
    except (RuntimeError, ValueError) as error:
        raise pytest.UsageError(str(error)) from error
