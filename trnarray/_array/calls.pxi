# Calls of operations and of NumPy's functions on the fast path. base.pyx includes this.


cdef object results_of(op, result, device, given):
    if is_ndarray(result) and cnp.PyArray_NDIM(<cnp.ndarray>result):
        x = wrapped(result, device, given)
        return fresh(result.copy(), device) if x is MISS else x
    if isinstance(result, (tuple, list)):
        parts = [results_of(op, part, device, given) for part in result]
        return getattr(result, "_make", type(result))(parts)
    if result is None:
        return None
    if is_scalar(result) and op.scalars:
        return new_array(result, None, device, True)
    values = api.as_result(result)
    values = values if values.ndim else values.copy()
    return new_array(values, None, device, op.scalars and not values.ndim)


cdef object run_small(op, tuple operands, out, dict params):
    device = params.get("device") if params else None
    if device is not None and type(device) is not Device:
        return MISS
    for x in operands:
        if type(x) is Array:
            device = (<ArrayBase>x).device
            break
    if out is not None:
        if type(out) is not Array or not (<ArrayBase>out).is_plain():
            return MISS
        device = device or (<ArrayBase>out).device
    if params:
        for x in params.values():
            if type(x) is Array or (cnp.PyArray_Check(x) and not is_ndarray(x)):
                return MISS
    device = or_default(device)
    cdef Py_ssize_t limit = limit_on(device)
    if limit < 0:
        return MISS
    cdef list values = [x if x is None else operand(x, device) for x in operands]
    target = None if out is None else operand(out, device)
    for x in values:
        if x is MISS:
            return MISS
    if target is MISS or not (target is None or is_ndarray(target)):
        return MISS
    options = params
    if target is not None or "device" in params:
        options = {name: x for name, x in params.items() if name != "device"}
        if target is not None:
            options["out"] = target
    direct, work = op.fast_path
    if work is not None and limit < PY_SSIZE_T_MAX:
        if work is True and "shape" not in options:
            if max(broadcast_size(values), size_of(target)) > limit:
                return MISS
        elif op.work(*values, **options) > limit:
            return MISS
    result = PyObject_Call(direct, tuple(values), options)
    if target is None:
        return results_of(op, result, device, operands)
    (<ArrayBase>out).note_write()
    return out


cdef object small_ufunc(op, function, PyObject** operands, Py_ssize_t count):
    """Do `run_small` for one or two operands alone, of which one is ours."""
    left, right = <object>operands[0], <object>operands[count - 1]
    x = left if type(left) is Array else right
    if type(x) is not Array:
        return MISS
    device = (<ArrayBase>x).device
    a, b = operand(left, device), 0 if count == 1 else operand(right, device)
    if not fit(a, b, limit_on(device)):
        return MISS
    result = function(a) if count == 1 else function(a, b)
    if is_ndarray(result) and not cnp.PyArray_NDIM(<cnp.ndarray>result):
        return results_of(op, result, device, ())
    return fresh(result, device)


cdef object small_creation(function, shape, dtype):
    if not (dtype is None or type(dtype) is type or isinstance(dtype, cnp.dtype)):
        return MISS
    device = or_default(None)
    if not 0 <= count_of(shape) <= limit_on(device):
        return MISS
    result = function(shape, dtype)
    return new_array(result, None, device, False) if is_usual(result) else MISS


def apply(op, /, *operands, out=None, **params):
    result = run_small(op, operands, out, params)
    return api.dispatch(op, operands, out, params) if result is MISS else result


cdef object small_product(Binary function, x1, x2, device):
    a, b = operand(x1, device), operand(x2, device)
    if not (is_ndarray(a) and is_ndarray(b) and 0 < a.ndim and 0 < b.ndim):
        return MISS
    cdef double inner = max(1, cnp.PyArray_DIM(a, cnp.PyArray_NDIM(a) - 1))
    cdef double terms = size_of(a) * size_of(b) / inner
    if max(size_of(a), size_of(b), terms / min(inner, PRODUCT_TERMS)) > limit_on(device):
        return MISS
    try:
        return fresh(function(a, b), device)
    except ValueError:  # The general route explains it better.
        return MISS


def small_dot(a, b, bint is_matmul=False):
    first = a if type(a) is Array else b
    if type(first) is not Array:
        return MISS
    if is_matmul:
        return small_product(PyNumber_MatrixMultiply, a, b, (<ArrayBase>first).device)
    return small_product(cnp.PyArray_MatrixProduct, a, b, (<ArrayBase>first).device)


@cython.final
@cython.freelist(4)
cdef class Arguments:
    """Takes the arrays out of a call's arguments, and notes what it has met."""

    cdef list arrays
    cdef object device
    cdef double largest
    cdef Py_ssize_t items

    cdef object plain(self, x, int depth):
        if x is None or type(x) is str or type(x) is slice or type(x) is type:
            return x
        if type(x) is tuple or type(x) is list:
            self.items += len(x)
            if depth > MAX_NESTING or self.items > MAX_ITEMS:
                return MISS
            parts = []
            for part in x:
                part = self.plain(part, depth + 1)
                if part is MISS:
                    return MISS
                parts.append(part)
            return parts if type(x) is list else tuple(parts)
        if type(x) is Array:
            if not (<ArrayBase>x).is_plain():
                return MISS
            self.device = self.device or (<ArrayBase>x).device
        values = operand(x, self.device)
        if is_ndarray(values):
            self.arrays.append(x)
            self.largest = max(self.largest, size_of(values))
        return x if values is MISS and isinstance(x, cnp.dtype) else values

    cdef object ours(self, result):
        if is_ndarray(result):
            x = wrapped(result, self.device, self.arrays) if is_usual(result) else MISS
            if x is not MISS and (<ArrayBase>x).home is not None:
                (<ArrayBase>x).note_write()  # It may have been passed as `out`.
            return x
        if is_scalar(result):
            return new_array(result, None, self.device, True)
        if isinstance(result, (tuple, list)):
            parts = [self.ours(part) for part in result]
            for part in parts:
                if part is MISS:
                    return MISS
            return getattr(result, "_make", type(result))(parts)
        return result if type(result) is bool or type(result) is int else MISS


def directly(function, tuple args, dict kwargs=None, double growth=1):
    cdef Arguments found = Arguments.__new__(Arguments)
    found.arrays = []
    args_ = found.plain(args, 0)
    named = found.plain(list(kwargs.values()), 0) if kwargs else ()
    if args_ is MISS or named is MISS:
        return MISS
    found.device = or_default(found.device)
    if max(1, found.largest) * growth > limit_on(found.device):
        return MISS
    try:
        result = PyObject_Call(function, args_, dict(zip(kwargs, named)) if kwargs else NO_OPTIONS)
    except (TypeError, ValueError):  # The general route may take it, or explains it better.
        return MISS
    return found.ours(result)


cpdef double count_of(shape) except? -1:
    cdef double count = 1
    for length in shape if type(shape) is tuple or type(shape) is list else (shape,):
        if type(length) is not int and type(length) not in INTEGERS:
            return float("inf")
        count *= length
    return count
