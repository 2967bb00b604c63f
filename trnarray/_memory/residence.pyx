"""The part of a `Storage` that the compiled fast path reads. `residence.pyi` describes it."""


cdef class Residence:
    def __init__(self, device, whole):
        self.device, self.whole = device, whole
        self.host_is_current = self.is_plain = True
