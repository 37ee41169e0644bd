"""Long statistical checks. Each module's `run()` yields a `Mark` for every figure that it measures."""

from typing import NamedTuple


class Mark(NamedTuple):
    what: str
    measured: str
    target: str = ""
    passed: bool = True
