"""The scripts in examples/unchanged print what they print under `python`."""

import json
import re
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parents[2] / "examples" / "unchanged"
NUMBER = re.compile(r"-?\d+\.?\d*(?:e[-+]?\d+)?")
# The arguments for `cpu`, where arrays must be large to be ours, and for the model.
SIZES = {
    "gray_scott": ((750, 3), (16, 2)),
    "barrier_option": ((600_000, 2), (200, 2)),
    "membrane": ((300, 1), (8, 1)),
}


@pytest.mark.parametrize(
    ("name", "device"),
    [
        *((name, "sim") for name in SIZES),
        ("gray_scott", "cpu"),
        pytest.param("barrier_option", "cpu", marks=pytest.mark.full),
        pytest.param("membrane", "cpu", marks=pytest.mark.full),
    ],
)
def test_a_script_prints_the_same(launch, tmp_path, name, device):
    program = SCRIPTS / f"{name}.py", *SIZES[name][device == "sim"]
    options = "--device", device, "--placement", "device", "--json", "totals.json"
    theirs, ours = launch(*program), launch("-m", "trnarray", "run", *options, *program)
    assert (theirs.returncode, ours.returncode) == (0, 0), ours.stderr
    assert NUMBER.sub("", ours.stdout) == NUMBER.sub("", theirs.stdout)
    numbers, expected = ([*map(float, NUMBER.findall(x.stdout))] for x in (ours, theirs))
    assert numbers == pytest.approx(expected, rel=1e-6) and expected
    totals = json.loads((tmp_path / "totals.json").read_text())
    assert totals["host_seconds"] > 0 and (totals["launches"] > 0) == (device == "sim")
