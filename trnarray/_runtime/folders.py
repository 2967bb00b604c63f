"""Where kernels lie, where their programs and verdicts are kept, and whose those are."""

import atexit
import functools
import hashlib
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

PACKAGE = Path(__file__).parents[1]


def cache_folder() -> Path:
    """Return trnarray's part of the user's cache folder."""
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "trnarray")


def writable(folder: Path) -> Path:
    """Return `folder`, or if it cannot be written, one that shows its files until we end."""
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        return folder
    substitute, process = Path(tempfile.mkdtemp(prefix="trnarray-")), os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == process:
            shutil.rmtree(substitute, ignore_errors=True)

    for parent, _, names in os.walk(folder):
        (inner := substitute / Path(parent).relative_to(folder)).mkdir(exist_ok=True)
        for name in names:
            if not name.endswith(".lock"):
                (inner / name).symlink_to(Path(parent, name).absolute())
    return substitute


def replace_file(file: Path, data: bytes) -> None:
    """Write a file so that other processes see all of it or none."""
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{os.urandom(8).hex()}")
    try:
        draft.write_bytes(data)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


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
def family_source(family: str) -> bytes:
    """Return the source of a family of kernels, and of all the NKI that it may import."""
    folders = {file.parent for file in _kernel_files() if file.stem == family}
    files = [file for file in _kernel_files() if file.parent in folders]
    if any(b"._kernels" in file.read_bytes() for file in files):
        files = _kernel_files()
    return b"".join(file.read_bytes() for file in (*files, *PACKAGE.glob("_tiles/*.py")))


@functools.cache
def kernels_digest() -> str:
    """Return a digest of the kernels' source. A checkout can change it and keep its version."""
    helpers = sorted([*PACKAGE.glob("_tiles/*.py"), *PACKAGE.glob("_numbers/**/*.py")])
    sources = (file.read_bytes() for file in (*_kernel_files(), *helpers))
    return hashlib.sha256(b"".join(sources)).hexdigest()[:32]
