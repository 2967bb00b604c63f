"""Past one logical core: trnarray chunks in `dask.array`. Importing this registers them."""

from . import _registration as _registration
from ._cluster import local_cluster

__all__ = ["local_cluster"]
