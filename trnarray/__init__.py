"""NumPy's answers on AWS Trainium: an array library that follows the Python array API standard."""

# Several hundred names read better in paragraphs than one to a line.
# ruff: noqa: I001, RUF022
# fmt: off

import importlib as _importlib
import sys as _sys
import typing as _typing

from numpy import (
    False_, True_, base_repr, binary_repr, bool, bool_, broadcast, byte, cdouble, clongdouble,
    complex128, complex64, complexfloating, csingle, double, dtype, e, errstate, euler_gamma,
    exceptions, float16, float32, float64, floating, format_float_positional,
    format_float_scientific, generic, get_printoptions, geterr, half, index_exp, inexact, inf,
    int16, int32, int64, int8, int_, intc, integer, intp, issubdtype, iterable, long, longdouble,
    longlong, nan, ndenumerate, ndindex, newaxis, number, pi, poly1d, printoptions, promote_types,
    s_, set_printoptions, seterr, short, signedinteger, single, ubyte, uint, uint16, uint32, uint64,
    uint8, uintc, uintp, ulong, ulonglong, unsignedinteger, ushort,
)

from ._api import creation as _creation, indexing as _indexing, interchange as _interchange
from ._core.late import api as _late
from ._numpy import flat as _flat, protocols as _protocols, shapes as _shapes

from ._api.creation import (
    arange, asarray, empty, empty_like, eye, full, full_like, linspace, meshgrid, ones, ones_like,
    tril, triu, zeros, zeros_like,
)
from ._api.data_types import astype, can_cast, finfo, iinfo, isdtype, result_type
from ._api.elementwise import (
    abs, acos, acosh, add, asin, asinh, atan, atan2, atanh, bitwise_and, bitwise_invert,
    bitwise_left_shift, bitwise_or, bitwise_right_shift, bitwise_xor, ceil, clip, conj, copysign,
    cos, cosh, divide, equal, exp, expm1, floor, floor_divide, greater, greater_equal, hypot, imag,
    isfinite, isinf, isnan, less, less_equal, log, log10, log1p, log2, logaddexp, logical_and,
    logical_not, logical_or, logical_xor, maximum, minimum, multiply, negative, nextafter,
    not_equal, positive, pow, real, reciprocal, remainder, round, sign, signbit, sin, sinh, sqrt,
    square, subtract, tan, tanh, trunc,
)
from ._api.indexing import take, take_along_axis
from ._api.inspection import __array_namespace_info__
from ._api.interchange import from_dlpack
from ._api.linear_algebra import matmul, matrix_transpose, tensordot, vecdot
from ._api.manipulation import (
    broadcast_arrays, broadcast_shapes, broadcast_to, concat, expand_dims, flip, moveaxis,
    permute_dims, repeat, reshape, roll, squeeze, stack, tile, unstack,
)
from ._api.searching import argmax, argmin, count_nonzero, nonzero, searchsorted, where
from ._api.sets import isin, unique_all, unique_counts, unique_inverse, unique_values
from ._api.sorting import argsort, sort
from ._api.statistical import (
    all, any, cumulative_prod, cumulative_sum, max, mean, min, prod, std, sum, var,
)
from ._api.utility import diff
from ._core.array import Array
from ._core.device import Device
from ._core.dtypes import bfloat16
from ._core.errors import PlacementError
from ._core.profile import profile
from ._core.residency import prefetch, release, synchronize
from ._core.settings import config, set_config
from ._einsum import ContractionPlan, einsum, estimate_flops, multi_einsum, plan_contraction
from ._numpy.creation import (
    array, ascontiguousarray, asfortranarray, c_, copy, fromfunction, identity, mgrid, ogrid, r_,
    vectorize,
)
from ._numpy.files import (
    array2string, array_str, genfromtxt, load, loadtxt, save, savetxt, savez, savez_compressed,
)
from ._numpy.numeric import (
    allclose, angle, array_equal, copyto, deg2rad, diag, divmod, exp2, fabs, fmax, fmin, isclose,
    iscomplex, isneginf, isposinf, isreal, nan_to_num, pad, polyval, rad2deg, rint, sinc,
)
from ._numpy.products import cross, dot, inner, kron, matvec, outer, trace, vdot, vecmat
from ._numpy.questions import (
    common_type, iscomplexobj, isfortran, isrealobj, isscalar, may_share_memory, ndim, shape,
    shares_memory, size,
)
from ._numpy.shapes import (
    append, array_split, atleast_1d, atleast_2d, atleast_3d, column_stack, diagonal, dsplit, dstack,
    fliplr, flipud, hsplit, hstack, ravel, rollaxis, rot90, split, swapaxes, vsplit, vstack,
)
from ._numpy.statistics import (
    average, corrcoef, cov, cumprod, cumsum, gradient, nancumprod, nancumsum, nanmax, nanmean,
    nanmin, nanprod, nanstd, nansum, nanvar, ptp, trapezoid,
)
from ._numpy.table import (
    apply_along_axis, apply_over_axes, argpartition, argwhere, array_equiv, asarray_chkfinite,
    bartlett, bincount, bitwise_count, blackman, block, cbrt, choose, compress, convolve, correlate,
    delete, diag_indices, diag_indices_from, diagflat, digitize, ediff1d, einsum_path, extract,
    fill_diagonal, flatnonzero, float_power, fmod, frexp, frombuffer, fromfile, fromiter,
    fromstring, gcd, geomspace, hamming, hanning, heaviside, histogram, histogram2d,
    histogram_bin_edges, histogramdd, i0, indices, insert, interp, intersect1d, ix_, kaiser, lcm,
    ldexp, lexsort, logaddexp2, logspace, mask_indices, median, min_scalar_type, modf, nanargmax,
    nanargmin, nanmedian, nanpercentile, nanquantile, packbits, partition, percentile, piecewise,
    place, poly, polyadd, polyder, polydiv, polyfit, polyint, polymul, polysub, put, put_along_axis,
    putmask, quantile, ravel_multi_index, real_if_close, require, resize, roots, select, setdiff1d,
    setxor1d, sort_complex, spacing, tri, tril_indices, tril_indices_from, trim_zeros, triu_indices,
    triu_indices_from, union1d, unique, unpackbits, unravel_index, unwrap, vander,
)
from ._xla import jit

# NumPy's other names for the same things.
absolute = abs
amax = max
amin = min
arccos = acos
arccosh = acosh
arcsin = asin
arcsinh = asinh
arctan = atan
arctan2 = atan2
arctanh = atanh
around = round
asanyarray = asarray
bitwise_not = bitwise_invert
concatenate = concat
conjugate = conj
degrees = rad2deg
fix = trunc
invert = bitwise_invert
left_shift = bitwise_left_shift
mod = remainder
ndarray = Array
power = pow
radians = deg2rad
right_shift = bitwise_right_shift
transpose = permute_dims
true_divide = divide

__version__ = "0.1.0"
__array_api_version__ = "2025.12"

__all__ = [
    "Array", "ContractionPlan", "Device", "False_", "PlacementError", "True_",
    "__array_namespace_info__", "abs", "absolute", "acos", "acosh", "add", "all", "allclose",
    "amax", "amin", "angle", "any", "append", "apply_along_axis", "apply_over_axes", "arange",
    "arccos", "arccosh", "arcsin", "arcsinh", "arctan", "arctan2", "arctanh", "argmax", "argmin",
    "argpartition", "argsort", "argwhere", "around", "array", "array2string", "array_equal",
    "array_equiv", "array_split", "array_str", "asanyarray", "asarray", "asarray_chkfinite",
    "ascontiguousarray", "asfortranarray", "asin", "asinh", "astype", "atan", "atan2", "atanh",
    "atleast_1d", "atleast_2d", "atleast_3d", "average", "bartlett", "base_repr", "bfloat16",
    "binary_repr", "bincount", "bitwise_and", "bitwise_count", "bitwise_invert",
    "bitwise_left_shift", "bitwise_not", "bitwise_or", "bitwise_right_shift", "bitwise_xor",
    "blackman", "block", "bool", "bool_", "broadcast", "broadcast_arrays", "broadcast_shapes",
    "broadcast_to", "byte", "c_", "can_cast", "cbrt", "cdouble", "ceil", "chem", "choose", "clip",
    "clongdouble", "column_stack", "common_type", "complex128", "complex64", "complexfloating",
    "compress", "concat", "concatenate", "config", "conj", "conjugate", "convolve", "copy",
    "copysign", "copyto", "corrcoef", "correlate", "cos", "cosh", "count_nonzero", "cov", "cross",
    "csingle", "cumprod", "cumsum", "cumulative_prod", "cumulative_sum", "deg2rad", "degrees",
    "delete", "diag", "diag_indices", "diag_indices_from", "diagflat", "diagonal", "diff",
    "digitize", "divide", "divmod", "dot", "double", "dsplit", "dstack", "dtype", "e", "ediff1d",
    "einsum", "einsum_path", "empty", "empty_like", "equal", "errstate", "estimate_flops",
    "euler_gamma", "exceptions", "exp", "exp2", "expand_dims", "expm1", "extract", "eye", "fabs",
    "fft", "fill_diagonal", "finfo", "fix", "flatnonzero", "flip", "fliplr", "flipud", "float16",
    "float32", "float64", "float_power", "floating", "floor", "floor_divide", "fmax", "fmin",
    "fmod", "format_float_positional", "format_float_scientific", "frexp", "from_dlpack",
    "frombuffer", "fromfile", "fromfunction", "fromiter", "fromstring", "full", "full_like", "gcd",
    "generic", "genfromtxt", "geomspace", "get_printoptions", "geterr", "gradient", "greater",
    "greater_equal", "half", "hamming", "hanning", "heaviside", "histogram", "histogram2d",
    "histogram_bin_edges", "histogramdd", "hsplit", "hstack", "hypot", "i0", "identity", "iinfo",
    "imag", "index_exp", "indices", "inexact", "inf", "inner", "insert", "int16", "int32", "int64",
    "int8", "int_", "intc", "integer", "interp", "intersect1d", "intp", "invert", "isclose",
    "iscomplex", "iscomplexobj", "isdtype", "isfinite", "isfortran", "isin", "isinf", "isnan",
    "isneginf", "isposinf", "isreal", "isrealobj", "isscalar", "issubdtype", "iterable", "ix_",
    "jit", "kaiser", "kron", "lcm", "ldexp", "left_shift", "less", "less_equal", "lexsort", "lib",
    "linalg", "linspace", "load", "loadtxt", "log", "log10", "log1p", "log2", "logaddexp",
    "logaddexp2", "logical_and", "logical_not", "logical_or", "logical_xor", "logspace", "long",
    "longdouble", "longlong", "mask_indices", "matmul", "matrix_transpose", "matvec", "max",
    "maximum", "may_share_memory", "mean", "median", "meshgrid", "mgrid", "min", "min_scalar_type",
    "minimum", "mod", "modf", "moveaxis", "multi_einsum", "multiply", "nan", "nan_to_num",
    "nanargmax", "nanargmin", "nancumprod", "nancumsum", "nanmax", "nanmean", "nanmedian", "nanmin",
    "nanpercentile", "nanprod", "nanquantile", "nanstd", "nansum", "nanvar", "ndarray",
    "ndenumerate", "ndim", "ndindex", "negative", "newaxis", "nextafter", "nonzero", "not_equal",
    "number", "ogrid", "ones", "ones_like", "outer", "packbits", "pad", "partition", "percentile",
    "permute_dims", "pi", "piecewise", "place", "plan_contraction", "poly", "poly1d", "polyadd",
    "polyder", "polydiv", "polyfit", "polyint", "polymul", "polysub", "polyval", "positive", "pow",
    "power", "prefetch", "printoptions", "prod", "profile", "promote_types", "ptp", "put",
    "put_along_axis", "putmask", "quantile", "r_", "rad2deg", "radians", "random", "ravel",
    "ravel_multi_index", "real", "real_if_close", "reciprocal", "release", "remainder", "repeat",
    "require", "reshape", "resize", "result_type", "right_shift", "rint", "roll", "rollaxis",
    "roots", "rot90", "round", "s_", "save", "savetxt", "savez", "savez_compressed", "searchsorted",
    "select", "set_config", "set_printoptions", "setdiff1d", "seterr", "setxor1d", "shape",
    "shares_memory", "short", "sign", "signal", "signbit", "signedinteger", "sim", "sin", "sinc",
    "single", "sinh", "size", "sort", "sort_complex", "spacing", "sparse", "special", "split",
    "sqrt", "square", "squeeze", "stack", "std", "subtract", "sum", "swapaxes", "synchronize",
    "take", "take_along_axis", "tan", "tanh", "tensor", "tensordot", "testing", "tile", "trace",
    "transpose", "trapezoid", "tri", "tril", "tril_indices", "tril_indices_from", "trim_zeros",
    "triu", "triu_indices", "triu_indices_from", "true_divide", "trunc", "ubyte", "uint", "uint16",
    "uint32", "uint64", "uint8", "uintc", "uintp", "ulong", "ulonglong", "union1d", "unique",
    "unique_all", "unique_counts", "unique_inverse", "unique_values", "unpackbits", "unravel_index",
    "unsignedinteger", "unstack", "unwrap", "ushort", "vander", "var", "vdot", "vecdot", "vecmat",
    "vectorize", "vsplit", "vstack", "where", "zeros", "zeros_like",
]

# These load on first use, which keeps SciPy, Dask and the model out of `import trnarray`.
_SUBMODULES = (
    "chem", "dask", "fft", "lib", "linalg", "random", "signal", "sim", "sparse", "special",
    "tensor", "testing",
)

if _typing.TYPE_CHECKING:
    from . import dask as dask
    from . import chem, fft, lib, linalg, random, signal, sim, sparse, special, tensor, testing
else:
    def __getattr__(name):
        if name not in _SUBMODULES:
            raise AttributeError(f"module 'trnarray' has no attribute {name!r}")
        return _importlib.import_module(f"trnarray.{name}")

    def __dir__():
        return sorted({*globals(), *__all__})

_restore = _interchange.restore
vars(_late).update(
    {name: globals()[name] for name in __all__ if name not in _SUBMODULES},
    namespace=_sys.modules[__name__],
    as_arrays=_creation.as_arrays,
    in_order=_creation.in_order,
    getitem=_indexing.getitem,
    setitem=_indexing.setitem,
    export_dlpack=_interchange.export_dlpack,
    restore=_restore,
    Flat=_flat.Flat,
    reinterpret=_shapes.reinterpret,
    array_ufunc=_protocols.array_ufunc,
    array_function=_protocols.array_function,
)
