"""The `neuron` device: torch holds the buffers, and AWS's SDK compiles and runs the kernels.

No torch operator computes anything here, because on this chip they round and fall back silently.
"""

import importlib
import os
import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from .base import Bytes, DeviceError, Handle, Launched, OutOfMemory
from .discover import compiler_target, driver_version
from .folders import cache_folder, kernel_modules, kernels_digest, writable

INSTALL = (
    'pip install ".[neuron]" --extra-index-url https://pip.repos.neuron.amazonaws.com '
    "(in a checkout of trnarray)"
)

_PACKAGES = ("torch", "torch-neuronx", "neuronx-cc", "nki")
_SETTINGS = (
    "NEURON_CC_FLAGS",
    "NEURON_LOGICAL_NC_CONFIG",
    "NEURON_RT_STOCHASTIC_ROUNDING_EN",
    "NKI_COMPILER_FRONTEND",
)
_CORE_BYTES = 24 << 30  # The SDK reports 0 when its query fails.
# The launcher's errors give its key, which holds every constant, before the cause.
_KEY = re.compile(r" for (?:cache_)?key=nki_call:.*?:g[\d,]*\|[^\n]*?(?=: |$)", re.MULTILINE)
_CACHE = "TORCH_NEURONX_NEFF_CACHE_DIR"
_CORES = ("NEURON_RT_NUM_CORES", "NEURON_RT_VISIBLE_CORES")
_ONLY_COMPILING = {
    "TORCH_NEURONX_COMPILE_ONLY": "1",
    "NEURON_LAUNCH_BLOCKING": "1",
    "NEURON_LOGICAL_NC_CONFIG": "2",
    # Compile-only mode still starts the runtime, which would take a core were it not pretending.
    "NEURON_RT_FAKE_INSTANCE_TYPE": "trn2.3xlarge",
    "NEURON_RT_NUM_CORES": "1",
    # The default is a service, which is shared, and so could be neither bounded nor ended.
    "NEURON_COMPILE_SERVICE": "0",
}


def _version(package: str) -> str:
    import importlib.metadata  # It would add a third to the time of importing trnarray.

    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return "unknown"


def toolchain() -> dict[str, str]:
    """Return what decides the files that a program compiles to, apart from its source."""
    return {
        **{package: _version(package) for package in _PACKAGES if package != "torch"},
        "flags": os.environ.get("NEURON_CC_FLAGS", ""),
        "level": os.environ.get("NEURON_COMPILER_OPT_LEVEL", ""),
        "target": os.environ.get("NEURON_PLATFORM_TARGET_OVERRIDE") or compiler_target(),
    }


def compiler_environment(cache: Path) -> dict[str, str]:
    """Return the variables of a process whose launches only compile, into `cache`."""
    target = os.environ.get("NEURON_PLATFORM_TARGET_OVERRIDE") or compiler_target()
    inherited = {name: value for name, value in os.environ.items() if name not in _CORES}
    own = {"NEURON_PLATFORM_TARGET_OVERRIDE": target, _CACHE: str(cache)}
    return inherited | _ONLY_COMPILING | own


def program_cache() -> Path:
    """Return the SDK's cache of compiled programs, once `choose_caches` has run."""
    return Path(os.environ[_CACHE])


class NeuronRuntime:
    """One logical core, through torch-neuronx."""

    is_model = False
    capacity = 0

    def __init__(self, index: int) -> None:
        self.index = index
        self.torch_device = f"neuron:{index}"
        self.torch, self.sdk = import_sdk()
        self._launchers: dict[str, Any] = {}
        self.versions: Mapping[str, str] = {
            **{package: _version(package) for package in _PACKAGES},
            **{name: os.environ.get(name, "") for name in _SETTINGS},
            "driver": driver_version(),
        }

    @contextmanager
    def _translated(self, action: str, *, allocates: bool = False) -> Iterator[None]:
        """Name the SDK's failures, which are of many types and come from several packages."""
        try:
            yield
        except Exception as error:
            # The SDK may allocate lazily, and then reports a full memory as any later failure.
            if allocates and isinstance(error, self.torch.OutOfMemoryError):
                raise OutOfMemory(f"the device's memory is full ({error})") from error
            with suppress(RuntimeError):  # It also repeats a compile error at the next wait.
                self.sdk.synchronize(self.index)
            cause = f"{type(error).__name__}: {_KEY.sub('', str(error))}"
            raise DeviceError(f"{action} failed with {cause}") from None

    def allocate(self, words: int) -> Handle:
        with self._translated("an allocation", allocates=True):
            return self.torch.empty(words, dtype=self.torch.int32, device=self.torch_device)

    def upload(self, data: Bytes, words: int) -> Handle:
        # A private copy, so that the caller may change `data` while the transfer is queued.
        staged = np.zeros(words, np.int32)
        staged.view(np.uint8)[: data.size] = data
        with self._translated("an upload", allocates=True):
            return self.torch.from_numpy(staged).to(self.torch_device)

    def download(self, handle: Handle, into: Bytes) -> None:
        with self._translated("a download"):
            words = handle.cpu().numpy()
        into[...] = words.view(np.uint8)[: into.size]

    def launch(
        self,
        kernel: str,
        written: Sequence[Handle],
        read: Sequence[Handle],
        constants: Sequence[Hashable],
        values: bool,
    ) -> Launched:
        with self._translated(f"the kernel {kernel}"):
            outputs = self._launcher(kernel)(*written, *read, *constants)
        return Launched(outputs if isinstance(outputs, tuple | list) else (outputs,))

    def _launcher(self, kernel: str) -> Any:
        """Without the flag, each written buffer is returned as a duplicate.

        The SDK keeps the flag of a kernel's first wrapping, so no kernel is ever called bare.
        """
        if kernel not in self._launchers:
            wrapped = self.sdk.wrap_nki(find_kernel(kernel), alias_outputs_in_place=True)
            self._launchers[kernel] = wrapped[2]
        return self._launchers[kernel]

    def synchronize(self) -> None:
        with self._translated("a queued launch"):
            self.sdk.synchronize(self.index)


def find_kernel(name: str) -> Any:
    """Return the kernel "module.function", bound to the real `nki`."""
    module, _, function = name.rpartition(".")
    return getattr(importlib.import_module(kernel_modules()[module]), function)


def choose_caches() -> None:
    """Keep programs where a reboot leaves them, and traces apart for each state of the kernels.

    The SDK's cache of traces follows a kernel's helpers by their wheel's version alone. It raises
    if it cannot make a cache's folder.
    """
    programs = Path(os.environ.get(_CACHE) or cache_folder() / "programs")
    os.environ[_CACHE] = str(writable(programs.absolute()))
    traces = os.environ.get("NKI_TRACE_CACHE_URL") or str(writable(cache_folder() / "traces"))
    if Path(traces).name != kernels_digest():  # A child process inherits it.
        os.environ["NKI_TRACE_CACHE_URL"] = f"{traces.rstrip('/')}/{kernels_digest()}"


def import_sdk() -> tuple[Any, Any]:
    """Return torch and torch_neuronx, or say what is missing. No core is reserved yet."""
    if os.environ.get("NKI_COMPILER_FRONTEND", "").strip().lower() == "custom":
        raise RuntimeError(
            "NKI_COMPILER_FRONTEND=custom selects NKI's older parser, which rejects trnarray's "
            "kernels. Unset it."
        )
    if os.environ.get("TORCH_NEURONX_NEFF_DISABLE_CACHE") == "1":
        raise RuntimeError(
            "TORCH_NEURONX_NEFF_DISABLE_CACHE=1 turns off the cache through which compiled "
            f"programs reach this process. Unset it: an empty {_CACHE} gives a fresh start."
        )
    choose_caches()
    modules = []
    for name in ("torch", "torch_neuronx", "nki.isa"):
        try:
            modules.append(importlib.import_module(name))
        except (ImportError, OSError, RuntimeError) as error:
            # torch loads torch_neuronx, and its own message omits why that failed.
            cause = f"{error}: {error.__cause__}" if error.__cause__ else error
            raise RuntimeError(
                f"the Neuron SDK is needed, but {name} cannot be imported ({cause}). The packages "
                f"on PyPI are placeholders. Install the SDK with: {INSTALL}"
            ) from error
    sdk = modules[1]
    if not hasattr(sdk, "synchronize") or not hasattr(sdk, "wrap_nki"):
        raise RuntimeError(
            "this torch_neuronx has no 'neuron' device: it is PyPI's placeholder, or the XLA-based "
            f"product from before version 2.14. Install the SDK with: {INSTALL}"
        )
    return modules[0], sdk


@contextmanager
def _reserving(cores: int) -> Iterator[None]:
    """Unless told otherwise, the Neuron runtime takes every core until the process ends."""
    if any(os.environ.get(name, "").strip() for name in _CORES):
        yield
        return
    os.environ[_CORES[0]] = str(cores)
    try:
        yield
    except BaseException:
        del os.environ[_CORES[0]]
        raise


def connect(index: int) -> NeuronRuntime:
    """Return the runtime of one logical core, or say why it cannot be had."""
    with _reserving(index + 1):
        runtime = NeuronRuntime(index)
        try:
            total = runtime.sdk.get_device_properties(index).total_memory or _CORE_BYTES
        except (RuntimeError, ValueError) as error:
            raise RuntimeError(
                f"'neuron:{index}' did not start ({error}). If another process holds it, choose "
                "other cores with NEURON_RT_VISIBLE_CORES."
            ) from error
    runtime.capacity = total - total // 8  # The rest is for programs and their scratch memory.
    return runtime
