cimport cython
from cpython.object cimport PyObject

from .._memory.residence cimport Residence


@cython.no_gc
cdef class ArrayBase:
    cdef object values  # An ndarray, or NumPy's scalar until an ndarray is asked for.
    cdef Residence home  # None for as long as nothing else can reach the memory.
    cdef readonly object device
    cdef readonly bint _scalar
    cdef object __weakref__

    @cython.final
    cdef inline bint is_current(self) noexcept

    @cython.final
    cdef inline bint is_plain(self) noexcept

    @cython.final
    cdef inline int note_write(self) except -1

    @cython.final
    cdef Residence shared(self)

    @cython.final
    cdef object number(self, bint may_be_complex)


cdef object small_ufunc(op, function, PyObject** operands, Py_ssize_t count)
cdef object small_creation(function, shape, dtype)
