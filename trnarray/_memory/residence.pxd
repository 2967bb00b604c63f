cdef class Residence:
    cdef readonly object device
    cdef readonly object whole
    cdef public bint host_is_current
    cdef public bint is_plain
    cdef public Py_ssize_t version
