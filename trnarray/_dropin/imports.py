"""Which modules a script sees through a mirror, and what each mirror shows."""

import dis
import functools
import itertools
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ExtensionFileLoader
from types import BuiltinFunctionType, CodeType, FunctionType, MethodDescriptorType, ModuleType
from typing import Any

import numpy as np

from .._context import profile
from . import calls, numpy_names
from .callers import LIBRARY, SCRIPT, kind_of
from .fast import Function, lend_to_method
from .mirror import Mirror, forget_choices

_NUMPY = ("numpy", "numpy.fft", "numpy.linalg", "numpy.random")
# torch tells its functions apart by identity, so only those that take an ndarray are replaced.
_ONLY = {"torch": ("as_tensor", "asarray", "from_numpy", "tensor")}
_TAKE_ONLY_NDARRAYS = ("cv2",)
_COMPILED = ("cython_function_or_method", "fused_cython_function", "fortran", "_Function")

_mirrors: dict[ModuleType, Any] = {}
_is_plain_numpy_needed = False


def _package(module: ModuleType) -> str:
    return module.__name__.partition(".")[0]


def _is_compiled(value: Any) -> bool:
    """Return whether `value` is a compiled function, other than Python's own or NumPy's."""
    if type(value) is not BuiltinFunctionType and type(value).__name__ not in _COMPILED:
        return False
    package = str(getattr(value, "__module__", None)).partition(".")[0]
    is_method = not isinstance(getattr(value, "__self__", None), ModuleType | None)
    return not (
        package in sys.stdlib_module_names
        or package == "numpy"
        or (is_method and package == "None")
    )


def _compiled_names(module: ModuleType, name: str, theirs: Any) -> Any:
    """Compiled code may take nothing but a true ndarray, so it is lent one."""
    if _is_compiled(theirs) and name in _ONLY.get(_package(module), (name,)):
        return Function(theirs, adopts=False)
    return theirs


def _lend_to_methods(module: ModuleType) -> None:
    for cls in list(vars(module).values()):
        if isinstance(cls, type) and cls.__module__ == module.__name__:
            for name, value in list(vars(cls).items()):
                if name[:1] != "_" and (_is_compiled(value) or type(value) is MethodDescriptorType):
                    lend_to_method(cls, name)


def _is_scripts_extension(module: ModuleType | None) -> bool:
    is_extension = isinstance(getattr(module, "__loader__", None), ExtensionFileLoader)
    return is_extension and kind_of(vars(module)) is SCRIPT


def _scipy_names(module: ModuleType, name: str, theirs: Any) -> Any:
    if name.startswith("_") or not (type(theirs) is FunctionType or _is_compiled(theirs)):
        return theirs
    from . import scipy_names

    return scipy_names.choose(module.__name__, name, theirs)


def _choose(names: Callable[..., Any], module: ModuleType, name: str, theirs: Any) -> Any:
    if _is_plain_numpy_needed:
        return theirs
    _prepare_loaded_modules()  # SciPy loads a submodule when it is first named.
    return mirror_of(theirs) if isinstance(theirs, ModuleType) else names(module, name, theirs)


def _names_of(module: ModuleType) -> Callable[..., Any] | None:
    if module.__name__ in _NUMPY:
        return numpy_names.choose
    if _package(module) == "scipy":
        return _scipy_names
    if _package(module) == "numpy" or kind_of(vars(module)) not in (SCRIPT, LIBRARY):
        return None
    public = (value for name, value in list(vars(module).items()) if name[:1] != "_")
    return (
        _compiled_names if _is_scripts_extension(module) or any(map(_is_compiled, public)) else None
    )


def mirror_of(module: Any) -> Any:
    """Return what a script gets for `module`: itself, unless something in it is replaced."""
    if type(module) is Mirror or not isinstance(module, ModuleType):
        return module
    if module not in _mirrors:
        if _is_scripts_extension(module) or _package(module) in _TAKE_ONLY_NDARRAYS:
            _lend_to_methods(module)
        names = _names_of(module)
        _mirrors[module] = Mirror(module, functools.partial(_choose, names)) if names else module
    return _mirrors[module]


def _prepare_loaded_modules() -> None:
    """Reach the objects that a script can come by without naming their modules."""
    if hasattr(sys.modules.get("scipy.sparse"), "spmatrix"):
        from . import sparse

        sparse.route_products()
    if hasattr(solvers := sys.modules.get("scipy.sparse.linalg"), "SuperLU"):
        lend_to_method(solvers.SuperLU, "solve")  # type: ignore[union-attr]


def _lend_to_unbound_methods(code: CodeType) -> None:
    """Let `np.ndarray.flatten(x)` take our arrays. That slows a method, so `code` must name it."""
    instructions = dis.get_instructions(code) if "ndarray" in code.co_names else ()
    for first, second in itertools.pairwise(instructions):
        if first.argval == "ndarray" and second.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            name = second.argval
            if name[0] != "_" and type(vars(np.ndarray).get(name)) is MethodDescriptorType:
                lend_to_method(np.ndarray, name)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            _lend_to_unbound_methods(constant)


def for_script(module: ModuleType, fromlist: Sequence[str] | None) -> Any:
    """Return what an import statement of the script gets."""
    _prepare_loaded_modules()
    if not isinstance(module, ModuleType):
        return module
    if _package(module) == "numba" and not _is_plain_numpy_needed:
        _give_plain_numpy(sys._getframe(1).f_globals)
    if _is_plain_numpy_needed:
        return module
    if module is np and (code := sys._getframe(1).f_code).co_name == "<module>":
        _lend_to_unbound_methods(code)
    mirror = mirror_of(module)
    if mirror is module and any(map(_is_mirrored, map(vars(module).get, fromlist or ()))):
        return Mirror(module, functools.partial(_choose, _compiled_names))
    return mirror


def _is_mirrored(value: Any) -> bool:
    return mirror_of(value) is not value


def _give_plain_numpy(names: dict[str, Any]) -> None:
    """Numba compiles the script's own functions, and knows only NumPy's functions and arrays."""
    global _is_plain_numpy_needed
    _is_plain_numpy_needed = True
    calls.stand_down()
    reason = "Numba needs NumPy's own arrays, so from here on the script has those"
    profile.record("import numba", "", "host", reason, 0.0)
    modules = {id(mirror): module for module, mirror in _mirrors.items()}
    for mirror in _mirrors.values():
        if type(mirror) is Mirror:
            forget_choices(mirror)
    loaded = [vars(module) for module in list(sys.modules.values()) if type(module) is ModuleType]
    for variables in [names, *(found for found in loaded if kind_of(found) is SCRIPT)]:
        for name, value in list(variables.items()):
            if type(value) is Function:
                variables[name] = value.__wrapped__
            elif calls.is_script_array(value):
                variables[name] = value.__array__(copy=False)
            elif type(value) is Mirror:
                variables[name] = modules.get(id(value), value)


def rebind(names: dict[str, Any]) -> None:
    """Give a module that has already imported NumPy or SciPy what it would get now."""
    if "numba" in sys.modules:
        _give_plain_numpy(names)
    for name, value in list(names.items()):
        if name.startswith("__") or type(value) is Function:
            continue
        if isinstance(value, ModuleType):
            names[name] = for_script(value, None)
        elif callable(value) and (home := _public_home(value)):
            names[name] = getattr(for_script(home, None), value.__name__)


def _public_home(function: Any) -> ModuleType | None:
    """Return the module of NumPy or SciPy from which `function` was imported, if it was."""
    path = str(getattr(function, "__module__", "")).split("._")[0]
    home = np.random if path.startswith("numpy.random") else sys.modules.get(path)
    if home and _package(home) in ("numpy", "scipy"):
        return home if vars(home).get(getattr(function, "__name__", "")) is function else None
    return None
