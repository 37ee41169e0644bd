"""Whatever could overturn an answer is a check. The analysis computes it once, and everything else shows it."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from inspect import currentframe
from typing import Literal, NamedTuple, Self

Verdict = Literal["ok", "note", "warning"]

_PREFIXES: dict[Verdict, str] = {"ok": "OK: ", "note": "", "warning": "Warning: "}
_is_quiet: ContextVar[bool] = ContextVar("is_quiet", default=False)


class WellpoweredWarning(UserWarning):
    """A check found something that could overturn the answer. The result's `checks` hold the same message."""


class Check(NamedTuple):
    #: What was looked at, in a word or two.
    name: str
    verdict: Verdict
    #: What was found and, for a warning, what to do about it.
    message: str

    @classmethod
    def of(cls, name: str, passed: bool, message: str) -> Self:
        return cls(name, "ok" if passed else "warning", message)

    def __str__(self) -> str:
        return _PREFIXES[self.verdict] + self.message


def as_checks(notes: Iterable[str]) -> list[Check]:
    """Sentences on what was decided or left out, as checks."""
    return [Check("note", "note", note) for note in notes]


def warn(checks: Iterable[Check]) -> None:
    """Raise each warning as a Python warning, at the line that called into the package."""
    if _is_quiet.get():
        return
    for check in checks:
        if check.verdict == "warning":
            warnings.warn(check.message, WellpoweredWarning, stacklevel=_frames_to_caller())


@contextmanager
def quiet() -> Iterator[None]:
    """No Python warnings from checks in this thread: for inner analyses, and where the checks are shown anyway."""
    token = _is_quiet.set(True)
    try:
        yield
    finally:
        _is_quiet.reset(token)


def _frames_to_caller() -> int:
    frame, depth = currentframe(), 0
    while frame is not None and frame.f_globals.get("__name__", "").startswith(("wellpowered.", "contextlib")):
        frame, depth = frame.f_back, depth + 1
    return depth
