"""Gray-Scott reaction and diffusion on a periodic grid. Arguments: the side, and the steps."""

import sys

import numpy as np

n, steps = map(int, sys.argv[1:]) if sys.argv[1:] else (2048, 200)
feed, kill = 0.035, 0.06


def laplacian(field):
    around = np.roll(field, 1, 0) + np.roll(field, -1, 0)
    return around + np.roll(field, 1, 1) + np.roll(field, -1, 1) - 4 * field


rng = np.random.default_rng(0)
u, v = np.ones((n, n)), 0.02 * rng.random((n, n))
centre = slice(3 * n // 8, 5 * n // 8)
u[centre, centre], v[centre, centre] = 0.5, 0.25
for _ in range(steps):
    reaction = u * v * v
    u += 0.16 * laplacian(u) - reaction + feed * (1 - u)
    v += 0.08 * laplacian(v) + reaction - (feed + kill) * v
print(f"mean u {u.mean():.9f}, largest v {v.max():.9f}, active cells {np.count_nonzero(v > 0.1)}")
