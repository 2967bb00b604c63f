"""Execute NKI source with `nki` bound to the model, which no other code can see."""

import builtins
import importlib.util
import itertools
import os
import sys
import threading
import tokenize
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from . import _isa, _kernel, _language
from ._errors import missing, refusal


def _module(name: str, **members: Any) -> ModuleType:
    def lacks(member: str) -> Any:
        raise missing(name, member, {"was removed from NKI": "baremetal benchmark simulate_kernel"})

    module = ModuleType(name)
    vars(module).update(members, __getattr__=lacks)
    return module


_MODEL = {
    "nki.isa": _isa,
    "nki.isa.constants": _isa.constants,
    "nki.language": _language,
    "nki.collectives": _module("nki.collectives"),
    "nki.typing": _module("nki.typing", tensor=_language.NkiTensor),
}
_MODEL["nki"] = _module(
    "nki",
    jit=_kernel.jit,
    simulate=lambda kernel: kernel,
    dtype=_language.DType,
    **{name[4:]: module for name, module in _MODEL.items() if name.count(".") == 1},
)
_NUMBERS = itertools.count()


class Loader:
    """Imports the modules under `root` privately, so that each of them sees the model.

    Those for which `is_private` is false are imported in the ordinary way.
    """

    def __init__(self, root: Path, is_private: Callable[[str], bool] = bool) -> None:
        self._root, self._is_private = root, is_private
        self._modules: dict[str, ModuleType] = dict(_MODEL)
        self._builtins = {**vars(builtins), "__import__": self._import}
        self._lock = threading.RLock()

    def module(self, name: str, file: Path | None = None) -> ModuleType:
        """Return the module with this dotted name, executing it on first use."""
        with self._lock:
            if name in self._modules:
                return self._modules[name]
            if not self._is_private(name):
                return importlib.import_module(name)
            file = file or self._find(name)
            if file is None:
                raise ModuleNotFoundError(f"No module named {name!r}", name=name)
            parent, _, leaf = name.rpartition(".")
            package = self.module(parent) if parent and self._is_private(parent) else None
            if name in self._modules:  # The package imported it.
                return self._modules[name]
            module = self._modules[name] = ModuleType(f"_nki{next(_NUMBERS)}_{name}")
            vars(module).update(
                __file__=str(file),
                __package__=name if file.name == "__init__.py" else parent,
                __builtins__=self._builtins,
            )
            if file.name == "__init__.py":
                module.__path__ = []
            sys.modules[module.__name__] = module  # A dataclass looks for its module there.
            try:
                with tokenize.open(file) as source:
                    exec(compile(source.read(), file, "exec", dont_inherit=True), vars(module))
            except BaseException:
                del self._modules[name]
                raise
            finally:
                del sys.modules[module.__name__]
            if package:
                setattr(package, leaf, module)
            return module

    def _find(self, name: str) -> Path | None:
        path = self._root.joinpath(*name.split("."))
        candidates = (path / "__init__.py", path.with_suffix(".py"))
        return next((file for file in candidates if file.is_file()), None)

    def _import(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        if level and globals:
            name = importlib.util.resolve_name("." * level + name, globals["__package__"])
        top = name.partition(".")[0]
        if top == "neuronxcc" or (top == "nki" and name not in _MODEL):
            raise refusal(f"{name} was removed from NKI, or is not modelled")
        if top not in self._modules and not (self._is_private(name) and self._find(top)):
            return builtins.__import__(name, globals, locals, fromlist or ())
        module = self.module(name)
        for item in fromlist or ():
            if name in _MODEL and item != "*":
                getattr(module, item)  # So that a missing name is refused with its reason.
            elif item not in vars(module) and self._find(f"{name}.{item}"):
                setattr(module, item, self.module(f"{name}.{item}"))
        return module if fromlist else self._modules[top]


def load(path: str | os.PathLike[str]) -> ModuleType:
    """Execute an NKI source file against the model, and return it as a module.

    Files that it imports from its own folder or package are bound to the model too.
    """
    file = Path(path).resolve(strict=True)
    root, parts = file.parent, [] if file.name == "__init__.py" else [file.stem]
    while (root / "__init__.py").is_file():
        root, parts = root.parent, [root.name, *parts]
    return Loader(root).module(".".join(parts), file)
