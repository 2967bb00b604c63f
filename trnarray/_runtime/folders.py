"""Where kernels lie, where their programs and verdicts are kept, and whose those are."""

import functools
import hashlib
import os
from pathlib import Path

PACKAGE = Path(__file__).parents[1]


def cache_folder() -> Path:
    """Return trnarray's part of the user's cache folder."""
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "trnarray")


@functools.cache
def _kernel_files() -> list[Path]:
    return sorted(PACKAGE.glob("**/_kernels/[!_]*.py"))


@functools.cache
def kernel_modules() -> dict[str, str]:
    """Return the full name of each module in a `_kernels` folder, by its own, which is unique."""
    return {
        file.stem: ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts)
        for file in _kernel_files()
    }


@functools.cache
def kernels_digest() -> str:
    """Return a digest of the kernels' source. A checkout can change it and keep its version."""
    helpers = sorted([*PACKAGE.glob("_tiles/*.py"), *PACKAGE.glob("_numbers/**/*.py")])
    sources = (file.read_bytes() for file in (*_kernel_files(), *helpers))
    return hashlib.sha256(b"".join(sources)).hexdigest()[:32]
