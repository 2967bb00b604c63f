"""What the probes have found on this machine, kept on disk from one process to the next."""

import contextlib
import hashlib
import json
import os
import platform
import tempfile
from pathlib import Path
from typing import NamedTuple

from .._context.late import api
from .._runtime.device import Accelerator
from .._runtime.folders import cache_folder, kernels_digest


class Verdict(NamedTuple):
    """A probe's result: why it failed, if it did, and the kernel that is blamed."""

    failure: str | None = None
    kernel: str | None = None


def _record(state: Accelerator, name: str) -> tuple[Path, dict[str, str]]:
    """Return a probe's file, and everything that must be the same for its verdict to hold."""
    subject = {
        "probe": name,
        "machine": platform.node(),
        "trnarray": api.namespace.__version__,
        "kernels": kernels_digest(),
        **state.runtime.versions,
    }
    digest = hashlib.sha256(json.dumps(subject, sort_keys=True).encode()).hexdigest()
    return cache_folder() / "probes" / f"{digest[:32]}.json", subject


def recall(state: Accelerator, name: str) -> Verdict | None:
    """Return the verdict of a probe that has run before. A damaged record counts as none."""
    if name not in state.verdicts:
        file, subject = _record(state, name)
        try:
            stored = json.loads(file.read_bytes())
        except (OSError, ValueError):
            return None
        match stored:
            case {"failure": None | str() as failure, "kernel": None | str() as kernel}:
                if stored.get("subject") == subject and failure != "":
                    state.verdicts[name] = Verdict(failure, kernel)
    return state.verdicts.get(name)


def remember(state: Accelerator, name: str, verdict: Verdict) -> None:
    """Keep a verdict: for this process only, if the cache cannot be written."""
    state.verdicts[name] = verdict
    file, subject = _record(state, name)
    with contextlib.suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=file.parent, delete=False) as draft:
            json.dump({"subject": subject, **verdict._asdict()}, draft, indent=1)
        os.replace(draft.name, file)
