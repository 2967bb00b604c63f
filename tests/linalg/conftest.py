import pytest

from trnarray.linalg._device import guards, spectrum


@pytest.fixture
def unguarded(strict, monkeypatch):
    """Keep an ill-conditioned matrix with the method for its own precision, to test that method."""
    monkeypatch.setattr(guards, "require_pivots", lambda *_: None)
    monkeypatch.setattr(guards, "require_level", lambda *_: None)
    monkeypatch.setattr(spectrum, "_is_spread", lambda _: False)
