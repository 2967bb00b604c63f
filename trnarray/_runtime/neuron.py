"""The `neuron` device: torch holds the buffers, and AWS's SDK compiles and runs the kernels.

No torch operator computes anything here, because on this chip they round and fall back silently.
"""

import importlib
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .base import Bytes, Handle, Launched

INSTALL = (
    'pip install "trnarray[neuron] @ <URL of your checkout>" '
    "--extra-index-url https://pip.repos.neuron.amazonaws.com"
)


@dataclass
class NeuronRuntime:
    """Launches on `torch_device`. `find_kernel` and `wait` are the SDK's part."""

    torch: Any
    torch_device: str
    find_kernel: Callable[[str], Any]
    wait: Callable[[], object]
    is_model: bool = False

    def allocate(self, words: int) -> Handle:
        return self.torch.empty(words, dtype=self.torch.int32, device=self.torch_device)

    def upload(self, data: Bytes, words: int) -> Handle:
        # A private copy, so that the caller may change `data` while the transfer is queued.
        staged = np.empty(words, np.int32)
        staged.view(np.uint8)[: data.size] = data
        return self.torch.from_numpy(staged).to(self.torch_device)

    def download(self, handle: Handle, into: Bytes) -> None:
        into[...] = handle.cpu().numpy().view(np.uint8)[: into.size]

    def launch(
        self,
        kernel: str,
        written: Sequence[Handle],
        read: Sequence[Handle],
        constants: Sequence[Hashable],
        values: bool,
    ) -> Launched:
        outputs = self.find_kernel(kernel)[2](*written, *read, *constants)
        return Launched(outputs if isinstance(outputs, tuple | list) else (outputs,))

    def synchronize(self) -> None:
        self.wait()


def _find_kernel(name: str) -> Any:
    module, _, function = name.rpartition(".")
    return getattr(importlib.import_module(f"trnarray.kernels.{module}"), function)


def connect(index: int) -> NeuronRuntime:
    """Return the runtime of one logical core, or say what is missing."""
    try:
        torch = importlib.import_module("torch")
        importlib.import_module("torch_neuronx")
        importlib.import_module("nki.isa")
    except ImportError as error:
        raise RuntimeError(
            f"device 'neuron:{index}' needs the Neuron SDK, but {error.name} is missing. "
            f"Install it with: {INSTALL}"
        ) from error
    name = f"neuron:{index}"
    return NeuronRuntime(torch, name, _find_kernel, lambda: torch.neuron.synchronize(name))
