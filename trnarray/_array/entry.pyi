from collections.abc import Callable, Sequence
from typing import Any

class Entry:
    """A public function, as users call it.

    Ordinary arguments go straight to `function`. `api.enter_slowly` takes a call with any other
    argument, and one that `function` has refused with a `TypeError`. `counterparts` lists what may
    answer in its place. `on_small` answers the plainest small calls: it takes the operands of the
    ufunc `op`, or without one, a shape and a dtype.
    """

    __name__: str
    __qualname__: str
    def __init__(
        self,
        function: Callable[..., Any],
        counterparts: Callable[[], Sequence[Callable[..., Any]]],
        on_small: Callable[..., Any] | None = None,
        op: Any = None,
    ) -> None: ...
    @property
    def function(self) -> Callable[..., Any]: ...
    @property
    def counterparts(self) -> Callable[[], Sequence[Callable[..., Any]]]: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

def refuse_absurd(x: object) -> None:
    """Raise if `x` is a list that holds itself, or one that stands for vastly many elements."""
