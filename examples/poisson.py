"""Poisson's equation on the unit square by conjugate gradients, in float64.

python examples/poisson.py [points along a side]
"""

import sys

import trnarray
import trnarray.sparse


def problem(np, sparse, n=1000):
    """Return the five-point Laplacian on an n x n grid, and two opposite charges times h²."""
    line = sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(n, n))
    identity = sparse.eye_array(n)
    laplacian = (sparse.kron(line, identity) + sparse.kron(identity, line)).tocsr()
    x = np.linspace(0, 1, n + 2)[1:-1]
    bumps = np.exp(-200 * (x - 0.3) ** 2) - np.exp(-200 * (x - 0.6) ** 2)
    return laplacian, (np.exp(-200 * (x[:, None] - 0.4) ** 2) * bumps).ravel() / (n + 1) ** 2


def solve(sparse, laplacian, charge, **options):
    potential, info = sparse.linalg.cg(laplacian, charge, rtol=1e-8, **options)
    return potential, info == 0


if __name__ == "__main__":
    laplacian, charge = problem(trnarray, trnarray.sparse, *map(int, sys.argv[1:]))
    potential, converged = solve(trnarray.sparse, laplacian, charge)
    residual = trnarray.linalg.norm(laplacian @ potential - charge) / trnarray.linalg.norm(charge)
    print(f"converged: {converged}, relative residual {residual:.1e}, peak {potential.max():.6e}")
