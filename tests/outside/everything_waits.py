"""A pytest plugin that makes arrays of every size wait."""

from trnarray._array.base import forget_settings
from trnarray._schedule import placement


def pytest_configure():
    placement.SMALL_ELEMENTS = placement.SMALL_ELEMENTS_ON_CPU = 0
    forget_settings()
