"""The way into every public function: one look at the arguments' types, and then the function.

`entry.pyi` describes it, and `_functions/foreign.py` answers whatever is not ordinary.
"""

cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject

from .base cimport ArrayBase, small_creation, small_ufunc

from .._context.late import api as _api
from .convert import MAX_DEPTH, is_foreign, too_deep
from .dtypes import SUPPORTED

cnp.import_array()

cdef extern from *:
    """
    /* Cython cannot declare that instances are called without a tuple and a dict. */
    static void use_vectorcall(PyObject *instance, void *field) {
        Py_TYPE(instance)->tp_vectorcall_offset = (char *)field - (char *)instance;
        Py_TYPE(instance)->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
    }
    """
    void use_vectorcall(object, void*)
    object PyObject_Vectorcall(object, PyObject**, size_t, PyObject*)
    object PyVectorcall_Call(object, object, object)
    Py_ssize_t PyVectorcall_NARGS(size_t)

cdef enum:
    MAX_LOOKS = 4096  # At the items of the lists among the arguments of one call.
    MAX_TYPES = 1024

cdef object api = _api
cdef dict FOREIGN = {}
cdef int DEPTH = MAX_DEPTH
cdef double MAX_LISTED = 2.0**32


cdef inline bint is_number(x) noexcept:
    return type(x) is int or type(x) is float or type(x) is bool or type(x) is complex


cdef int check_nesting(x) except -1:
    """Lists that hold one list many times can stand for more than NumPy would ever finish."""
    cdef double count = 1
    cdef int depth = 0
    while isinstance(x, (list, tuple)) and len(x):
        count, depth, x = count * len(x), depth + 1, x[0]
        if depth > DEPTH:
            raise too_deep()
    if count > MAX_LISTED:
        raise ValueError(f"nested lists may hold at most 2**32 elements, not {count:.3g}")
    return 0


cdef bint holds_unusual(items, int depth, int* looks) except -1:
    if depth > DEPTH:
        raise too_deep()
    for x in items:
        looks[0] += 1
        if looks[0] > MAX_LOOKS:
            break
        if is_unusual(x, depth + 1, looks):
            return True
    return False


cdef inline bint is_unusual(x, int depth, int* looks) except -1:
    if isinstance(x, ArrayBase):
        x = (<ArrayBase>x).values
        return cnp.PyArray_CheckExact(x) and not cnp.PyArray_ISNOTSWAPPED(<cnp.ndarray>x)
    if x is None or is_number(x) or type(x) is str:
        return False
    if isinstance(x, (list, tuple)):
        if not depth and len(x) and not is_number(x[0]):
            check_nesting(x)
        return holds_unusual(x, depth, looks)
    if cnp.PyArray_Check(x):
        if not cnp.PyArray_ISNOTSWAPPED(<cnp.ndarray>x):
            return True
        if cnp.PyArray_TYPE(<cnp.ndarray>x) > cnp.NPY_CLONGDOUBLE and x.dtype not in SUPPORTED:
            return True
        if cnp.PyArray_CheckExact(x):
            return False
    known = FOREIGN.get(type(x))
    if known is None:
        if len(FOREIGN) > MAX_TYPES:
            FOREIGN.clear()
        known = FOREIGN[type(x)] = is_foreign(x)
    return known


cdef tuple packed(PyObject** args, Py_ssize_t count):
    return tuple([<object>args[i] for i in range(count)])


cdef object enter(Entry entry, PyObject** args, size_t flagged_count, PyObject* names):
    cdef Py_ssize_t i, count = PyVectorcall_NARGS(flagged_count)
    cdef Py_ssize_t named = 0 if names == NULL else len(<tuple>names)
    cdef int looks
    cdef bint is_ordinary = True
    if entry.on_small is not None:
        result = NotImplemented
        if entry.op is not None:
            if count == entry.operands and not named:
                result = small_ufunc(entry.op, entry.on_small, args, count)
        elif count == 1 and not named:
            result = small_creation(entry.on_small, <object>args[0], None)
        elif count and count + named == 2 and (not named or (<tuple>names)[0] == "dtype"):
            result = small_creation(entry.on_small, <object>args[0], <object>args[1])
        if result is not NotImplemented:
            return result
    for i in range(count + named):
        x, looks = <object>args[i], 0
        if is_unusual(x, 0, &looks):
            is_ordinary = False
        elif i >= count and (type(x) is tuple or x is Ellipsis):
            is_ordinary = is_ordinary and (<tuple>names)[i - count] != "out"
    refusal = None
    if is_ordinary:
        try:
            return PyObject_Vectorcall(entry.function, args, flagged_count, names)
        except TypeError as error:
            refusal = error
    kwargs = {(<tuple>names)[i]: <object>args[count + i] for i in range(named)}
    return api.enter_slowly(entry, packed(args, count), kwargs, refusal)


@cython.final
cdef class Entry:
    cdef void* vectorcall
    cdef readonly object function
    cdef readonly object counterparts
    cdef object on_small, op
    cdef Py_ssize_t operands
    cdef dict __dict__
    cdef object __weakref__

    def __cinit__(self, function, counterparts, on_small=None, op=None):
        self.function, self.counterparts = function, counterparts
        self.on_small, self.op = on_small, op
        self.operands = -1 if op is None else function.nin
        self.vectorcall = <void*>enter
        use_vectorcall(self, &self.vectorcall)

    def __call__(self, *args, **kwargs):
        return PyVectorcall_Call(self, args, kwargs)

    def __get__(self, instance, owner):  # With this, `help` and `inspect` see a routine.
        return self

    def __reduce__(self):
        return self.__qualname__

    def __repr__(self):
        return f"<function {self.__module__}.{self.__qualname__}>"


def refuse_absurd(x):
    cdef int looks = 0
    is_unusual(x, 0, &looks)
