"""Which programs the SDK's cache holds. The SDK can tell only by compiling what is missing.

A record names a program's files with their digests, so a file that is lost or damaged counts as
missing. Records lie inside the cache, and move with it. Any number of processes may share them.
"""

import hashlib
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from .._runtime.base import Program
from .._runtime.folders import kernels_digest, replace_file


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


class Ledger:
    """The records of one `toolchain` and one state of the kernels."""

    def __init__(self, cache: Path, toolchain: Mapping[str, str]) -> None:
        self._cache = cache
        subject = json.dumps([kernels_digest(), toolchain], sort_keys=True)
        self._folder = cache / "trnarray" / _digest(subject.encode())

    def file(self, subject: Program | str, suffix: str) -> Path:
        """Return where something is noted of a program, or of a kind of work."""
        return self._folder / f"{_digest(repr(subject).encode())}.{suffix}"

    def has(self, program: Program) -> bool:
        """Return whether the cache holds all of `program`, undamaged."""
        try:
            files = json.loads(self.file(program, "json").read_bytes())["files"].items()
            return all(_digest((self._cache / name).read_bytes()) == want for name, want in files)
        except (OSError, ValueError, TypeError, LookupError, AttributeError):
            return False

    def install(self, program: Program, private_cache: Path) -> None:
        """Move into the cache what compiling `program` has left in a cache that was empty."""
        files = {}
        for file in sorted(private_cache.rglob("[!.]*")):
            if file.is_file():
                name, data = str(file.relative_to(private_cache)), file.read_bytes()
                replace_file(self._cache / name, data)
                files[name] = _digest(data)
                file.unlink()
        record = {"kernel": program[0], "files": files}
        replace_file(self.file(program, "json"), json.dumps(record).encode())

    def has_met(self, work: str) -> bool:
        """Return whether `note_met` was called in any run."""
        return os.path.exists(self.file(work, "met"))

    def note_met(self, work: str) -> None:
        """Note that programs were compiled for this kind of work."""
        with suppress(OSError):
            replace_file(self.file(work, "met"), work.encode())
