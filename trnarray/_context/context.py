"""What is in force for the running thread or task: settings, profiles and a tracer."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, Protocol


class Tracer(Protocol):
    """Takes over dispatch. Its methods have the arguments of `apply` and `view`."""

    def apply(self, op: Any, /, *operands: Any, **params: Any) -> Any: ...

    def view(self, op: Any, x: Any, /, *args: Any) -> Any: ...


@dataclass(frozen=True, slots=True)
class Context:
    """`settings` holds only what a `config` block has changed."""

    settings: Mapping[str, Any] = field(default_factory=dict)
    profiles: tuple[Any, ...] = ()
    tracer: Tracer | None = None
    in_route: bool = False


CONTEXT: ContextVar[Context] = ContextVar("trnarray", default=Context())  # noqa: B039


@contextmanager
def changed(**fields: Any) -> Iterator[None]:
    """Replace fields of the context for a block."""
    token = CONTEXT.set(replace(CONTEXT.get(), **fields))
    try:
        yield
    finally:
        CONTEXT.reset(token)
