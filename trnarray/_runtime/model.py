"""The `sim` device: buffers are NumPy arrays, and the model runs the kernels."""

import weakref
from collections import deque
from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from ..sim import KernelError, _chip
from ..sim._execute import fresh_memory
from ..sim._kernel import Kernel, trace
from ..sim._loader import Loader
from .base import Bytes, Handle, Launched, Program
from .folders import PACKAGE, kernel_modules

MAX_INSTRUCTIONS = 25_000  # Per core. Beyond this the real compiler takes minutes.
_SLOW_TO_FREE_WORDS = 1 << 18


def _is_nki(module: str) -> bool:
    """Return whether a module is bound to the model. The host shares the texts with its kernels."""
    return bool({"_kernels", "_tiles"} & set(module.split("."))) and not module.endswith(".texts")


_LOADER = Loader(PACKAGE.parent, _is_nki)


def find_kernel(name: str) -> Kernel:
    """Return the kernel "module.function", bound to the model."""
    module, _, function = name.rpartition(".")
    kernel: Kernel = getattr(_LOADER.module(kernel_modules()[module]), function)
    return kernel


def kernel_names() -> list[str]:
    """Return the name of every kernel."""
    return [
        f"{short}.{name}"
        for short, module in kernel_modules().items()
        for name, value in vars(_LOADER.module(module)).items()
        if isinstance(value, Kernel)
    ]


def compile_seconds(program: Program) -> float:
    """Estimate the real compiler's time, from the instructions that a program unrolls to."""
    kernel, constants, *lengths = program
    buffers = [np.broadcast_to(np.int32(0), words) for words in lengths]
    instructions = trace(find_kernel(kernel), [*buffers, *constants], cores=2).instructions
    return _chip.COMPILE_SECONDS + _chip.COMPILE_SECONDS_PER_INSTRUCTION * instructions


class ModelRuntime:
    """Runs launches at once, and holds our own kernels to the rules of a launch."""

    is_model = True
    capacity = 24 << 30  # What one logical core of Trn2 addresses.

    def __init__(self) -> None:
        self.versions: Mapping[str, str] = {}
        self._freed: deque[Handle] = deque(maxlen=8)

    def allocate(self, words: int) -> Handle:
        return self._handle(fresh_memory(4 * words))

    def reserve(self, words: int) -> Handle:
        """Return a buffer for launches that are only timed. Its pages are not touched."""
        return self._handle(np.empty(words, np.int32))

    def _handle(self, memory: Handle) -> Handle:
        self._freed.clear()
        if memory.size < _SLOW_TO_FREE_WORDS:
            return memory
        # Unmapping is the model's work, and must not happen on the clock of whoever lets go.
        handle = np.frombuffer(memory.data, np.int32)
        weakref.finalize(handle, self._freed.append, memory).atexit = False
        return handle

    def upload(self, data: Bytes, words: int) -> Handle:
        handle = self.allocate(words)
        handle.view(np.uint8)[: data.size] = data
        return handle

    def download(self, handle: Handle, into: Bytes) -> None:
        into[...] = handle.view(np.uint8)[: into.size]

    def launch(
        self,
        kernel: str,
        written: Sequence[Handle],
        read: Sequence[Handle],
        constants: Sequence[Hashable],
        values: bool,
    ) -> Launched:
        buffers = [*written, *read]
        program = trace(find_kernel(kernel), [*buffers, *constants], cores=2)
        if program.instructions > MAX_INSTRUCTIONS:
            raise KernelError(f"{kernel} unrolls to {program.instructions} instructions per core")
        if program.written.intersection(range(len(buffers))) != set(range(len(written))):
            raise KernelError(f"{kernel} must write just the buffers that its launch declares")
        run = program.launch(buffers, values)
        outputs = run.outputs if isinstance(run.outputs, tuple) else (run.outputs,)
        if [np.shape(output) for output in outputs] != [handle.shape for handle in written]:
            raise KernelError(f"{kernel} must return the buffers that its launch writes")
        return Launched(outputs, run.seconds, run.compile_seconds, run._timeline)

    def synchronize(self) -> None:
        """Nothing is ever pending."""
