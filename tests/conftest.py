import pytest

import trnarray as xp


@pytest.fixture(autouse=True)
def _default_settings():
    """Tests start on `cpu` under `auto`, whatever the machine or the environment says."""
    with xp.config(device="cpu", placement="auto"):
        yield


@pytest.fixture(params=["cpu", "sim-auto", "sim-device"])
def anywhere(request, _default_settings):
    """Run a test on the CPU, on the model by cost, and on the model wherever a kernel exists."""
    device, _, placement = request.param.partition("-")
    with xp.config(device=device, placement=placement or "auto"):
        yield device


@pytest.fixture
def strict(_default_settings):
    """Run a test on the model, where any fallback to the host is an error."""
    with xp.config(device="sim", placement="strict"):
        yield


@pytest.fixture
def auto(_default_settings):
    """Run a test on the model, placed by cost."""
    with xp.config(device="sim", placement="auto"):
        yield
