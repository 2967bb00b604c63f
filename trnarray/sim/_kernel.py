"""`nki.jit` on the model: trace a kernel once for each signature, then launch it."""

from __future__ import annotations

import functools
import gc
import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

import numpy as np

from . import _chip, _dtypes
from ._cache import ProgramCache
from ._dtypes import Data
from ._errors import as_refusal, refusal
from ._execute import Core, fresh_memory, steering
from ._memory import Memory
from ._program import RECORDER, Instruction, Recorder, walk
from ._races import Watcher
from ._schedule import Scheduler
from ._tensor import Tensor
from ._timeline import Timeline


@dataclass(frozen=True)
class Run:
    """One launch on the model.

    `outputs` is what the kernel returned, with ndarrays for tensors; without `values` their
    contents mean nothing. `seconds` is modelled time on the chip, `instructions` the number traced
    for the busier core, and `compile_seconds` an estimate of the real compiler's time.
    `spilled_bytes` counts the tiles that had to leave SBUF while they were live.
    """

    __module__ = "trnarray.sim"

    outputs: Any
    seconds: float
    instructions: int
    compile_seconds: float
    spilled_bytes: int
    _timeline: Timeline = field(repr=False)


class Kernel:
    """A function under `nki.jit`. `kernel[2]` runs it on both cores of a logical core."""

    def __init__(self, function: Callable[..., Any], cores: int = 1) -> None:
        functools.update_wrapper(self, function, updated=())
        self.function: Callable[..., Any] = getattr(function, "function", function)
        self.cores = cores

    def __getitem__(self, cores: int) -> Kernel:
        return Kernel(self.function, cores)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if RECORDER.get(None):
            return self.function(*args, **kwargs)
        bound = inspect.signature(self.function).bind(*args, **kwargs)
        bound.apply_defaults()
        return _run(self, bound.args, bound.kwargs, self.cores, values=True).outputs


def jit(fn: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Mark a function as a kernel."""
    if options:
        raise refusal(f"nki.jit: the options {sorted(options)} are removed or not modelled")
    return Kernel(fn) if fn else jit


class _CoreProgram:
    """What one core runs."""

    def __init__(
        self, function: Callable[..., Any], args: Sequence[Any], recorder: Recorder, may_spill: bool
    ) -> None:
        code = inspect.unwrap(function).__code__
        self.location = (code.co_filename, code.co_firstlineno)
        if code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS):
            raise refusal(
                "a kernel cannot be variadic: the launcher binds arguments to named parameters, "
                "and drops the rest",
                self.location,
            )
        traced = list(args)
        for position, arg in enumerate(args):
            if isinstance(arg, np.ndarray):
                dtype = _dtypes.from_numpy(arg.dtype, self.location)
                traced[position] = recorder.allocate(arg.shape or (1,), dtype, Memory.shared_hbm)
        token = RECORDER.set(recorder)
        try:
            self.result = function(*traced)
        except TypeError as error:
            raise as_refusal(error) from error.__cause__
        finally:
            RECORDER.reset(token)
        self.slots = len(recorder.allocations)
        self.shared = [a for a in recorder.allocations if a.memory is Memory.shared_hbm]
        self.private = [a for a in recorder.allocations if a.memory is Memory.private_hbm]
        self.constants = recorder.constants
        instructions = [item for item in walk(recorder.root.items) if isinstance(item, Instruction)]
        self.instructions = len(instructions)
        writes = [tensor for item in instructions for tensor in item.writes]
        self.written = {tensor.allocation for tensor in writes}
        self.scatters = any(t.indirection and t.indirection.per_row for t in writes)
        scheduler = Scheduler(may_spill)
        self.schedule = scheduler.schedule(recorder.root)
        self.spilled_bytes = scheduler.spilled_bytes
        if self.result is None:
            raise refusal("a kernel must return a tensor", self.location)
        self.steering = steering(recorder.root)
        # AWS's own tutorial returns private HBM, which only a lone core can mean.
        self._returnable = self.shared + (self.private if recorder.cores == 1 else [])

    def start(self, shared: Sequence[Data], values: bool) -> Core:
        memory: list[Any] = [None] * self.slots
        for allocation, data in zip(self.shared, shared, strict=True):
            memory[allocation.slot] = data
        for allocation in self.private:
            constant = self.constants.get(allocation)
            fresh = fresh_memory(allocation.nbytes) if constant is None else constant.copy()
            memory[allocation.slot] = fresh
        return Core(memory, None if values else self.steering)

    def outputs(self, core: Core, result: Any) -> Any:
        if isinstance(result, tuple | list):
            items = [self.outputs(core, item) for item in result]
            return items if isinstance(result, list) else tuple(items)
        if not isinstance(result, Tensor):
            return result
        if result.allocation not in self._returnable:
            raise refusal(f"a kernel returns tensors in shared_hbm, not {result}", self.location)
        return core.view(result)


@contextmanager
def _no_collection() -> Iterator[None]:
    """Tracing makes many objects and no garbage, and the collector would take half its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Program:
    """A kernel traced for given constants, argument shapes and dtypes."""

    def __init__(
        self, function: Callable[..., Any], args: Sequence[Any], cores: int, may_spill: bool
    ) -> None:
        if cores not in (1, 2):
            raise ValueError(f"a logical core has 1 or 2 physical cores, not {cores}")
        recorders = (Recorder(core, cores) for core in range(cores))
        with _no_collection():
            self.cores = [_CoreProgram(function, args, each, may_spill) for each in recorders]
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
        # Races are looked for in the first launch, and in every launch of a kernel that scatters.
        self._may_race = cores == 2

    def launch(self, arrays: Sequence[Data], values: bool) -> Run:
        """Execute on C-contiguous `arrays`, which are changed in place where they are written."""
        first = self.cores[0]
        for position in self.written.intersection(range(len(arrays))):
            others = (a for at, a in enumerate(arrays) if at != position)
            if any(np.may_share_memory(arrays[position], other) for other in others):
                raise refusal("a buffer that is written is also another argument", first.location)
        shared = [array.reshape(-1).view(np.uint8) for array in arrays]
        for allocation in first.shared[len(arrays) :]:
            nbytes = allocation.nbytes
            shared.append(fresh_memory(nbytes) if values else np.zeros(nbytes, np.uint8))
        cores = [program.start(shared, values) for program in self.cores]
        watcher = Watcher(tuple(core.shared[at] for core in self.cores) for at in self.written)
        if values and self._may_race:
            cores[0].watch, cores[1].watch = watcher.mark, watcher.check
        running = [c.run(p.schedule) for c, p in zip(cores, self.cores, strict=True)]
        with np.errstate(all="ignore"):
            while True:
                barriers = [at for at in [next(core, None) for core in running] if at]
                seconds = max(core.seconds for core in cores)
                if not barriers:
                    break
                if len(barriers) < len(cores):
                    raise refusal("only one core reaches this barrier", barriers[0].location)
                watcher.barrier()
                for core in cores:
                    core.seconds = seconds
        for mine, theirs in zip_longest(cores[0].loops, cores[-1].loops, fillvalue=(-1, None)):
            if mine[0] != theirs[0]:
                message = "the cores must make the same trips through the same device loops"
                raise refusal(message, mine[1] or theirs[1])
        if values and not any(core.scatters for core in self.cores):
            self._may_race = False
        return Run(
            first.outputs(cores[0], first.result),
            _chip.KERNEL_SECONDS + seconds,
            self.instructions,
            _chip.COMPILE_SECONDS + _chip.COMPILE_SECONDS_PER_INSTRUCTION * self.instructions,
            sum(core.spilled_bytes for core in self.cores),
            [core.trail for core in cores],
        )


_programs: ProgramCache[Program] = ProgramCache(lambda p: p.instructions * len(p.cores))


def trace(kernel: Kernel, args: Sequence[Any], cores: int) -> Program:
    """Return one of our own programs, from a cache that is bounded by instructions.

    Their tiles must fit in SBUF, since nothing is known of how well the compiler spills.
    """
    # repr tells 0.0 from -0.0 and 1 from True, which are equal as keys.
    signature = [(a.shape, a.dtype) if isinstance(a, np.ndarray) else repr(a) for a in args]
    key = (kernel.function, cores, *signature)
    return _programs.get(key, lambda: Program(kernel.function, args, cores, may_spill=False))


def run(kernel: Kernel, *args: Any, cores: int = 1, values: bool = True) -> Run:
    """Run `kernel` on the model. ndarrays become HBM tensors; other arguments are constants.

    As on the chip, a kernel that writes to an argument changes the caller's array. With
    `values=False` the launch is only timed. A broken rule raises `KernelError`.
    """
    if not isinstance(kernel, Kernel):
        raise TypeError(f"run: expected an @nki.jit kernel from sim.load(), got {kernel!r}")
    return _run(kernel, args, {}, kernel.cores if cores == 1 else cores, values)


def _run(
    kernel: Kernel, args: Sequence[Any], keywords: dict[str, Any], cores: int, values: bool
) -> Run:
    """Trace afresh: an outside kernel may take any object, or depend on a global."""

    @functools.wraps(kernel.function)
    def positional(*traced: Any) -> Any:
        named = zip(keywords, traced[len(args) :], strict=True)
        return kernel.function(*traced[: len(args)], **dict(named))

    everything = [*args, *keywords.values()]
    given = [arg for arg in everything if isinstance(arg, np.ndarray)]
    arrays = [np.asarray(arg, arg.dtype.newbyteorder("="), order="C") for arg in given]
    name = kernel.function.__name__
    if any(array.size == 0 for array in arrays):
        raise ValueError(f"run: an argument of {name} is empty, and no tensor can be")
    native = iter(arrays)
    everything = [next(native) if isinstance(arg, np.ndarray) else arg for arg in everything]
    program = Program(positional, everything, cores, may_spill=True)
    written = program.written.intersection(range(len(arrays)))
    if any(not given[position].flags.writeable for position in written):
        raise ValueError(f"run: {name} writes to a read-only array")
    result = program.launch(arrays, values)
    for position in written:
        if arrays[position] is not given[position]:
            given[position][...] = arrays[position]
    return result
