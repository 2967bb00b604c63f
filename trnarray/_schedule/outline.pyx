"""How the operands of a call lie. `outline.pyi` describes it."""

cimport numpy as cnp

from .._array.base cimport ArrayBase
from .._memory.residence cimport Residence

import functools
import types

import numpy as np

cnp.import_array()


class Constant:
    __slots__ = ()


cdef tuple NUMBERS = (int, float, complex, np.generic)
cdef tuple BY_VALUE = (*NUMBERS, Constant, str, type, np.dtype, range, type(None), type(...))
cdef tuple FUNCTIONS = (types.FunctionType, types.MethodType)
cdef object Partial = functools.partial


cpdef bint is_read_by_routes(ArrayBase x) except -1:
    return cnp.PyArray_ISINTEGER(x._view) and (x.home is None or x.home.host_is_current)


cdef tuple of_array(ArrayBase x, dict storages):
    cdef Residence home = x._storage
    view = x._view
    cdef Py_ssize_t offset = home.offset_of(view)
    number, first = storages.setdefault(home, (len(storages), offset))
    is_whole = cnp.PyArray_NBYTES(view) == home.size
    return (
        view.dtype, view.shape, view.strides, number, offset == 0, offset == first, home.words,
        is_whole, is_read_by_routes(x),
    )


cdef object of(x, dict storages):
    if isinstance(x, ArrayBase):
        return of_array(x, storages)
    if isinstance(x, (tuple, list)):
        return tuple([of(part, storages) for part in x])
    if isinstance(x, dict):
        return tuple(x), tuple([of(part, storages) for part in x.values()])
    if cnp.PyArray_Check(x):
        return type(x), x.dtype, x.shape
    if isinstance(x, FUNCTIONS):
        return x.__code__
    if isinstance(x, BY_VALUE):
        return type(x), x
    if isinstance(x, slice):
        return of((x.start, x.stop, x.step), storages)
    if isinstance(x, Partial):
        return of((x.func, x.args, x.keywords), storages)
    return (type(x),)  # What is not listed here is data.


def outline(operands, others, bint numbers_are_data):
    cdef dict storages = {}
    cdef list parts = []
    for x in operands:
        is_data = numbers_are_data and not isinstance(x, ArrayBase) and isinstance(x, NUMBERS)
        parts.append(type(x) if is_data else of(x, storages))
    parts.append(of(others, storages))
    return tuple(parts)


def are_row_major(operands):
    cdef cnp.ndarray view
    cdef Py_ssize_t inner
    for x in operands:
        if isinstance(x, ArrayBase):
            view, inner = x._view, 0
            for axis in reversed(range(cnp.PyArray_NDIM(view))):
                if cnp.PyArray_DIM(view, axis) > 1:
                    if abs(cnp.PyArray_STRIDE(view, axis)) < inner:
                        return False
                    inner = abs(cnp.PyArray_STRIDE(view, axis))
    return True
