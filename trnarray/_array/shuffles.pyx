"""NumPy's shuffles, made to take our arrays. `shuffles.pyi` describes this.

It is compiled because their classes are, and so that their warnings still name the caller's line.
"""

from .base cimport ArrayBase

import functools

import numpy.random

cdef extern from *:
    """
    static int set_on_type(PyObject *cls, PyObject *name, PyObject *value) {
        int status = PyDict_SetItem(((PyTypeObject *)cls)->tp_dict, name, value);
        PyType_Modified((PyTypeObject *)cls);
        return status;
    }
    static void set_function(PyObject *method, PyObject *function) {
        Py_SETREF(((PyMethodObject *)method)->im_func, Py_NewRef(function));
    }
    """
    int set_on_type(object, object, object) except -1
    void set_function(object, object)
    bint PyMethod_Check(object)


def replace_method(cls, name, method):
    set_on_type(cls, name, method)


def _lending(theirs):
    @functools.wraps(theirs)
    def shuffle(self, x, *args, **kwargs):
        lent = x.__array__(copy=False) if isinstance(x, ArrayBase) else x
        return theirs(self, lent, *args, **kwargs)

    return shuffle


def lend_to_shuffles():
    bound = numpy.random.mtrand.shuffle
    for cls in (numpy.random.Generator, numpy.random.RandomState):
        theirs = vars(cls)["shuffle"]
        replace_method(cls, "shuffle", ours := _lending(theirs))
        if PyMethod_Check(bound) and bound.__func__ is theirs:  # Modules may hold it by name.
            set_function(bound, ours)
