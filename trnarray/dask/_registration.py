"""Tell Dask how to size, name, send and combine our arrays."""

from typing import Any

import numpy as np

try:
    from dask.array import register_chunk_type
    from dask.array.dispatch import percentile_lookup
    from dask.base import normalize_token
    from dask.sizeof import sizeof
    from distributed.protocol import dask_deserialize, dask_serialize
except ModuleNotFoundError as error:
    error.add_note('trnarray.dask needs Dask: pip install ".[dask]" (in a checkout of trnarray)')
    raise

from .._array.array import Array
from .._array.dtypes import BFLOAT16
from .._functions.interchange import restore
from .._memory.memory import as_bytes


def _token(x: Array) -> Any:
    return "trnarray", str(x.device), str(x.dtype), normalize_token(as_bytes(x._values())), x.shape


def _serialize(x: Array) -> tuple[dict[str, Any], list[memoryview]]:
    """Send the elements as one frame, which is not copied if they are row-major."""
    dtype = "bfloat16" if x.dtype == BFLOAT16 else x.dtype.str
    header = {"dtype": dtype, "shape": x.shape, "device": str(x.device), "scalar": x._scalar}
    return header, [as_bytes(x._values()).data]


def _deserialize(header: dict[str, Any], frames: list[Any]) -> Array:
    values = np.frombuffer(frames[0], header["dtype"]).reshape(header["shape"])
    return restore(values, header["device"], header["scalar"])


register_chunk_type(Array)
percentile_lookup.register(Array, percentile_lookup.dispatch(np.ndarray))
sizeof.register(Array, lambda x: x.nbytes)
normalize_token.register(Array, _token)
dask_serialize.register(Array, _serialize)
dask_deserialize.register(Array, _deserialize)
