"""What every waiting operation goes through. `recorder.pyi` describes it."""

cimport cython
cimport numpy as cnp
from cpython.contextvars cimport get_value

from .._array.base cimport ArrayBase
from .._memory.residence cimport Residence
from .expression cimport Node, Result, agree, new_home, wait_in

import functools
import sys

import numpy as np

from .._array.array import Array
from .._array.convert import adopt, share
from .._array.dtypes import SUPPORTED
from .._context.context import CONTEXT
from .._context.profile import PACKAGE
from .._memory.reach import unbroadcast
from .._runtime.device import CPU
from . import waiting
from .floating_point import Origin

cnp.import_array()

MAX_HELD_BYTES = 512 << 20

cdef enum:
    SNAPSHOT_SHARE = 8  # An input that others can write is copied, if this many times smaller.

cdef frozenset NUMBERS = frozenset([bool, int, float, complex, type(None)])
cdef object broadcast_shapes = functools.lru_cache(maxsize=1024)(np.broadcast_shapes)
cdef object make = Array._make, NoHome = type(None)


def arrays_of(operands):
    cdef bint is_foreign = False
    device, shape = None, ()
    for x in operands:
        if isinstance(x, ArrayBase):
            if device is not None and (<ArrayBase>x).device is not device:
                return None
            device = (<ArrayBase>x).device
        elif type(x) in NUMBERS:
            continue
        elif (cnp.PyArray_CheckExact(x) or isinstance(x, np.generic)) and x.dtype in SUPPORTED:
            is_foreign |= cnp.PyArray_CheckExact(x)
        else:
            return None
        if (own := x.shape) and own != shape:
            try:
                shape = broadcast_shapes(shape, own) if shape else own
            except ValueError:
                return None
    if device is None or not shape:
        return None
    if is_foreign:
        operands = [share(x, device) if cnp.PyArray_CheckExact(x) else x for x in operands]
    return list(operands), device, shape


cpdef bint is_whole(x) except -1:
    view, whole = x._view, x._storage.whole
    return view is whole or (
        (view.shape, view.strides, view.dtype) == (whole.shape, whole.strides, whole.dtype)
        and cnp.PyArray_DATA(view) == cnp.PyArray_DATA(whole)
    )


cpdef Node node_of(x):
    if isinstance(x, ArrayBase) and type(expression := x._storage.expression) is Result:
        node = (<Result>expression).node
        if is_whole(x) and agree(node.context, get_value(CONTEXT)):
            return node
    return None


@cython.final
cdef class Recorder:
    cdef readonly object device
    cdef readonly tuple shape, axes
    cdef readonly bint is_urgent
    cdef object origin
    cdef Py_ssize_t site, size

    def __init__(self, device, tuple shape, tuple axes, policy):
        self.device, self.shape, self.axes, self.size = device, shape, axes, 1
        for length in shape:
            self.size *= <Py_ssize_t>length
        self.is_urgent = device is CPU and policy.is_watched
        # The site takes in our own frames, so that a loop in our own code is cut as well.
        frame = sys._getframe()
        while True:
            code, instruction = frame.f_code, frame.f_lasti
            self.site = hash((self.site, <size_t><void*>code, instruction))
            if not (<str>code.co_filename).startswith(PACKAGE) or (outer := frame.f_back) is None:
                break
            frame = outer
        self.origin = tuple.__new__(Origin, (code, instruction, frame.f_globals, policy))

    cpdef bint has_come_round(self, x) except -1:
        return type(x) is Node and self.site in (<Node>x).sites

    cpdef operand(self, x):
        if not isinstance(x, ArrayBase):
            return x
        if (node := node_of(x)) is not None:
            if self.has_come_round(node):
                node.recount()
                if self.has_come_round(node):
                    waiting.cut_at(node)
            if node.value is None and node.shape == self.shape and node.axes == self.axes:
                return node
        return self.leaf(x)

    cpdef leaf(self, x):
        cdef Residence storage = x._storage
        view = x._view
        if storage.expression is not None:
            storage.compute()
        if not cnp.PyArray_NDIM(view) and storage.host_is_current:
            return view[()]
        if storage.is_exposed:
            if (few := unbroadcast(view)).size * SNAPSHOT_SHARE <= self.size:
                copy = adopt(np.array(unbroadcast(x._values())), self.device)
                spread = copy._view if few is view else np.broadcast_to(copy._view, view.shape)
                return make(spread, copy._storage, False)
            self.is_urgent = True
        elif storage.compute_readers is None:
            storage.note_readers(waiting.compute_readers)
        return make(view.view(), storage, False)  # The user may reshape `x` in place.

    cpdef Node node(self, form, list operands):
        cdef Node node = Node.__new__(Node)
        node.form, node.operands, node.shape, node.axes = form, operands, self.shape, self.axes
        node.device, node.context, node.origin = self.device, get_value(CONTEXT), self.origin
        node.site, node.home = self.site, NoHome
        node.add_up()
        cdef Py_ssize_t most = waiting.MAX_STEPS
        cdef double room = max(<double>MAX_HELD_BYTES, 4.0 * self.size * form.dtype.itemsize)
        if node.count > most or node.held > room:
            node.recount()
            while node.count > most:
                waiting.compute([longest(operands)])
                node.recount()
            self.is_urgent |= node.held > room
        return node

    def step(self, form, list given):
        return self.node(form, [self.operand(x) for x in given])

    def result(self, Node node not None):
        storage = new_home(node.shape, node.form.dtype, node.axes, node.device)
        wait_in(storage, Result(node))
        if self.is_urgent:
            waiting.compute([node], is_late=False)
        return make(storage.whole, storage, False)


def longest(operands):
    return max((x for x in operands if type(x) is Node and x.value is None), key=lambda x: x.count)
