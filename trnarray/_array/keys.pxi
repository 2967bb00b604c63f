# Indexing on the fast path. base.pyx includes this.


cdef inline bint is_basic(item) noexcept:
    return type(item) is int or type(item) is slice or item is None or item is Ellipsis


cdef object plain_item(item, device, bint* advanced):
    if is_basic(item):
        return item
    item = operand(item, device)
    if is_ndarray(item):
        advanced[0] = True
        return item
    return item if type(item) in INTEGERS else MISS


cdef inline object plain_key(key, device, bint* advanced):
    """Return `key` in NumPy's terms, or MISS. It is `advanced` if it holds an array."""
    if type(key) is not tuple:
        return key if is_basic(key) else plain_item(key, device, advanced)
    for item in <tuple>key:
        if not is_basic(item):
            break
    else:
        return key
    cdef list items = []
    for item in <tuple>key:
        item = plain_item(item, device, advanced)
        if item is MISS:
            return MISS
        items.append(item)
    return tuple(items)


cdef bint selects_few(cnp.ndarray values, key, bint advanced, Py_ssize_t limit) except -1:
    cdef double size = size_of(values)
    cdef int axis = 0
    if size <= limit and not advanced:
        return True
    items = key if type(key) is tuple else (key,)
    for item in <tuple>items:
        if axis == cnp.PyArray_NDIM(values) or not (type(item) is slice or is_integral(item)):
            break
        if type(item) is not slice:
            size /= max(1, cnp.PyArray_DIM(values, axis))
        axis += 1
    if advanced:
        return size * broadcast_size([item for item in <tuple>items if is_integral(item)]) <= limit
    return size <= limit or size_of(values[key]) <= limit


cdef object get_item(ArrayBase x, key):
    cdef bint advanced = False
    cdef Py_ssize_t limit = limit_on(x.device)
    index = MISS if x._scalar or is_tracing else plain_key(key, x.device, &advanced)
    if index is not MISS and not advanced:
        part = x.values[index]
        if is_ndarray(part):
            return new_array(part, x.shared(), x.device, False)
        if x.is_current():
            return fresh(part, x.device)
    elif index is not MISS and x.is_current() and selects_few(x.values, index, True, limit):
        return fresh(x.values[index], x.device)
    return api.getitem(x, key)
