"""Compiling in real processes, which find the stand-in as their SDK."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from sdk_stand_in import fake_driver, install_for_processes, trainium
from support import assert_same

import trnarray as xp

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the SDK is for Linux")

# It loops until it has reached the chip or is warned. The host's cost is that of a large product.
LOOP = """
import json, pathlib, sys, time, warnings
import numpy as np, trnarray as xp
from trnarray._compile import processes
from trnarray._runtime import discover
from trnarray._schedule import host_costs

discover.ROOT = pathlib.Path(sys.argv[1])
host_costs.host_seconds = lambda *call: 0.5
vars(processes).update(json.loads(sys.argv[2]))
want = np.arange(300 * 300, dtype=np.float32).reshape(300, 300) % 11
shift = np.roll(np.eye(300, dtype=np.float32), 1, 0)
x, s, routes = xp.array(want), xp.array(shift), []
with warnings.catch_warnings(record=True, action="always") as caught:
    while routes.count("nki") < 2 and routes.count("warned") < 3:
        with xp.profile() as p:
            x = s @ x
        want = shift @ want
        routes.append("warned" if caught else p.records[-1].route)
        time.sleep(0.05)
assert np.array_equal(x, want)
print(json.dumps({"routes": routes, "warnings": [str(w.message) for w in caught]}))
"""
KERNEL = "matmul.matmul"


def is_alive(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def soon(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class Machine:
    def __init__(self, folder):
        self.folder, self.started = folder, []
        self.environment = install_for_processes(folder)
        fake_driver(folder, "Trainium2")

    def order(self, **orders):
        (self.folder / "orders.json").write_text(json.dumps(orders))

    def start(self, *arguments, **variables):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command, environment = [sys.executable, *arguments], self.environment | variables
        self.started.append(subprocess.Popen(command, env=environment, cwd=self.folder, **pipes))
        return self.started[-1]

    def loop(self, placement="auto", **limits):
        return self.start("-c", LOOP, self.folder, json.dumps(limits), TRNARRAY_PLACEMENT=placement)

    def events(self, kind):
        lines = (
            (self.folder / "log").read_text().splitlines() if (self.folder / "log").exists() else []
        )
        return [event for event in map(json.loads, lines) if event["event"] == kind]

    def assert_nothing_is_left(self):
        processes = [event["pid"] for event in self.events("start")]
        processes += [event["child"] for event in self.events("compiler")]
        soon(lambda: not any(map(is_alive, processes)))
        soon(lambda: not list((self.folder / "tmp").iterdir()))


@pytest.fixture
def machine(tmp_path):
    yield (machine := Machine(tmp_path))
    for process in machine.started:
        with process:
            process.kill()


def result(process):
    out, err = process.communicate(timeout=240)
    assert process.returncode == 0, err
    return json.loads(out)


def test_two_runs_at_once_move_to_the_chip_and_a_third_compiles_nothing(machine):
    scripts = [machine.loop(), machine.loop()]
    for found in map(result, scripts):
        assert (found["routes"][0], found["routes"][-1], found["warnings"]) == ("host", "nki", [])
    compiles = machine.events("compile")
    assert all(event["only"] for event in compiles)
    assert len(compiles) == len(list(machine.folder.rglob("*.neff")))
    reserving = {event["pid"] for event in machine.events("start") if event["reserves"]}
    assert reserving == {script.pid for script in scripts}
    assert result(machine.loop())["routes"] == ["nki", "nki"]
    assert machine.events("compile") == compiles
    machine.assert_nothing_is_left()


@pytest.mark.parametrize(
    ("fault", "limits", "cause"),
    [
        ("dies", {}, "killed by signal 9"),
        pytest.param("swells", {"WORKER_BYTES": 350 << 20}, "of memory", marks=pytest.mark.full),
        pytest.param("hangs", {"LONGEST_SECONDS": 20}, "no answer in 20 s", marks=pytest.mark.full),
    ],
)
def test_a_compiler_that_fails_is_reported_once_and_the_host_goes_on(machine, fault, limits, cause):
    machine.order(faults={KERNEL: fault})
    found = result(machine.loop(**limits))
    assert "nki" not in found["routes"]
    assert [cause in warning and KERNEL in warning for warning in found["warnings"]] == [True]
    machine.assert_nothing_is_left()
    verdicts = (machine.folder / "cache/trnarray/probes").glob("*.json")
    assert not any(json.loads(file.read_text())["failure"] for file in verdicts)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_script_that_waits_says_so_and_takes_its_compilers_with_it(machine, ending):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    machine.order(faults={KERNEL: "hangs"})
    script = machine.loop(placement="strict")
    soon(lambda: machine.events("compiler"))
    script.send_signal(ending)
    _, err = script.communicate(timeout=60)
    assert "trnarray: compiling, 0 of" in err
    assert ("KeyboardInterrupt" in err) == (ending == signal.SIGINT)
    machine.assert_nothing_is_left()


SCRIPT = """
import sys, numpy as np
a = np.ones((600, 600), np.float32)
print(sys.argv[1], (a @ a).shape)
"""


def test_compile_runs_a_script_without_a_chip_and_leaves_its_programs(machine):
    (machine.folder / "script.py").write_text(SCRIPT)
    arguments = ["--placement", "device", "script.py", "ran"]
    ahead = machine.start("-m", "trnarray", "compile", *arguments)
    out, err = ahead.communicate(timeout=240)
    assert (ahead.returncode, out) == (0, "ran (600, 600)\n"), err
    compiles = machine.events("compile")
    assert f"{len(compiles)} programs are ready" in err
    assert not any(event["reserves"] for event in machine.events("start"))
    machine.assert_nothing_is_left()
    with trainium(machine.folder) as sdk:
        a = xp.ones((600, 600), xp.float32)
        a @ a
    assert KERNEL in sdk.launched
    assert not sdk.compiled


def compiled_by_a_new_process(folder):
    with trainium(folder) as sdk, xp.config(placement="strict"):
        assert_same(xp.array(xp.asarray(np.eye(9)), copy=True), np.eye(9))
    return sdk.compiled


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("*.neff", lambda file: file.write_bytes(file.read_bytes()[:9])),
        ("*.neff", Path.unlink),
        ("*.json", lambda file: file.write_bytes(b"\xff[")),
        ("*.json", lambda file: file.write_text('{"files": [1]}')),
    ],
)
def test_a_damaged_cache_costs_only_time(tmp_path, pattern, damage):
    compiled_by_a_new_process(tmp_path)
    for file in (tmp_path / "cache/trnarray/programs").rglob(pattern):
        damage(file)
    assert len(compiled_by_a_new_process(tmp_path)) == 1
    assert not compiled_by_a_new_process(tmp_path)


def test_a_cache_that_cannot_be_written_is_still_read(tmp_path, monkeypatch):
    def refused(**where):
        raise PermissionError

    compiled_by_a_new_process(tmp_path)
    before = set((tmp_path / "cache/trnarray/programs").rglob("*"))
    monkeypatch.setattr("tempfile.TemporaryFile", refused)  # Permissions do not stop root.
    assert not compiled_by_a_new_process(tmp_path)
    with trainium(tmp_path) as sdk, xp.config(placement="strict"):
        assert_same(xp.array(xp.asarray(np.eye(99)), copy=True), np.eye(99))
    assert sdk.compiled
    assert set((tmp_path / "cache/trnarray/programs").rglob("*")) == before


def test_other_compiler_flags_have_other_programs(tmp_path, monkeypatch):
    first = compiled_by_a_new_process(tmp_path)
    monkeypatch.setenv("NEURON_CC_FLAGS", "-O2")
    assert compiled_by_a_new_process(tmp_path) == first


def test_a_disabled_cache_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_NEURONX_NEFF_DISABLE_CACHE", "1")
    with pytest.raises(RuntimeError, match="DISABLE_CACHE"), trainium(tmp_path):
        pass
