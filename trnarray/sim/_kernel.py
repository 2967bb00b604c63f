"""`nki.jit` on the model: trace a kernel once for each signature, then launch it."""

from __future__ import annotations

import functools
import inspect
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _chip, _dtypes
from ._dtypes import Data
from ._errors import refusal
from ._execute import Core, fresh_memory, steering
from ._program import RECORDER, Instruction, Recorder, walk
from ._schedule import schedule
from ._tensor import Memory, Tensor

_CACHED_INSTRUCTIONS = 500_000


@dataclass(frozen=True)
class Run:
    """One launch on the model.

    `outputs` is what the kernel returned, with ndarrays for tensors; without `values` their
    contents mean nothing. `seconds` is modelled time on the chip, `instructions` the number traced
    for the busier core, and `compile_seconds` an estimate of the real compiler's time.
    """

    __module__ = "trnarray.sim"

    outputs: Any
    seconds: float
    instructions: int
    compile_seconds: float


class Kernel:
    """A function under `nki.jit`. `kernel[2]` runs it on both cores of a logical core."""

    def __init__(self, function: Callable[..., Any], cores: int = 1) -> None:
        self.function = function
        self.cores = cores
        functools.update_wrapper(self, function)

    def __getitem__(self, cores: int) -> Kernel:
        return Kernel(self.function, cores)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if RECORDER.get(None):
            return self.function(*args, **kwargs)
        bound = inspect.signature(self.function).bind(*args, **kwargs)
        bound.apply_defaults()
        return run(self, *bound.args, cores=self.cores).outputs


def jit(function: Callable[..., Any] | None = None) -> Any:
    """Mark a function as a kernel."""
    return Kernel(function) if function else jit


class _CoreProgram:
    """What one core runs."""

    def __init__(
        self, function: Callable[..., Any], args: Sequence[Any], core: int, cores: int
    ) -> None:
        recorder = Recorder(core, cores)
        traced = [
            recorder.allocate(arg.shape or (1,), _dtypes.from_numpy(arg.dtype), Memory.shared_hbm)
            if isinstance(arg, np.ndarray)
            else arg
            for arg in args
        ]
        token = RECORDER.set(recorder)
        try:
            self.result = function(*traced)
        finally:
            RECORDER.reset(token)
        code = function.__code__
        self.location = (code.co_filename, code.co_firstlineno)
        self.slots = len(recorder.allocations)
        self.shared = [a for a in recorder.allocations if a.memory is Memory.shared_hbm]
        self.private = [a for a in recorder.allocations if a.memory is Memory.private_hbm]
        instructions = [item for item in walk(recorder.root) if isinstance(item, Instruction)]
        self.instructions = len(instructions)
        self.written = {t.allocation for item in instructions for t in item.writes}
        self.schedule = schedule(recorder.root)
        self.steering = steering(recorder.root)

    def start(self, shared: Sequence[Data], values: bool) -> Core:
        memory: list[Any] = [None] * self.slots
        for allocation, data in zip(self.shared, shared, strict=True):
            memory[allocation.slot] = data
        for allocation in self.private:
            memory[allocation.slot] = fresh_memory(allocation.nbytes)
        return Core(memory, None if values else self.steering)

    def outputs(self, core: Core, result: Any) -> Any:
        if isinstance(result, tuple | list):
            return type(result)(self.outputs(core, item) for item in result)
        if not isinstance(result, Tensor):
            return result
        if result.buffer is not Memory.shared_hbm:
            raise refusal(f"a kernel returns tensors in shared_hbm, not {result}", self.location)
        return core.view(result, self.location)


class Program:
    """A kernel traced for given constants, argument shapes and dtypes."""

    def __init__(self, function: Callable[..., Any], args: Sequence[Any], cores: int) -> None:
        if cores not in (1, 2):
            raise ValueError(f"a logical core has 1 or 2 physical cores, not {cores}")
        self.cores = [_CoreProgram(function, args, core, cores) for core in range(cores)]
        first = self.cores[0]
        if len({tuple(a.nbytes for a in core.shared) for core in self.cores}) > 1:
            raise refusal("the cores allocate different shared_hbm tensors", first.location)
        self.instructions = max(core.instructions for core in self.cores)
        self.written = frozenset(
            position
            for core in self.cores
            for position, allocation in enumerate(core.shared)
            if allocation in core.written
        )
        """Positions, among the array arguments and then new HBM tensors, that are written."""

    def launch(self, arrays: Sequence[Data], values: bool) -> Run:
        """Execute on C-contiguous `arrays`, which are changed in place where they are written."""
        first = self.cores[0]
        for position in self.written.intersection(range(len(arrays))):
            others = (a for at, a in enumerate(arrays) if at != position)
            if any(np.may_share_memory(arrays[position], other) for other in others):
                raise refusal("a buffer that is written is also another argument", first.location)
        shared = [array.reshape(-1).view(np.uint8) for array in arrays]
        shared += [fresh_memory(allocation.nbytes) for allocation in first.shared[len(arrays) :]]
        cores = [program.start(shared, values) for program in self.cores]
        running = [c.run(p.schedule) for c, p in zip(cores, self.cores, strict=True)]
        with np.errstate(all="ignore"):
            while True:
                barriers = [at for at in [next(core, None) for core in running] if at]
                seconds = max(core.seconds for core in cores)
                if not barriers:
                    break
                if len(barriers) < len(cores):
                    raise refusal("only one core reaches this barrier", barriers[0])
                for core in cores:
                    core.seconds = seconds
        return Run(
            first.outputs(cores[0], first.result),
            _chip.KERNEL_SECONDS + seconds,
            self.instructions,
            _chip.COMPILE_SECONDS + _chip.COMPILE_SECONDS_PER_INSTRUCTION * self.instructions,
        )


_programs: OrderedDict[Hashable, Program] = OrderedDict()
_lock = threading.Lock()


def trace(kernel: Kernel, args: Sequence[Any], cores: int) -> Program:
    """Return the program for these arguments, from a cache that is bounded by instructions."""
    # repr tells 0.0 from -0.0 and 1 from True, which are equal as keys.
    signature = [(a.shape, a.dtype) if isinstance(a, np.ndarray) else repr(a) for a in args]
    key = (kernel.function, cores, *signature)
    with _lock:
        if key not in _programs:
            _programs[key] = Program(kernel.function, args, cores)
            total = sum(program.instructions * len(program.cores) for program in _programs.values())
            while total > _CACHED_INSTRUCTIONS and len(_programs) > 1:
                _, oldest = _programs.popitem(last=False)
                total -= oldest.instructions * len(oldest.cores)
        _programs.move_to_end(key)
        return _programs[key]


def run(kernel: Kernel, *args: Any, cores: int = 1, values: bool = True) -> Run:
    """Run `kernel` on the model. ndarrays become HBM tensors; other arguments are constants.

    As on the chip, a kernel that writes to an argument changes the caller's array. With
    `values=False` the launch is only timed. A broken rule raises `KernelError`.
    """
    if not isinstance(kernel, Kernel):
        raise TypeError(f"run: expected an @nki.jit kernel from sim.load(), got {kernel!r}")
    given = [arg for arg in args if isinstance(arg, np.ndarray)]
    arrays = [np.asarray(arg, arg.dtype.newbyteorder("="), order="C") for arg in given]
    native = iter(arrays)
    args = tuple(next(native) if isinstance(arg, np.ndarray) else arg for arg in args)
    program = trace(kernel, args, max(cores, kernel.cores))
    written = program.written.intersection(range(len(arrays)))
    if any(not given[position].flags.writeable for position in written):
        raise ValueError(f"run: {kernel.function.__name__} writes to a read-only array")
    result = program.launch(arrays, values)
    for position in written:
        if arrays[position] is not given[position]:
            given[position][...] = arrays[position]
    return result
