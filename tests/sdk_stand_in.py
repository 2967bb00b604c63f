"""Stand-ins for `torch`, `torch_neuronx` and `nki`, with kernels run by the model.

The rules come from the SDK's source, not from trnarray's use of it. `tn` is
aws-neuron/torch-neuronx 2.14.3, and `sdk` is aws-neuron/aws-neuron-sdk 2.32.
"""

import inspect
import os
import sys
from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

import trnarray as xp
from trnarray._runtime import discover
from trnarray._runtime.device import ACCELERATORS
from trnarray.sim import KernelError
from trnarray.sim._execute import fresh_memory
from trnarray.sim._kernel import trace
from trnarray.sim._loader import _MODEL

MACHINE_CORES = 4


class Tensor:
    """Memory and a device. It has no operators, so nothing can compute outside a kernel."""

    def __init__(self, sdk, words, device):
        self._sdk, self._words, self.device = sdk, words, device

    def to(self, device):
        self._sdk.open(device)
        return Tensor(self._sdk, self._words.copy(), device)

    def cpu(self):
        self._sdk.synchronize()  # A transfer waits for the queue, and raises its errors.
        return Tensor(self._sdk, self._words.copy(), "cpu")

    def numpy(self):
        if self.device != "cpu":
            raise TypeError(f"can't convert {self.device} device type tensor to numpy")
        return self._words


class SDK:
    """One process's SDK. Its attributes order faults, and record what was asked of it.

    Kernels in `refused` fail to compile, and those in `wrong` answer wrongly. Unless `in_place`,
    the alias flag is ignored. `stashed` is an error of a queued launch.
    """

    def __init__(self):
        self.launched = []
        self.refused = set()
        self.wrong = set()
        self.in_place = True
        self.stashed = None
        self.total_memory = 24 << 30
        self.reserved = None
        self.wrappings = 0
        self.longest_key = 0
        self._registry = {}

    def modules(self):
        torch = SimpleNamespace(
            Tensor=Tensor,
            OutOfMemoryError=type("OutOfMemoryError", (RuntimeError,), {}),
            int32=np.int32,
            empty=self._empty,
            from_numpy=lambda words: Tensor(self, words, "cpu"),
        )
        names = ("get_device_properties", "synchronize", "wrap_nki")
        sdk = SimpleNamespace(**{name: getattr(self, name) for name in names})
        return {"torch": torch, "torch_neuronx": sdk, **_MODEL}

    def open(self, device):
        """The runtime reserves its cores once: all of them, unless a variable says otherwise.

        sdk: neuron-runtime/guides/configuration-guide.rst
        """
        if self.reserved is None:
            first, _, last = os.environ.get("NEURON_RT_VISIBLE_CORES", "").partition("-")
            count = int(os.environ.get("NEURON_RT_NUM_CORES") or 0) or MACHINE_CORES
            self.reserved = int(last or first) - int(first) + 1 if first else count
        if int(device.removeprefix("neuron:")) >= self.reserved:
            raise ValueError(f"Invalid device id {device}")

    def _empty(self, count, *, dtype, device):
        self.open(device)
        return Tensor(self, fresh_memory(4 * count).view(dtype), device)

    def get_device_properties(self, index):
        """`total_memory` is 0 when the query fails. tn: torch_neuronx/__init__.py"""
        self.open(f"neuron:{index}")
        return SimpleNamespace(total_memory=self.total_memory)

    def synchronize(self, index=None):
        """A launch only joins a queue, and its error comes at the next wait. tn: docs/AI-csrc.md"""
        error, self.stashed = self.stashed, None
        if error:
            raise error

    def wrap_nki(self, kernel, alias_outputs_in_place=False):
        """The registry keeps the flag of a kernel's first wrapping. tn: nki_hop.py"""
        self.wrappings += 1
        entry = self._registry.setdefault(kernel, (len(self._registry), alias_outputs_in_place))
        return {
            grid: lambda *args, grid=grid: self._call(kernel, *entry, grid, args) for grid in (1, 2)
        }

    def _call(self, kernel, number, aliases, grid, args):
        # Arguments are paired with the parameters' names, and the surplus is dropped. Whatever is
        # not itself a tensor is a constant, whose text is the key. tn: nki_hop.py, NKIHOPCaller
        names = list(inspect.signature(kernel.function).parameters)
        given = dict(zip(names, args, strict=False))
        bound = {name: given[name] for name in names}
        tensors = {name: arg for name, arg in bound.items() if isinstance(arg, Tensor)}
        constants = str(tuple(sorted(item for item in bound.items() if item[0] not in tensors)))
        self.longest_key = max(self.longest_key, len(constants))
        devices = {tensor.device for tensor in tensors.values()}
        if len(devices) != 1 or "cpu" in devices:
            raise RuntimeError(f"expected all tensors on one neuron device, got {devices}")
        name = f"{kernel.__module__.rpartition('.')[2]}.{kernel.__name__}"
        self.launched.append(name)
        arrays = [tensor._words for tensor in tensors.values()]
        try:
            if name in self.refused:
                raise KernelError("NCC_EXYZ001")
            if grid != int(os.environ.get("NEURON_LOGICAL_NC_CONFIG") or 2):
                raise KernelError("the grid must equal the logical core's size")
            program = trace(kernel, [getattr(a, "_words", a) for a in bound.values()], grid)
        except KernelError as error:
            # The key comes before the cause, and the next wait repeats the error.
            # tn: torch_neuronx/csrc/core/dispatch/NkiDispatcher.cpp
            specs = ";".join(f"int32[{array.size}]" for array in arrays)
            key = f"nki_call:{number}:{constants}:g{grid}|{specs}"
            self.stashed = RuntimeError(
                f"[NkiDispatch] Python lower_func failed for cache_key={key}: {error}"
            )
            raise self.stashed from None
        # Under this variable a launch compiles and does no more. tn: docs/environment_variables.md
        runs = os.environ.get("TORCH_NEURONX_COMPILE_ONLY") != "1"
        outputs = program.launch(arrays, runs).outputs
        if name in self.wrong:
            arrays[0][1] ^= 1 << 22
        # Without the flag, an input that is written and returned comes back in a new buffer.
        # tn: torch_neuronx/python_ops/torch_mlir/kernel.py, _generate_fx_graph
        results = [
            Tensor(self, output if aliases and self.in_place else output.copy(), *devices)
            for output in (outputs if isinstance(outputs, tuple | list) else [outputs])
        ]
        return results[0] if len(results) == 1 else tuple(results)


def fake_driver(root, *chips, given=None):
    """Write the driver's files for chips of these names. A container is `given` only some."""
    (root / "dev").mkdir(parents=True, exist_ok=True)
    for index, name in enumerate(chips):
        folder = root / f"sys/devices/virtual/neuron_device/neuron{index}/info/architecture"
        folder.mkdir(parents=True)
        (folder / "device_name").write_text(f"{name}\n")
        if given is None or index in given:
            (root / f"dev/neuron{index}").touch()


@contextmanager
def trainium(folder, **settings):
    """Act as a new process on a Trn2 machine whose files are in `folder`."""
    sdk = SDK()
    vars(sdk).update(settings)
    if not (folder / "sys").exists():
        fake_driver(folder, "Trainium2")
    with (
        pytest.MonkeyPatch.context() as patch,
        mock.patch.dict(os.environ, XDG_CACHE_HOME=str(folder / "cache")),
        mock.patch.dict(ACCELERATORS),
    ):
        ACCELERATORS.pop("neuron:0", None)
        for name, module in sdk.modules().items():
            patch.setitem(sys.modules, name, module)
        patch.setattr(discover, "ROOT", folder)
        with xp.config(device="neuron", placement="device"):
            yield sdk
