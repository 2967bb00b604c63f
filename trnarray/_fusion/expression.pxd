cimport cython

from .._memory.residence cimport Residence


@cython.final
cdef class Node:
    cdef public object form, home, value
    cdef public list operands
    cdef readonly tuple shape, axes
    cdef readonly object device, context, origin
    cdef public bint was_inlined, is_lost
    cdef Py_ssize_t site
    # These three bound the whole expression from above. `recount` makes them exact.
    cdef set sites
    cdef readonly Py_ssize_t count
    cdef Py_ssize_t held

    cdef int add_up(self) except -1
    cpdef recount(self)


@cython.final
cdef class Result:
    cdef readonly Node node
    cdef readonly tuple roots
    cdef readonly object context
    cdef public bint is_lost


cpdef bint agree(first, second) except -1
cpdef Residence new_home(shape, dtype, axes, device)
cpdef wait_in(Residence storage, expression)
