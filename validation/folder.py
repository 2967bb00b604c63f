"""Find kernels in a folder that holds checkouts of the outside repositories, by their names."""

import re
import tempfile
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from trnarray import sim

AWS = "aws-neuron-sdk/nki"
LIBRARY = "nki-library/src/nkilib_src/nkilib"
TILEBENCH = "Tilebench/tilebench/benchmarks/operators/{}/impl_nki.py"
SMOKE = "Tilebench/skills/reference/nki/0.7.0b1/evidence/smoke_tests"

_TUTORIAL = f"{AWS}/guides/tutorials/kernel-optimization.rst"
_LISTING = re.compile(r"^\.\. code-block:: python\n((?:[ \t].*\n|\n)+)", re.MULTILINE)


class Folder:
    """A missing file raises `FileNotFoundError`."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def kernel(self, path: str, name: str) -> Any:
        return getattr(sim.load(self.root / path), name)

    @contextmanager
    def listing(self, number: int) -> Iterator[Any]:
        """Yield the kernel of one of the five listings in AWS's tutorial on optimisation."""
        blocks = _LISTING.findall((self.root / _TUTORIAL).read_text(encoding="utf-8"))
        source = [block for block in blocks if "def matrix_multiply_kernel" in block][number - 1]
        with tempfile.TemporaryDirectory() as directory:
            file = Path(directory, f"listing_{number}.py")
            file.write_text(textwrap.dedent(source), encoding="utf-8")
            yield sim.load(file).matrix_multiply_kernel
