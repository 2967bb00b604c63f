"""Two-dimensional turbulence by a pseudo-spectral method, in float32.

python examples/navier_stokes.py [n] [steps]     draws vorticity.png
"""

import sys

import trnarray


def simulate(np, n=2048, steps=2000, viscosity=2e-5):
    """Yield the spectrum of the vorticity after each step of two shear layers rolling up."""
    x = np.linspace(0, 2 * np.pi, n, endpoint=False, dtype=np.float32)
    y = x[:, None]
    layers = np.exp(-((10 * (y - np.pi / 2)) ** 2)) - np.exp(-((10 * (y - 3 * np.pi / 2)) ** 2))
    w = np.fft.rfft2(10 * layers * (1 + 0.1 * np.sin(3 * x) + 0.05 * np.cos(2 * x + y)))

    ky = np.fft.fftfreq(n, 1 / n).astype(np.float32)[:, None]
    kx = np.fft.rfftfreq(n, 1 / n).astype(np.float32)
    k2 = kx * kx + ky * ky
    inverse = 1 / np.maximum(k2, 1)
    # These turn the vorticity into u, v and its two derivatives.
    operators = 1j * np.stack(np.broadcast_arrays(ky * inverse, -kx * inverse, kx, ky))
    dt = 1 / n
    keep = (k2 < (n / 3) ** 2).astype(np.float32)  # The two-thirds rule, against aliasing.
    forcing, decay = -dt * keep, np.exp(-viscosity * dt * k2)

    def change(w):
        u, v, wx, wy = np.fft.irfft2(operators * w, s=(n, n))
        return forcing * np.fft.rfft2(u * wx + v * wy)

    for _ in range(steps):  # Heun's method, with the viscous term integrated exactly.
        first = change(w)
        w = decay * (w + first / 2) + change(decay * (w + first)) / 2
        yield w


if __name__ == "__main__":
    import matplotlib.pyplot as plt

    for w in simulate(trnarray, *map(int, sys.argv[1:])):  # noqa: B007
        pass
    plt.imsave("vorticity.png", trnarray.fft.irfft2(w), cmap="RdBu_r", vmin=-10, vmax=10)
