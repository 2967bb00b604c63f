"""A membrane under a filtered random load, in SciPy. Arguments: the side, and the loads."""

import sys

import numpy as np
from scipy import fft, signal, sparse
from scipy.sparse.linalg import cg

n, loads = map(int, sys.argv[1:]) if sys.argv[1:] else (1024, 3)

line = sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (n, n))
stiffness = (sparse.kronsum(line, line) + 2 * sparse.identity(n * n)).tocsr()
b, a = signal.butter(2, 0.25)

np.random.seed(2)
for _ in range(loads):
    load = signal.lfilter(b, a, np.random.randn(n, n)).ravel()
    height, info = cg(stiffness, load, rtol=1e-8)
    energy = height @ (stiffness * height) / 2
    peak = np.abs(fft.rfft2(height.reshape(n, n))).max()
    print(f"info {info} energy {energy:.7g} spectral peak {peak:.7g}")
