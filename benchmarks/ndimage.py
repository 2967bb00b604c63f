"""Image filters. The modelled times are those of the kernels."""

import functools

import numpy as np
import scipy.ndimage

import trnarray as xp

from .harness import measure, model

_LAUNCH = 0.35e-3  # What the target of 1.5 ms counts for the one launch.


def measured():
    for side in (16, 1024):
        a = np.random.default_rng(0).random((side, side), np.float32)
        ours = functools.partial(xp.ndimage.gaussian_filter, xp.asarray(a), 2)
        scipys = functools.partial(scipy.ndimage.gaussian_filter, a, 2)
        yield measure(f"gaussian_filter, {side} x {side}, float32", ours, {"SciPy": scipys})


def modelled():
    def row(name, dtype, *args, target=None):
        label, image = f"{name}, 2048 x 2048, {np.dtype(dtype)}", np.zeros((2048, 2048), dtype)
        function = getattr(xp.ndimage, name.partition(" ")[0])
        return model(label, lambda x: function(x, *args), [image], target=target)

    yield row("gaussian_filter of sigma 2", np.float32, 2, target=1.5e-3 - _LAUNCH)
    yield row("gaussian_filter of sigma 2", np.float64, 2)
    yield row("convolve 5 x 5", np.float32, np.full((5, 5), 0.04))
    yield row("sobel", np.float32)
    yield row("uniform_filter of 15", np.uint8, 15)
    yield row("maximum_filter of 15", np.uint8, 15)
