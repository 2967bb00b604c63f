"""The ways in which an operation can fail to run on the device."""


class PlacementError(RuntimeError):
    """Under `placement="strict"`, an operation would have run on the host."""

    __module__ = "trnarray"


class Declined(Exception):
    """A device route passes the operation to the host. The message says why.

    It must be raised before anything that the user can see is written.
    """


class Distrusted(Declined):
    """A probe has failed on this machine. `kernel` is the one at fault, where that is known."""

    def __init__(self, reason: str, kernel: str | None) -> None:
        super().__init__(reason)
        self.kernel = kernel


class Invalid(Declined):
    """The call is in error. The host raises NumPy's own exception, under `strict` too."""


class TooLong(Declined):
    """A formula has more operations or operands than one launch takes. Its parts may fit."""
