"""The model with faults to order."""

import multiprocessing
import warnings
from contextlib import contextmanager
from unittest import mock

import trnarray as xp
from trnarray._runtime.device import ACCELERATORS, SIM, Accelerator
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
