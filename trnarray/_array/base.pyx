# cython: c_api_binop_methods=True
"""The host's fast path: a small array is an ndarray, and NumPy answers at once.

Each entry point checks that the context lets the host answer unseen, that the operands are current
on the host, and that the work is small. Anything else goes to the general route through `api`, so
nothing here is decided twice. `base.pyi` describes the public part.
"""

cimport cython
cimport numpy as cnp
from cpython.buffer cimport *
from cpython.contextvars cimport get_value
from cpython.number cimport *
from cpython.object cimport *

from .._memory.residence cimport Residence

import operator

import numpy as np

from .._context.context import CONTEXT as _CONTEXT
from .._context.late import api as _api
from .._memory import storage
from .._memory.storage import Storage as _Storage
from .._runtime.device import CPU as _CPU, Device as _Device

cnp.import_array()

cdef extern from "Python.h":
    const Py_ssize_t PY_SSIZE_T_MAX
    void PyErr_SetInterrupt()
    object PyNumber_MatrixMultiply(object, object)

cdef extern from *:
    """
    #define NEW(cls, args) (((PyTypeObject *)(cls))->tp_new((PyTypeObject *)(cls), args, NULL))

    /* Python has the collector track every subclass, even one that adds no field, and looks its
       operators up by name. Each takes as long as NumPy's arithmetic on a scalar. */
    static void inherit_speed(PyObject *cls, PyObject *base) {
        PyTypeObject *type = (PyTypeObject *)cls;
        type->tp_flags &= ~Py_TPFLAGS_HAVE_GC;
        type->tp_free = PyObject_Free;
        *type->tp_as_number = *((PyTypeObject *)base)->tp_as_number;
    }

    static void set_sequence(PyObject *cls, void *get, void *set, void *concat) {
        PySequenceMethods *methods = ((PyTypeObject *)cls)->tp_as_sequence;
        methods->sq_item = (ssizeargfunc)get;
        methods->sq_ass_item = (ssizeobjargproc)set;
        methods->sq_concat = (binaryfunc)concat;
    }
    """
    void set_sequence(object, void*, void*, void*)
    object NEW(object, object)
    void inherit_speed(object, object)

ctypedef object (*Binary)(object, object)

cdef enum:
    MAX_AXES = 64
    MAX_ITEMS = 4096  # In the lists among the arguments of one call.
    MAX_NESTING = 4
    PRODUCT_TERMS = 64  # Multiply-adds that take as long as one element of other work.

cdef object CONTEXT = _CONTEXT, api = _api, Storage = _Storage, CPU = _CPU, Device = _Device
cdef object MISS = NotImplemented, Float = np.float64, last_scalar = None
cdef Py_ssize_t unwatched_bytes
cdef object Array = None, NO_OPTIONS = {}
# The 16-bit floats are left out, since our functions accumulate and promote them in their own way.
cdef set SCALARS = {np.dtype(code).type for code in "?bBhHiIlLqQfdgFDG"}
cdef set INTEGERS = {np.dtype(code).type for code in "bBhHiIlLqQ"}
cdef dict OPERATORS = {
    np.add: operator.add, np.subtract: operator.sub, np.multiply: operator.mul,
    np.divide: operator.truediv,
}
cdef dict COMPARISONS = {
    Py_LT: "less", Py_LE: "less_equal", Py_EQ: "equal", Py_NE: "not_equal", Py_GT: "greater",
    Py_GE: "greater_equal",
}

# What the context that was last seen allows.
cdef object seen = None, default_device = None
cdef Py_ssize_t cpu_limit = -1, chip_limit = -1
cdef bint is_tracing = False


def set_class(cls):
    global Array
    Array = cls
    inherit_speed(cls, ArrayBase)
    set_sequence(cls, <void*>item_at, <void*>set_item_at, <void*>refuse_concat)


# C's `PySequence_GetItem` has added the length to a negative index already.
cdef object item_at(x, Py_ssize_t index):
    return PyObject_GetItem(x, index if index >= 0 else index - len(x))


cdef int set_item_at(x, Py_ssize_t index, PyObject* value) except -1:
    if value == NULL:
        raise ValueError("cannot delete array elements")
    PyObject_SetItem(x, index if index >= 0 else index - len(x), <object>value)
    return 0


cdef object refuse_concat(x, other):
    raise TypeError(f"cannot add or join an Array and {type(other).__name__}")


def forget_settings():
    global seen
    seen = None


cdef inline int refresh() except -1:
    global seen, default_device, cpu_limit, chip_limit, is_tracing, unwatched_bytes
    context = get_value(CONTEXT)
    if context is not seen:
        cpu_limit, chip_limit, is_tracing = api.fast_path_limits()
        unwatched_bytes = storage.UNWATCHED_BYTES
        default_device, seen = None, context
    return 0


cdef inline Py_ssize_t limit_on(device) except -2:
    """Return the most elements of one piece of work, which is -1 if the path is closed."""
    refresh()
    return cpu_limit if device is CPU else chip_limit


cdef object or_default(device):
    global default_device
    if device is not None:
        return device
    refresh()
    if default_device is None:
        device = api.chosen_device(None)
        refresh()  # Another thread may have run.
        default_device = device
    return default_device


cdef inline bint is_ours(x) noexcept:
    return isinstance(x, ArrayBase)


cdef inline bint is_ndarray(x) noexcept:
    return cnp.PyArray_CheckExact(x)


cdef inline bint is_usual(x) noexcept:
    """Return whether an ndarray holds what NumPy computes with as we do."""
    return (
        cnp.PyArray_TYPE(<cnp.ndarray>x) <= cnp.NPY_CLONGDOUBLE
        and cnp.PyArray_ISNOTSWAPPED(<cnp.ndarray>x)
    )


cdef inline bint is_scalar(x) except -1:
    global last_scalar
    if type(x) is not Float and type(x) is not last_scalar:
        if type(x) not in SCALARS:
            return False
        last_scalar = type(x)
    return True


cdef inline double size_of(x) noexcept:
    cdef double size = 1
    cdef int axis
    if is_ndarray(x):
        for axis in range(cnp.PyArray_NDIM(<cnp.ndarray>x)):
            size *= cnp.PyArray_DIM(<cnp.ndarray>x, axis)
    return size


cdef double broadcast_size(values) except -1:
    cdef cnp.npy_intp[MAX_AXES] lengths
    cdef int axis, ndim, axes = 0
    cdef double size = 1
    for x in values:
        ndim = cnp.PyArray_NDIM(<cnp.ndarray>x) if is_ndarray(x) else 0
        for axis in range(ndim):
            if axis == axes:
                lengths[axis], axes = 1, axes + 1
            lengths[axis] = max(lengths[axis], cnp.PyArray_DIM(<cnp.ndarray>x, ndim - 1 - axis))
    for axis in range(axes):
        size *= lengths[axis]
    return size


cdef inline bint fit(a, b, Py_ssize_t limit) except -1:
    if a is MISS or b is MISS or limit < 0:
        return False
    if not is_ndarray(a) and not is_ndarray(b):
        return True
    return size_of(a) * size_of(b) <= limit or broadcast_size((a, b)) <= limit


cdef inline ArrayBase new_array(values, Residence home, device, bint scalar):
    cdef ArrayBase x = <ArrayBase>NEW(Array, ())
    x.values, x.home, x.device, x._scalar = values, home, device, scalar
    return x


cdef inline object operand(x, device):
    """Return what NumPy computes with in the place of `x`, or MISS."""
    if type(x) is Array:
        if (<ArrayBase>x).device is not device or not (<ArrayBase>x).is_current():
            return MISS
        x = (<ArrayBase>x).values
        return MISS if is_ndarray(x) and not is_usual(x) else x
    if type(x) is float or type(x) is int:
        return x
    if is_ndarray(x):
        return x if is_usual(x) else MISS
    return x if is_scalar(x) or type(x) is bool or type(x) is complex else MISS


cdef inline object fresh(result, device):
    """Return an array over a result that shares no memory with anything else."""
    if is_usual(result) if is_ndarray(result) else is_scalar(result):
        return new_array(result, None, device, not is_ndarray(result))
    return unusual(result, device)


cdef object unusual(result, device):
    values = api.as_result(result)
    return new_array(values, None, device, not is_ndarray(result) and not values.ndim)


cdef object owner(x):
    while cnp.PyArray_Check(x) and cnp.PyArray_BASE(<cnp.ndarray>x) != NULL:
        x = <object>cnp.PyArray_BASE(<cnp.ndarray>x)
    return x


cdef object wrapped(result, device, given):
    """Return an array over an ndarray that may view one of `given`, or MISS if not one of ours."""
    memory = owner(result)
    for x in given:
        if type(x) is Array and (<ArrayBase>x).values is result:
            return x
        if type(x) is Array and owner((<ArrayBase>x).values) is memory:
            return new_array(result, (<ArrayBase>x).shared(), device, False)
        if is_ndarray(x) and owner(x) is memory:
            return MISS
    return fresh(result, device)


cdef inline object binary(left, right, Binary function, str name):
    cdef ArrayBase x = <ArrayBase>(left if is_ours(left) else right)
    a, b = operand(left, x.device), operand(right, x.device)
    # Beside a scalar, Python's complex would answer by its own rules.
    if fit(a, b, limit_on(x.device)) and not (x._scalar and type(a) is complex):
        result = function(a, b)
        if result is not MISS:
            return fresh(result, x.device)
    return api.operate(name, x, right if x is left else left, x is not left)


cdef inline object update(ArrayBase x, other, Binary function, Binary in_place, str name):
    if x._scalar:  # As with a NumPy scalar, `+=` rebinds the name.
        return binary(x, other, function, name)
    cdef Py_ssize_t limit = limit_on(x.device)
    a, b = operand(x, x.device), operand(other, x.device)
    if fit(a, b, limit) and x.is_plain() and in_place(a, b) is not MISS:
        x.note_write()
        return x
    return api.update(name, x, other)


cdef object unary(ArrayBase x, object (*function)(object), str name):
    a = operand(x, x.device)
    if fit(a, a, limit_on(x.device)):
        return fresh(function(a), x.device)
    return getattr(api, name)(x)


cdef inline bint is_integral(x) except -1:
    if is_ndarray(x):
        return cnp.PyArray_ISINTEGER(<cnp.ndarray>x)
    return type(x) is int or type(x) in INTEGERS


# The standard departs from NumPy in `//` of infinities, and NumPy's `**` from its own `pow` in bool.
cdef object floor_divide(a, b):
    return a // b if is_integral(a) and is_integral(b) else MISS


cdef object floor_divide_in_place(a, b):
    return PyNumber_InPlaceFloorDivide(a, b) if is_integral(a) and is_integral(b) else MISS


cdef object power(a, b):
    return MISS if is_ndarray(a) and cnp.PyArray_ISBOOL(<cnp.ndarray>a) else a**b


cdef object power_in_place(a, b):
    return MISS if cnp.PyArray_ISBOOL(<cnp.ndarray>a) else PyNumber_InPlacePower(a, b, None)


include "keys.pxi"


cdef bint is_unwatched(ArrayBase x) except -1:
    """Return whether `Storage.lend` would do nothing but hand out the values."""
    refresh()
    if x.device is not CPU or x._scalar or is_tracing or not x.is_plain():
        return False
    whole = x.values if x.home is None else x.home.whole
    return is_ndarray(whole) and cnp.PyArray_NBYTES(<cnp.ndarray>whole) <= unwatched_bytes


@cython.no_gc
cdef class ArrayBase:
    @cython.final
    cdef inline bint is_current(self) noexcept:
        return self.home is None or self.home.host_is_current

    @cython.final
    cdef inline bint is_plain(self) noexcept:
        return self.home is None or self.home.is_plain

    @cython.final
    cdef inline int note_write(self) except -1:
        if self.home is not None:
            self.home.version += 1
            if not self.home.is_plain:  # Another thread began to use it meanwhile.
                self.home.written_unannounced(self.values)
        return 0

    @cython.final
    cdef Residence shared(self):
        cdef Residence home
        if self.home is None:
            home = <Residence>NEW(Storage, ())
            home.device, home.whole = self.device, self._view
            home.host_is_current = home.is_plain = True
            if self.home is None:  # Allocating may have let another thread run.
                self.home = home
        return self.home

    @cython.final
    cdef object number(self, bint may_be_complex):
        if self.home is None and not is_ndarray(self.values):
            if may_be_complex or type(self.values) is Float or self.values.dtype.kind != "c":
                return self.values
        return self._values()

    @staticmethod
    def _make(view, Residence storage not None, bint scalar):
        return new_array(view, storage, storage.device, scalar)

    def _become(self, ArrayBase other not None):
        self.values, self.home, self._scalar = other._view, other.shared(), False
        self.device = other.device

    def _as_scalar(self, bint scalar):
        return new_array(self._view, self.shared(), self.device, scalar)

    @property
    def _view(self):
        if not cnp.PyArray_Check(self.values):
            self.values = cnp.PyArray_FROM_O(self.values)
        return self.values

    @property
    def _storage(self):
        return self.shared()

    def _values(self):
        if not self.is_current():
            self.home.read(self.values)
        return self._view

    @property
    def dtype(self):
        """The type of the elements, a `numpy.dtype`."""
        return self.values.dtype

    @property
    def shape(self):
        """The length of each axis."""
        return self.values.shape

    @shape.setter
    def shape(self, shape):
        api.set_shape(self, shape)

    @property
    def ndim(self):
        """The number of axes."""
        return self.values.ndim

    @property
    def size(self):
        """The number of elements."""
        return self.values.size

    @property
    def T(self):
        """A view with the axes reversed."""
        refresh()
        if self._scalar or is_tracing:
            return self if self._scalar else api.permute_dims(self)
        return new_array(self.values.T, self.shared(), self.device, False)

    def __len__(self):
        return len(self._view)

    def __iter__(self):
        if not self.values.ndim:
            raise TypeError("iteration over a 0-d array")
        return rows(self)

    def __getitem__(self, key):
        return get_item(self, key)

    def __setitem__(self, key, value):
        cdef bint advanced = False
        cdef Py_ssize_t limit = limit_on(self.device)
        index, given = plain_key(key, self.device, &advanced), operand(value, self.device)
        if (
            limit < 0
            or index is MISS
            or given is MISS
            or self._scalar
            or not selects_few(self.values, index, advanced, limit)
            or not self.is_plain()
        ):
            api.setitem(self, key, value)
        else:
            if is_ndarray(given) and type(value) is Array and (<ArrayBase>value)._scalar:
                given = given[()]  # NumPy checks that a scalar fits, and casts an array blindly.
            self.values[index] = given
            self.note_write()

    def __delitem__(self, key):
        raise ValueError("cannot delete array elements")

    def __getbuffer__(self, Py_buffer* buffer, int flags):
        cdef Py_buffer theirs
        if self._scalar and flags & PyBUF_WRITABLE:
            raise BufferError("a scalar cannot be written")
        # `numpy.ndarray(buffer=x)` asks like this, and keeps the address after the release.
        is_kept = flags & PyBUF_ANY_CONTIGUOUS == PyBUF_ANY_CONTIGUOUS
        try:
            if is_unwatched(self):
                export = self.values
            else:
                export = self._lent_for_good() if is_kept and not self._scalar else self.__array__()
        except KeyboardInterrupt:
            if flags == PyBUF_FULL_RO:  # NumPy drops whatever this raises, and tries `__array__`.
                PyErr_SetInterrupt()
            raise
        PyObject_GetBuffer(export, &theirs, flags)
        buffer.buf, buffer.len, buffer.readonly = theirs.buf, theirs.len, theirs.readonly
        buffer.itemsize, buffer.format, buffer.ndim = theirs.itemsize, theirs.format, theirs.ndim
        buffer.shape, buffer.strides, buffer.suboffsets = theirs.shape, theirs.strides, NULL
        buffer.obj, buffer.internal = export, NULL
        PyBuffer_Release(&theirs)

    def __releasebuffer__(self, Py_buffer* buffer):
        pass  # Without it, `numpy.frombuffer` would let go of the export at once.

    def __bool__(self):
        return PyObject_IsTrue(self.number(True))

    def __int__(self):
        return int(self.number(False))

    def __float__(self):
        return float(self.number(False))

    def __complex__(self):
        return complex(self.number(True))

    def __index__(self):
        return PyNumber_Index(self.number(True))

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        if method == "__call__" and not options and (op := api.ufunc_operations.get(ufunc)):
            if self._scalar and ufunc in OPERATORS and is_scalar(inputs[0]):  # `alpha * a[i]`
                if fit(inputs[0], operand(self, self.device), limit_on(self.device)):
                    return fresh(OPERATORS[ufunc](inputs[0], self.values), self.device)
            result = run_small(op, inputs, None, options)
            if result is not MISS:
                return result
        return api.array_ufunc(ufunc, method, inputs, options)

    def __richcmp__(self, other, int kind):
        a, b = operand(self, self.device), operand(other, self.device)
        if fit(a, b, limit_on(self.device)):
            return fresh(PyObject_RichCompare(a, b, kind), self.device)
        return api.operate(COMPARISONS[kind], self, other, False)

    def __matmul__(left, right):
        if not is_ours(left):
            return api.operate("matmul", right, left, True)
        result = small_product(PyNumber_MatrixMultiply, left, right, (<ArrayBase>left).device)
        return api.operate("matmul", left, right, False) if result is MISS else result

    def __divmod__(left, right):
        return left // right, left % right

    def __imatmul__(self, other):
        return self @ other if self._scalar else api.update("matmul", self, other)

    def __neg__(self):
        return unary(self, PyNumber_Negative, "negative")

    def __pos__(self):
        return unary(self, PyNumber_Positive, "positive")

    def __abs__(self):
        return unary(self, PyNumber_Absolute, "abs")

    def __invert__(self):
        return unary(self, PyNumber_Invert, "bitwise_invert")

    def __add__(left, right):
        return binary(left, right, PyNumber_Add, "add")

    def __iadd__(self, other):
        return update(self, other, PyNumber_Add, PyNumber_InPlaceAdd, "add")

    def __sub__(left, right):
        return binary(left, right, PyNumber_Subtract, "subtract")

    def __isub__(self, other):
        return update(self, other, PyNumber_Subtract, PyNumber_InPlaceSubtract, "subtract")

    def __mul__(left, right):
        return binary(left, right, PyNumber_Multiply, "multiply")

    def __imul__(self, other):
        return update(self, other, PyNumber_Multiply, PyNumber_InPlaceMultiply, "multiply")

    def __truediv__(left, right):
        return binary(left, right, PyNumber_TrueDivide, "divide")

    def __itruediv__(self, other):
        return update(self, other, PyNumber_TrueDivide, PyNumber_InPlaceTrueDivide, "divide")

    def __floordiv__(left, right):
        return binary(left, right, floor_divide, "floor_divide")

    def __ifloordiv__(self, other):
        return update(self, other, floor_divide, floor_divide_in_place, "floor_divide")

    def __mod__(left, right):
        return binary(left, right, PyNumber_Remainder, "remainder")

    def __imod__(self, other):
        return update(self, other, PyNumber_Remainder, PyNumber_InPlaceRemainder, "remainder")

    def __pow__(left, right, modulus):
        return binary(left, right, power, "pow") if modulus is None else NotImplemented

    def __ipow__(self, other):
        return update(self, other, power, power_in_place, "pow")

    def __and__(left, right):
        return binary(left, right, PyNumber_And, "bitwise_and")

    def __iand__(self, other):
        return update(self, other, PyNumber_And, PyNumber_InPlaceAnd, "bitwise_and")

    def __or__(left, right):
        return binary(left, right, PyNumber_Or, "bitwise_or")

    def __ior__(self, other):
        return update(self, other, PyNumber_Or, PyNumber_InPlaceOr, "bitwise_or")

    def __xor__(left, right):
        return binary(left, right, PyNumber_Xor, "bitwise_xor")

    def __ixor__(self, other):
        return update(self, other, PyNumber_Xor, PyNumber_InPlaceXor, "bitwise_xor")

    def __lshift__(left, right):
        return binary(left, right, PyNumber_Lshift, "bitwise_left_shift")

    def __ilshift__(self, other):
        return update(self, other, PyNumber_Lshift, PyNumber_InPlaceLshift, "bitwise_left_shift")

    def __rshift__(left, right):
        return binary(left, right, PyNumber_Rshift, "bitwise_right_shift")

    def __irshift__(self, other):
        return update(self, other, PyNumber_Rshift, PyNumber_InPlaceRshift, "bitwise_right_shift")


def rows(ArrayBase x):
    for index in range(len(x.values)):
        yield get_item(x, index)


def adopt(values, device, bint scalar=False):
    return new_array(values, None, device, scalar)


def view(op, ArrayBase x, /, *args):
    refresh()
    if is_tracing:
        return get_value(CONTEXT).tracer.view(op, x, *args)
    return new_array(op.host(x._view, *args), x.shared(), x.device, False)


include "calls.pxi"
