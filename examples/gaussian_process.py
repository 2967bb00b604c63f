"""Gaussian-process regression in float64.

python examples/gaussian_process.py [points]
"""

import sys

import numpy

import trnarray


def observations(n=8192, noise=0.1):
    """Return noisy samples of a smooth function of three variables, and points to predict at."""
    rng = numpy.random.default_rng(0)
    x, queries = rng.uniform(-2, 2, (n, 3)), rng.uniform(-2, 2, (n // 8, 3))
    return x, truth(x) + noise * rng.standard_normal(n), queries


def truth(x):
    return numpy.sin(2 * x[:, 0]) * numpy.cos(x[:, 1]) + x[:, 2] ** 2 / 4


def regress(np, x, y, queries, length=1.0, noise=0.1):
    """Return the posterior mean and variance at `queries`."""
    x, y, queries = np.asarray(x / length), np.asarray(y), np.asarray(queries / length)

    def kernel(a, b):
        return np.exp(a @ b.T - np.sum(a * a, axis=1)[:, None] / 2 - np.sum(b * b, axis=1) / 2)

    between = kernel(x, queries)
    weights = np.linalg.solve(kernel(x, x) + noise**2 * np.eye(len(x)), between)
    return y @ weights, 1 - np.sum(between * weights, axis=0)


if __name__ == "__main__":
    x, y, queries = observations(*map(int, sys.argv[1:]))
    mean, variance = map(numpy.asarray, regress(trnarray, x, y, queries))
    print(f"RMS error {numpy.sqrt(numpy.mean((mean - truth(queries)) ** 2)):.4f}")
    print(f"predicted {numpy.sqrt(numpy.mean(variance)):.4f}")
