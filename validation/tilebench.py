"""Tilebench's operators, and seven files of its smoke tests with their outcomes on trn2."""

from functools import partial
from typing import Any

import ml_dtypes
import numpy as np
from ml_dtypes import bfloat16
from scipy.special import expit

from .case import Case, normal
from .folder import SMOKE, TILEBENCH

_limits = partial(Case, f"{SMOKE}/d_negative_limits.py", cores=2)
_compute = partial(Case, f"{SMOKE}/g_compute_ops.py", cores=2)
_movement = partial(Case, f"{SMOKE}/m_data_movement.py", cores=2)
_loops = partial(Case, f"{SMOKE}/e_fori_loop_dynamic_offset.py", cores=2)
_cores = partial(Case, f"{SMOKE}/h_dma_compute_lnc_comm.py", cores=2)
_newer = partial(Case, f"{SMOKE}/n_gen4_only_and_fp8_perf_mode.py", cores=2)
_dtypes = partial(Case, f"{SMOKE}/o_int_dtypes_creation_capacity.py", cores=2)

_X, _Y, _COLUMN, _TALL = normal(128, 64), normal(128, 64), normal(128, 1), normal(256, 64)
_HALF = _X.astype(bfloat16)
_LEFT, _RIGHT, _WIDE = (normal(128, n, dtype=bfloat16) for n in (128, 512, 1024))
_DEEP = [normal(256, n, dtype=bfloat16) for n in (128, 512)]
_WORDS = [(2**27 * x).astype(np.int32) + 1 for x in (_X, _Y)]
_COUNT = 1.0 + np.arange(128 * 64).reshape(128, 64)


def _product(left: Any, right: Any, *_: Any) -> Any:
    return left.T @ right


def _transposed(x: Any, *_: Any) -> Any:
    return x.T


def _same(x: Any, *_: Any) -> Any:
    return x


def _rows_plus_one(x: Any, top: int, bottom: int) -> Any:
    return x + np.isin(np.arange(128), range(top, bottom))[:, None]


def _placed(x: Any) -> Any:
    result = np.zeros_like(x)
    result[[5, 37, 38, 39]] = x[:4]
    return result


def _wrappers(a: Any, b: Any) -> Any:
    sums = a.sum(1, keepdims=True)
    return np.stack([a + b, np.exp(a), 2 * a, np.maximum(a, sums)]), sums


def _operator(name: str, kernel: str, args: Any, reference: Any, tolerance: float = 0.0) -> Case:
    return Case(TILEBENCH.format(name), kernel, args, reference, tolerance, cores=2)


CASES = [
    _operator("matrix_copy", "matrix_copy_kernel", [normal(777, 777), 1024], _same),
    _operator("vector_add", "add_kernel", [_X, _Y, 20], lambda a, b, _: a + b, 1e-7),
    _operator("sigmoid", "sigmoid_kernel", [normal(300_001), 1024], lambda x, _: expit(x), 1e-5),
    _operator("matrix_transpose", "transpose_kernel", [normal(300, 200), 256], _transposed),
    _operator(
        "matrix_transpose", "transpose_kernel", [(9 * _TALL).astype(np.int8), 256], _transposed
    ),
    _operator(
        "matmul_fp32_fp16_fp8",
        "matmul_kernel",
        [normal(256, 512), normal(512, 512), 1, 1, 2, 2],
        lambda a, b, *_: a @ b,
        1e-6,
    ),
    _limits("mm_int8", [_LEFT.astype(np.int8), _RIGHT.astype(np.int8)], None),
    _limits("mm_onchip_fp8", [_LEFT, _RIGHT, "nl.float8_e4m3fn"], None),
    _limits("mm_onchip_fp8", [_LEFT, _RIGHT, "nl.float8_e4m3"], _product, 0.1),
    _limits("mm_onchip_fp8", [_LEFT, _RIGHT, "nl.float8_e5m2"], _product, 0.1),
    _limits("passthrough", [_X.astype(ml_dtypes.float8_e4m3fn)], None),
    _limits("passthrough", [_X.astype(ml_dtypes.float8_e5m2)], _same),
    _limits("add_rows", [_TALL[:129], _TALL[:129]], None),
    _limits("mm_wide", [_LEFT, _WIDE, False], None),
    _limits("mm_wide", [_LEFT, _WIDE, True], _product, 1e-6),
    *(
        _limits(name, [_LEFT, _RIGHT], None)
        for name in ("mm_moving_in_psum", "mm_from_hbm", "mm_mixed_fp32_bf16")
    ),
    *(_limits(name, [_HALF], None) for name in ("uses_arange", "uses_par_dim", "uses_mask")),
    _compute("ts_vector_operand", [_X, _COLUMN], lambda x, v: x * v + 1, 1e-6),
    _compute("ts_vector_operand", [_X, _COLUMN.astype(np.float16)], None),
    _compute(
        "act_bias_scale_reduce",
        [_X, _COLUMN],
        lambda x, b: (np.exp(2 * x + b), np.exp(2 * x + b).sum(1)),
        1e-4,
    ),
    _compute("reduce_free", [normal(128, 4, 64)], lambda x: (x.max(2), -x.sum((1, 2))), 1e-5),
    _compute("transpose_pe", [_HALF, "nl.bfloat16"], _transposed),
    _compute("transpose_pe", [_HALF, "nl.float32"], None),
    _compute("transpose_ve", [_X[:32, :32]], _transposed),
    _compute("transpose_ve", [_X[:64]], None),
    _compute("partition_sum_ones_matmul", [_X], lambda x: x.sum(0), 1e-6),
    _compute("iota_cast_recip_scan", [_X], lambda _: (_COUNT, 1 / _COUNT, _COUNT.cumsum(1)), 1e-7),
    _compute("engines", [_X, _Y], lambda a, b: np.stack([a * b, a * b, a]), 1e-7),
    _compute("nl_convenience", [_X, _Y], _wrappers, 1e-4),
    *(_compute(name, [_X], None) for name in ("act_gpsimd", "tt_both_psum", "tt_dst_hbm")),
    *(_movement("dmat", [x, "default"], _transposed) for x in (_HALF, _X)),
    _movement("dmat", [normal(16, 128), "hwdge"], None),
    _movement("dmat", [_LEFT[:16], "hwdge"], _transposed),
    _movement("ap_offset", [_TALL], lambda x: x[128:]),
    _movement("views", [_TALL], lambda x: np.stack([x[128:, :32], x[1::2, ::2], x[128:, 32:]])),
    *(
        _movement("sbuf_to_sbuf_and_partition_slice", [_X, *rows], _rows_plus_one, 1e-7)
        for rows in [(32, 64), (0, 100), (64, 96), (96, 128)]
    ),
    *(
        _movement("sbuf_to_sbuf_and_partition_slice", [_X, *rows], None)
        for rows in [(8, 24), (40, 72), (5, 6), (33, 34)]
    ),
    _movement("dma_into_partition_offset", [_X], _placed),
    # On two cores this is a race, which hardware happened to win.
    _movement("write_into_input", [_X], _same, cores=1),
    _movement("fill_output_arg", [_X, _Y], None),
    *(_movement(name, [_X], None) for name in ("ap_no_pattern", "psum_to_hbm")),
    # `loop_ds_arith` failed only under the parser, which NKI 0.7 replaced by the tracer.
    *(
        _loops(f"loop_{name}", [_TALL], lambda x: x + 1, 1e-7)
        for name in ("ds_step", "ds_arith", "select", "ap")
    ),
    # On two cores each zeroes what the other fills: a race, which hardware happened to win.
    _loops(
        "loop_register_bound",
        [_TALL, np.ones((1, 1), np.int32)],
        lambda x, _: np.vstack([x[:128] + 1, 0 * _X]),
        1e-7,
        cores=1,
    ),
    _loops("while_countdown", [_X], lambda x: 3 * x, 1e-7),
    *(_cores(name, [_X, _Y], np.add, 1e-7) for name in ("dma_add_sbuf", "dma_add_hbm")),
    _cores("dma_mul_rejected", [_X, _Y], None),
    _cores("barrier_exchange", [_X], lambda _: np.repeat([1.0, 2, 1, 2], 64)),
    _cores("swap_tiles", [_X], lambda _: np.repeat([2.0, 1], 64)),
    _cores("swap_add", [_X], lambda _: np.full(128, 3.0)),
    *(
        _newer(f"k_{name}", [_X], None)
        for name in ("exponential", "activate2", "quantize_mx", "dma_priority")
    ),
    *(
        _newer("k_double_row", [*_DEEP, f"nl.float8_{form}"], _product, 0.1)
        for form in ("e4m3", "e5m2")
    ),
    _newer("k_double_row_bf16", _DEEP, None),
    _dtypes("int_ops", [*_WORDS, "add_default"], lambda a, b, _: a + b),
    _dtypes(
        "int_ops",
        [*_WORDS, "add_vector"],
        lambda a, b, _: np.rint(np.float32(a) + np.float32(b), dtype=float),
    ),
    _dtypes("int_ops", [*_WORDS, "bitwise_and_const"], lambda a, *_: a & 0xFF),
    _dtypes(
        "int_ops", [*_WORDS, "right_shift"], lambda a, *_: (a.view(np.uint32) >> 4).view(np.int32)
    ),
    _dtypes("compare_mask", [_X, _Y], lambda a, b: (1.0 * (a > b),) * 2),
    *(_dtypes("passthrough", [x], _same) for x in (_X > 0, _WORDS[0].astype(np.int8))),
    _dtypes("creation", [_X], lambda x: np.stack([0 * x, 0 * x + 2.5, 0 * x + 1, 0 * x, x])),
    *(_dtypes(name, [_X], None) for name in ("zeros_shared_hbm", "psum_too_big", "sbuf_too_big")),
]
