"""What the probes have found on this machine, kept on disk from one process to the next."""

import contextlib
import hashlib
import json
import platform
from pathlib import Path
from typing import NamedTuple

from .._compile.programs import Programs
from .._context.late import api
from .._runtime.folders import cache_folder, kernels_digest, replace_file


class Verdict(NamedTuple):
    """A probe's result: why it failed, if it did, and the kernel that is blamed."""

    failure: str | None = None
    kernel: str | None = None


def _record(programs: Programs, name: str) -> tuple[Path, dict[str, str]]:
    """Return a probe's file, and everything that must be the same for its verdict to hold."""
    subject = {
        "probe": name,
        "machine": platform.node(),
        "trnarray": api.namespace.__version__,
        "kernels": kernels_digest(),
        **programs.accelerator.runtime.versions,
    }
    digest = hashlib.sha256(json.dumps(subject, sort_keys=True).encode()).hexdigest()
    return cache_folder() / "probes" / f"{digest[:32]}.json", subject


def _stored(programs: Programs, name: str) -> Verdict | None:
    file, subject = _record(programs, name)
    try:
        stored = json.loads(file.read_bytes())
    except (OSError, ValueError):
        return None
    match stored:
        case {"failure": None | str() as failure, "kernel": None | str() as kernel}:
            if stored.get("subject") == subject and failure != "":
                return Verdict(failure, kernel)
    return None


def recall(programs: Programs, name: str) -> Verdict | None:
    """Return the verdict of a probe that has run before. A damaged record counts as none."""
    if name not in programs.verdicts:
        programs.verdicts[name] = None if programs.accelerator.is_model else _stored(programs, name)
    return programs.verdicts[name]


def remember(programs: Programs, name: str, verdict: Verdict, *, lasts: bool = True) -> None:
    """Keep a verdict: for this process only, unless it `lasts` and the cache can be written."""
    programs.verdicts[name] = verdict
    if lasts and not programs.accelerator.is_model:
        file, subject = _record(programs, name)
        with contextlib.suppress(OSError):
            replace_file(file, json.dumps({"subject": subject, **verdict._asdict()}).encode())
