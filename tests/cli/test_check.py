"""`python -m trnarray check`."""

import argparse
import json
import os
import sys

import numpy as np
import pytest
from sdk_stand_in import trainium

import trnarray as xp
from trnarray._cli import check
from trnarray._schedule import routes
from trnarray._schedule.op import TABLE, Op, squares
from trnarray._selftest.assumptions import ASSUMPTIONS


@pytest.fixture
def run(tmp_path):
    """Run the command, and return its exit status and its report."""

    def command(*argv):
        parser, file = argparse.ArgumentParser(), tmp_path / "report.json"
        check.add_arguments(parser)
        status = check.main(parser.parse_args(["--json", str(file), *argv]))
        return status, json.loads(file.read_text()) if file.exists() else None

    return command


def failures(report):
    return [row for row in report["probes"] if row["result"] == "FAILED"]


def test_the_model_passes_with_writes_in_place_first(run, capsys):
    status, report = run("copy")
    names = [row["name"] for row in report["probes"]]
    assert (status, report["device"], report["complete"]) == (0, "sim", True)
    assert names[0] == "writes are in place"
    assert names[: len(ASSUMPTIONS)] == list(ASSUMPTIONS)
    assert "copy in complex128" in names
    assert all(row["modelled_seconds"] > 0 and row["families"] for row in report["probes"])
    assert f"{len(names)} passed, 0 failed" in capsys.readouterr().out


@pytest.mark.full
def test_every_operation_passes_and_every_family_is_reached(run):
    status, report = run()
    assert (status, [row for row in report["probes"] if row["result"] != "ok"]) == (0, [])
    reached = {family for row in report["probes"] for family in row["families"]}
    assert {kernel.rpartition(".")[0] for kernel in report["unreached"]} <= reached


def test_a_dtype_that_scipy_refuses_is_passed_over(run):
    status, report = run("ndimage.minimum_filter")
    names = [row["name"] for row in report["probes"]]
    assert (status, "ndimage.minimum_filter in float32" in names) == (0, True)
    assert "ndimage.minimum_filter in float16" not in names


def test_a_new_operation_is_covered_by_its_table_entry(run):
    Op("new", np.transpose, routes.copied, sample=squares(1))
    try:
        status, report = run("new")
    finally:
        del TABLE["new"]
    assert status == 1
    assert failures(report)[0]["name"] == "new in float32"
    assert failures(report)[0]["families"] == ["copy"]


def test_on_a_chip_it_times_beside_the_model_and_renews_the_verdicts(run, tmp_path):
    with trainium(tmp_path) as sdk:
        sdk.refused.add("copy.transposed")
        status, report = run("copy")
    assert (status, report["device"]) == (1, "neuron:0")
    assert ["NCC_EXYZ001" in row["detail"] for row in failures(report)] == [True]
    assert {"torch", "neuronx-cc", "nki", "driver", "trnarray"} <= set(report["versions"])
    with trainium(tmp_path):
        status, report = run("copy")
    assert status == 0
    assert all(row["seconds"] > 0 and row["modelled_seconds"] > 0 for row in report["probes"])
    with trainium(tmp_path) as sdk, xp.config(placement="strict"):
        xp.asarray(xp.asarray([1.0]), copy=True)
    assert len(sdk.launched) == 1


def test_compile_only_puts_each_program_through_the_sdk_once(run, tmp_path):
    with trainium(tmp_path) as sdk:
        sdk.refused.add("copy.transposed")
        status, report = run("--compile-only", "copy")
    assert (status, sdk.launched) == (1, [])
    assert [row["families"] for row in report["probes"]] == [[name] for name in sdk.compiled]
    assert [row["families"] for row in failures(report)] == [["copy.transposed"]]
    assert not (tmp_path / "cache/trnarray/probes").exists()


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["--compile-only"], "pip install"),
        (["--device", "gpu"], "unknown device"),
        (["nonsense"], "no kernel computes 'nonsense'"),
        (["--json", "/no/such/folder/report.json"], "No such file"),
    ],
)
def test_a_check_that_cannot_run_says_why(run, capsys, monkeypatch, tmp_path, argv, message):
    monkeypatch.setattr(os, "environ", {**os.environ, "XDG_CACHE_HOME": str(tmp_path)})
    monkeypatch.setitem(sys.modules, "torch", None)
    assert run(*argv) == (2, None)
    assert message in capsys.readouterr().err


def test_refit_writes_this_machines_costs(run, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("trnarray._cli.fit._SIDES", (16, 32))
    file = tmp_path / "costs.json"
    assert run("--refit", str(file), "copy") == (0, None)
    assert [work for work, _ in json.loads(file.read_text())["copy"]["float32"]] == [256, 1024]
    assert f"TRNARRAY_HOST_COSTS={file}" in capsys.readouterr().out
