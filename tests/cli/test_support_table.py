"""docs/support.md says what the operation table does."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_table_of_routes_is_current():
    # In a new process, since other tests add operations of their own to the table.
    command = [sys.executable, "-X", "utf8", "-m", "trnarray._cli.support"]
    page = subprocess.check_output(command, cwd=ROOT, encoding="utf-8")
    written = (ROOT / "docs/support.md").read_text(encoding="utf-8")
    assert written == page, "Run: python -m trnarray._cli.support > docs/support.md"
