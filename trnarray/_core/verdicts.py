"""What the probes have found on this machine, kept on disk from one process to the next."""

import contextlib
import functools
import hashlib
import json
import os
import platform
import tempfile
from pathlib import Path
from typing import NamedTuple

from .device import Accelerator
from .late import api

_KERNELS = Path(__file__).parents[1] / "kernels"


class Verdict(NamedTuple):
    """A probe's result: why it failed, if it did, and the kernel that is blamed."""

    failure: str | None = None
    kernel: str | None = None


@functools.cache
def _kernels_digest() -> str:
    """A checkout can change its kernels and keep its version."""
    sources = (file.read_bytes() for file in sorted(_KERNELS.rglob("*.py")))
    return hashlib.sha256(b"".join(sources)).hexdigest()


def _record(state: Accelerator, name: str) -> tuple[Path, dict[str, str]]:
    """Return a probe's file, and everything that must be the same for its verdict to hold."""
    subject = {
        "probe": name,
        "machine": platform.node(),
        "trnarray": api.namespace.__version__,
        "kernels": _kernels_digest(),
        **state.runtime.versions,
    }
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    digest = hashlib.sha256(json.dumps(subject, sort_keys=True).encode()).hexdigest()
    return Path(cache, "trnarray", "probes", f"{digest[:32]}.json"), subject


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
