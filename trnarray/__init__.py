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

from ._array import base as _base, convert as _convert
from ._context import late as _late, settings as _settings
from ._functions import (
    conversion as _conversion, flat as _flat, foreign as _foreign, hosted as _hosted,
    interchange as _interchange, keys as _keys, manipulation as _manipulation,
    operators as _operators, protocols as _protocols, sets as _sets,
)
from ._ops.elementwise import operations as _elementwise
from ._fusion import entry as _entry, waiting as _waiting
from ._schedule import placement as _placement

from ._array.array import Array
from ._array.dtypes import bfloat16
from ._context.errors import PlacementError
from ._context.profile import profile
from ._context.settings import config, set_config
from ._einsum import ContractionPlan, einsum, estimate_flops, multi_einsum, plan_contraction
from ._functions.callbacks import apply_along_axis, apply_over_axes, piecewise, vectorize
from ._functions.comparison import (
    allclose, array_equal, array_equiv, isclose, iscomplex, isneginf, isposinf, isreal,
)
from ._functions.conversion import (
    array, asanyarray, asarray, asarray_chkfinite, ascontiguousarray, asfortranarray, copy,
    frombuffer, fromiter, fromstring, real_if_close, require,
)
from ._functions.creation import (
    diag, diagflat, empty, empty_like, eye, full, full_like, identity, ones, ones_like, tri, tril,
    triu, zeros, zeros_like,
)
from ._functions.data_types import (
    astype, can_cast, finfo, iinfo, isdtype, min_scalar_type, packbits, result_type, unpackbits,
)
from ._functions.differences import diff, ediff1d, gradient, trapezoid
from ._functions.elementwise import (
    abs, acos, acosh, add, asin, asinh, atan, atan2, atanh, bitwise_and, bitwise_invert,
    bitwise_left_shift, bitwise_or, bitwise_right_shift, bitwise_xor, ceil, clip, conj, copysign,
    cos, cosh, divide, equal, exp, expm1, floor, floor_divide, greater, greater_equal, hypot, imag,
    isfinite, isinf, isnan, less, less_equal, log, log10, log1p, log2, logaddexp, logical_and,
    logical_not, logical_or, logical_xor, maximum, minimum, multiply, negative, nextafter,
    not_equal, positive, pow, real, reciprocal, remainder, round, sign, signbit, sin, sinh, sqrt,
    square, subtract, tan, tanh, trunc,
)
from ._functions.files import (
    array2string, array_str, fromfile, genfromtxt, load, loadtxt, save, savetxt, savez,
    savez_compressed,
)
from ._functions.histograms import (
    bincount, digitize, histogram, histogram2d, histogram_bin_edges, histogramdd,
)
from ._functions.indexing import copyto, take, take_along_axis
from ._functions.indices import (
    argwhere, diag_indices, diag_indices_from, flatnonzero, ix_, mask_indices, ravel_multi_index,
    tril_indices, tril_indices_from, triu_indices, triu_indices_from, unravel_index,
)
from ._functions.inspection import __array_namespace_info__
from ._functions.interchange import from_dlpack
from ._functions.joining import (
    append, array_split, block, column_stack, concat, delete, dsplit, dstack, hsplit, hstack,
    insert, pad, repeat, resize, roll, split, stack, tile, trim_zeros, unstack, vsplit, vstack,
)
from ._functions.manipulation import (
    atleast_1d, atleast_2d, atleast_3d, broadcast_arrays, broadcast_shapes, broadcast_to, diagonal,
    expand_dims, flip, fliplr, flipud, moveaxis, permute_dims, ravel, reshape, rollaxis, rot90,
    squeeze, swapaxes,
)
from ._functions.nan_reductions import (
    nanargmax, nanargmin, nancumprod, nancumsum, nanmax, nanmean, nanmin, nanprod, nanstd, nansum,
    nanvar,
)
from ._functions.numeric import (
    angle, bitwise_count, cbrt, deg2rad, divmod, exp2, fabs, float_power, fmax, fmin, fmod, frexp,
    gcd, heaviside, i0, lcm, ldexp, logaddexp2, modf, nan_to_num, rad2deg, rint, sinc, spacing,
)
from ._functions.polynomials import (
    poly, polyadd, polyder, polydiv, polyfit, polyint, polymul, polysub, polyval, roots, vander,
)
from ._functions.products import (
    cross, dot, einsum_path, inner, kron, matmul, matrix_transpose, matvec, outer, tensordot, trace,
    vdot, vecdot, vecmat,
)
from ._functions.quantiles import (
    median, nanmedian, nanpercentile, nanquantile, percentile, quantile,
)
from ._functions.questions import (
    common_type, iscomplexobj, isfortran, isrealobj, isscalar, may_share_memory, ndim, shape,
    shares_memory, size,
)
from ._functions.ranges import (
    arange, c_, fromfunction, geomspace, indices, linspace, logspace, meshgrid, mgrid, ogrid, r_,
)
from ._functions.reductions import (
    all, any, cumprod, cumsum, cumulative_prod, cumulative_sum, max, mean, min, prod, std, sum, var,
)
from ._functions.residency import prefetch, release, synchronize
from ._functions.searching import argmax, argmin, count_nonzero, nonzero, searchsorted, where
from ._functions.selection import (
    choose, compress, extract, fill_diagonal, place, put, put_along_axis, putmask, select,
)
from ._functions.sets import (
    intersect1d, isin, setdiff1d, setxor1d, union1d, unique, unique_all, unique_counts,
    unique_inverse, unique_values,
)
from ._functions.signals import (
    bartlett, blackman, convolve, correlate, hamming, hanning, interp, kaiser, unwrap,
)
from ._functions.sorting import argpartition, argsort, lexsort, partition, sort, sort_complex
from ._functions.statistics import average, corrcoef, cov, ptp
from ._runtime.device import Device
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
    "ndenumerate", "ndim", "ndimage", "ndindex", "negative", "newaxis", "nextafter", "nonzero",
    "not_equal",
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

_foreign.publish(globals(), "numpy")

# These load on first use, which keeps SciPy, Dask and the model out of `import trnarray`.
_SUBMODULES = (
    "chem", "dask", "fft", "lib", "linalg", "ndimage", "random", "signal", "sim", "sparse",
    "special", "tensor", "testing",
)
_DROP_IN = ("install", "load_ipython_extension")

if _typing.TYPE_CHECKING:
    from ._dropin import install as install, load_ipython_extension as load_ipython_extension
    from . import dask as dask
    from . import ndimage as ndimage
    from . import chem, fft, lib, linalg, random, signal, sim, sparse, special, tensor, testing
else:
    def __getattr__(name):
        if name in _DROP_IN:
            return getattr(_importlib.import_module("trnarray._dropin"), name)
        if name not in _SUBMODULES:
            raise AttributeError(f"module 'trnarray' has no attribute {name!r}")
        return _importlib.import_module(f"trnarray.{name}")

    def __dir__():
        return sorted({*globals(), *__all__, *_DROP_IN})

# Stored pickles of format version 1 name these.
_restore = _interchange.restore
_sys.modules["trnarray._api"] = _sys.modules["trnarray._functions"]
_sys.modules["trnarray._api.sets"] = _sets

vars(_late.api).update(
    {name: globals()[name] for name in __all__ if name not in _SUBMODULES},
    namespace=_sys.modules[__name__],
    # For the fast path.
    fast_path_limits=_placement.fast_path_limits,
    chosen_device=_settings.chosen_device,
    as_result=_convert.as_result,
    dispatch=_entry.dispatch,
    operate=_operators.operate,
    update=_operators.update,
    getitem=_keys.getitem,
    setitem=_keys.setitem,
    set_shape=_manipulation.set_shape,
    array_ufunc=_protocols.array_ufunc,
    ufunc_operations={ufunc: op for op, ufunc in _elementwise.UFUNCS.items()},
    on_host=_hosted.on_host,
    enter_slowly=_foreign.enter_slowly,
    # For the rest of `Array`.
    as_arrays=_conversion.as_arrays,
    in_order=_conversion.in_order,
    export_dlpack=_interchange.export_dlpack,
    restore=_restore,
    Flat=_flat.Flat,
    reinterpret=_manipulation.reinterpret,
    array_function=_protocols.array_function,
    # For settings and launches.
    compute_result=_waiting.compute_result,
    compute_waiting=_waiting.compute_waiting,
    forget_settings=_base.forget_settings,
    probes=lambda: _importlib.import_module("trnarray._selftest.probes"),
)
