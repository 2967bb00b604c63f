"""The host's route for a chain: NumPy's own ufuncs, on blocks that stay in the cache."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._array.dtypes import DType, Values
from .._memory.reach import unbroadcast
from .._memory.residence import address
from .._schedule.threads import in_parallel, threads_for
from .chain import Chain, Shifts

Events = set[tuple[int, str]]
"""The floating-point errors that were met: the step, and NumPy's words for the kind."""
Index = tuple[Any, ...]

BLOCK_BYTES = 1 << 20
"""Of the widest value. A few such blocks stay in the caches, and each repays its calls."""


class _Schedule(NamedTuple):
    """Calls on numbered slots, which hold the inputs, the outputs and the scratch blocks.

    A call is its step, its function, the slots that it reads and writes, and whether it fills the
    block that is there.
    """

    calls: list[tuple[int, Callable[..., Any], tuple[int, ...], int, bool]]
    scratch: list[DType | None]


def _copy(x: Values, out: Values) -> None:
    out[...] = x


@functools.lru_cache(maxsize=1024)
def _schedule(chain: Chain, inputs: int) -> _Schedule:
    """Give each value a slot. A scratch block is reused once its value has been read last."""
    steps, outputs = chain.steps, {step: inputs + at for at, step in enumerate(chain.results)}
    last_use = {ref: at for at, step in enumerate(steps) for ref in step.references}
    first_scratch = inputs + len(chain.results)
    schedule, slots, free = _Schedule([], []), {ref: ref for ref in range(inputs)}, []
    for at, (form, references) in enumerate(steps):
        if _is_final_copy(chain, at):
            break
        reads = tuple(slots[ref] for ref in references)
        dying = {slots[ref] for ref in references if last_use[ref] == at}
        free += sorted(slot for slot in dying if slot >= first_scratch)
        output = outputs.get(at + _is_final_copy(chain, at + 1))
        dtype = form.dtype if form.fills else None
        slot = output if form.fills else None
        if slot is None:
            fitting = [one for one in free if _same(schedule.scratch[one - first_scratch], dtype)]
            slot = fitting[-1] if fitting else first_scratch + len(schedule.scratch)
            free.remove(slot) if fitting else schedule.scratch.append(dtype)
        slots[~at] = slot
        schedule.calls.append((at, form.host, reads, slot, form.fills))
        if output is not None and not form.fills:
            schedule.calls.append((at, _copy, (slot,), output, True))
    return schedule


def _same(first: DType | None, second: DType | None) -> bool:
    return first is second or (first is not None and second is not None and first == second)


def _is_final_copy(chain: Chain, at: int) -> bool:
    """Return whether a step only stores the one before it, which can write there itself."""
    if not at or at != len(chain.steps) - 1 or at - 1 in chain.results:
        return False
    return chain.steps[at].form.is_copy and chain.steps[at].references == (~(at - 1),)


def _blocks(shape: tuple[int, ...], elements: int) -> list[Index]:
    """Cut `shape` along one axis, with an integer for each axis before it."""
    axis = next(at for at in range(len(shape)) if math.prod(shape[at + 1 :]) <= elements)
    pieces = -(-shape[axis] * math.prod(shape[axis + 1 :]) // elements)
    step = -(-shape[axis] // pieces)
    cuts = [slice(start, min(start + step, shape[axis])) for start in range(0, shape[axis], step)]
    return list(itertools.product(*map(range, shape[:axis]), cuts))


def _rolled_block(source: Values, shifts: tuple[int, ...], index: Index) -> Values:
    """Return `numpy.roll(source, shifts)[index]`, which is a view unless it wraps around."""
    *outer, cut = index
    source = source[tuple((at - by) % n for at, by, n in zip(outer, shifts, source.shape))]  # noqa: B905
    pieces = []
    for axis, (n, by) in enumerate(zip(source.shape, shifts[len(outer) :], strict=True)):
        start, length = ((cut.start - by) % n, cut.stop - cut.start) if not axis else (-by % n, n)
        head = min(length, n - start)
        runs = [(slice(head), slice(start, start + head))]
        pieces.append(runs + [(slice(head, None), slice(length - head))] * (head < length))
    if all(len(runs) == 1 for runs in pieces):
        return source[tuple(runs[0][1] for runs in pieces)]
    block = np.empty((cut.stop - cut.start, *source.shape[1:]), source.dtype)
    for corner in itertools.product(*pieces):
        to, origin = zip(*corner, strict=True)
        block[to] = source[origin]
    return block


def _overtakes(out: Values, x: Values, is_rolled: bool) -> bool:
    """Return whether writing `out` in pieces could change an element of `x` before it is read."""
    if not np.may_share_memory(out, x):
        return False
    is_same = (address(x), x.shape, x.strides) == (address(out), out.shape, out.strides)
    return is_rolled or not is_same or x.itemsize != out.itemsize


def run(
    chain: Chain,
    inputs: Sequence[Any],
    shifts: Shifts,
    outputs: Sequence[Values],
    events: Events,
    threads: int | None = None,
) -> None:
    """Write the chain's results to `outputs`, which overtake no input."""
    shape, rolled = outputs[0].shape, dict(shifts)
    operands = [*inputs, *outputs]
    arrays = {at: x for at, x in enumerate(operands) if isinstance(x, np.ndarray) and x.ndim}
    if not rolled and all(x.shape == shape and x.flags.c_contiguous for x in arrays.values()):
        arrays, shape = {at: x.reshape(-1) for at, x in arrays.items()}, (math.prod(shape),)
    plain = [
        (at, x if x.shape == shape else np.broadcast_to(x, shape))
        for at, x in arrays.items()
        if at not in rolled
    ]
    calls, dtypes = _schedule(chain, len(inputs))
    widest = max(
        *(step.form.dtype.itemsize for step in chain.steps), *(x.itemsize for _, x in plain)
    )
    blocks = _blocks(shape, BLOCK_BYTES // widest)
    effort = outputs[0].size * sum(step.form.effort for step in chain.steps)
    parts = min(len(blocks), threads or threads_for(effort))

    def work(part: int) -> None:
        running, height = 0, None
        slots: list[Any] = operands + [None] * len(dtypes)
        with np.errstate(all="call", call=lambda kind, _: events.add((running, kind))):
            for index in blocks[len(blocks) * part // parts : len(blocks) * (part + 1) // parts]:
                for at, x in plain:
                    slots[at] = x[index]
                for at, by in shifts:
                    slots[at] = _rolled_block(arrays[at], by, index)
                if height != (block := slots[len(inputs)].shape):
                    height = block
                    slots[len(operands) :] = [
                        None if dtype is None else np.empty(block, dtype) for dtype in dtypes
                    ]
                for running, function, reads, slot, fills in calls:  # noqa: B007
                    if fills:
                        function(*[slots[at] for at in reads], out=slots[slot])
                    else:
                        slots[slot] = function(*[slots[at] for at in reads])

    in_parallel(work, parts)


def evaluate(
    *inputs: Any,
    chain: Chain,
    shifts: Shifts,
    into: Sequence[Values],
    events: Events,
    out: Values | None = None,
) -> tuple[Values, ...]:
    """Write the chain's results `into` their memory, and the last one to `out` if that is given."""
    if out is None:
        run(chain, inputs, shifts, into, events)
        return tuple(into)
    rolled = dict(shifts)
    arrays = [(at, x) for at, x in enumerate(inputs) if isinstance(x, np.ndarray)]
    overtaken = {at: unbroadcast(x) for at, x in arrays if _overtakes(out, x, at in rolled)}
    if sum(x.size for x in overtaken.values()) > out.size:
        fresh = np.empty(out.shape, out.dtype)
        run(chain, inputs, shifts, [*into, fresh], events)
        copy(fresh, out)
    else:
        copies = {at: np.broadcast_to(x.copy(), inputs[at].shape) for at, x in overtaken.items()}
        given = [copies.get(at, x) for at, x in enumerate(inputs)]
        run(chain, given, shifts, [*into, out], events)
    return tuple(into)


def copy(source: Values, target: Values) -> None:
    """Copy between arrays of one shape that do not overlap, on threads."""
    parts = threads_for(2 * source.nbytes)

    def work(part: int) -> None:
        rows = slice(len(source) * part // parts, len(source) * (part + 1) // parts)
        target[rows] = source[rows]

    in_parallel(work, parts)
