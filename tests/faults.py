"""The model, and a stand-in for the Neuron SDK, with faults to order."""

import multiprocessing
import os
import sys
import warnings
from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

import trnarray as xp
from trnarray._core.device import ACCELERATORS, SIM, Accelerator
from trnarray._runtime import discover, neuron
from trnarray._runtime.model import ModelRuntime, find_kernel


class Faulty(ModelRuntime):
    """`fail(method, error)` makes one later call raise. A launch first scribbles on its targets."""

    def __init__(self):
        super().__init__()
        self.faults = {}

    def fail(self, method, error, after=0):
        self.faults[method] = [error, *[None] * after]

    def _strike(self, method, written=()):
        if self.faults.get(method) and (error := self.faults[method].pop()):
            for handle in written:
                handle[::2] = -1
            raise error

    def allocate(self, words):
        self._strike("allocate")
        return super().allocate(words)

    def upload(self, data, words):
        self._strike("upload")
        return super().upload(data, words)

    def download(self, handle, into):
        self._strike("download")
        super().download(handle, into)

    def launch(self, kernel, written, *args):
        self._strike("launch", written)
        return super().launch(kernel, written, *args)

    def synchronize(self):
        self._strike("synchronize")


@contextmanager
def installed(runtime, placement="device"):
    """Make `sim` a fresh device with this runtime, and the default."""
    state = Accelerator(SIM, runtime)
    with mock.patch.dict(ACCELERATORS, {SIM: state}), xp.config(device="sim", placement=placement):
        yield state


class FakeSDK:
    """Stands in for torch_neuronx and nki: real CPU tensors, with kernels run by the model.

    Kernels in `refused` fail to compile, and those in `wrong` answer wrongly. Unless `in_place`,
    a kernel returns new tensors, which hold only what it wrote.
    """

    def __init__(self):
        self.launched = []
        self.refused = set()
        self.wrong = set()
        self.in_place = True
        self.runs = True
        self.stashed = None

    def get_device_properties(self, index):
        return SimpleNamespace(total_memory=24 << 30)

    def synchronize(self, index):
        error, self.stashed = self.stashed, None
        if error:
            raise error

    def find_kernel(self, name):
        def call(*args):
            import torch

            self.launched.append(name)
            if name in self.refused:
                self.stashed = RuntimeError("NCC_EXYZ001")  # The next wait repeats it.
                raise self.stashed
            tensors = [arg for arg in args if isinstance(arg, torch.Tensor)]
            assert all(t.dtype == torch.int32 and t.ndim == 1 for t in tensors)
            if not self.runs:
                return tensors[0]
            arrays = [tensor.numpy() for tensor in tensors]
            if not self.in_place:
                arrays[0] = np.zeros_like(arrays[0])
            outputs = xp.sim.run(find_kernel(name), *arrays, *args[len(arrays) :], cores=2).outputs
            if name in self.wrong:
                arrays[0][1] ^= 1 << 22
            if isinstance(outputs, tuple):
                return tuple(map(torch.from_numpy, outputs))
            return torch.from_numpy(outputs)

        return {2: call}


def fake_sysfs(root, *chips):
    """Write the driver's files for chips of these names."""
    for index, name in enumerate(chips):
        folder = root / f"devices/virtual/neuron_device/neuron{index}/info/architecture"
        folder.mkdir(parents=True)
        (folder / "device_name").write_text(f"{name}\n")


@contextmanager
def trainium(folder):
    """Act as a new process on a Trn2 machine whose files are in `folder`."""
    import torch  # noqa: F401  (before sys.modules is patched)

    sdk = FakeSDK()
    if not (folder / "sys").exists():
        fake_sysfs(folder / "sys", "Trainium2")
    start = neuron.NeuronRuntime.__init__

    def on_cpu(self, index):
        start(self, index)
        self.torch_device = "cpu"

    with (
        pytest.MonkeyPatch.context() as patch,
        mock.patch.dict(os.environ, XDG_CACHE_HOME=str(folder / "cache")),
        mock.patch.dict(ACCELERATORS),
    ):
        ACCELERATORS.pop("neuron:0", None)
        for name in ("torch_neuronx", "nki.isa"):
            patch.setitem(sys.modules, name, sdk)
        patch.setattr(discover, "SYSFS", folder / "sys")
        patch.setattr(neuron, "find_kernel", sdk.find_kernel)
        patch.setattr(neuron.NeuronRuntime, "__init__", on_cpu)
        with xp.config(device="neuron", placement="device"):
            yield sdk


def in_child(function):
    """Return what `function` returns or raises in a forked child, as text."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def report():
        try:
            sender.send(str(function()))
        except Exception as error:
            sender.send(repr(error))

    child = context.Process(target=report)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child.start()
    try:
        assert receiver.poll(60), "the child hangs"
        return receiver.recv()
    finally:
        child.kill()
        child.join()
