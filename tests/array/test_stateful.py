"""Random sequences of views, writes, exports, placements and evictions always match NumPy."""

import numpy as np
import pytest
from faults import Faulty, installed

import trnarray as xp

SHAPE = (72, 64)  # 18 KiB: large enough for small views to move alone.
NBYTES = 20 << 10  # Its size class.


class Machine:
    """Keeps arrays and exports, each beside a NumPy twin with the same sharing."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.arrays = []
        self.exports = []
        for _ in range(3):
            self.create()

    def pick(self, items):
        return items[self.rng.integers(len(items))]

    def values(self, shape):
        return self.rng.integers(-99, 99, shape).astype(np.float32)

    def keep(self, items, item):
        items.append(item)
        if len(items) > 6:
            del items[self.rng.integers(len(items))]

    def key(self, shape):
        """Mostly few kinds of slices, so that programs are shared."""
        choices = [slice(None), slice(None, None, -1), slice(1, None, 2), None, None]
        starts = [self.rng.integers(max(1, n - 3)) for n in shape]
        return (*(self.pick(choices) or slice(start, start + 4) for start in starts), ...)

    def part(self, items):
        x, twin = self.pick(items)
        key = self.key(twin.shape) if self.rng.random() < 0.7 else ...
        return x[key], twin[key]

    def create(self):
        twin = self.values(SHAPE)
        self.keep(self.arrays, (xp.asarray(twin), twin))

    def share(self):
        twin = self.values(SHAPE)
        theirs = twin.copy()
        self.keep(self.exports, (theirs, twin))
        self.keep(self.arrays, (xp.asarray(theirs, copy=False), twin))

    def view(self):
        x, twin = self.part(self.arrays)
        self.keep(self.arrays, self.pick([(x, twin), (x.T, twin.T)]))

    def copy(self):
        x, twin = self.pick(self.arrays)
        self.keep(self.arrays, (xp.asarray(x, copy=True), twin.copy()))

    def assign(self):
        x, twin = self.part(self.arrays)
        value = self.pick([self.values(twin.shape), float(self.values(()))])
        x[...] = value
        twin[...] = value

    def assign_between(self):
        (x, twin), (y, other) = self.part(self.arrays), self.part(self.arrays)
        common = tuple(slice(min(m, n)) for m, n in zip(twin.shape, other.shape, strict=True))
        x[common] = y[common]
        twin[common] = other[common].copy()

    def update(self):
        x, twin = self.part(self.arrays)
        x += 1
        twin += 1

    def export(self):
        x, twin = self.part(self.arrays)
        self.keep(self.exports, (self.pick([np.asarray, np.from_dlpack])(x), twin))

    def export_broadcast(self):
        x, twin = self.part(self.arrays)
        np.testing.assert_array_equal(np.asarray(xp.broadcast_to(x, (2, *x.shape)))[1], twin)

    def narrow_export(self):
        if self.exports:
            index = self.rng.integers(len(self.exports))
            self.exports[index] = self.part(self.exports[index : index + 1])

    def write_export(self):
        if self.exports:
            export, twin = self.part(self.exports)
            export[...] = twin[...] = self.values(twin.shape)

    def import_export(self):
        if self.exports:
            export, twin = self.pick(self.exports)
            self.keep(self.arrays, (xp.asarray(export, copy=False), twin))

    def drop_export(self):
        self.exports = self.exports[self.rng.integers(1, 4) :]

    def read(self):
        x, twin = self.part(self.arrays)
        assert x.tolist() == twin.tolist()

    def prefetch(self):
        x, _ = self.pick(self.arrays)
        try:
            xp.prefetch(x)
        except MemoryError:
            xp.release(*(x for x, _ in self.arrays))

    def release(self):
        xp.release(self.pick(self.arrays)[0])

    def step(self):
        common = [self.assign, self.assign_between, self.copy, self.read, self.write_export]
        rare = [self.create, self.share, self.view, self.update, self.export, self.prefetch]
        rare += [self.export_broadcast, self.narrow_export, self.import_export, self.release]
        with xp.config(placement=self.pick(["device", "device", "device", "auto", "host"])):
            self.pick([*common, *common, *rare, self.export, self.drop_export])()
        for export, twin in self.exports:
            np.testing.assert_array_equal(export, twin)


def run(seed, steps):
    runtime = Faulty()
    runtime.capacity = [3, 4, 100][seed % 3] * NBYTES + 8192
    with installed(runtime), xp.profile() as p:
        machine = Machine(seed)
        for _ in range(steps):
            machine.step()
        for x, twin in machine.arrays:
            with xp.config(placement="device"):
                assert xp.asarray(x, copy=True).tolist() == twin.tolist()
            assert x.tolist() == twin.tolist()
    assert p.launches > steps / 20


@pytest.mark.parametrize("seed", range(18))
def test_any_sequence_matches_numpy(seed):
    run(seed, 120)


@pytest.mark.full
@pytest.mark.parametrize("seed", range(100, 250))
def test_many_longer_sequences_match_numpy(seed):
    run(seed, 300)
