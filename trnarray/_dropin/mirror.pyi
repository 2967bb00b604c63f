from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

class Mirror:
    """Stands for `module`. It shows `choose(module, name, value)` for each attribute, and passes
    assignments on."""

    def __init__(
        self, module: ModuleType, choose: Callable[[ModuleType, str, Any], Any]
    ) -> None: ...

class Importer:
    """An `__import__` that gives the script's modules `for_script(module, fromlist)`."""

    def __init__(
        self,
        plain_import: Callable[..., Any],
        for_script: Callable[[ModuleType, Sequence[str] | None], Any],
    ) -> None: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

def forget_choices(mirror: Mirror) -> None:
    """Have a mirror choose each attribute again."""

class ClassBuilder:
    """A `__build_class__` that shows `for_script` the script's classes that have `__array__`."""

    def __init__(
        self, plain_build: Callable[..., Any], for_script: Callable[[type], None]
    ) -> None: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...
