"""The part of a `Storage` that the compiled fast path reads. `residence.pyi` describes it."""

cimport numpy as cnp

cnp.import_array()


def address(cnp.ndarray values not None):
    return <size_t>cnp.PyArray_DATA(values)


cdef class Residence:
    def __init__(self, device, whole):
        self.device, self.whole = device, whole
        self.host_is_current = self.is_plain = True
