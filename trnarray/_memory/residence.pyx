"""The part of a `Storage` that every operation reads. `residence.pyi` describes it."""

cimport numpy as cnp
from cpython.ref cimport PyObject, _Py_REFCNT

import numpy as np

from .layout import GRANULE_WORDS, Layout, may_overlap_itself

cnp.import_array()

cdef enum:
    MAX_SPARES = 8
    SPARE_BYTES = 1 << 22  # From here on NumPy's allocations call the system.
    NEW_FLAGS = cnp.NPY_ARRAY_C_CONTIGUOUS | cnp.NPY_ARRAY_WRITEABLE | cnp.NPY_ARRAY_OWNDATA

cdef Py_ssize_t GRANULE = GRANULE_WORDS
# Host copies that ended untouched. They take no memory, and save the time of mapping new ones.
cdef list spares = []


def address(cnp.ndarray values not None):
    return <size_t>cnp.PyArray_DATA(values)


cpdef Py_ssize_t size_class(Py_ssize_t nbytes) except -1:
    cdef Py_ssize_t words = max(1, (nbytes + 3) // 4), step = GRANULE
    while 8 * step <= words:
        step *= 2
    return (words + step - 1) // step * step


cdef object empty(shape, dtype):
    cdef cnp.ndarray spare
    cdef Py_ssize_t at
    for at in reversed(range(len(spares))):
        spare = spares[at]
        if <object>cnp.PyArray_DESCR(spare) is dtype and has_shape(spare, shape):
            del spares[at]
            return spare
    return np.empty(shape, dtype)


cdef bint has_shape(cnp.ndarray values, tuple shape) except -1:
    if cnp.PyArray_NDIM(values) != len(shape):
        return False
    for axis in range(len(shape)):
        if cnp.PyArray_DIM(values, axis) != <Py_ssize_t>shape[axis]:
            return False
    return True


cdef class Residence:
    def __init__(self, device, whole):
        self.device, self.whole = device, whole
        self.host_is_current = self.is_plain = True

    @classmethod
    def blank(cls, device, shape, dtype):
        cdef Residence home = cls(device, empty(tuple(shape), np.dtype(dtype)))
        home.is_untouched = True
        return home

    def __dealloc__(self):
        if not self.is_untouched or self.whole is None or _Py_REFCNT(<PyObject*>self.whole) > 1:
            return
        cdef cnp.ndarray whole = self.whole
        if cnp.PyArray_NBYTES(whole) >= SPARE_BYTES and cnp.PyArray_CHKFLAGS(whole, NEW_FLAGS):
            spares.append(whole)
            if len(spares) > MAX_SPARES:
                del spares[0]

    cdef int measure(self) except -1:
        cdef cnp.ndarray whole = <cnp.ndarray?>self.whole
        cdef Py_ssize_t reach, low = 0, high = cnp.PyArray_ITEMSIZE(whole)
        for axis in range(cnp.PyArray_NDIM(whole)):
            if not cnp.PyArray_DIM(whole, axis):
                low = high = 0
                break
            reach = (cnp.PyArray_DIM(whole, axis) - 1) * cnp.PyArray_STRIDE(whole, axis)
            low, high = low + min(reach, 0), high + max(reach, 0)
        self.size, self.start = high - low, cnp.PyArray_BYTES(whole) + low
        return 0

    @property
    def nbytes(self):
        if self.start == NULL:
            self.measure()
        return self.size

    @property
    def words(self):
        return size_class(self.nbytes)

    cpdef Py_ssize_t offset_of(self, cnp.ndarray view) except? -1:
        if self.start == NULL:
            self.measure()
        return cnp.PyArray_BYTES(view) - self.start

    def layout(self, view):
        fields = self.offset_of(view), view.shape, view.strides, view.itemsize
        return tuple.__new__(Layout, fields)

    def is_aligned(self, cnp.ndarray view not None):
        cdef Py_ssize_t step = cnp.PyArray_ITEMSIZE(view)
        cdef bint is_off = self.offset_of(view) % step != 0
        for axis in range(cnp.PyArray_NDIM(view)):
            is_off |= cnp.PyArray_STRIDE(view, axis) % step != 0
        return not is_off or not cnp.PyArray_SIZE(view)

    def is_covered_by(self, cnp.ndarray view not None):
        if cnp.PyArray_NBYTES(view) != self.nbytes:
            return False
        return cnp.PyArray_ISONESEGMENT(view) or not may_overlap_itself(view)
