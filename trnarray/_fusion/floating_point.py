"""Give NumPy's floating-point warnings for a step as its call would have, however late it runs."""

import types
import warnings
from typing import Any, NamedTuple

import numpy as np

_KINDS = {
    "divide": "divide by zero",
    "over": "overflow",
    "under": "underflow",
    "invalid": "invalid value",
}


class Policy(NamedTuple):
    """What `errstate` and the filters of warnings said when a step was recorded."""

    warned: frozenset[str]
    filters: list[Any]
    is_watched: bool
    """Whether a warning would be raised or caught, so that its moment matters."""


SILENT = Policy(frozenset(), [], False)
_last: tuple[dict[str, Any], list[Any], Policy | None] = {}, [], None


def _policy(modes: dict[str, Any], filters: list[Any]) -> Policy | None:
    if not {"ignore", "warn"}.issuperset(modes.values()):
        return None
    warned = frozenset(_KINDS[name] for name, mode in modes.items() if mode == "warn")
    for action, message, category, module, line in filters if warned else ():
        if issubclass(RuntimeWarning, category):
            if action in ("error", "always"):
                return Policy(warned, filters, True)
            if not (message or module or line):
                break
    return Policy(warned, filters, False)


def current_policy() -> Policy | None:
    """Return the policy in force, or None if `errstate` does more than warn."""
    global _last
    modes, last = np.geterr(), _last
    if modes != last[0] or warnings.filters != last[1]:
        filters = list(warnings.filters)
        _last = last = modes, filters, _policy(dict(modes), filters)  # type: ignore[assignment]
    return last[2]


def _matches(pattern: Any, text: str) -> bool:
    return not pattern or bool(pattern == text if isinstance(pattern, str) else pattern.match(text))


def line_of(code: types.CodeType, instruction: int) -> int:
    """Return the line of the source to which an instruction belongs."""
    lines = (line for start, end, line in code.co_lines() if start <= instruction < end)
    return next(lines, None) or code.co_firstlineno


class Origin(NamedTuple):
    """The user's call that recorded a step."""

    code: types.CodeType
    instruction: int
    scope: dict[str, Any]
    policy: Policy

    def warn(self, kind: str, function: str, is_late: bool) -> None:
        """Report an error of one `kind`. A late warning never becomes an exception."""
        if kind not in self.policy.warned:
            return
        text, line = f"{kind} encountered in {function}", line_of(self.code, self.instruction)
        module = self.scope.get("__name__", "<string>")
        for action, message, category, modules, at in self.policy.filters:
            is_named = _matches(message, text) and _matches(modules, module) and at in (0, line)
            if is_named and issubclass(RuntimeWarning, category):
                if action == "ignore":
                    return
                break
        registry = self.scope.setdefault("__warningregistry__", {})
        try:
            warnings.warn_explicit(
                text, RuntimeWarning, self.code.co_filename, line, module, registry
            )
        except RuntimeWarning:
            if not is_late:
                raise
