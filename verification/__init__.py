"""Long statistical checks. Each module's `run()` yields a `Mark` for every figure that it measures."""

from typing import NamedTuple


class Mark(NamedTuple):
    """A figure that is judged against the stated level or a known truth. Without a target it is only shown."""

    what: str
    measured: str
    target: str = ""
    passed: bool = True

    @property
    def outcome(self):
        return ("pass" if self.passed else "FAIL") if self.target else ""


class Agreement(Mark):
    """A figure that is judged against a peer's. It shows that the two agree, not that either is right."""

    @property
    def outcome(self):
        return "agrees" if self.passed else "DIFFERS"


def most_by_chance(level, runs):
    """The highest rate, of so many runs, that is within two standard errors of the stated level."""
    return level + 2 * (level * (1 - level) / runs) ** 0.5
