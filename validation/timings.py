"""Times measured on trn2 by others, and the model's for the same kernels.

The sources are AWS's tutorial on kernel optimisation, Tilebench's results/TRN2/csv, and the trnsci
blog. Where a time is the host's, the launch that its source gives is taken off.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from ml_dtypes import bfloat16

from trnarray import sim

from .folder import TILEBENCH, Folder


class Entry(NamedTuple):
    """`measured` maps a size to milliseconds. `fitted` says that a constant was taken from it."""

    name: str
    fitted: bool
    model: Callable[[Folder, Any], float]
    measured: Mapping[Any, float]
    launch: float = 0.0


def _seconds(kernel: Any, dtype: Any, shapes: Any, *constants: Any, cores: int = 2) -> float:
    arrays = [np.zeros(shape, dtype) for shape in shapes]
    return sim.run(kernel, *arrays, *constants, cores=cores, values=False).seconds


def _aws(number: int, folder: Folder, _: None) -> float:
    with folder.listing(number) as kernel:
        return _seconds(kernel, np.float32, [(8192, 4096), (8192, 8192)], cores=1)


def _copy(dtype: Any, folder: Folder, n: int) -> float:
    kernel = folder.kernel(TILEBENCH.format("matrix_copy"), "matrix_copy_kernel")
    return _seconds(kernel, dtype, [(n, n)], 1024)


def _add(dtype: Any, folder: Folder, mebi: int) -> float:
    kernel = folder.kernel(TILEBENCH.format("vector_add"), "add_kernel")
    return _seconds(kernel, dtype, [(128, mebi * 8192)] * 2, 16384)


def _sigmoid(dtype: Any, folder: Folder, millions: float) -> float:
    kernel = folder.kernel(TILEBENCH.format("sigmoid"), "sigmoid_kernel")
    return _seconds(kernel, dtype, [int(millions * 1e6)], 1024)


def _transpose(dtype: Any, folder: Folder, n: int) -> float:
    kernel = folder.kernel(TILEBENCH.format("matrix_transpose"), "transpose_kernel")
    return _seconds(kernel, dtype, [(4096, n)], 2048)


def _matmul(dtype: Any, folder: Folder, k: int) -> float:
    kernel = folder.kernel(TILEBENCH.format("matmul_fp32_fp16_fp8"), "matmul_kernel")
    return _seconds(kernel, dtype, [(4096, k), (k, 4096)], 1 if dtype is np.float32 else 2, 2, 8, 2)


def _threefry(folder: Folder, chunks: int) -> float:
    """The kernel of trnrand 0.8, in which each core makes every chunk."""
    kernel = folder.kernel("trnrand/trnrand/nki/dispatch.py", "threefry_bulk32_normal_kernel")
    return _seconds(kernel, np.int32, [(128, 512), (128, chunks), *[(128, 1)] * 4], cores=1)


def _double_word(folder: Folder, size: tuple[int, int]) -> float:
    kernel = folder.kernel("trnfft/trnfft/nki/dw_fft.py", "dw_fft_accurate_kernel")
    n, batch = size
    width = max(n, 2048)
    return _seconds(kernel, np.float32, [*[(n * batch // width, width)] * 4, (1, 4 * n)])


def _four_step(folder: Folder, size: tuple[int, int]) -> float:
    """It ignores `program_id`, so one core's time is the kernel's."""
    kernel = folder.kernel("trnfft/trnfft/nki/four_step.py", "four_step_fft_kernel")
    n, batch = size
    n1 = 1 << n.bit_length() // 2
    shapes = [*[(batch, n)] * 2, (2 * n1, 2 * n1), *[(128, 512)] * 2, *[(128, 128)] * 2]
    return _seconds(kernel, np.float32, shapes, cores=1)


def _ozaki(folder: Folder, n: int) -> float:
    """The library launches it once for each 1024 x 1024 block of the result."""
    kernel = folder.kernel("trnblas/trnblas/nki/dispatch.py", "_ozaki_gemm_kernel")
    return (n // 1024) ** 2 * _seconds(kernel, bfloat16, [(8, n, 1024)] * 2)


def _jacobi(folder: Folder, n: int) -> float:
    """The time for one matrix and one sweep, in the library's largest launch."""
    kernel = folder.kernel("trnsolver/trnsolver/nki/jacobi.py", "jacobi_block_kernel")
    shapes = [*[(128, 128, n)] * 2, (128, 544), (1, 16, 2)]
    return _seconds(kernel, np.float32, shapes, 1) / (128 * 128 // n)


def _series(name: str, fitted: bool, model: Any, sizes: Any, *times: float) -> Entry:
    dtype = {"fp32": np.float32, "fp16": np.float16, "bf16": bfloat16, "int8": np.int8}[name[-4:]]
    measured = dict(zip(sizes, times, strict=True))
    return Entry(f"tilebench-{name}", fitted, partial(model, dtype), measured)


_EDGES = (256, 512, 1024, 2048, 3072, 4096, 5120)
_MEBI = (1, 2, 4, 8, 12, 20)
_MILLIONS = (2.5, 5, 10, 20, 50)
_COLUMNS = (1024, 4096, 8192, 20480)
_DEPTHS = (1024, 2048, 4096, 8192, 20480)

ENTRIES = [
    Entry("aws-matmul-tiled", True, partial(_aws, 2), {None: 39.89}),
    Entry("aws-matmul-hoisted", False, partial(_aws, 3), {None: 28.2}),
    Entry("aws-matmul-blocked", False, partial(_aws, 4), {None: 28.41}),
    Entry("aws-matmul-fully-blocked", False, partial(_aws, 5), {None: 28.3}),
    _series(
        "copy-fp32", True, _copy, _EDGES, 0.0154, 0.0177, 0.0254, 0.0624, 0.1276, 0.2181, 0.3365
    ),
    _series(
        "copy-fp16", True, _copy, _EDGES, 0.0151, 0.0162, 0.0199, 0.0387, 0.0724, 0.1198, 0.1817
    ),
    _series(
        "copy-int8", True, _copy, _EDGES, 0.0148, 0.0154, 0.0179, 0.0343, 0.0605, 0.0992, 0.1475
    ),
    _series("add-fp32", False, _add, _MEBI, 0.0374, 0.0602, 0.1052, 0.2088, 0.292, 0.4807),
    _series("add-bf16", False, _add, _MEBI, 0.0274, 0.0372, 0.0599, 0.0854, 0.1342, 0.2082),
    _series("add-int8", False, _add, _MEBI, 0.0307, 0.0336, 0.0501, 0.0676, 0.0843, 0.1409),
    _series("sigmoid-fp32", False, _sigmoid, _MILLIONS, 0.0435, 0.0723, 0.1352, 0.2546, 0.6138),
    _series("sigmoid-bf16", False, _sigmoid, _MILLIONS, 0.0291, 0.0436, 0.073, 0.1327, 0.3251),
    _series("transpose-fp32", True, _transpose, _COLUMNS, 0.113, 0.3788, 0.7159, 1.7342),
    _series("transpose-fp16", True, _transpose, _COLUMNS, 0.0469, 0.1509, 0.314, 0.6964),
    _series("matmul-fp32", False, _matmul, _DEPTHS, 1.1665, 2.3417, 4.5816, 8.8721, 22.3629),
    _series("matmul-fp16", False, _matmul, _DEPTHS, 0.3852, 0.6523, 1.1894, 2.2211, 5.3326),
    Entry("trnrand-threefry-profile", True, _threefry, {16: 4.56}),
    Entry(
        "trnfft-dw",
        True,
        _double_word,
        {
            (4, 262144): 0.659,
            (64, 16384): 2.205,
            (256, 4096): 2.997,
            (1024, 1024): 3.798,
            (4096, 256): 5.193,
            (4096, 1): 5.1,
        },
        launch=0.25,
    ),
    Entry(
        "trnfft-four-step",
        True,
        _four_step,
        # A batch of one is nearly all launch, so it gives the launch and is not a point itself.
        {
            (1024, 1024): 0.538,
            (2048, 1024): 0.62,
            (4096, 128): 0.443,
            (4096, 1024): 0.925,
            (4096, 4096): 2.48,
            (4096, 8192): 4.73,
        },
        launch=0.335,
    ),
    Entry("trnblas-ozaki", False, _ozaki, {1024: 0.86, 2048: 6.6, 3072: 22.11, 4096: 51.55}, 0.2),
    Entry("trnsolver-jacobi", False, _jacobi, {64: 0.008, 128: 0.0327}),
]
