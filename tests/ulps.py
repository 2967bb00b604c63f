"""The errors of the elementwise kernels, in ulps. `python tests/ulps.py` prints them.

NumPy's long double screens many arguments for the worst ones, and mpmath judges those.
"""

import ml_dtypes
import mpmath
import numpy as np

import trnarray as xp

REFERENCES = {
    **{name: getattr(mpmath, name) for name in ("exp", "expm1", "log", "log1p", "log10")},
    **{name: getattr(mpmath, name) for name in ("sin", "cos", "tan", "asin", "acos", "atan")},
    **{name: getattr(mpmath, name) for name in ("sinh", "cosh", "tanh", "asinh", "acosh", "atanh")},
    "log2": lambda x: mpmath.log(x, 2),
    "atan2": mpmath.atan2,
    "hypot": mpmath.hypot,
    "pow": lambda x, y: mpmath.re(mpmath.power(x, y)),
    "logaddexp": lambda a, b: max(a, b) + mpmath.log1p(mpmath.exp(-abs(a - b))),
}
MAX_ANGLE = {2: 2.0**22, 4: 2.0**22, 8: 2.0**32}  # By item size. Beyond it the host answers.
JUDGED = 200


def arguments(name, dtype, size, seed=0):
    """Return arguments from the whole range, and from where the function is hardest."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    info = ml_dtypes.finfo(dtype)

    def spread(low, high):
        return rng.choice([-1, 1], size) * 2.0 ** rng.uniform(low, high, size)

    def mixture():
        reach = info.maxexp * np.log(2) + info.nmant
        parts = [spread(info.minexp - info.nmant, info.maxexp), spread(-12, 12)]
        parts += [rng.uniform(-2, 2, size), rng.uniform(-reach, reach, size)]
        parts += [(1 + spread(-info.nmant, 0)) * rng.choice([-1, 1], size)]
        return rng.permutation(np.concatenate(parts))

    with np.errstate(all="ignore"):
        x, y = mixture(), mixture()
        if name in ("sin", "cos", "tan"):
            top = MAX_ANGLE[dtype.itemsize]
            x = np.r_[x, np.rint(spread(0, np.log2(top) - 1)) * (np.pi / 2)].astype(dtype)
            x = x[np.abs(x.astype(float)) < top]
        elif name == "pow":  # Results from all over the range, also for bases near 1.
            y[::2] = rng.uniform(info.minexp - 30, info.maxexp, len(y[::2])) / np.log2(abs(x[::2]))
            y[::4] = np.rint(y[::4])
        elif name == "logaddexp":  # Terms that sum to nearly 1.
            share = rng.uniform(0, 1, size)
            x, y = np.r_[x, np.log(share)], np.r_[y, np.log1p(-share)]
        return [z.astype(dtype) for z in (x, y)[: getattr(np, name).nin]]


def worst_ulps(name, arrays):
    """Return the largest error on the current device: infinite for a wrong NaN or infinity."""
    info = ml_dtypes.finfo(arrays[0].dtype)
    got = np.asarray(getattr(xp, name)(*map(xp.asarray, arrays)))
    assert got.dtype == arrays[0].dtype
    with np.errstate(all="ignore"):
        wide = [x.astype(float).astype(np.longdouble) for x in arrays]
        near, got = getattr(np, name)(*wide), got.astype(float)
        rounded = near.astype(float).astype(info.dtype).astype(float)
        finite = np.isfinite(rounded)
        if not np.array_equal(got[~finite], rounded[~finite], equal_nan=True):
            return np.inf
        power = np.frexp(np.maximum(np.abs(near), np.longdouble(float(info.tiny))))[1]
        ulp = np.ldexp(1.0, power - 1 - info.nmant)
        if name == "logaddexp":  # It can cancel without limit. docs/precision.md has this floor.
            floor = 2.0**-55 if info.bits == 64 else 2.0**-62
            ulp = np.fmax(ulp, floor * np.minimum(np.abs(wide).min(0).astype(float), 1))
        errors = np.where(finite, np.nan_to_num(np.abs(got - near) / ulp, nan=np.inf), -1)
    usable = finite & np.all(np.isfinite(wide), axis=0) & np.all(np.array(wide) != 0, axis=0)
    worst = float(errors[~usable].max(initial=0))
    with mpmath.workprec(200):
        for at in np.flatnonzero(usable)[np.argsort(errors[usable])[-JUDGED:]]:
            exact = REFERENCES[name](*(mpmath.mpf(float(x[at])) for x in wide))
            worst = max(worst, float(abs(mpmath.mpf(got[at]) - exact) / mpmath.mpf(ulp[at])))
    return worst if np.isfinite(got[finite]).all() else np.inf


def main():
    dtypes = [np.dtype(t) for t in (ml_dtypes.bfloat16, np.float16, np.float32, np.float64)]
    print("| Function |", " | ".join(map(str, dtypes)), "|\n|---|" + "---:|" * len(dtypes))
    with xp.config(device="sim", placement="strict"):
        for name in sorted(REFERENCES):
            cells = [f"{worst_ulps(name, arguments(name, dtype, 200_000)):.2f}" for dtype in dtypes]
            print(f"| `{name}` |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
