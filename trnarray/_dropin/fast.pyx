"""What an unchanged script touches on every line, compiled so that small work keeps NumPy's speed.

A `Function` stands for one of NumPy's or SciPy's, and a call of it takes one of three ways:

- small work on memory that is on the host goes to NumPy at once;
- other work goes to `calls.through_trnarray`, if the script asks and we have a route;
- the rest is NumPy's, on loans of the arrays.

No Python frame lies between the caller and NumPy, so warnings name the caller's line.
`fast.pyi` describes the public part.
"""

cimport cython
cimport numpy as cnp
from cpython.contextvars cimport get_value
from cpython.dict cimport PyDict_GetItem
from cpython.object cimport PyObject, PyObject_Call, PyObject_GenericGetAttr

from .._array.base cimport ArrayBase
from .._memory.residence cimport Residence
from .looks cimport *

import operator
from time import perf_counter

import numpy as np

from .._array.array import Array as _Array
from .._array.shuffles import replace_method
from .._context.context import CONTEXT as _CONTEXT
from .._runtime.device import Device
from . import callers as _callers

cnp.import_array()

cdef extern from "Python.h":
    PyObject* PyEval_GetGlobals()
    void* PyEval_GetFrame()
    object PyMethod_New(object, object)
    object PyObject_Vectorcall(object, PyObject**, size_t, PyObject*)
    object PyVectorcall_Call(object, object, object)
    Py_ssize_t PyVectorcall_NARGS(size_t)

cdef extern from *:
    """
    /* Tracebacks are to read as they do under `python`, so this module adds no entries. */
    #define PyTraceBack_Here(frame) ((void)0)

    /* The class has the layout of Array, which the collector does not track. */
    static void untrack(PyObject *cls) {
        ((PyTypeObject *)cls)->tp_flags &= ~Py_TPFLAGS_HAVE_GC;
        ((PyTypeObject *)cls)->tp_free = PyObject_Free;
    }

    static void use_vectorcall(PyObject *instance, void *field) {
        Py_TYPE(instance)->tp_vectorcall_offset = (char *)field - (char *)instance;
        Py_TYPE(instance)->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
    }

    #define NEW(cls, args) (((PyTypeObject *)(cls))->tp_new((PyTypeObject *)(cls), args, NULL))
    """
    void untrack(object)
    void use_vectorcall(object, void*)
    object NEW(object, object)

cdef object Array = _Array, CONTEXT = _CONTEXT
cdef object SCRIPT = _callers.SCRIPT, LIBRARY = _callers.LIBRARY, TRNARRAY = _callers.TRNARRAY
cdef dict KINDS = {}
cdef object MISS = object(), ScriptArray = None, calls = None, hand_over = None, ufunc_routes = None
cdef set NUMBERS = {bool, int, float, complex, *(np.dtype(code).type for code in "?bBhHiIlLqQfdFD")}
cdef set OPTIONS = {type(None), str, slice, type, type(...), range, type(np._NoValue)}

# The context that was last seen, and `calls.limits()` there.
cdef object context = None, device = None
cdef double least = 0, most = 0
cdef bint is_profiled = False
cdef set drawing_frames = set()


def connect(cls, general_route, handover):
    global ScriptArray, calls, hand_over, ufunc_routes
    untrack(cls)
    ufunc_routes = general_route.UFUNC_ROUTES
    ScriptArray, calls, hand_over = cls, general_route, handover


def forget_settings():
    global context
    context = None


cdef inline int refresh() except -1:
    global context, device, least, most, is_profiled
    current = get_value(CONTEXT)
    if current is not context:
        least, most, device = calls.limits()
        context, is_profiled = current, bool(current.profiles)
    return 0


cdef object kind_of(dict names):
    if names.get("__name__") == "__main__":
        return SCRIPT
    file = names.get("__file__")
    kind = KINDS.get(file) if type(file) is str else _callers.PYTHON
    if kind is None:
        kind = KINDS[file] = _callers.kind_of(names)
    return kind


cdef inline object caller():
    cdef PyObject* names = PyEval_GetGlobals()
    return None if names == NULL else kind_of(<dict>names)


cdef inline object new_array(values, Residence home, device):
    cdef ArrayBase x = <ArrayBase>NEW(ScriptArray, ())
    x.values, x.home, x.device = values, home, device
    return x


cpdef object script_array(values, Residence storage):
    return new_array(values, storage, storage.device)


def holds_alone(dict names, name):
    cdef PyObject* x = PyDict_GetItem(names, name)
    return x != NULL and is_unshared(x)


def lend_to_method(cls, name):
    if type(method := vars(cls)[name]) is not Function:
        replace_method(cls, name, Function(method, adopts=False))


def can_hold(values):
    return is_usual(values)


cdef object adopted(PyObject* x):
    """Return a result as ours if it is large and new. The caller holds its only reference."""
    if size_of(<object>x) < least or not is_usual(<object>x) or not is_unshared(x):
        return <object>x
    if not cnp.PyArray_ISWRITEABLE(<cnp.ndarray>x):
        return <object>x
    return new_array(<object>x, None, device)


cdef inline bint is_searched(x, int depth) except -1:
    return depth < MAX_NESTING and (len(x) <= FEW_ITEMS or type(x[0]) not in NUMBERS)


cdef int search(Found* found, x, int depth) except -1:
    kind = type(x)
    if kind is int or kind is float:
        pass
    elif cnp.PyArray_Check(x):
        measure(found, <cnp.ndarray>x)
    elif kind is ScriptArray:
        found.script_array = True
        found.not_current |= not is_current(x)
        found.not_plain |= not is_plain(x)
        measure(found, <cnp.ndarray>(<ArrayBase>x).values)
    elif kind is tuple or kind is list:
        if is_searched(x, depth):
            for part in x:
                search(found, part, depth + 1)
    elif kind is Array:
        found.plain_array = True
    elif kind in OPTIONS or isinstance(x, cnp.dtype):
        found.option = True
    elif kind not in NUMBERS:
        found.stranger = True
    return 0


cdef object for_numpy(x, list given, bint lends, int depth):
    """Return `x` with ndarrays for ours, and add each such pair to `given`."""
    cdef Py_ssize_t index
    if type(x) is ScriptArray:
        for index in range(min(len(given), FEW_ITEMS)):
            if given[index][0] is x:
                return given[index][1]
        values = x.__array__(copy=False) if lends else (<ArrayBase>x).values
        given.append((x, values))
        return values
    if (type(x) is tuple or type(x) is list) and is_searched(x, depth):
        parts = [for_numpy(part, given, lends, depth + 1) for part in x]
        for index in range(len(parts)):
            if parts[index] is not x[index]:  # Else the callee may change the very list.
                return parts if type(x) is list else tuple(parts)
    return x


cdef object for_script(PyObject* result, list given, bint lends, bint adopts):
    """Return what NumPy gave, or MISS if it would let the memory of `given` escape."""
    cdef Py_ssize_t index
    if cnp.PyArray_Check(<object>result):
        if given is not None:
            for array, values in given:
                if <PyObject*>values == result:
                    return array
            for array, values in () if lends else given:
                if owner(values) == owner(<object>result):
                    if not is_usual(<object>result):
                        return MISS
                    return script_array(<object>result, home_of(array))
        return adopted(result) if adopts else <object>result
    kind = type(<object>result)
    is_named = kind is not tuple and isinstance(<object>result, tuple) and hasattr(kind, "_make")
    if not (kind is tuple or kind is list or is_named) or not IS_HELD_ONCE(result):
        return <object>result
    parts = []
    for index in range(len(<object>result)):
        parts.append(for_script(ITEM_OF(<object>result, index), given, lends, adopts))
        if parts[index] is MISS:
            return MISS
    for index in range(len(parts)):
        if <PyObject*>parts[index] != ITEM_OF(<object>result, index):
            return kind._make(parts) if is_named else kind(parts)
    return <object>result


cdef inline bint is_noted(double size) noexcept:
    return size > most and size >= least


cdef inline PyObject* operand(x, bint is_written) except? NULL:
    """Return what NumPy computes with for an array or a number, if it is on the host."""
    if type(x) is ScriptArray:
        is_here = is_plain(x) if is_written else is_current(x)
        return <PyObject*>(<ArrayBase>x).values if is_here else NULL
    return <PyObject*>x if type(x) is float or is_usual(x) or type(x) in NUMBERS else NULL


cdef object on_rows(Function self, PyObject** args, Py_ssize_t count):
    """Answer what loops do most: one or two small operands of an elementwise function."""
    cdef PyObject* values[2]
    values[0] = operand(<object>args[0], self.writes)
    values[1] = operand(<object>args[1], False) if count == 2 else <PyObject*>None
    if values[0] == NULL or values[1] == NULL:
        return MISS
    refresh()
    cdef double size = max(1, size_of(<object>values[0])) * max(1, size_of(<object>values[1]))
    if size > most or caller() is not SCRIPT:
        return MISS
    result = PyObject_Vectorcall(self.function, values, count, NULL)
    if <PyObject*>result != values[0]:
        return adopted(<PyObject*>result)
    if values[0] != args[0]:
        note_write(<object>args[0])
    return <object>args[0]


cdef object enter(Function self, PyObject** args, size_t flagged_count, PyObject* names):
    cdef Py_ssize_t count = PyVectorcall_NARGS(flagged_count)
    if self.is_elementwise and names == NULL and 0 < count <= 2:
        if (result := on_rows(self, args, count)) is not MISS:
            return result
    if not self.calls_back or PyEval_GetFrame() == NULL:
        return unguarded(self, args, flagged_count, names)
    frame = <object>PyEval_GetFrame()
    if frame in drawing_frames:  # NumPy's compiled code is calling, and needs an ndarray.
        return PyObject_Vectorcall(self.function, args, flagged_count, names)
    drawing_frames.add(frame)
    try:
        return unguarded(self, args, flagged_count, names)
    finally:
        drawing_frames.discard(frame)


cdef object unguarded(Function self, PyObject** args, size_t flagged_count, PyObject* names):
    cdef Py_ssize_t i, count = PyVectorcall_NARGS(flagged_count)
    cdef Py_ssize_t named = 0 if names == NULL else len(<tuple>names)
    cdef Found found
    cdef double size, started
    start(&found)
    for i in range(count + named):
        search(&found, <object>args[i], 0)
    size = found.largest
    if 0 <= self.size_position < count:
        size = count_of(<object>args[self.size_position])
    for i in range(named if self.size_position >= 0 else 0):
        if (<tuple>names)[i] == self.size_keyword:
            size = count_of(<object>args[count + i])
    refresh()
    names_device = named and "device" in <tuple>names
    if found.script_array or found.plain_array or size >= least or names_device:
        options = {(<tuple>names)[i]: <object>args[count + i] for i in range(named)}
        if names_device and type(options["device"]) is Device:  # From `x.device`.
            options["device"] = "cpu"
        return self.call(tuple([<object>args[i] for i in range(count)]), options, -1)
    started = perf_counter() if is_profiled else 0
    theirs = PyObject_Vectorcall(self.function, args, flagged_count, names)
    size = largest_in(theirs)
    if size >= least and self.adopts and caller() is SCRIPT:
        if started and is_noted(size):
            calls.note_host_work(self.function, (), self.reason, perf_counter() - started)
        return for_script(<PyObject*>theirs, None, True, True)
    return theirs


@cython.final
cdef class Function:
    cdef object function, ours, size_keyword, reason
    cdef bint is_elementwise, is_known, writes, takes_any, takes_ndarrays, takes_trnarray, adopts, binds
    cdef bint calls_back
    cdef double growth
    cdef Py_ssize_t size_position
    cdef void* vectorcall
    cdef object __weakref__

    def __init__(
        self, function, ours=None, *, is_elementwise=False, is_known=False, writes=False,
        takes_any=False, takes_ndarrays=True, takes_trnarray=False, adopts=True, growth=1,
        size=(-1, None), is_method=False, calls_back=False,
        reason="no kernel for this function",
    ):
        self.function, self.ours, self.reason, self.growth = function, ours, reason, growth
        self.is_elementwise, self.is_known = is_elementwise, is_known or is_elementwise
        self.writes, self.takes_any, self.adopts = writes, takes_any, adopts
        self.takes_ndarrays, self.takes_trnarray = takes_ndarrays, takes_trnarray
        self.size_position, self.size_keyword = size
        self.calls_back, self.vectorcall = calls_back, <void*>enter
        use_vectorcall(self, &self.vectorcall)
        self.binds = is_method or hasattr(type(function), "__get__")

    def __call__(self, *args, **kwargs):
        return PyVectorcall_Call(self, args, kwargs)

    cdef double work(self, Found* found, tuple args, dict kwargs) except -1:
        cdef double work = 1
        cdef int axis
        if self.is_elementwise:
            for axis in range(found.axes):
                work *= found.lengths[axis]
            return work
        if 0 <= self.size_position < len(args):
            return count_of(args[self.size_position])
        if self.size_position >= 0 and kwargs:
            return count_of(kwargs.get(self.size_keyword))
        return found.largest * (self.growth if found.matrix or self.takes_any else 1)

    cdef bint may_write(self, tuple args, dict kwargs) except -1:
        """In NumPy's functions and methods, `out` comes third or later."""
        if self.writes or len(args) > 2:
            return True
        return bool(kwargs) and ("out" in kwargs or "overwrite_input" in kwargs)

    cdef object call(self, tuple args, dict kwargs, double work):
        cdef Found found
        start(&found)
        for x in args:
            search(&found, x, 0)
        found.stranger |= found.option and self.is_elementwise  # `x == None`
        if kwargs:
            for x in kwargs.values():
                search(&found, x, 0)
        found.stranger &= not self.takes_any
        refresh()
        work = self.work(&found, args, kwargs) if work < 0 else work
        who = caller()
        if found.script_array and who is TRNARRAY:
            return calls.as_trnarray(self.function, args, kwargs or {})
        if who is not SCRIPT:
            return self.by_numpy(args, kwargs, &found, True, False)
        if found.plain_array and not found.script_array:
            if self.takes_trnarray:
                result = calls.through_trnarray(self.ours, args, kwargs or {}, MISS, False)
                if result is not MISS:
                    return result
            return PyObject_Call(self.function, args, kwargs or {})
        if not found.script_array:
            is_large = (work if self.size_position >= 0 else found.largest) >= least
            if work <= most or not self.takes_ndarrays or not is_large:
                return self.by_numpy(args, kwargs, &found, True, self.adopts)
        elif work <= most and self.is_known and not (found.stranger or found.plain_array):
            if not (found.not_plain if self.may_write(args, kwargs) else found.not_current):
                result = self.by_numpy(args, kwargs, &found, False, True)
                if result is not MISS:
                    return result
        if self.ours is not None and not found.stranger:
            result = calls.through_trnarray(self.ours, args, kwargs or {}, MISS, True)
            if result is not MISS:
                return result
        return self.by_numpy(args, kwargs, &found, True, self.adopts)

    cdef object by_numpy(self, tuple args, dict kwargs, Found* found, bint lends, bint adopts):
        cdef list given = None
        mark = calls.mark() if is_profiled and lends and adopts else None
        if found.script_array:
            given = []
            args = tuple([for_numpy(x, given, lends, 0) for x in args])
            if kwargs:
                kwargs = {name: for_numpy(x, given, lends, 0) for name, x in kwargs.items()}
        theirs = PyObject_Call(self.function, args, kwargs) if kwargs else self.function(*args)
        if not lends and self.may_write(args, kwargs):
            for array, values in given:
                note_write(array)
        if given is None and not adopts:
            return theirs
        cdef double size = max(found.largest, largest_in(theirs))
        result = for_script(<PyObject*>theirs, given, lends, adopts)
        if mark is not None and is_noted(size):
            reason = calls.STRANGERS if found.stranger and self.ours is not None else self.reason
            calls.note_host_work(self.function, args, reason, calls.since(mark))
        return result

    def __get__(self, instance, owner):
        return PyMethod_New(self, instance) if self.binds and instance is not None else self

    def __getattribute__(self, name):
        if name == "__wrapped__":
            return self.function
        if name == "__call__" or name == "__reduce_ex__":
            return PyObject_GenericGetAttr(self, name)
        return getattr(self.function, name)

    def __reduce_ex__(self, protocol):
        return operator.getitem, ((self.function,), 0)

    def __eq__(self, other):
        return self.function == ((<Function>other).function if type(other) is Function else other)

    def __hash__(self):
        return hash(self.function)

    def __repr__(self):
        return repr(self.function)


cdef double selected(cnp.ndarray values, key) except -1:
    """Return about how many elements an index with arrays selects."""
    cdef Found found
    cdef double rest = size_of(values)
    cdef int axis = 0
    start(&found)
    search(&found, key, 0)
    for item in <tuple>key if type(key) is tuple else (key,):
        if axis == cnp.PyArray_NDIM(values) or item is None or item is Ellipsis:
            break
        if type(item) is not slice:
            rest /= max(1, cnp.PyArray_DIM(values, axis))
        axis += 1
    return max(found.largest, min(size_of(values), max(1, found.largest) * rest))


cdef Function GETITEM = Function(operator.getitem, operator.getitem, is_known=True)
cdef Function SETITEM = Function(operator.setitem, operator.setitem, is_known=True, writes=True)


cdef object get_item(x, key):
    values = (<ArrayBase>x).values
    if not (type(key) is int or is_basic(key)):
        return GETITEM.call((x, key), None, selected(values, key))
    part, who = values[key], caller()
    if cnp.PyArray_Check(part):
        if who is SCRIPT:
            return script_array(part, home_of(x))
    elif is_current(x) and who is not TRNARRAY:
        return part
    return GETITEM.call((x, key), None, 1)


def elements(x):
    if x.ndim == 1:
        x._values()  # One download, and not one for each element.
    for index in range(len(x)):
        yield get_item(x, index)


cdef class Slots:
    """The slots of `ScriptArray` that are too busy for Python, or out of its reach."""

    def __getattribute__(self, name):
        if not (<str>name).startswith("_") and caller() is LIBRARY:
            hand_over(self)
        return PyObject_GenericGetAttr(self, name)

    def __getitem__(self, key):
        return get_item(self, key)

    def __setitem__(self, key, value):
        values = (<ArrayBase>self).values
        if not (type(key) is int or is_basic(key)):
            SETITEM.call((self, key, value), None, selected(values, key))
            return
        cdef double work = size_of(values[key])
        cdef PyObject* given = operand(value, False)
        refresh()
        if given != NULL and (not work or work <= most) and is_plain(self):
            values[key] = <object>given
            note_write(self)
        else:
            SETITEM.call((self, key, value), None, work)

    def __delitem__(self, key):
        del self._view[key]

    def __iter__(self):
        if not self.ndim:
            raise TypeError("iteration over a 0-d array")
        if caller() is SCRIPT or caller() is TRNARRAY:
            return elements(self)
        return iter(self.__array__(copy=False))

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        cdef Function route = ufunc_routes[ufunc, method]
        return PyVectorcall_Call(route, inputs, options)

    def __array_function__(self, function, types, args, kwargs):
        cdef Function route = calls.function_route(function, all(map(calls.is_array_type, types)))
        return route.call(tuple(args), dict(kwargs), -1)


@cython.final
cdef class Reflected:
    """An operator of `ScriptArray` whose array stands on the right."""

    cdef Function function

    def __init__(self, Function function not None):
        self.function = function

    def __get__(self, instance, owner):
        return self if instance is None else PyMethod_New(self, instance)

    def __call__(self, right, left):
        return self.function(left, right)
