# Quick looks at arrays, indices and results, for `fast.pyx`. None of them keeps any state.

cimport numpy as cnp
from cpython.object cimport PyObject

from .._array.base cimport ArrayBase
from .._memory.residence cimport Residence

cdef extern from *:
    """
    #define BASE_OF(x) PyArray_BASE((PyArrayObject *)(x))
    #define IS_HELD_ONCE(x) (Py_REFCNT(x) == 1)
    #define ITEM_OF(x, index) PySequence_Fast_GET_ITEM(x, index)
    """
    PyObject* BASE_OF(PyObject*)
    bint IS_HELD_ONCE(PyObject*)
    PyObject* ITEM_OF(object, Py_ssize_t)
    Py_ssize_t Py_SIZE(object)

cdef enum:
    MAX_AXES = 64
    MAX_NESTING = 4
    FEW_ITEMS = 64  # A longer list that starts with a number is taken to hold only numbers.


cdef inline bint is_usual(x) noexcept:
    """Return whether `x` is a plain ndarray of numbers that we compute with as NumPy does."""
    return (
        cnp.PyArray_CheckExact(x)
        and cnp.PyArray_TYPE(<cnp.ndarray>x) <= cnp.NPY_CDOUBLE
        and cnp.PyArray_TYPE(<cnp.ndarray>x) != cnp.NPY_LONGDOUBLE
        and cnp.PyArray_ISNOTSWAPPED(<cnp.ndarray>x)
    )


cdef inline double size_of(x) noexcept:
    return cnp.PyArray_SIZE(<cnp.ndarray>x) if cnp.PyArray_Check(x) else 0


cdef inline double largest_in(result) noexcept:
    cdef double size = size_of(result)
    cdef Py_ssize_t index
    if isinstance(result, (tuple, list)):
        for index in range(min(Py_SIZE(result), FEW_ITEMS)):
            size = max(size, size_of(<object>ITEM_OF(result, index)))
    return size


cdef inline PyObject* owner(x) noexcept:
    cdef PyObject* memory = <PyObject*>x
    while cnp.PyArray_Check(<object>memory) and BASE_OF(memory) != NULL:
        memory = BASE_OF(memory)
    return memory


cdef inline bint is_unshared(PyObject* x) noexcept:
    """Return whether one reference is all that reaches the memory of an ndarray."""
    while IS_HELD_ONCE(x) and cnp.PyArray_CheckExact(<object>x):
        if BASE_OF(x) == NULL:
            return cnp.PyArray_CHKFLAGS(<cnp.ndarray>x, cnp.NPY_ARRAY_OWNDATA)
        x = BASE_OF(x)
    return False


cdef inline Residence home_of(x):
    return (<ArrayBase>x).home if (<ArrayBase>x).home is not None else x._storage


cdef inline bint is_current(x) noexcept:
    return (<ArrayBase>x).home is None or (<ArrayBase>x).home.host_is_current


cdef inline bint is_plain(x) noexcept:
    return (<ArrayBase>x).home is None or (<ArrayBase>x).home.is_plain


cdef inline int note_write(x) except -1:
    cdef Residence home = (<ArrayBase>x).home
    if home is not None:
        home.version += 1
        if not home.is_plain:  # Another thread began to use it meanwhile.
            home.written_unannounced((<ArrayBase>x).values)
    return 0


cdef inline double count_of(shape) except -1:
    cdef double count = 1
    if not (type(shape) is int or type(shape) is tuple or isinstance(shape, cnp.integer)):
        shape = getattr(shape, "shape", shape)
    for length in shape if type(shape) is tuple or type(shape) is list else (shape,):
        if type(length) is not int and not isinstance(length, cnp.integer):
            return 0
        count *= abs(length)
    return count


cdef struct Found:
    # What the arguments of one call hold.
    bint script_array, plain_array, option, stranger, matrix, not_current, not_plain
    double largest
    int axes
    cnp.npy_intp[MAX_AXES] lengths


cdef inline void start(Found* found) noexcept:
    found.script_array = found.plain_array = found.option = found.stranger = False
    found.matrix = found.not_current = found.not_plain = False
    found.largest = found.axes = 0


cdef inline void measure(Found* found, cnp.ndarray x) noexcept:
    cdef int axis, ndim = cnp.PyArray_NDIM(x)
    found.largest = max(found.largest, size_of(x))
    found.matrix |= ndim > 1
    found.stranger |= not is_usual(x)
    for axis in range(ndim):
        if axis == found.axes:
            found.lengths[axis], found.axes = 1, axis + 1
        found.lengths[axis] = max(found.lengths[axis], cnp.PyArray_DIM(x, ndim - 1 - axis))


cdef inline bint is_basic(key) except -1:
    for item in <tuple>key if type(key) is tuple else (key,):
        if not (type(item) is int or type(item) is slice or item is None or item is Ellipsis):
            if not isinstance(item, cnp.integer):
                return False
    return True
