"""The hooks by which a script gets its modules, compiled so that they add no frames and no time.

`mirror.pyi` describes them.
"""

cimport cython
from cpython.object cimport PyObject, PyObject_GenericGetAttr

import importlib

from .callers import SCRIPT, kind_of
from .fast import Function

cdef extern from "Python.h":
    """
    /* Tracebacks are to read as they do under `python`, so this module adds no entries. */
    #define PyTraceBack_Here(frame) ((void)0)
    """
    PyObject* PyEval_GetGlobals()

cdef object MISS = object()


@cython.final
cdef class Mirror:
    cdef object module, choose
    cdef dict names, chosen

    def __init__(self, module, choose):
        self.module, self.choose, self.names, self.chosen = module, choose, vars(module), {}

    def __getattribute__(self, name):
        value = self.names.get(name, MISS)
        if value is MISS:
            if name == "__reduce_ex__" or name == "__dir__":
                return PyObject_GenericGetAttr(self, name)
            value = getattr(self.module, name)
        pair = self.chosen.get(name)
        if pair is None or (<tuple>pair)[0] is not value:
            pair = self.chosen[name] = value, self.choose(self.module, name, value)
        return (<tuple>pair)[1]

    def __setattr__(self, name, value):
        pair = self.chosen.get(name)  # A patch is undone by assigning what was read.
        if type(value) is Function and (pair is None or value is not pair[0]):
            value = value.__wrapped__
        setattr(self.module, name, value)

    def __delattr__(self, name):
        delattr(self.module, name)

    def __dir__(self):
        return dir(self.module)

    def __reduce_ex__(self, protocol):
        return importlib.import_module, (self.module.__name__,)

    def __eq__(self, other):
        return other is self or other is self.module

    def __hash__(self):
        return hash(self.module)

    def __repr__(self):
        return repr(self.module)


def forget_choices(Mirror mirror not None):
    mirror.chosen.clear()


@cython.final
cdef class Importer:
    cdef object plain_import, for_script

    def __init__(self, plain_import, for_script):
        self.plain_import, self.for_script = plain_import, for_script

    def __call__(self, name, globals=None, locals=None, fromlist=(), level=0):
        module = self.plain_import(name, globals, locals, fromlist, level)
        if type(globals) is dict and kind_of(globals) is SCRIPT:
            return self.for_script(module, fromlist)
        return module


@cython.final
cdef class ClassBuilder:
    cdef object plain_build, for_script

    def __init__(self, plain_build, for_script):
        self.plain_build, self.for_script = plain_build, for_script

    def __call__(self, /, *args, **kwargs):
        cls = self.plain_build(*args, **kwargs)
        if isinstance(cls, type) and "__array__" in vars(cls):
            if kind_of(<object>PyEval_GetGlobals()) is SCRIPT:
                self.for_script(cls)
        return cls
