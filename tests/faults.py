"""The model with faults to order."""

from contextlib import contextmanager
from unittest import mock

import trnarray as xp
from trnarray._core.device import ACCELERATORS, SIM, Accelerator
from trnarray._runtime.model import ModelRuntime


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
