"""`python -m trnarray run`, `install` and `%load_ext`, each in a process of its own."""

import json
import sys

import pytest

RUN = ("-m", "trnarray", "run")

IDENTITY = """
    import atexit, os, sys, warnings
    import numpy as np
    import helper
    print(__name__, __file__, __package__, sys.argv, sys.path[0], sorted(globals()))
    print(sys.modules["__main__"].np is np, "SCIPY_ARRAY_API" in os.environ, np, np.zeros)
    atexit.register(lambda: print(sys.modules["__main__"].helper.__name__))
    np.log(np.zeros(3))
    np.loadtxt([])
    helper.fail(np.ones(1 << 17))
"""
HELPER = "import numpy as np\ndef fail(x): return np.concatenate([x, x[None]])\n"


@pytest.mark.parametrize(
    "program", [["app/main.py"], ["-m", "main"], ["app"]], ids=["script", "module", "folder"]
)
def test_a_program_cannot_tell_run_from_python(launch, program):
    files = {
        f"{folder}{name}.py": IDENTITY
        for folder, name in [("app/", "main"), ("app/", "__main__"), ("", "main")]
    }
    files |= {"app/helper.py": HELPER, "helper.py": HELPER}
    arguments = [*program, "--p", "--json", "-m", "--", "-h", "a b"]
    theirs, ours = launch(*arguments, files=files), launch(*RUN, *arguments)
    assert theirs.returncode == 1 and "RuntimeWarning" in theirs.stderr
    assert (ours.returncode, ours.stdout, ours.stderr) == (1, theirs.stdout, theirs.stderr)


@pytest.mark.parametrize("text", ["raise SystemExit('no')", "raise KeyboardInterrupt", "def f(:"])
def test_a_program_ends_as_under_python(launch, text):
    theirs, ours = launch("a.py", files={"a.py": text}), launch(*RUN, "a.py")
    assert (ours.returncode, ours.stderr) == (theirs.returncode, theirs.stderr)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["none.py"], "none.py"),
        (["--json", "none/totals.json", "a.py"], "totals.json"),
        (["--preview", "--device", "cpu", "a.py"], "--preview"),
    ],
)
def test_a_mistake_in_the_command_is_named_before_anything_runs(launch, arguments, cause):
    done = launch(*RUN, *arguments, files={"a.py": "print('ran')"})
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr and "Traceback" not in done.stderr


def test_only_the_users_modules_get_our_numpy(launch):
    make = (
        "import numpy\nfrom numpy import *\ndef make(): return numpy.ones(1 << 22), zeros(1 << 22)"
    )
    script = """
        import sys; sys.path.append("site-packages")
        import numpy as np, installed, own, trnarray
        print([isinstance(x, trnarray.Array) for x in (*own.make(), *installed.make())])
        np.float_ = float
        print(installed.numpy.float_)
    """
    files = {"a.py": script, "own.py": make, "site-packages/installed.py": make}
    done = launch(*RUN, "a.py", files=files)
    assert done.stdout == "[True, True, False, False]\n<class 'float'>\n", done.stderr


def test_a_class_may_give_numpy_one_of_our_arrays(launch):
    script = """
        import numpy as np
        class Field:
            values = np.ones(1 << 17)
            def __array__(self, dtype=None, copy=None): return self.values
        print(np.add(Field(), 1).sum())
    """
    done = launch(*RUN, "a.py", files={"a.py": script})
    assert done.stdout == "262144.0\n", done.stderr


def test_workers_get_the_values_however_they_start(launch):
    script = """
        import multiprocessing
        import numpy as np
        table = np.arange(100.0)
        table *= 2
        def work(x): return x * table
        if __name__ == "__main__":
            for method in ("fork", "spawn"):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    print(pool.apply(work, [table + 1]).sum())
    """
    done = launch(*RUN, "--device", "sim", "--placement", "device", "a.py", files={"a.py": script})
    assert done.stdout == "1323300.0\n" * 2, done.stderr
    assert " nki " in done.stderr


def test_preview_gives_the_answers_the_time_and_the_reasons(launch, tmp_path):
    script = """
        import sys, time
        import numpy as np
        x = np.random.default_rng(0).standard_normal((1024, 1024), np.float32)
        for step in range(8):
            x = np.tanh(x @ x / 32)
        time.sleep(0.3)
        print(x.shape, x.dtype, bool(abs(x).max() <= 1))
        sys.exit(3)
    """
    done = launch(*RUN, "--preview", "--json", "totals.json", "a.py", files={"a.py": script})
    assert (done.returncode, done.stdout) == (3, "(1024, 1024) float32 True\n"), done.stderr
    totals = json.loads((tmp_path / "totals.json").read_text())
    assert totals["launches"] >= 8
    assert totals["estimated_seconds"] >= totals["modelled_seconds"] + 0.3
    for part in ("modelled, not measured", "x = np.tanh(", "time.sleep(0.3)", "NumPy's stream"):
        assert part in done.stderr


def test_a_program_that_imports_trnarray_keeps_its_arrays_and_its_profile(launch):
    script = """
        import scipy.fft, trnarray as xp
        from trnarray._context.settings import setting
        print(repr(scipy.fft.fft(xp.ones(1))[0].real), setting("precision"))
    """
    done = launch(*RUN, "--device", "sim", "--precision", "fast", "a.py", files={"a.py": script})
    assert done.stdout == "Array(1., device='sim') fast\n", done.stderr
    assert "a.py:4 fft" in done.stderr


def test_install_serves_a_module_that_has_imported_numpy(launch):
    script = """
        import numpy as np, trnarray
        from numpy import zeros
        from numpy.random import default_rng, rand
        trnarray.install(); trnarray.install()
        made = [make(1 << 17) for make in (np.ones, zeros, rand, default_rng().random)]
        trnarray.set_config(device="sim")
        print([isinstance(x, trnarray.Array) for x in made], np.ones(1 << 17).device)
    """
    done = launch("a.py", files={"a.py": script})
    assert done.stdout == "[True, True, True, True] sim\n", done.stderr


def test_a_users_compiled_extension_is_lent_ndarrays(launch):
    extension = """
        import numpy as np
        cdef extern from *:
            ctypedef class numpy.ndarray [object PyObject, check_size ignore]: pass
        def made(): return np.ones(1 << 17)
        def double(ndarray x): x *= 2
        cdef class Scaler:
            cpdef triple(self, ndarray x): x *= 3
    """
    script = """
        import numpy as np, quick
        x = np.ones(1 << 17) + 1
        quick.double(x), quick.Scaler().triple(x)
        print(type(x).__name__, type(quick.made()).__name__, x.mean())
    """
    files = {"quick.pyx": extension, "a.py": script}
    built = launch("-m", "Cython.Build.Cythonize", "-3i", "quick.pyx", files=files, CFLAGS="-O0")
    assert built.returncode == 0, built.stderr
    done = launch(*RUN, "a.py")
    assert done.stdout == "Array ndarray 12.0\n", done.stderr


def test_numba_gets_plain_numpy(launch):
    """It compiles the script's functions by the identity of the names in them."""
    script = """
        import sys; sys.path.append("site-packages")
        import numpy as np
        from numpy import zeros
        import numba
        print(np is sys.modules["numpy"], zeros is np.zeros, type(zeros(1 << 22)).__name__)
    """
    done = launch(*RUN, "a.py", files={"a.py": script, "site-packages/numba.py": ""})
    assert done.stdout == "True True ndarray\n", done.stderr


def test_methods_may_be_called_through_the_class(launch):
    script = """
        import numpy as np
        def flat(x): return np.ndarray.flatten(x)
        x = np.ones((512, 512)) * 2
        np.ndarray.fill(x[1:], 0)
        print(type(x).__name__, flat(x).sum(), x.flatten().shape, np.eye(2).flatten())
    """
    done = launch(*RUN, "a.py", files={"a.py": script})
    assert done.stdout == "Array 1024.0 (262144,) [1. 0. 0. 1.]\n", done.stderr


def test_load_ext_in_an_ipython_kernel(tmp_path, monkeypatch):
    from jupyter_client import KernelManager

    for variable in ("IPYTHONDIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(variable, str(tmp_path))
    monkeypatch.setenv("TRNARRAY_DEVICE", "sim")
    monkeypatch.setenv("TRNARRAY_PLACEMENT", "device")
    manager = KernelManager(transport="ipc", ip=str(tmp_path / "k"))
    manager.kernel_spec.argv[0] = sys.executable
    manager.start_kernel()
    client, shown = manager.client(), []

    def keep(message):
        if message["msg_type"] == "execute_result":
            shown.append(message["content"]["data"]["text/plain"])

    try:
        client.start_channels()
        client.wait_for_ready(timeout=120)
        for cell in [
            "import numpy as np",
            "%load_ext trnarray",
            "import trnarray\nfrom numpy import arange\nx = np.ones(2000) + arange(2000)",
            "with trnarray.profile() as p:\n    total = (x * 2).sum()\ntotal, p.launches > 0",
            "x",
        ]:
            reply = client.execute_interactive(cell, timeout=120, output_hook=keep)
            assert reply["content"]["status"] == "ok", reply["content"]
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert shown[0] == "(np.float64(4002000.0), True)" and shown[1].startswith("array([1.000e+00,")
