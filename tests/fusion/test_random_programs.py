"""Random programs give NumPy's bits, wherever their chains are cut."""

import random

import numpy as np
import pytest
from support import assert_same

import trnarray as xp
from trnarray._fusion import waiting

SHAPE = (6, 8)
WINDOWS = ["[1:, 1:]", "[:-1, :-1]", "[1:, :-1]", "[:0:-1, 1:]"]


class Writer:
    """Writes statements on the arrays `a` to `e`, the mask `m` and the export `out`."""

    def __init__(self, seed):
        self.rng = random.Random(seed)

    def name(self):
        return self.rng.choice("abcde")

    def scalar(self):
        return self.rng.choice(["0.5", "-1.25", "3", "a[2, 3]", "row", "column"])

    def term(self, view=lambda: "", depth=2, scalar=None):
        scalar = scalar or (lambda: self.rng.choice(["0.5", "-1.25", "3"]))
        if not depth or self.rng.random() < 0.2:
            return self.name() + view()
        x, y = (self.term(view, depth - 1, scalar) for _ in range(2))
        return self.rng.choice(
            [
                f"({x} + {y})",
                f"({x} - {scalar()})",
                f"({scalar()} * {x})",
                f"np.clip({x} * {y}, -9, 9)",
                f"np.where({x} > {y}, {x}, 0.25)",
                f"-{x}",
                f"{x}.astype(np.float32).astype(dtype)",
            ]
        )

    def statement(self):
        x, y, whole = self.name(), self.name(), self.term(scalar=self.scalar)

        def window():
            return self.rng.choice(WINDOWS)

        shift, axis = self.rng.randrange(-9, 9), self.rng.randrange(2)
        return self.rng.choice(
            [
                *[f"{x} = {whole}"] * 6,
                f"{x} = np.roll({whole}, {shift}, {axis}) + np.roll(np.roll({y}, 1, 0), -2, 1)",
                f"{x}[...] = np.roll({x}, {shift}, {axis}) * 0.5",
                f"{x} = np.asfortranarray({y}) * 2 + np.asfortranarray({x})",
                f"{x} += {whole}",
                f"{x} *= 0.5",
                f"{x}[...] = np.minimum({x}, {x}[:, :1] + {x}[2])",
                f"{x}[...] = {whole}",
                f"{x}{window()} = {self.term(window)}",
                f"{x}{window()} -= {self.term(window)}",
                f"t = {whole} + 1; {x}[...] = t; {y} = t",
                f"{x}[2, 3] = 7",
                f"row[...] = {y}[1] * 0.5",
                f"m = {whole} > 0.1",
                f"m[{axis}] = True",
                f"m = {x} > 0; seen.append({y}[m]); m &= {y} < 0.5; seen.append({y}[m])",
                f"for _ in range(2): t = {x} + {y}; {y} = {y} * 0.5; {x} = {y} - 1",
                f"{x}[m] = 0.75",
                f"{x}[m] *= -1",
                f"{x}[{y} > 0] += 2",
                f"{x}[m] = {self.term(lambda: '[m]')}",
                f"t = {y}[m] * 2; {x}[m] = t; {x} += 1; seen.append(t)",
                f"seen.append({y}[m] + 1)",
                f"seen.append(({whole}).max())",
                f"seen.append(({whole}).min(axis=1, keepdims=True))",
                f"{x} = {y}.copy()",
                f"{x}[...] = {y}[::-1]",
                f"seen.append(np.any({y}[m] > 0))",
                f"seen.append({whole})",
                f"seen.append({y}.tolist())",
                f"out = numpy.asarray({x})",
                "out[1:3] += 1",
                "out = numpy.zeros(4)",
                f"{x} = np.asarray(numpy.array({y}))",
                f"out = numpy.array({y}); {x} = np.asarray(out, copy=False)",
                f"for _ in range(3): {x} = 0.5 * {x} + {y}",
            ]
        )


def run(np_, lines, seed, dtype):
    rng = np.random.default_rng(seed)
    shapes = dict.fromkeys("abcde", SHAPE) | {"row": SHAPE[1:], "column": (SHAPE[0], 1)}
    scope = {name: np_.array(rng.uniform(-1, 1, n).astype(dtype)) for name, n in shapes.items()}
    scope |= {"np": np_, "numpy": np, "dtype": dtype, "seen": [], "out": np.zeros(4)}
    exec("\n".join(["m = a > 0", *lines]), scope)
    return [*scope["seen"], *(scope[name] for name in [*shapes, "m", "out"])]


def check(seed, length, dtype, monkeypatch):
    writer = Writer(seed)
    lines = [writer.statement() for _ in range(length)]
    monkeypatch.setattr(waiting, "MAX_STEPS", writer.rng.choice([2, 5, 48]))
    monkeypatch.setattr(waiting, "MAX_WAITING", writer.rng.choice([2, 64]))
    for got, want in zip(run(xp, lines, seed, dtype), run(np, lines, seed, dtype), strict=True):
        try:
            assert_same(got, want)
        except AssertionError as error:
            error.add_note("\n".join([f"seed {seed}", *lines]))
            raise


@pytest.mark.parametrize(
    ("settings", "dtype", "programs"),
    [
        ({"device": "cpu"}, np.float64, 150),
        ({"device": "sim", "placement": "auto"}, np.float64, 50),
        ({"device": "sim", "placement": "device"}, np.float32, 8),
        ({"device": "sim", "placement": "device"}, np.float64, 1),
        ({"device": "sim", "placement": "device", "values": "host"}, np.float32, 4),
    ],
    ids=["cpu", "auto", "float32", "float64", "timed"],
)
@pytest.mark.parametrize("times", [1, pytest.param(20, marks=pytest.mark.full)])
def test_a_random_program_gives_numpys_bits(
    all_wait, monkeypatch, settings, dtype, programs, times
):
    with xp.config(**settings), xp.profile() as p:
        for seed in range(programs * times):
            check(seed, 16, dtype, monkeypatch)
    assert any("+" in record.op for record in p.records)
    assert bool(p.launches) == (settings.get("placement") == "device")
