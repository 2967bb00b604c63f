cimport numpy as cnp


cdef class Residence:
    cdef readonly object device
    cdef readonly object whole
    cdef public bint host_is_current
    cdef public bint is_plain
    cdef public bint is_untouched
    cdef public Py_ssize_t version
    cdef char* start  # Of the host copy, or NULL until `measure` has run.
    cdef Py_ssize_t size

    cdef int measure(self) except -1
    cpdef Py_ssize_t offset_of(self, cnp.ndarray view) except? -1
