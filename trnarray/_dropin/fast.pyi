from collections.abc import Callable
from types import ModuleType
from typing import Any

def connect(cls: type, general_route: ModuleType, handover: Callable[[Any], None]) -> None:
    """Name the class of a script's arrays, and what does the work that is not compiled."""

def forget_settings() -> None:
    """Ask for `calls.limits()` again."""

def script_array(values: Any, storage: Any) -> Any:
    """Return a script's array over a view of `storage`."""

def holds_alone(names: dict[str, Any], name: str) -> bool:
    """Return whether nothing but this entry reaches the memory of the ndarray in it."""

def lend_to_method(cls: type, name: str) -> None:
    """Have a method of a compiled class take loans for a script's arrays, whoever calls it."""

def can_hold(values: object) -> bool:
    """Return whether a script's array could stand for this ndarray."""

class Function:
    """Stands for `function`: it has its attributes, equals it, and is pickled as it.

    `ours` takes the same arguments with plain `Array`s, and may raise `Declined`.

    - `is_known`: `function` keeps no argument, so it needs no loan for small work.
    - `is_elementwise`: it is known, and its work is the size that its arguments broadcast to.
    - `writes`: it may write its first or its second argument.
    - `takes_any`: `ours` judges for itself the arguments that are neither arrays nor numbers.
    - `takes_ndarrays`: `ours` is tried on large ndarrays too.
    - `takes_trnarray`: `ours` also serves a program that has imported trnarray itself.
    - `adopts`: a large new result of `function` becomes ours.
    - `growth`: the work for each element of a matrix.
    - `size`: the position and the keyword of the argument whose shape, or which as a shape,
      measures the work.
    - `is_method`: in a class it binds, even if `function` would not.
    - `calls_back`: it is compiled, and may call others that have this mark.
    - `reason`: why the host did the work, for profiles.
    """

    __wrapped__: Callable[..., Any]

    def __init__(
        self,
        function: Callable[..., Any],
        ours: Callable[..., Any] | None = None,
        *,
        is_elementwise: bool = False,
        is_known: bool = False,
        writes: bool = False,
        takes_any: bool = False,
        takes_ndarrays: bool = True,
        takes_trnarray: bool = False,
        adopts: bool = True,
        growth: float = 1,
        size: tuple[int, str | None] = ...,
        is_method: bool = False,
        calls_back: bool = False,
        reason: str = ...,
    ) -> None: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

class Slots: ...

class Reflected:
    def __init__(self, function: Function) -> None: ...
