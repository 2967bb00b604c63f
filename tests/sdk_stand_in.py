"""Stand-ins for `torch`, `torch_neuronx` and `nki`, with kernels run by the model.

The rules come from the SDK's source, not from trnarray's use of it. `tn` is
aws-neuron/torch-neuronx 2.14.3, and `sdk` is aws-neuron/aws-neuron-sdk 2.32.
"""

import functools
import hashlib
import inspect
import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np

import trnarray as xp
from trnarray._compile import processes, worker
from trnarray._runtime import discover, neuron
from trnarray._runtime.device import ACCELERATORS
from trnarray.sim import KernelError
from trnarray.sim._execute import fresh_memory
from trnarray.sim._kernel import trace
from trnarray.sim._loader import _MODEL

MACHINE_CORES = 4
_COMPILERS = {
    "hangs": "import time; time.sleep(600)",
    "swells": "import time; memory = b'x' * (400 << 20); time.sleep(600)",
}


class Tensor:
    """Memory and a device. It has no operators, so nothing can compute outside a kernel."""

    def __init__(self, sdk, words, device):
        self._sdk, self._words, self.device = sdk, words, device

    def to(self, device):
        self._sdk.open(device)
        return Tensor(self._sdk, self._words.copy(), device)

    def cpu(self):
        self._sdk.synchronize()  # A transfer waits for the queue, and raises its errors.
        return Tensor(self._sdk, self._words.copy(), "cpu")

    def numpy(self):
        if self.device != "cpu":
            raise TypeError(f"can't convert {self.device} device type tensor to numpy")
        return self._words


class SDK:
    """One process's SDK. Its attributes order faults, and record what was asked of it.

    Kernels in `refused` fail to compile, and those in `wrong` answer wrongly. Unless `in_place`,
    the alias flag is ignored. `stashed` is an error of a queued launch. `faults` says of a kernel
    that its compiler "hangs" or "swells", or that the process "dies".
    """

    def __init__(self):
        self.launched = []
        self.compiled = []
        self.faults = {}
        self.log = None
        self.refused = set()
        self.wrong = set()
        self.in_place = True
        self.stashed = None
        self.total_memory = 24 << 30
        self.reserved = None
        self.wrappings = 0
        self.longest_key = 0
        self._registry = {}
        self._loaded = set()

    def _note(self, event, **details):
        if self.log:
            with open(self.log, "a") as file:
                file.write(json.dumps({"event": event, "pid": os.getpid(), **details}) + "\n")

    @functools.cached_property
    def _cache(self):
        """It raises if the folder cannot be made. tn: csrc/core/cache/PersistentCacheBackend.cpp"""
        folder = Path(os.environ.get("TORCH_NEURONX_NEFF_CACHE_DIR") or "/tmp/neff_cache")
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def _load(self, name, signature, compile_it):
        """Whatever the cache holds is taken on trust, and a failure to write it is only logged.

        The key has the target and the flags. tn: PersistentCacheBackend.cpp, docs/AI-csrc.md
        """
        target = os.environ.get("NEURON_PLATFORM_TARGET_OVERRIDE", "trn2")
        subject = repr((name, signature, target, os.environ.get("NEURON_CC_FLAGS")))
        key = hashlib.sha256(subject.encode()).hexdigest()
        if key in self._loaded:
            return
        file, neff = self._cache / key[:2] / key[2:4] / f"{key}.neff", b""
        with suppress(OSError):
            neff = file.read_bytes()
        if not neff:
            self.compiled.append(name)
            self._note("compile", kernel=name, only=_only_compiles())
            self._run_compiler(self.faults.get(name))
            compile_it()
            with suppress(OSError):
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(key)
        elif neff != key.encode() and not _only_compiles():
            raise KernelError("Failed to load NEFF")
        self._loaded.add(key)

    def _run_compiler(self, fault):
        """The compiler is another process, and by default a service of its own. tn: AI-csrc.md"""
        if fault == "dies":
            os.kill(os.getpid(), signal.SIGKILL)
        if fault:
            is_service = os.environ.get("NEURON_COMPILE_SERVICE") != "0"
            command = [sys.executable, "-I", "-S", "-c", _COMPILERS[fault]]
            compiler = subprocess.Popen(command, start_new_session=is_service)
            self._note("compiler", child=compiler.pid)
            compiler.wait()

    def modules(self):
        torch = SimpleNamespace(
            Tensor=Tensor,
            OutOfMemoryError=type("OutOfMemoryError", (RuntimeError,), {}),
            int32=np.int32,
            empty=self._empty,
            from_numpy=lambda words: Tensor(self, words, "cpu"),
        )
        names = ("get_device_properties", "synchronize", "wrap_nki")
        sdk = SimpleNamespace(**{name: getattr(self, name) for name in names})
        return {"torch": torch, "torch_neuronx": sdk, **_MODEL}

    def open(self, device):
        """The runtime reserves its cores once: all of them, unless a variable says otherwise.

        Compile-only mode starts it too, and only a fake instance keeps it from the real cores.
        sdk: neuron-runtime/guides/configuration-guide.rst; tn: docs/environment_variables.md
        """
        if self.reserved is None:
            self._note("start", reserves=not os.environ.get("NEURON_RT_FAKE_INSTANCE_TYPE"))
            first, _, last = os.environ.get("NEURON_RT_VISIBLE_CORES", "").partition("-")
            count = int(os.environ.get("NEURON_RT_NUM_CORES") or 0) or MACHINE_CORES
            self.reserved = int(last or first) - int(first) + 1 if first else count
        if int(device.removeprefix("neuron:")) >= self.reserved:
            raise ValueError(f"Invalid device id {device}")

    def _empty(self, count, *, dtype, device):
        self.open(device)
        return Tensor(self, fresh_memory(4 * count).view(dtype), device)

    def get_device_properties(self, index):
        """`total_memory` is 0 when the query fails. tn: torch_neuronx/__init__.py"""
        self.open(f"neuron:{index}")
        return SimpleNamespace(total_memory=self.total_memory)

    def synchronize(self, index=None):
        """A launch only joins a queue, and its error comes at the next wait. tn: docs/AI-csrc.md"""
        error, self.stashed = self.stashed, None
        if error:
            raise error

    def wrap_nki(self, kernel, alias_outputs_in_place=False):
        """The registry keeps the flag of a kernel's first wrapping. tn: nki_hop.py"""
        self.wrappings += 1
        entry = self._registry.setdefault(kernel, (len(self._registry), alias_outputs_in_place))
        return {
            grid: lambda *args, grid=grid: self._call(kernel, *entry, grid, args) for grid in (1, 2)
        }

    def _call(self, kernel, number, aliases, grid, args):
        # Arguments are paired with the parameters' names, and the surplus is dropped. Whatever is
        # not itself a tensor is a constant, whose text is the key. tn: nki_hop.py, NKIHOPCaller
        names = list(inspect.signature(kernel.function).parameters)
        given = dict(zip(names, args, strict=False))
        bound = {name: given[name] for name in names}
        tensors = {name: arg for name, arg in bound.items() if isinstance(arg, Tensor)}
        constants = str(tuple(sorted(item for item in bound.items() if item[0] not in tensors)))
        self.longest_key = max(self.longest_key, len(constants))
        devices = {tensor.device for tensor in tensors.values()}
        if len(devices) != 1 or "cpu" in devices:
            raise RuntimeError(f"expected all tensors on one neuron device, got {devices}")
        name = f"{kernel.__module__.rpartition('.')[2]}.{kernel.__name__}"
        arrays = [tensor._words for tensor in tensors.values()]

        def traced():
            if grid != int(os.environ.get("NEURON_LOGICAL_NC_CONFIG") or 2):
                raise KernelError("the grid must equal the logical core's size")
            return trace(kernel, [getattr(a, "_words", a) for a in bound.values()], grid)

        def compile_it():
            if name in self.refused:
                raise KernelError("NCC_EXYZ001")

        try:
            program = traced()
            self._load(name, (constants, [array.size for array in arrays]), compile_it)
        except KernelError as error:
            # The key comes before the cause, and the next wait repeats the error.
            # tn: torch_neuronx/csrc/core/dispatch/NkiDispatcher.cpp
            specs = ";".join(f"int32[{array.size}]" for array in arrays)
            key = f"nki_call:{number}:{constants}:g{grid}|{specs}"
            self.stashed = RuntimeError(
                f"[NkiDispatch] Python lower_func failed for cache_key={key}: {error}"
            )
            raise self.stashed from None
        # Under this variable a launch compiles and does no more. tn: docs/environment_variables.md
        if _only_compiles():
            return next(iter(tensors.values()))
        self.launched.append(name)
        outputs = program.launch(arrays, True).outputs
        if name in self.wrong:
            arrays[0][1] ^= 1 << 22
        # Without the flag, an input that is written and returned comes back in a new buffer.
        # tn: torch_neuronx/python_ops/torch_mlir/kernel.py, _generate_fx_graph
        results = [
            Tensor(self, output if aliases and self.in_place else output.copy(), *devices)
            for output in (outputs if isinstance(outputs, tuple | list) else [outputs])
        ]
        return results[0] if len(results) == 1 else tuple(results)


def _only_compiles():
    return os.environ.get("TORCH_NEURONX_COMPILE_ONLY") == "1"


class InlinePool(processes.ProcessPool):
    """Does a worker's job at once, in this process. `sdk` orders its faults and sees its work."""

    def __init__(self, sdk, private_cache):
        super().__init__()
        self._sdk, self._private_cache = sdk, private_cache

    def start(self):
        pass

    def _dispatch(self):
        theirs = SDK()
        theirs.refused, theirs.compiled = self._sdk.refused, self._sdk.compiled
        environment = neuron.compiler_environment(self._private_cache)
        with mock.patch.dict(os.environ, environment, clear=True), _imported(theirs):
            runtime = neuron.NeuronRuntime(0)
            while self._queue:
                job = self._take()
                arguments = self.ledger, runtime, self._private_cache, job.program
                self._finish(job, worker.compile_into(*arguments))


@contextmanager
def _imported(sdk):
    before = {name: sys.modules.get(name) for name in sdk.modules()}
    sys.modules.update(sdk.modules())
    try:
        yield
    finally:
        for name, module in before.items():
            sys.modules.pop(name)
            if module:
                sys.modules[name] = module


def install_for_processes(folder):
    """Return the variables under which other processes find the stand-in as their SDK.

    They take its attributes from `orders.json` in `folder`, and append to `log` there.
    """
    (site := folder / "site").mkdir()
    (site / "torch.py").write_text(f"import sdk_stand_in\nsdk_stand_in.become({str(folder)!r})\n")
    (folder / "orders.json").write_text("{}")
    (folder / "tmp").mkdir()
    path = [site, Path(__file__).parent, Path(xp.__file__).parents[1]]
    return {
        **{name: value for name, value in os.environ.items() if "NEURON" not in name},
        "PYTHONPATH": os.pathsep.join(map(str, path)),
        "XDG_CACHE_HOME": str(folder / "cache"),
        "TMPDIR": str(folder / "tmp"),
    }


def become(folder):
    """Be the SDK of this process."""
    sdk = SDK()
    vars(sdk).update(json.loads(Path(folder, "orders.json").read_text()), log=Path(folder, "log"))
    sys.modules.update(sdk.modules())


def fake_driver(root, *chips, given=None):
    """Write the driver's files for chips of these names. A container is `given` only some."""
    (root / "dev").mkdir(parents=True, exist_ok=True)
    for index, name in enumerate(chips):
        folder = root / f"sys/devices/virtual/neuron_device/neuron{index}/info/architecture"
        folder.mkdir(parents=True)
        (folder / "device_name").write_text(f"{name}\n")
        if given is None or index in given:
            (root / f"dev/neuron{index}").touch()


@contextmanager
def trainium(folder, **settings):
    """Act as a new process on a Trn2 machine whose files are in `folder`."""
    sdk = SDK()
    vars(sdk).update(settings)
    if not (folder / "sys").exists():
        fake_driver(folder, "Trainium2")
    pool = functools.cache(lambda: InlinePool(sdk, folder / "private"))
    with (
        mock.patch.dict(os.environ, XDG_CACHE_HOME=str(folder / "cache")),
        mock.patch.dict(ACCELERATORS),
        mock.patch.object(discover, "ROOT", folder),
        mock.patch.object(processes, "shared_pool", pool),
        _imported(sdk),
    ):
        ACCELERATORS.pop("neuron:0", None)
        with xp.config(device="neuron", placement="device"):
            yield sdk
