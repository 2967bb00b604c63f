"""Turn a graph of lanes into a list of instructions, which is plain data.

Common parts are computed once, unused parts are dropped, and two operations that one instruction
can do are fused. Each still rounds on its own, so fusing changes no bit.
"""

from __future__ import annotations

import functools
import math
import operator
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from .graph import BIT_OPERATORS, Flag, Lane, Node

Ref = tuple[int, str]
"""A slot, and the dtype that it is read as. The inputs fill the first slots."""

_CYCLES = {"reciprocal": 8.0, "rsqrt": 3.3, "word_add": 5.3, "word_multiply": 5.3}
_WAIT = 0.1  # For a step of the Scalar Engine, on average: other steps fill most of its time.
_MANY = 8
_WORDS = ("int32", "uint32")
ACTIVATIONS = ("abs", "sign")
"""Functions of the Scalar Engine. Their second operand is a constant that is added first."""
_OWN_KINDS = frozenset(["constant", "convert", "widen", "select", *ACTIVATIONS, *_CYCLES])


class Step(NamedTuple):
    """One instruction. Each of `stages` is an operator, and whether its operands are swapped."""

    kind: str
    slot: int
    dtype: str
    operands: tuple[Any, ...]
    stages: tuple[tuple[str, bool], ...] = ()
    casts: bool = False  # Whether writing the result rounds it, so that nothing can follow.
    is_moderate: bool = False  # Whether `graph.moderate` holds for every stage.


class Program(NamedTuple):
    """`prologue` computes the uniform values, once, and `steps` those of each tile."""

    prologue: Sequence[Step]
    steps: Sequence[Step]
    outputs: Sequence[Ref]


def _reachable(outputs: Sequence[Lane]) -> list[Node]:
    found: set[Node] = set()
    pending = [lane.node for lane in outputs]
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            pending.extend(x.node for x in node.args if isinstance(x, Lane))
    return sorted(found, key=operator.attrgetter("serial"))


def outside(outputs: Sequence[Lane]) -> Flag | None:
    """Return where any of `outputs` is wrong, if `graph.unless` has marked that it may be."""
    flags = {n.args[1].node: n.args[1] for n in _reachable(outputs) if n.op == "guard"}
    return functools.reduce(operator.or_, flags.values()) if flags else None


def slots_read(step: Step) -> list[int]:
    """Return the slots among the operands of `step`."""
    return [x[0] for x in step.operands if not isinstance(x, int | float)]


def _instruction(node: Node, slot: int, operands: tuple[Any, ...], uniform: set[int]) -> Step:
    if node.op in _OWN_KINDS:
        return Step("convert" if node.op == "widen" else node.op, slot, node.dtype, operands)

    def is_scalar(x: Any) -> bool:
        if not isinstance(x, tuple):
            return True
        return x[0] in uniform and (node.op in BIT_OPERATORS or x[1] == "float32")

    a, b = operands
    if not (is_scalar(a) or is_scalar(b)):
        return Step("tensor", slot, node.dtype, (a, b), ((node.op, False),))
    swapped = not (isinstance(a, tuple) and is_scalar(b))
    operands, stages = (b, a) if swapped else (a, b), ((node.op, swapped),)
    return Step("scalar", slot, node.dtype, operands, stages, is_moderate=node.is_moderate)


def _fused(first: Step, second: Step, position: int) -> Step | None:
    """Return one instruction for `second` and `first`, which makes its operand `position`."""
    if not first.stages or first.casts or second.operands[position][1] != first.dtype:
        return None
    bitwise = first.stages[0][0] in BIT_OPERATORS
    if second.kind == "convert":
        cast = first._replace(slot=second.slot, dtype=second.dtype, casts=True)
        return None if bitwise else cast
    if first.kind != "scalar" or len(first.stages) != 1 or len(second.stages) != 1:
        return None
    op, swapped = second.stages[0]
    if bitwise != (op in BIT_OPERATORS) or (bitwise if second.kind == "tensor" else position):
        return None
    return second._replace(
        kind="scalar" if second.kind == "scalar" else "scalar_tensor",
        operands=(*first.operands, second.operands[1 - position]),
        stages=(*first.stages, (op, swapped or position == 1)),
        is_moderate=first.is_moderate and second.is_moderate,
    )


def _put_off(steps: Sequence[Step]) -> list[Step]:
    """Move each step down to its first reader, where that leaves fewer tiles live.

    It does if the operands live that long in any case, or if many steps come from a single one.
    """
    reads = [slots_read(step) for step in steps]
    made = {step.slot for step in steps}
    last = {slot: at for at, read in enumerate(reads) for slot in read if slot in made}
    alone = Counter(read[0] for read in reads if len(read) == 1)
    places, first = list(range(len(steps))), dict[int, int]()
    for at in reversed(places):
        place = first.get(steps[at].slot, at)
        is_one_of_many = len(reads[at]) == 1 and alone[reads[at][0]] > _MANY
        if is_one_of_many or all(last.get(slot, place) >= place for slot in reads[at]):
            places[at] = place
        for slot in reads[at]:
            first[slot] = min(first.get(slot, places[at]), places[at])
    return [steps[at] for at in sorted(range(len(steps)), key=places.__getitem__)]


def assemble(outputs: Sequence[Lane], inputs: int) -> Program:
    """Return the instructions that compute `outputs` from so many `graph.argument`s."""
    slots: dict[Node, int] = {}
    known: dict[str, int] = {}
    steps: dict[int, Step] = {}
    uniform: set[int] = set()
    for node in _reachable(outputs):
        if node.op == "input":
            slot = node.args[0]
        elif node.op == "guard":
            slots[node] = slots[node.args[0].node]
            continue
        else:
            args = tuple((slots[x.node], x.dtype) if isinstance(x, Lane) else x for x in node.args)
            slot = known.setdefault(repr((node.op, node.dtype, args)), inputs + len(known))
            steps[slot] = _instruction(node, slot, args, uniform)
        slots[node] = slot
        if node.uniform:
            uniform.add(slot)

    results = [(slots[lane.node], lane.dtype) for lane in outputs]
    uses = Counter(slot for slot, _ in results)
    for slot in reversed(list(steps)):
        if uses[slot]:
            uses.update(slots_read(steps[slot]))
        else:
            del steps[slot]
    for slot, step in list(steps.items()):
        for position, x in enumerate(step.operands):
            first = steps.get(x[0]) if isinstance(x, tuple) else None
            if first is None or (x[0] in uniform) != (slot in uniform):
                continue
            # An operation with a scalar is free inside another, so each of its users repeats it.
            repeats = first.kind == "scalar" and len(first.stages) == 1 and not as_affine(step)
            if (uses[x[0]] == 1 or repeats) and (both := _fused(first, step, position)):
                if as_affine(first) and as_affine(step) and not as_affine(both):
                    continue
                steps[slot] = both
                uses[x[0]] -= 1
                if uses[x[0]]:
                    uses.update(slots_read(first))
                else:
                    del steps[x[0]]
                break
    return Program(
        [step for step in steps.values() if step.slot in uniform],
        _put_off([step for step in steps.values() if step.slot not in uniform]),
        results,
    )


def _is_exact(step: Step, scale: Any) -> bool:
    """Return whether a step's product cannot round: by a power of two, or as bits of a float."""
    if not isinstance(scale, float):
        return False
    return abs(math.frexp(scale)[0]) == 0.5 or (step.dtype == "uint32" and not scale % (1 << 23))


def as_affine(step: Step) -> tuple[Any, Any] | None:
    """Return the scale and bias with which the Scalar Engine gives the same bits, if it can.

    It rounds only once and flushes subnormals. Neither shows in an integer result or a moderate
    one, as long as a product that is added to is exact, and `Float.loosely` allows both. Each of
    the two is a constant or a column, and the bias may be None.
    """
    loose = step.dtype == "float32" and step.casts
    is_safe = loose or step.dtype in _WORDS or (step.is_moderate and step.dtype == "float32")
    if step.kind not in ("scalar", "convert") or not is_safe:
        return None
    scale: Any = 1.0
    bias: Any = None
    for at, ((op, swapped), value) in enumerate(zip(step.stages, step.operands[1:], strict=True)):
        if isinstance(value, int | float):
            if not abs(value := float(value)) < 2.0**126:
                return None
        elif not (step.is_moderate or step.operands[0][1] in _WORDS):
            return None
        if op == "multiply" and not at:
            scale = value
        elif bias is not None or not (loose or _is_exact(step, scale)):
            return None
        elif op == "add":
            bias = value
        elif op == "subtract" and isinstance(scale if swapped else value, float):
            scale, bias = (-scale, value) if swapped else (scale, -value)
        else:
            return None
    return scale, bias


def on_scalar(step: Step) -> bool:
    """Return whether the Scalar Engine takes a step of a wide tile."""
    return step.kind in ACTIVATIONS or as_affine(step) is not None


def last_uses(program: Program) -> dict[int, int]:
    """Return the index of the last step that reads each slot. Outputs outlive every step."""
    last = {slot: index for index, step in enumerate(program.steps) for slot in slots_read(step)}
    return last | {x[0]: len(program.steps) for x in program.outputs}


def cycles(program: Program) -> float:
    """Estimate the Vector Engine cycles for each element of a partition, its waits included."""
    return sum(_WAIT if on_scalar(step) else _CYCLES.get(step.kind, 1.0) for step in program.steps)


def live_tiles(program: Program) -> int:
    """Return the most temporary tiles that are needed at once."""
    last, made = last_uses(program), {step.slot for step in program.steps}
    ends = Counter(index for slot, index in last.items() if slot in made)
    live = most = 0
    for index in range(len(program.steps)):
        most = max(most, live + 1)
        live += 1 - ends[index]
    return most
