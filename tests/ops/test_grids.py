"""Large arrays that follow from a rule, or from a few elements, are made on the device."""

import numpy as np
import pytest
from support import assert_same_bits

import trnarray as xp

SMALL = np.arange(35, dtype=np.float32).reshape(5, 7)


@pytest.mark.parametrize(
    "make",
    [
        lambda lib: lib.mgrid[0:2, 0:70],
        lambda lib: lib.mgrid[-1:1:7j, 5:-3:-2, :3.0],
        lambda lib: lib.mgrid[0.1:9:0.3],
        lambda lib: lib.mgrid[0:1:11j],
        lambda lib: lib.ogrid[-1:1:7j, 0:9],
        lambda lib: lib.indices((3, 1, 5), np.int16),
        lambda lib: lib.indices([3, 4], sparse=True),
        lambda lib: lib.fromfunction(lambda i, j: i - j, (4, 6), dtype=np.float32),
        lambda lib: lib.tri(5, 7, -1, np.int8),
        lambda lib: lib.repeat(lib.asarray(SMALL), np.int64(3), axis=1),
        lambda lib: lib.linspace(1j, 3 - 2j, 101),
        lambda lib: lib.linspace(-5.5, 7, 100, dtype=np.int32),
        lambda lib: lib.arange(0.1, -9, -0.3, dtype=np.complex64),
        lambda lib: lib.pad(lib.asarray(SMALL), ((2, 0), (9, 1)), "edge"),
        lambda lib: lib.pad(lib.asarray(SMALL), ((5, 1), (0, 7)), "wrap"),
        lambda lib: lib.pad(lib.asarray(SMALL.T), ((6, 1), (2, 4)), "reflect"),
        lambda lib: lib.pad(lib.asarray(SMALL), ((5, 5), (0, 2)), "symmetric"),
    ],
)
def test_kernels_give_numpys_arrays(make):
    with xp.config(device="sim", placement="strict"), xp.profile() as p:
        got, want = make(xp), make(np)
    assert p.launches
    assert isinstance(got, tuple) == isinstance(want, tuple)
    for ours, theirs in zip(got, want, strict=True) if isinstance(want, tuple) else [(got, want)]:
        assert_same_bits(ours, theirs)
        assert ours.flags.writeable
        assert ours.flags.c_contiguous == theirs.flags.c_contiguous


@pytest.mark.parametrize(
    "make",
    [
        lambda: xp.mgrid[0:2, 0 : 1 << 21],
        lambda: xp.indices((2000, 1000)),
        lambda: xp.meshgrid(xp.linspace(0, 1, 2000), xp.linspace(0, 1, 2000))[0],
        lambda: xp.repeat(xp.ones((2, 8, 1), complex), 1 << 17, axis=2),
        lambda: xp.tile(xp.ones(1000), (4000, 1)),
        lambda: xp.tri(2000),
    ],
)
def test_auto_uploads_only_what_they_are_made_from(make):
    with xp.config(device="sim", values=False), xp.profile() as p:
        x = make()
        xp.prefetch(x)
    assert p.bytes_to_device < x.nbytes / 100
