"""Importing this lets `einops.rearrange` and its kin take our arrays."""

from einops._backends import NumpyBackend

import trnarray


class _Backend(NumpyBackend):  # type: ignore[misc]
    """einops finds its backends among the subclasses of its own."""

    framework_name = "trnarray"

    def __init__(self) -> None:
        self.np = trnarray
