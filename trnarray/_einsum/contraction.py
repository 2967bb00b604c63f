"""Parse subscripts, and order the pairwise steps. Both depend on shapes alone."""

import functools
import math
import operator
import string
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Shape = tuple[int, ...]
Path = tuple[tuple[int, ...], ...]
Optimize = str | Path

_LETTERS = string.ascii_uppercase + string.ascii_lowercase  # NumPy's order for integer labels.
_ELLIPSIS_LABELS = "".join(map(chr, range(0x100, 0x140)))


@dataclass(frozen=True)
class Step:
    """Replaces the terms at `positions` by their contraction, which goes last."""

    positions: tuple[int, ...]
    inputs: tuple[str, ...]
    output: str


@dataclass(frozen=True, eq=False)
class Contraction:
    """An expression with a label for every axis: no ellipsis, and an explicit output.

    `terms` are the inputs without repeated labels and without the axes that only broadcast.
    """

    inputs: tuple[str, ...]
    terms: tuple[str, ...]
    output: str
    sizes: Mapping[str, int]
    steps: tuple[Step, ...]

    def shape(self, labels: Iterable[str]) -> Shape:
        """Return the lengths of these labels."""
        return tuple(self.sizes[label] for label in labels)

    def size(self, labels: Iterable[str]) -> int:
        """Return the number of elements that these labels span."""
        return math.prod(self.shape(set(labels)))

    def step_flops(self, step: Step) -> int:
        """Count a multiply-add as two operations, and a lone multiply or add as one."""
        if len(step.inputs) == 1:
            return self.size(step.inputs[0]) if set(step.inputs[0]) - set(step.output) else 0
        left, right = map(set, step.inputs)
        shared = left & right - set(step.output)
        lone_sums = sum(self.size(x) for x in (left, right) if x - shared - set(step.output))
        return lone_sums + self.size(shared | set(step.output)) * (2 if shared else 1)

    @functools.cached_property
    def flops(self) -> int:
        """The operations of all steps."""
        return sum(map(self.step_flops, self.steps))

    @property
    def path(self) -> Path:
        """The order of the steps, as NumPy and opt_einsum write it."""
        return tuple(step.positions for step in self.steps)


def split_arguments(arguments: Sequence[Any]) -> tuple[str, Sequence[Any]]:
    """Return the subscripts and operands of a call, which may be in the interleaved form."""
    if not arguments:
        raise ValueError("einsum: needs subscripts and at least one operand")
    if isinstance(arguments[0], str):
        return arguments[0], arguments[1:]

    def spelled(labels: Iterable[Any]) -> str:
        numbers = [label if label is ... else operator.index(label) for label in labels]
        if any(number is not ... and not 0 <= number < len(_LETTERS) for number in numbers):
            raise ValueError(f"einsum: labels must be from 0 to {len(_LETTERS) - 1}, not {numbers}")
        return "".join("..." if number is ... else _LETTERS[number] for number in numbers)

    operands = arguments[: len(arguments) // 2 * 2 : 2]
    output = f"->{spelled(arguments[-1])}" if len(arguments) % 2 else ""
    return ",".join(map(spelled, arguments[1::2])) + output, operands


def as_optimize(optimize: Any) -> Optimize:
    """Return NumPy's `optimize` argument as the name of a search, or as a path."""
    if isinstance(optimize, str):
        return optimize
    if isinstance(optimize, bool) or optimize is None:
        return "auto"
    if len(optimize) == 2 and isinstance(optimize[0], str) and isinstance(optimize[1], int | float):
        return optimize[0]
    return tuple(tuple(step) for step in optimize if step != "einsum_path")


def _labelled(term: str, ndim: int, what: str) -> str:
    """Return `term` with a label for each axis of its ellipsis, counted from the right."""
    before, dots, after = term.partition("...")
    if strange := set(before + after) - set(_LETTERS):
        raise ValueError(f"einsum: {min(strange)!r} in {term!r} is neither a letter nor in '...'")
    hidden = ndim - len(before + after)
    if hidden < 0 or (hidden and not dots):
        raise ValueError(f"einsum: {term!r} does not label the {ndim} axes of {what}")
    return before + _ELLIPSIS_LABELS[:hidden][::-1] + after


def _sizes(inputs: Sequence[str], shapes: Sequence[Shape]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for position, (term, shape) in enumerate(zip(inputs, shapes, strict=True)):
        for label, length in zip(term, shape, strict=True):
            known, own = sizes.get(label, 1), shape[term.index(label)]
            if length != own or (length != known and 1 not in (length, known)):
                name = repr(label) if label in _LETTERS else "an axis of '...'"
                raise ValueError(
                    f"einsum: {name} has length {length} in operand {position} of shape {shape}, "
                    f"but {own if length != own else known} elsewhere"
                )
            sizes[label] = known if length == 1 else length
    return sizes


def _output(given: str | None, inputs: Sequence[str]) -> str:
    labels = "".join(inputs)
    hidden = len(set(labels) - set(_LETTERS))
    if given is None:
        given = "..." + "".join(sorted(x for x in labels if x in _LETTERS and labels.count(x) == 1))
    output = _labelled(given, len(given.replace("...", "")) + hidden, "the output")
    for label in output:
        if output.count(label) > 1 or label not in labels:
            raise ValueError(f"einsum: the output label {label!r} is repeated, or is in no input")
    return output


def _order(terms: Sequence[str], output: str, sizes: Mapping[str, int], optimize: Optimize) -> Path:
    if isinstance(optimize, str) and len(terms) < 3:
        return (tuple(range(len(terms))),)
    import opt_einsum

    shapes = [[sizes[label] for label in term] for term in terms]
    path, _ = opt_einsum.contract_path(
        f"{','.join(terms)}->{output}", *shapes, shapes=True, optimize=optimize
    )
    return tuple(map(tuple, path))


def _steps(terms: Sequence[str], output: str, path: Path) -> tuple[Step, ...]:
    """Follow `path`, taking a step of more than two terms one pair at a time."""
    pending, steps = list(terms), []
    for group in path:
        waiting = sorted(group)
        while waiting:
            positions, waiting = tuple(waiting[:2]), waiting[2:]
            inputs = tuple(pending[at] for at in positions)
            pending = [term for at, term in enumerate(pending) if at not in positions]
            needed = set(output).union(*pending)
            kept = "".join(x for x in dict.fromkeys("".join(inputs)) if x in needed)
            steps.append(Step(positions, inputs, kept if pending else output))
            if waiting:
                waiting = [len(pending), *(at - sum(p < at for p in positions) for at in waiting)]
            pending.append(steps[-1].output)
    if len(pending) > 1:
        raise ValueError(f"einsum: the path {list(path)} leaves {len(pending)} terms")
    return tuple(steps)


@functools.lru_cache(maxsize=512)
def analyse(subscripts: str, shapes: tuple[Shape, ...], optimize: Optimize) -> Contraction:
    """Check `subscripts` against the operands' shapes, and choose the order of contraction."""
    left, arrow, right = subscripts.replace(" ", "").partition("->")
    written = left.split(",")
    if len(written) != len(shapes):
        raise ValueError(f"einsum: {subscripts!r} names {len(written)} operands, not {len(shapes)}")
    inputs = tuple(
        _labelled(term, len(shape), f"operand {position}")
        for position, (term, shape) in enumerate(zip(written, shapes, strict=True))
    )
    sizes, output = _sizes(inputs, shapes), _output(right if arrow else None, inputs)
    terms = tuple(
        "".join(dict.fromkeys(x for x, n in zip(term, shape, strict=True) if n == sizes[x]))
        for term, shape in zip(inputs, shapes, strict=True)
    )
    steps = _steps(terms, output, _order(terms, output, sizes, optimize))
    return Contraction(inputs, terms, output, sizes, steps)
