"""One outside kernel with its arguments, and what hardware or its reference says of it."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import numpy as np

from trnarray import sim
from trnarray.sim._kernel import jit

from .folder import Folder

_RANDOM = np.random.default_rng(0)


def normal(*shape: int, dtype: Any = np.float32) -> Any:
    """Return seeded normal values."""
    return _RANDOM.standard_normal(shape).astype(dtype)


def _widened(value: Any) -> Any:
    is_float = isinstance(value, np.ndarray) and value.dtype.kind not in "iu"
    return value.astype(np.float64) if is_float else value


@dataclass(frozen=True)
class Case:
    """`reference` takes the arguments in float64; without one, the kernel must be refused.

    `tolerance` is a share of the largest result. A string "nl.NAME" stands for that name of NKI,
    and `combine` turns the kernel's outputs into what the reference gives.
    """

    path: str
    kernel: str
    args: Sequence[Any]
    reference: Callable[..., Any] | None
    tolerance: float = 0.0
    cores: int = 1
    combine: Callable[[Any], Any] = lambda outputs: outputs

    @property
    def name(self) -> str:
        return f"{PurePath(self.path).parts[0]} {PurePath(self.path).stem}.{self.kernel}"

    def check(self, folder: Folder) -> str:
        """Return a remark, or raise if the model disagrees."""
        module = sim.load(folder.root / self.path)
        args = [
            getattr(module.nl, arg[3:]) if isinstance(arg, str) and arg.startswith("nl.") else arg
            for arg in self.args
        ]
        args = [arg.copy() if isinstance(arg, np.ndarray) else arg for arg in args]
        kernel = getattr(module, self.kernel)
        try:
            outputs = (jit(kernel) if inspect.isfunction(kernel) else kernel)[self.cores](*args)
        except sim.KernelError as error:
            if self.reference or not str(error).startswith(f"{module.__file__}:"):
                raise
            return f"refused at line {str(error).removeprefix(f'{module.__file__}:')}"
        assert self.reference, "hardware refuses this, and the model ran it"
        results, wanted = self.combine(outputs), self.reference(*map(_widened, self.args))
        if not isinstance(wanted, tuple):
            results, wanted = [results], (wanted,)
        worst = 0.0
        for result, expected in zip(results, wanted, strict=True):
            error = np.abs(result.astype(expected.dtype).reshape(expected.shape) - expected).max()
            assert error <= self.tolerance * np.abs(expected).max(), f"off by {error:.3g}"
            worst = max(worst, error / np.abs(expected).max())
        return f"error {worst:.1e}"
