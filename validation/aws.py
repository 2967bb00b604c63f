"""AWS's examples and kernels of nki-library, against NumPy."""

from typing import Any

import numpy as np
from ml_dtypes import bfloat16
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import logsumexp

from .case import Case, normal
from .folder import AWS, LIBRARY

_EXAMPLES = f"{AWS}/examples"
_MATMULS = f"{_EXAMPLES}/matrix_multiplication/matrix_multiplication_nki_kernels.py"


def _product(left: Any, right: Any, *_: Any) -> Any:
    return left.T @ right


def _selective_scan(delta: Any, u: Any, a: Any, b: Any, c: Any) -> Any:
    state, result = np.zeros(a.shape), np.empty(u.shape[1:])
    for t in range(u.shape[2]):
        step = delta[0, :, t, None]
        state = np.exp(step * a) * state + step * u[0, :, t, None] * b[0, :, t]
        result[:, t] = state @ c[0, :, t]
    return result


def _pools(x: Any) -> Any:
    return x.reshape(len(x), 3, 2, 3, 2)


def _largest(x: Any, k: int = 1, *_: Any) -> Any:
    order = np.argsort(-x)[..., :k]
    return np.take_along_axis(x, order, -1), order


def _rotated(x: Any, cos: Any, sin: Any, *_: Any) -> Any:
    (low, high), cos, sin = np.split(x, 2), cos[:, :, None], sin[:, :, None]
    return np.concatenate([low * cos - high * sin, low * sin + high * cos])


def _rotated_pair(q: Any, k: Any, _q: Any, _k: Any, cos: Any, sin: Any) -> Any:
    return tuple(x * cos + np.roll(x, 32, -1) * np.repeat([-1, 1], 32) * sin for x in (q, k))


def _nonzero(x: Any) -> Any:
    found = [np.flatnonzero(column) for column in x.T]
    padded = [np.pad(rows, (0, len(x) - len(rows)), constant_values=-1) for rows in found]
    return np.array(padded), np.count_nonzero(x, axis=0)


def _cross_entropy(logits: Any, targets: Any, *_: Any) -> Any:
    total = logsumexp(logits, axis=1)
    return total - logits[np.arange(len(targets)), targets], total


def _rms_normed(x: Any, gamma: Any, *_: Any) -> Any:
    normed = x / np.sqrt(np.mean(x * x, axis=-1, keepdims=True) + 1e-6) * gamma
    return normed.reshape(-1, 128, 4).swapaxes(0, 1)


def _layer_normed(x: Any, gamma: Any, *_: Any) -> Any:
    return _rms_normed(x - x.mean(axis=-1, keepdims=True), gamma)


_NORM = [normal(2, 4, 512), normal(1, 512), normal(128, 8, 4)]
_SCAN = [abs(normal(1, 128, 1024)), normal(1, 128, 1024), -abs(normal(128, 4))]
_SCAN += [normal(1, 4, 1024), normal(1, 4, 1024)]
_PAIR = [normal(128, 512), normal(128, 512)]
_HEADS = [normal(1, 2, 256, 64) for _ in range(4)]
_TARGETS = np.arange(64, dtype=np.int32) * 7

CASES = [
    Case(_MATMULS, "nki_matmul_basic_", [normal(128, 64), normal(128, 512)], _product, 1e-6),
    *(
        Case(
            _MATMULS,
            f"nki_matmul_{name}_",
            [normal(256, 256), normal(256, 1024), *more],
            _product,
            1e-6,
        )
        for name, *more in [
            ["tiled"],
            ["hoist_load"],
            ["block_free_dimension"],
            ["fully_optimized", 2, 2, 2],
        ]
    ),
    *(  # The error of exp is multiplied over the length of the scan.
        Case(f"{_EXAMPLES}/fused_mamba/mamba_nki_kernels.py", name, _SCAN, _selective_scan, 1e-3)
        for name in ("mamba_v1", "mamba_v2", "mamba_v3")
    ),
    Case(
        f"{_EXAMPLES}/tensor_addition/tensor_addition_nki_kernels.py",
        "nki_tensor_add",
        _PAIR,
        np.add,
        1e-7,
    ),
    *(
        Case(f"{_EXAMPLES}/getting_started_{name}.py", "nki_tensor_add_kernel", _PAIR, np.add, 1e-7)
        for name in ("baremetal", "jax", "torch")
    ),
    Case(f"{_EXAMPLES}/simulate/nki_simulate_example.py", "add_kernel", _PAIR, np.add, 1e-7),
    Case(
        f"{_EXAMPLES}/transpose2d/transpose2d_nki_kernels.py",
        "tensor_transpose2D_kernel_",
        [normal(5, 12), (3, 4)],
        lambda x, _: x.reshape(5, 3, 4).mT,
    ),
    Case(
        f"{_EXAMPLES}/average_pool2d/average_pool2d_nki_kernels.py",
        "tensor_avgpool_kernel",
        [normal(2, 6, 6), 2],
        lambda x, _: _pools(x).mean((2, 4)),
        1e-6,
    ),
    Case(
        f"{_EXAMPLES}/index-case-1.py",
        "tensor_split_kernel_",
        [normal(4, 5)],
        lambda x: (x[:, ::2], x[:, 1::2]),
    ),
    Case(
        f"{_EXAMPLES}/index-case-3.py",
        "tensor_maxpool_kernel_",
        [normal(2, 6, 6), 2],
        lambda x, _: _pools(x).max((2, 4)),
    ),
    Case(f"{_EXAMPLES}/layout-pass.py", "tensor_exp_kernel_", _PAIR[:1], np.exp, 1e-4),
    Case(f"{_EXAMPLES}/layout-violation.py", "tensor_exp_kernel_", [normal(256, 512)], None),
    Case(
        f"{LIBRARY}/core/cumsum/cumsum.py",
        "cumsum",
        [normal(130, 3000)],
        lambda x: x.cumsum(1),
        1e-5,
    ),
    Case(
        f"{LIBRARY}/core/max/cascaded_max.py",
        "cascaded_max",
        [normal(2, 2, 4096)],
        _largest,
        cores=2,
    ),
    Case(
        f"{LIBRARY}/core/topk/rotational_topk.py",
        "topk",
        [normal(2, 2, 4096), 16, True],
        _largest,
        cores=2,
    ),
    Case(
        f"{LIBRARY}/core/embeddings/rope.py",
        "RoPE",
        [normal(128, 2, 2, 16), normal(64, 2, 16), normal(64, 2, 16), True],
        _rotated,
        1e-6,
        cores=2,
    ),
    Case(
        f"{LIBRARY}/core/embeddings/rope_hf.py",
        "rope_hf",
        [*_HEADS, normal(256, 64), normal(256, 64)],
        _rotated_pair,
        1e-6,
        cores=2,
    ),
    Case(
        f"{LIBRARY}/core/subkernels/find_nonzero_indices.py",
        "find_nonzero_indices",
        [(normal(256, 16) > 1).astype(np.float32)],
        _nonzero,
        cores=2,
    ),
    Case(
        f"{LIBRARY}/core/subkernels/indexed_flatten.py",
        "indexed_flatten",
        [np.arange(4096, dtype=np.int32).reshape(2, -1), 128, 8192, np.array([0, 32], np.int32)],
        lambda x, *_: np.hstack([x, np.full_like(x, -1)]),
        cores=2,
    ),
    Case(
        f"{LIBRARY}/experimental/conv/conv1d.py",
        "conv1d",
        [normal(2, 16, 100), normal(3, 16, 32)],
        lambda x, w: np.einsum("bclk,kco->bol", sliding_window_view(x, 3, -1), w),
        1e-6,
    ),
    Case(
        f"{LIBRARY}/experimental/conv/depthwise_conv1d.py",
        "depthwise_conv1d_implicit_gemm",
        [normal(1, 4, 1, 64), normal(4, 1, 1, 8), ((0, 0), (0, 0)), (1, 1), (1, 1), (1, 1), 4],
        lambda x, w, *_: (sliding_window_view(x[0], 8, -1) * w).sum(-1),
        1e-6,
        cores=2,
    ),
    Case(
        f"{LIBRARY}/experimental/loss/cross_entropy.py",
        "cross_entropy_forward",
        [normal(64, 1024), _TARGETS, 32, 512, "nl.float32"],
        _cross_entropy,
        1e-3,
        cores=2,
    ),
    Case(
        f"{LIBRARY}/experimental/dynamic_shapes/dynamic_elementwise_add.py",
        "dynamic_elementwise_add",
        [*(normal(256, 512, dtype=bfloat16) for _ in range(2)), np.array([[2]], np.int32)],
        lambda a, b, _: a + b,
        2**-8,
    ),
    Case(f"{LIBRARY}/core/subkernels/rmsnorm_tkg.py", "rmsnorm_tkg", _NORM, _rms_normed, 1e-2),
    Case(
        f"{LIBRARY}/core/subkernels/layernorm_tkg.py", "layernorm_tkg", _NORM, _layer_normed, 1e-2
    ),
]
