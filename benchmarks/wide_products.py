"""Products in the dtypes that the Tensor Engine lacks."""

import operator
from dataclasses import replace

import numpy as np

import trnarray as xp
from trnarray._runtime import costs
from trnarray._runtime.costs import BFLOAT16_FLOPS

from .harness import accelerator, measure, model


def measured():
    a = np.random.default_rng(0).standard_normal((2048, 2048))
    x = xp.asarray(a)
    yield measure("matmul, 2048³, float64", lambda: x @ x, {"NumPy": lambda: a @ a})


def squares(n, dtype):
    rng = np.random.default_rng(0)
    return [(100 * rng.standard_normal((n, n))).astype(dtype) for _ in range(2)]


def fast(x, y):
    with xp.config(precision="fast"):
        return x @ y


def scaled(a, x):
    return 1.5 * a @ x


def unsplit(function):
    """On a chip a first call compiles, and would leave the operands split for the timed one."""

    def call(*arrays):
        for x in arrays:
            x._storage.version += 1
        return function(*arrays)

    return call


def host_to_host(a, b):
    """Upload, multiply and download. On the model there are no values, so the last is added on."""
    is_model = accelerator() == "sim"
    fetch = xp.asarray if is_model else np.asarray
    row = model(
        "matmul, 4096³, float64, host to host",
        lambda: fetch(xp.asarray(a) @ xp.asarray(b)),
        whole=True,
        target=85e-3,
        peer=("trnblas, with no guard,", 114e-3),
    )
    return replace(row, seconds=row.seconds + is_model * costs.transfer_seconds(a.nbytes))


def modelled():
    for n, dtype, function, products, target, peer in [
        (4096, np.float64, operator.matmul, 22, 25e-3, ("trnblas, its kernel alone,", 52e-3)),
        (2048, np.float64, operator.matmul, 22, 7e-3, None),
        (4096, np.float64, fast, 11, None, None),
        (4096, np.complex128, operator.matmul, 88, 4.2 * 25e-3, None),
        (4096, np.int64, operator.matmul, 36, None, None),
        (4096, np.int32, operator.matmul, 10, None, None),
    ]:
        yield model(
            f"matmul, {n}³, {np.dtype(dtype)}" + (', "fast"' if function is fast else ""),
            unsplit(function),
            squares(n, dtype),
            limit=products * 2 * n**3 / BFLOAT16_FLOPS,
            target=target,
            peer=peer,
        )
    a, b = squares(4096, np.float64)
    yield host_to_host(a, b)
    name = "matrix times vector, 4096², float64"
    yield model(name, operator.matmul, [a, b[0]])
    yield model("vector times matrix, 4096², float64", operator.matmul, [b[0], a])
    yield model("scalar times matrix times vector, 4096², float64", unsplit(scaled), [a, b[0]])
    points = a.reshape(-1)[: 3 << 20].reshape(-1, 3)
    yield model("matmul, 2²⁰ x 3 by 3 x 3, float64", operator.matmul, [points, points[:3]])
    tiny = points[: 3 << 17].reshape(-1, 3, 3)
    yield model("matmul, 2¹⁷ of 3³, float64", operator.matmul, [tiny, tiny])
    stack = a.reshape(-1, 64, 64)[:1000]
    yield model("matmul, 1000 of 64³, float64", unsplit(operator.matmul), [stack, stack])
