"""Where compiled programs and verdicts are kept, and the digest that tells whose they are."""

import functools
import hashlib
import os
from pathlib import Path

_KERNELS = Path(__file__).parents[1] / "kernels"


def cache_folder() -> Path:
    """Return trnarray's part of the user's cache folder."""
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "trnarray")


@functools.cache
def kernels_digest() -> str:
    """Return a digest of the kernels' source. A checkout can change it and keep its version."""
    sources = (file.read_bytes() for file in sorted(_KERNELS.rglob("*.py")))
    return hashlib.sha256(b"".join(sources)).hexdigest()[:32]
