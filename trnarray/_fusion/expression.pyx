"""The graph of what waits. `expression.pyi` describes it."""

cimport cython
cimport numpy as cnp
from cpython.weakref cimport PyWeakref_NewRef

from .._array.base cimport ArrayBase

from collections import namedtuple

import numpy as np

from .._context.late import api
from .._memory.storage import Storage

cnp.import_array()

Shifted = namedtuple("Shifted", "array shifts")
HOMES = {}
cdef dict homes = HOMES
cdef object Rolled = Shifted
cdef dict STAND_INS = {type(x): (type(x), x) for x in (1.5, 1j, True, None)}
cdef tuple BINDING_SETTINGS = ("placement", "precision", "values")


cpdef array_of(operand):
    if type(operand) is Node:
        return (<Node>operand).value
    if type(operand) is Rolled:
        return operand[0]
    return operand if isinstance(operand, ArrayBase) else None


@cython.final
cdef class Node:
    cdef int add_up(self) except -1:
        self.sites, self.count, self.held = {self.site}, 1, 0
        for x in self.operands:
            if type(x) is Node:
                self.sites |= (<Node>x).sites
                self.count += (<Node>x).count
                self.held += (<Node>x).held
            elif (array := array_of(x)) is not None:
                self.held += cnp.PyArray_NBYTES((<Residence>array._storage).whole)
        return 0

    cpdef recount(self):
        steps = steps_of((self,))
        sizes = sorted([storage.whole.nbytes for storage in storages_of(steps)])
        self.sites, self.count = {(<Node>node).site for node in steps}, len(steps)
        self.held = sum(sizes[:-1])  # NumPy too would hold one input.

    def become(self, value):
        self.value, self.operands = value, []
        self.sites, self.count, self.held = set(), 0, value.nbytes


@cython.final
cdef class Result:
    def __init__(self, Node node not None):
        self.node, self.roots, self.context = node, (node,), node.context

    def compute(self):
        api.compute_result(self)


cdef int visit(x, dict found, ends) except -1:
    if type(x) is Node and (<Node>x).value is None and x not in found:
        if x not in ends:
            for operand in (<Node>x).operands:
                visit(operand, found, ends)
        found[x] = None
    return 0


cpdef dict steps_of(roots, ends=()):
    cdef dict found = {}
    for root in roots:
        visit(root, found, ends)
    return found


def storages_of(steps, *further):
    cdef list operands = list(further)
    for node in steps:
        operands += (<Node?>node).operands
    return {array._storage for x in operands if (array := array_of(x)) is not None}


def flattened(nodes, results):
    cdef list inputs = [], shifts = [], steps = [], references
    cdef dict places = {}
    cdef Py_ssize_t at
    for node in nodes:
        references = []
        for x in (<Node?>node).operands:
            if type(x) is Node and (<Node>x).value is None:
                references.append(places[x])
                continue
            by, at = x[1] if type(x) is Rolled else None, len(inputs)
            if (array := array_of(x)) is not None:
                x, view = array, array._view
                first = x._storage, <size_t>cnp.PyArray_DATA(view)
                at = places.setdefault((first, view.shape, view.strides, view.dtype, by), at)
            else:
                at = places.setdefault((id(x), (<Node>node).form, len(references)), at)
            if at == len(inputs):
                inputs.append(x)
                if by:
                    shifts.append((at, by))
            references.append(at)
        places[node] = ~len(steps)
        steps.append(((<Node>node).form, tuple(references)))
    return tuple(steps), tuple([~places[node] for node in results]), inputs, tuple(shifts)


cpdef bint agree(first, second) except -1:
    if first is second:
        return True
    for name in BINDING_SETTINGS:
        if first.settings.get(name) != second.settings.get(name):
            return False
    return first.profiles is second.profiles


cpdef Residence new_home(shape, dtype, axes, device):
    cdef Residence storage
    if axes is None:
        storage = Storage.blank(device, shape, dtype)
    elif axes == tuple(reversed(range(len(shape)))):
        storage = Storage(device, np.empty(shape, dtype, "F"))
    else:
        whole = np.empty([shape[axis] for axis in axes], dtype)
        storage = Storage(device, whole.transpose(np.argsort(axes)))
    storage.host_is_current = storage.is_plain = False
    return storage


def forget(home):
    homes.pop(home, None)


cpdef wait_in(Residence storage, expression):
    home = PyWeakref_NewRef(storage, forget)
    if type(expression) is Result:
        (<Result>expression).node.home = home
    storage.expression, homes[home] = expression, None
    storage.version += 1


cpdef list waiting_on(device):
    cdef list found = []
    for home in list(homes):
        storage = home()
        if storage is not None and (<Residence>storage).device is device:
            if (expression := storage.expression) is not None and not expression.is_lost:
                found.append(expression)
    return found


def readers_of(Residence storage):
    expressions = waiting_on(storage.device)
    return [x for x in expressions if storage in storages_of(steps_of(x.roots), *x.roots)]


def read_from_outside(steps, device, ignored=None):
    cdef dict found = {}
    for x in waiting_on(device):
        if x is not ignored and not (type(x) is Result and (<Result>x).node in steps):
            for root in x.roots:
                visit(root, found, steps)
    return {node for node in found if node in steps}


def classes_of(operands):
    cdef list classes = []
    for x in operands:
        if type(x) is int:
            classes.append((int, (<object>1 << x.bit_length()) - 1 if x >= 0 else <object>-1 << (~x).bit_length()))
        else:
            classes.append(STAND_INS.get(type(x)) or x.dtype)
    return classes
