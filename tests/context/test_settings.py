"""Settings, profiles and the command line."""

import asyncio
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import resident

import trnarray as xp


def python(*arguments, **environment):
    clean = {name: value for name, value in os.environ.items() if "TRNARRAY" not in name}
    return subprocess.run(
        [sys.executable, *arguments], env=clean | environment, capture_output=True, text=True
    )


def default_device():
    return xp.zeros(1).device


def test_config_nests_and_is_undone_after_an_error():
    with xp.config(device="sim"):
        with pytest.raises(KeyError), xp.config(device="cpu"):
            assert default_device() == "cpu"
            raise KeyError
        with xp.config(placement="host"):
            assert default_device() == "sim"
    assert default_device() == "cpu"


def test_config_is_private_to_a_task():
    async def task(device):
        with xp.config(device=device):
            await asyncio.sleep(0)
            return default_device()

    async def both():
        return await asyncio.gather(task("sim"), task("cpu"))

    assert asyncio.run(both()) == ["sim", "cpu"]


def test_config_is_private_to_a_thread():
    def enter():
        block = xp.config(device="sim")
        block.__enter__()
        return block, default_device()

    with ThreadPoolExecutor(1) as pool:
        block, device = pool.submit(enter).result()
        assert (device, default_device()) == ("sim", "cpu")
        pool.submit(block.__exit__, None, None, None).result()


def test_set_config_reaches_every_thread_and_outranks_the_environment():
    code = (
        "import threading, trnarray as xp; print(xp.ones(1).device); xp.set_config(device='cpu');"
        "threading.Thread(target=lambda: print(xp.ones(1).device)).start()"
    )
    assert python("-c", code, TRNARRAY_DEVICE="sim").stdout.split() == ["sim", "cpu"]


@pytest.mark.parametrize("name", ["device", "placement", "precision", "values"])
def test_a_bad_setting_is_named(name):
    with pytest.raises(ValueError, match=f"{name}.*'gpu'|'gpu'.*{name}"):
        xp.set_config(**{name: "gpu"})


def test_results_that_were_only_timed_cannot_be_read(strict):
    a = resident(np.ones((200, 200), np.float32))
    with xp.config(values=False), xp.profile() as p:
        timed = a @ a
    assert p.kernel_seconds > 0
    for result in (timed, timed @ a):
        with pytest.raises(RuntimeError, match="values=False"):
            np.asarray(result)
    assert float((a @ a)[0, 0]) == 200


def test_a_profile_says_where_and_why(auto):
    big, small = xp.ones((256, 256), xp.float32), xp.ones(3)
    with xp.profile() as outer:
        xp.sort_complex(small)
        with xp.profile() as inner, xp.config(placement="strict"):
            np.asarray(big @ big)
    assert [record.route for record in outer.records] == ["host", "nki"]
    assert inner.records == outer.records[1:]
    assert (inner.launches, inner.programs, inner.bytes_to_host) == (1, 1, big.nbytes)
    assert 0 < inner.kernel_seconds < inner.modelled_seconds < outer.modelled_seconds
    assert all(
        word in str(outer) for word in ("sort", "no kernel", "test_settings.py:", "modelled")
    )


def test_the_cpu_records_host_work():
    x = xp.ones(3)
    with xp.config(placement="strict"), xp.profile() as p:
        x + x
    assert [(record.route, p.launches) for record in p.records] == [("host", 0)]


def test_importing_loads_no_heavy_package():
    code = "import sys, trnarray; print(*{m.split('.')[0] for m in sys.modules})"
    loaded = set(python("-c", code).stdout.split())
    assert "trnarray" in loaded
    assert not loaded & {"scipy", "torch", "jax", "dask", "nki"}


def test_work_on_the_cpu_loads_no_kernel():
    code = "import sys, trnarray as xp; x = xp.eye(3); xp.exp(x @ x).sum(); print(*sys.modules)"
    loaded = python("-c", code).stdout.split()
    assert "trnarray._ops.matmul.operations" in loaded
    assert not [
        name
        for name in loaded
        if name.startswith(("trnarray._tiles", "trnarray._numbers", "trnarray.sim"))
    ]


def test_the_command_line_prints_versions_devices_and_settings():
    text = python("-m", "trnarray", TRNARRAY_PLACEMENT="strict").stdout
    assert all(word in text for word in (xp.__version__, np.__version__, "sim", "strict"))


def test_a_bad_variable_is_named_without_a_traceback():
    result = python("-m", "trnarray", TRNARRAY_DEVICE="gpu")
    assert result.returncode == 2
    assert "TRNARRAY_DEVICE" in result.stderr
    assert "Traceback" not in result.stderr


def test_the_demo_agrees_with_numpy_and_runs_kernels():
    result = python("-m", "trnarray", "demo")
    assert result.returncode == 0, result.stdout + result.stderr
    assert "They agree" in result.stdout
    assert " nki " in result.stdout


def test_a_profile_adds_measured_host_time_to_the_same_device_time(strict):
    x, seen = xp.ones((600, 600), xp.float32), []
    xp.prefetch(x)
    for _ in range(3):
        with xp.config(values=False), xp.profile() as p:
            _kept = x * 2 + x
        seen.append(p)
    assert seen[1].device_seconds == pytest.approx(seen[2].device_seconds)
    assert p.modelled_seconds > p.device_seconds >= p.kernel_seconds + 199e-6
    with xp.config(device="cpu"), xp.profile() as p:
        xp.sort(xp.ones(10))
    assert p.estimated_seconds >= p.modelled_seconds == p.host_seconds > 0
