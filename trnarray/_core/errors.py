"""The ways in which an operation can fail to run on the device."""


class PlacementError(RuntimeError):
    """Under `placement="strict"`, an operation would have run on the host."""

    __module__ = "trnarray"


class Declined(Exception):
    """A device route passes the operation to the host. The message says why.

    It must be raised before anything that the user can see is written.
    """


class Invalid(Declined):
    """The call is in error. The host raises NumPy's own exception, under `strict` too."""
