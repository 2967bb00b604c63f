"""The pytest options for AWS's simulator and for a chip, with the model standing in for both."""

import sys
from types import SimpleNamespace

import kernel_options
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import trnarray as xp
from trnarray._runtime import model, neuron


def transposed_on_sim():
    x = np.arange(12, dtype=np.float32).reshape(3, 4)
    with xp.profile() as p:
        result = xp.asarray(xp.asarray(x).T, copy=True)
    assert_array_equal(np.asarray(result), x.T)
    assert p.kernel_seconds > 0
    return p.launches


def test_simulate_hands_every_launch_to_nki_simulate(strict, monkeypatch):
    cores = []

    def simulate(kernel):
        cores.append(kernel.cores)
        return kernel

    monkeypatch.setenv("NEURON_PLATFORM_TARGET_OVERRIDE", "trn2")
    monkeypatch.setitem(sys.modules, "nki", SimpleNamespace(simulate=simulate))
    monkeypatch.setattr(neuron, "find_kernel", model.find_kernel)
    kernel_options.take_values_from(kernel_options.under_simulator(), monkeypatch)
    assert transposed_on_sim() <= cores.count(2) > 0


def test_device_hands_every_launch_to_the_chip(strict, monkeypatch):
    kernels, real_launch = [], model.ModelRuntime.launch

    class Chip(model.ModelRuntime):
        def launch(self, kernel, *rest):
            kernels.append(kernel)
            return real_launch(self, kernel, *rest)

    kernel_options.take_values_from(kernel_options.on_device(Chip()), monkeypatch)
    assert transposed_on_sim() <= len(kernels) > 0


def test_simulate_without_nki_says_what_to_install(monkeypatch):
    monkeypatch.setenv("NEURON_PLATFORM_TARGET_OVERRIDE", "trn2")
    monkeypatch.setitem(sys.modules, "nki", None)
    with pytest.raises(RuntimeError, match="pip install"):
        kernel_options.under_simulator()
