from collections.abc import Sequence
from typing import Self

from numpy.typing import DTypeLike

from .._runtime.device import Device
from .layout import Layout, Values

def address(values: Values) -> int:
    """Return the address of the first element."""

def size_class(nbytes: int) -> int:
    """Return the words of a buffer for `nbytes`.

    A buffer's length is part of every program that takes it. With four lengths to a doubling,
    arrays of many sizes share few programs, and at most a fifth of a buffer is padding.
    """

class Residence:
    """The part of a `Storage` that every operation reads."""

    host_is_current: bool
    """Whether the host copy can be read as it is."""
    is_plain: bool
    """Whether it can be written as it is: it is the only copy, and nothing depends on it."""
    is_untouched: bool
    """Whether it is `blank` still, so that a later one can take it over and hold no memory."""
    version: int
    """Grows whenever the values may have changed."""

    def __init__(self, device: Device, whole: Values | None) -> None: ...
    @classmethod
    def blank(cls, device: Device, shape: Sequence[int], dtype: DTypeLike) -> Self:
        """Return a row-major one whose host copy may never be needed."""

    @property
    def device(self) -> Device: ...
    @property
    def whole(self) -> Values:
        """An ndarray that reaches across all of the host copy."""

    @property
    def nbytes(self) -> int:
        """The length of the host copy."""

    @property
    def words(self) -> int:
        """The length of the device copy."""

    def offset_of(self, view: Values) -> int:
        """Return the byte of either copy at which the first element of `view` lies."""

    def layout(self, view: Values) -> Layout:
        """Return where `view` lies in either copy."""

    def is_aligned(self, view: Values) -> bool:
        """Return whether the offset and strides of `view` are whole elements, as kernels need."""

    def is_covered_by(self, view: Values) -> bool:
        """Return whether writing all of `view` leaves no old byte."""
