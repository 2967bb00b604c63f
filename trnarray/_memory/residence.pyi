from .._runtime.device import Device
from .layout import Values

def address(values: Values) -> int:
    """Return the address of the first element."""

class Residence:
    """The part of a `Storage` that the compiled fast path reads."""

    host_is_current: bool
    """Whether the host copy can be read as it is."""
    is_plain: bool
    """Whether it can be written as it is: it is the only copy, and nothing depends on it."""
    version: int
    """Grows whenever the values may have changed."""

    def __init__(self, device: Device, whole: Values | None) -> None: ...
    @property
    def device(self) -> Device: ...
    @property
    def whole(self) -> Values:
        """An ndarray that reaches across all of the host copy."""
