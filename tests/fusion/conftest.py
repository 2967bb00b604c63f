import pytest

from trnarray._array.base import forget_settings
from trnarray._fusion import blocks
from trnarray._memory import storage
from trnarray._schedule import placement, threads


@pytest.fixture
def all_wait(monkeypatch):
    """Arrays of every size wait and are watched, and the host's blocks hold a few elements."""
    monkeypatch.setattr(placement, "SMALL_ELEMENTS", 0)
    monkeypatch.setattr(placement, "SMALL_ELEMENTS_ON_CPU", 0)
    monkeypatch.setattr(storage, "UNWATCHED_BYTES", 0)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 32)
    monkeypatch.setattr(threads, "_THREAD_BYTES", 256)
    forget_settings()
    yield
    monkeypatch.undo()
    forget_settings()
