import math
import os
import subprocess
import sys
import textwrap

import pytest

import trnarray as xp
from trnarray._dropin import calls, fast
from trnarray._runtime.device import CPU


@pytest.fixture(params=["at once", "general route"])
def every_array_ours(request, monkeypatch):
    """Make even the smallest array ours, on `cpu`, and send all its work one of the two ways."""
    most = math.inf if request.param == "at once" else -1
    monkeypatch.setattr(calls, "limits", lambda: (1, most, CPU))
    with xp.config(device="cpu"):
        yield
    fast.forget_settings()


@pytest.fixture
def launch(tmp_path):
    """Return a function that runs Python in a new folder, after writing the files given."""

    def launch(*arguments, files=None, **environment):
        for name, text in (files or {}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(textwrap.dedent(text))
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("TRNARRAY", "SCIPY"))}
        return subprocess.run(
            [sys.executable, *map(str, arguments)],
            cwd=tmp_path,
            env=inherited | {"TRNARRAY_DEVICE": "cpu"} | environment,
            capture_output=True,
            text=True,
            timeout=600,
        )

    return launch
