"""The large arrays of an unchanged script: `Array`s that answer as ndarrays do."""

import operator
import sys
from types import ModuleType
from typing import Any

import numpy as np

from .._array.array import Array
from .._array.convert import adopt
from .._context.late import api
from . import calls, differences, fast, handover, imports
from .fast import Function, Reflected, Slots

_UNARY = ("abs", "invert", "neg", "pos")
_COMPARISONS = ("eq", "ge", "gt", "le", "lt", "ne")
_ARITHMETIC = (
    "add", "and", "floordiv", "lshift", "mod", "mul", "or", "pow", "rshift", "sub", "truediv",
    "xor",
)  # fmt: skip
_READERS = (
    "all", "any", "argmax", "argmin", "argpartition", "argsort", "astype", "choose", "clip",
    "compress", "conj", "conjugate", "copy", "cumprod", "cumsum", "diagonal", "dot", "flatten",
    "item", "max", "mean", "min", "nonzero", "prod", "ravel", "repeat", "reshape", "round",
    "searchsorted", "squeeze", "std", "sum", "swapaxes", "take", "trace", "transpose", "var",
    "view",
)  # fmt: skip
_WRITERS = ("fill", "partition", "put", "sort")
_BY_NUMPY_ALONE = ("__array_wrap__", "byteswap", "dump", "dumps", "getfield", "setfield")


def _view_property(name: str) -> property:
    def write(x: Any, value: Any) -> None:
        setattr(x, name, value)

    read = operator.attrgetter(name)
    return property(Function(read, read, is_known=True), Function(write, writes=True))


def _absent(x: Array) -> Any:
    raise AttributeError("an ndarray has no such attribute")


class _Flat:
    """NumPy's flat iterator, which knows a mask only if that is an ndarray."""

    def __init__(self, x: Array) -> None:
        self._flat = x.__array__(copy=False).flat

    def __getattr__(self, name: str) -> Any:
        return getattr(self._flat, name)

    __class__ = np.flatiter  # type: ignore[assignment]


def _of_flat(name: str) -> Any:
    def lent(x: Any) -> Any:
        return x.__array__(copy=False) if calls.is_script_array(x) else x

    return lambda self, *args: getattr(self._flat, name)(*map(lent, args))


class _Type(type(Array)):  # type: ignore[misc]
    """Makes `type(x) == numpy.ndarray` hold."""

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is np.ndarray

    def __hash__(cls) -> int:
        return hash(np.ndarray)


class ScriptArray(Slots, Array, metaclass=_Type, ours=True):
    """An array for which NumPy decides: its scalars and its small results are NumPy's own."""

    __module__, __qualname__ = "trnarray", "Array"
    __slots__ = ()
    __hash__ = None  # type: ignore[assignment]
    __array_priority__ = 0.0

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`isinstance` asks for this once the true type has failed it."""
        return handover.apparent_class(self, sys._getframe(1))

    T, mT, real, imag = map(_view_property, ("T", "mT", "real", "imag"))
    flat = property(_Flat, _view_property("flat").fset)

    @property
    def __array_interface__(self) -> dict[str, Any]:
        return self._lent_for_good().__array_interface__

    @property
    def base(self) -> Any:
        owner = self._view.base
        if not fast.can_hold(owner) or self._storage.host.size < owner.nbytes:  # type: ignore[union-attr]
            return None
        return fast.script_array(owner, self._storage)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._view.dtype

    @dtype.setter
    def dtype(self, dtype: Any) -> None:
        self._become(calls.plain(self).view(dtype))

    def resize(self, *shape: Any, refcheck: bool = True) -> None:
        """As `numpy.ndarray.resize`. Views of the old memory keep it."""
        values = self._values().copy("A")
        values.resize(*shape, refcheck=False)
        Array._become(self, adopt(values, self.device))

    def to_device(self, device: str, /, *, stream: Any = None) -> Any:
        return self if device == "cpu" else calls.plain(self).to_device(device, stream=stream)

    def __repr__(self) -> str:
        return repr(self._values())

    def __format__(self, spec: str) -> str:
        return format(self._values(), spec)

    def __contains__(self, value: Any) -> bool:
        return value in self._values()

    def __copy__(self) -> Any:
        duplicate = api.copy(calls.plain(self))
        return fast.script_array(duplicate._view, duplicate._storage)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.__array__(copy=False).__reduce_ex__(protocol)

    def __reduce__(self) -> Any:
        return self._values().__reduce__()

    def __array_namespace__(self, /, *, api_version: Any = None) -> ModuleType:
        return imports.mirror_of(self._view.__array_namespace__(api_version=api_version))


def _method(name: str) -> Function:
    def ours(x: Array, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(x, name)(*args, **kwargs)

    theirs = getattr(np.ndarray, name)
    growth = 4 if name == "dot" else 1
    route = differences.adapted(name, ours)
    return Function(theirs, route, is_known=True, writes=name in _WRITERS, growth=growth)


def _operator(name: str) -> Function:
    function = divmod if name == "divmod" else getattr(operator, f"__{name}__")
    options: dict[str, Any]
    options = {"is_known": True, "growth": 4} if "matmul" in name else {"is_elementwise": True}
    writes = name.removeprefix("i") in (*_ARITHMETIC, "matmul") and name.startswith("i")
    ours = differences.adapted(name, function)
    return Function(function, ours, writes=writes, is_method=True, **options)


def _complete() -> None:
    """Give the class the operators and methods of an ndarray."""
    members: dict[str, Any] = {name: _method(name) for name in (*_READERS, *_WRITERS)}
    members |= {name: Function(getattr(np.ndarray, name)) for name in _BY_NUMPY_ALONE}
    for name in {*dir(Array)} - {*dir(np.ndarray)}:
        if not name.startswith("_") or name == "_typ":  # Code tells kinds of array apart by these.
            members[name] = property(_absent)
    binary = (*_ARITHMETIC, "matmul")
    for name in (*_UNARY, *_COMPARISONS, *binary, "divmod", *(f"i{name}" for name in binary)):
        members[f"__{name}__"] = function = _operator(name)
        if name in (*binary, "divmod"):
            members[f"__r{name}__"] = Reflected(function)
    for name, member in members.items():
        setattr(ScriptArray, name, member)
    for name in (*_COMPARISONS, "getitem", "iter", "len", "next", "setitem"):
        setattr(_Flat, f"__{name}__", _of_flat(f"__{name}__"))


_complete()
ScriptArray.__name__ = "Array"
fast.connect(ScriptArray, calls, handover.to_caller)
