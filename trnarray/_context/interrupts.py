"""Hold Ctrl-C back while a write is half done, as NumPy's compiled loops do."""

import _signal  # type: ignore[import-not-found]  # `signal` wraps it in enums, ten times slower.
import threading
from typing import Any


class held:
    """Deliver Ctrl-C at the end of a block. A second one is delivered at once."""

    __slots__ = ("_handler", "_pending")

    def __enter__(self) -> None:
        self._pending: tuple[Any, ...] = ()
        self._handler = None
        if threading.current_thread() is threading.main_thread():
            handler = _signal.getsignal(_signal.SIGINT)
            if callable(handler) and not isinstance(getattr(handler, "__self__", None), held):
                self._handler = handler
                _signal.signal(_signal.SIGINT, self._note)

    def _note(self, *arguments: Any) -> None:
        is_second, self._pending = bool(self._pending), arguments
        if is_second:
            self.__exit__()

    def __exit__(self, *exception: object) -> None:
        if self._handler is not None:
            _signal.signal(_signal.SIGINT, self._handler)
            pending, self._pending = self._pending, ()
            if pending:
                self._handler(*pending)
