"""The `neuron` device, through the real runtime code and a stand-in for the SDK."""

import json
import os
import sys
import threading
import types
import warnings
from unittest import mock

import numpy as np
import pytest
from faults import in_child
from sdk_stand_in import fake_driver, trainium
from support import assert_same, assert_same_bits, random_bits

import trnarray as xp
from trnarray._cli.table import operations
from trnarray._runtime import device, discover
from trnarray._runtime.base import family_of
from trnarray._runtime.folders import kernels_digest
from trnarray._runtime.model import kernel_names
from trnarray._schedule import routes
from trnarray._schedule.dispatch import apply
from trnarray._schedule.op import TABLE, Op, squares
from trnarray._selftest import probes

A = np.arange(128 * 64, dtype=np.float32).reshape(128, 64)
detected_device = device.detected_device.__wrapped__


def copy(x):
    return xp.asarray(x, copy=True)


@pytest.fixture
def sdk(tmp_path, _default_settings):
    with trainium(tmp_path) as fake:
        yield fake


@pytest.fixture
def sysfs(tmp_path, monkeypatch):
    monkeypatch.setattr(discover, "ROOT", tmp_path)
    monkeypatch.setattr(device, "ACCELERATORS", {})
    kept = {k: v for k, v in os.environ.items() if "NEURON" not in k}
    monkeypatch.setattr(os, "environ", kept | {"XDG_CACHE_HOME": str(tmp_path / "cache")})
    return lambda *chips, **options: fake_driver(tmp_path, *chips, **options)


@pytest.mark.parametrize(
    ("chips", "environment", "cores"),
    [
        (0, {"NEURON_RT_VISIBLE_CORES": "0-3"}, 0),
        (1, {}, 4),
        (16, {}, 64),
        (16, {"NEURON_RT_VISIBLE_CORES": "2-5, 6"}, 5),
        (16, {"NEURON_RT_NUM_CORES": "0"}, 64),
        (16, {"NEURON_RT_NUM_CORES": "2"}, 2),
        (1, {"NEURON_LOGICAL_NC_CONFIG": "1"}, 8),
    ],
)
def test_logical_cores_are_counted_from_the_drivers_files(
    sysfs, monkeypatch, chips, environment, cores
):
    sysfs(*["Trainium2"] * chips)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert device.devices() == ("cpu", "sim", *(f"neuron:{index}" for index in range(cores)))


def test_a_container_counts_only_the_chips_that_it_was_given(sysfs):
    sysfs(*["Trainium2"] * 16, given=[3, 4])
    assert len(device.devices()) == 2 + 8


def test_a_container_without_its_chip_says_so(sysfs):
    sysfs("Trainium2", given=[])
    with pytest.warns(RuntimeWarning, match="--device=/dev/neuron0"):
        assert detected_device() == "cpu"


@pytest.mark.parametrize("listing", ["all", "0-3,6", "3-1"])
def test_a_malformed_list_of_cores_is_named(sysfs, monkeypatch, listing):
    sysfs("Trainium2")
    monkeypatch.setenv("NEURON_RT_VISIBLE_CORES", listing)
    with pytest.raises(ValueError, match="NEURON_RT_VISIBLE_CORES"):
        device.devices()


def test_without_a_chip_the_default_is_cpu_and_asking_says_what_to_install(sysfs):
    with warnings.catch_warnings(action="error"):
        assert detected_device() == "cpu"
    with pytest.raises(RuntimeError, match=r"no Trainium chip.*aws-neuronx-dkms.*pip install.*sim"):
        xp.ones(3, device="neuron")


def test_a_core_that_does_not_exist_is_refused(sysfs):
    sysfs("Trainium2")
    with pytest.raises(RuntimeError, match="4 logical cores"):
        xp.ones(3, device="neuron:4")


@pytest.mark.parametrize(
    ("chip", "pairing", "reason"),
    [
        ("Trainium3", "2", "TRNARRAY_DEVICE=neuron"),
        ("Trainium1", "2", "Trainium1.*cannot run"),
        ("Trainium2", "1", "NEURON_LOGICAL_NC_CONFIG.*cannot run"),
    ],
)
def test_a_chip_that_is_not_used_says_why(sysfs, monkeypatch, chip, pairing, reason):
    sysfs(chip)
    monkeypatch.setenv("NEURON_LOGICAL_NC_CONFIG", pairing)
    with pytest.warns(RuntimeWarning, match=reason):
        assert detected_device() == "cpu"


def held_elsewhere(index):
    raise RuntimeError("nrt_init failed")


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (None, "torch_neuronx cannot be imported.*pip.repos.neuron"),
        (types.SimpleNamespace(), "placeholder.*pip.repos.neuron"),
        (
            types.SimpleNamespace(
                synchronize=None, wrap_nki=None, get_device_properties=held_elsewhere
            ),
            "nrt_init failed.*another process",
        ),
    ],
)
def test_a_chip_that_cannot_be_used_says_why(sysfs, monkeypatch, module, message):
    sysfs("Trainium2")
    monkeypatch.setitem(sys.modules, "torch", types.SimpleNamespace())
    monkeypatch.setitem(sys.modules, "torch_neuronx", module)
    monkeypatch.setitem(sys.modules, "nki.isa", types.SimpleNamespace())
    with pytest.raises(RuntimeError, match=message):
        xp.ones(3, device="neuron")
    with pytest.warns(RuntimeWarning, match=message):
        assert detected_device() == "cpu"


def test_trn2_is_the_default(sdk):
    assert detected_device() == "neuron:0"


@pytest.mark.parametrize(
    ("environment", "cores"),
    [({}, 1), ({"NEURON_RT_NUM_CORES": "0"}, 4), ({"NEURON_RT_VISIBLE_CORES": "1-2"}, 2)],
)
def test_one_core_is_reserved_unless_the_user_chose(tmp_path, environment, cores):
    with mock.patch.dict(os.environ, environment), trainium(tmp_path) as sdk:
        assert sdk.reserved == cores


def test_the_chip_is_used_when_the_sdk_cannot_tell_its_memory(tmp_path):
    with trainium(tmp_path, total_memory=0), xp.config(placement="strict"):
        assert_same(copy(xp.asarray(A)), A)


def test_traces_are_kept_apart_for_each_state_of_the_kernels(sdk):
    assert os.environ["NKI_TRACE_CACHE_URL"].endswith(kernels_digest())


def test_a_kernel_is_wrapped_once_and_its_key_stays_short(sdk):
    x = xp.asarray(A, xp.float64)
    with xp.config(placement="strict"):
        for _ in range(3):
            xp.sin(x)
    assert sdk.wrappings == len(set(sdk.launched))
    assert sdk.longest_key < 2000


def test_a_compile_error_gives_its_cause_without_the_launchers_key(sdk):
    x, y = copy(xp.asarray(A)), copy(xp.asarray(A))
    sdk.refused.add("copy.transposed")
    with pytest.warns(RuntimeWarning, match="lower_func failed: NCC_EXYZ001") as caught:
        x[:64] = y[64:].T
    assert "nki_call" not in str(caught[0].message)


@pytest.mark.parametrize("dtype", ["bool", "float16", "int64", "float64", "complex128"])
def test_every_bit_crosses_torch(sdk, dtype):
    values = random_bits(np.random.default_rng(0), (37, 21), dtype)
    with xp.config(placement="strict"), xp.profile() as p:
        result = copy(xp.asarray(values).T)
    assert (result.device, p.launches, len(p.records)) == ("neuron:0", 1, 1)
    assert_same_bits(result, values.T)


def launches_of_a_new_process(folder):
    with trainium(folder) as sdk:
        assert_same(copy(xp.asarray(A)), A)
    return sdk.launched


def test_probes_run_first_and_once_for_each_version(tmp_path, monkeypatch):
    first = launches_of_a_new_process(tmp_path)
    assert "probe.arithmetic" in first[:-1]
    assert launches_of_a_new_process(tmp_path) == first[-1:]
    monkeypatch.setattr(xp, "__version__", "99")
    assert launches_of_a_new_process(tmp_path) == first
    monkeypatch.setattr("trnarray._runtime.neuron._version", lambda package: "99")
    assert launches_of_a_new_process(tmp_path) == first


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:40],
        lambda data: b"\xff\xfe\x00",
        lambda data: b"[]",
        lambda data: json.dumps({**json.loads(data), "failure": 3}).encode(),
        lambda data: json.dumps({**json.loads(data), "subject": {}}).encode(),
    ],
)
def test_a_damaged_record_is_ignored(tmp_path, damage):
    first = launches_of_a_new_process(tmp_path)
    for file in (tmp_path / "cache/trnarray/probes").glob("*.json"):
        file.write_bytes(damage(file.read_bytes()))
    assert launches_of_a_new_process(tmp_path) == first


def test_a_cache_that_cannot_be_written_does_no_harm(tmp_path):
    (tmp_path / "cache").write_text("not a folder")
    assert launches_of_a_new_process(tmp_path) == launches_of_a_new_process(tmp_path)


@pytest.mark.parametrize(
    ("sabotage", "reason"),
    [
        (lambda sdk: sdk.refused.add("copy.strided"), "NCC_EXYZ001"),
        (lambda sdk: sdk.wrong.add("probe.arithmetic"), "probe .* failed.*wrong answer"),
        (lambda sdk: setattr(sdk, "in_place", False), "memory.*wrong answer"),
    ],
)
def test_a_failed_probe_warns_once_and_the_host_takes_over(tmp_path, sabotage, reason):
    for is_remembered in (False, True):
        with trainium(tmp_path) as sdk:
            sabotage(sdk)
            with pytest.warns(RuntimeWarning, match=reason) as caught, xp.profile() as p:
                assert_same(copy(copy(xp.asarray(A))), A)
            assert len(caught) == 1
            assert [(r.route, "probe" in r.reason) for r in p.records] == [("host", True)] * 2
            with xp.config(placement="strict"), pytest.raises(xp.PlacementError, match=reason):
                copy(xp.asarray(A))
            # A compiler's refusal may be a passing one, so each process asks again.
            assert bool(sdk.compiled if sdk.refused else sdk.launched) == (
                bool(sdk.refused) or not is_remembered
            )


@pytest.fixture
def define():
    """Enter an operation in the table for one test. By default, its device route copies."""

    def enter(host, sample, route=routes.copied):
        return Op("new", host, route, sample=sample)

    yield enter
    del TABLE["new"]


def test_an_operation_that_answers_wrongly_is_left_to_the_host_alone(sdk, define):
    op = define(lambda x: x * 1.001, lambda make: ((make(),), {}))
    with pytest.warns(RuntimeWarning, match="new in float32.*wrong answer"), xp.profile() as p:
        assert_same(copy(apply(op, xp.asarray(A))), A * 1.001)
    assert [record.route for record in p.records] == ["host", "nki"]


def test_an_operation_without_a_probe_is_left_to_the_host(sdk, define):
    with xp.profile() as p:
        assert_same(apply(define(np.negative, None), xp.asarray(A)), -A)
    assert "no probe" in p.records[0].reason


@pytest.mark.parametrize("is_wrong", [False, True])
def test_a_family_that_the_sample_missed_is_probed_before_its_first_launch(sdk, define, is_wrong):
    def route(x):
        if x.shape[0] == probes.SIDE:
            return routes.copied(x.T).T
        return x @ xp.asarray(np.eye(64, dtype=np.float32))

    op = define(np.copy, squares(1), route)
    sdk.wrong.update(name for name in kernel_names() if is_wrong and name.startswith("matmul."))
    with (
        warnings.catch_warnings(record=True, action="always") as caught,
        xp.profile() as p,
    ):
        assert_same(apply(op, xp.asarray(A)), A)
    assert sum(name.startswith("matmul.") for name in sdk.launched) == 2 - is_wrong
    assert (p.records[0].route, len(caught)) == (("host", 1) if is_wrong else ("nki", 0))


def test_a_sample_reaches_every_family():
    """A chip never runs a family that none does, and looks long for one."""
    operations()
    families = {family_of(kernel) for kernel in kernel_names()} - {"probe"}
    assert [family for family in sorted(families) if not probes._family_probe(family)] == []
    for family in ("matvec", "wide_vector"):  # Not by way of linalg, which may not be loaded.
        assert probes._family_probe(family).run.keywords["op"].name == "matmul, by a vector"


def test_a_new_shape_that_does_not_compile_loses_nothing_and_is_not_compiled_again(sdk):
    x, bystander = copy(xp.asarray(A)), copy(xp.asarray(A))
    x[:1] = bystander[:1]
    sdk.refused.add("copy.transposed")
    sdk.compiled.clear()
    want = A.copy()
    want[:64] = A[64:].T
    with pytest.warns(RuntimeWarning, match="NCC_EXYZ001"):
        x[:64] = bystander[64:].T
        x[:64] = bystander[64:].T
    assert sdk.compiled == ["copy.transposed"]
    assert_same(copy(x), want)
    assert_same(bystander, A)


def test_a_queued_launch_that_fails_raises_when_its_result_is_read(sdk):
    x = copy(xp.asarray(A))
    xp.synchronize()
    y = copy(x)
    sdk.stashed = RuntimeError("NRT_TIMEOUT")
    for _ in range(2):
        with pytest.raises(RuntimeError, match="NRT_TIMEOUT"):
            y.tolist()
    assert_same(x, A)


def test_a_forked_child_gets_an_error_even_if_another_thread_holds_the_device(sdk):
    x, on_host = copy(xp.asarray(A)), xp.asarray(A)
    holding, done = threading.Event(), threading.Event()

    def busy():
        with x._storage.accelerator.lock:
            holding.set()
            done.wait()

    thread = threading.Thread(target=busy)
    thread.start()
    holding.wait()
    try:
        for use in (x.tolist, lambda: copy(on_host), xp.synchronize):
            assert "after a fork" in in_child(use)
        assert in_child(lambda: on_host.tolist() == A.tolist()) == "True"
    finally:
        done.set()
        thread.join()
    assert_same(x, A)
