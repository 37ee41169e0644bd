"""Marks for rates that should be at a stated level."""

import numpy as np
from scipy.special import ndtr, ndtri

from verification import Mark

#: However few the runs, a rate at a stated 5% fails past this.
MOST_AT_FIVE = 0.065


def errors_allowed(rates):
    """Two standard errors for one rate. The worst of several gets as many as it passes just as seldom."""
    return -ndtri(ndtr(-2) / rates)


def _most(level, runs, rates):
    return level + errors_allowed(rates) * np.sqrt(level * (1 - level) / runs)


def false_rates(what, measured, rates, runs):
    """Rates that are stated to be 5%, each of so many runs."""
    most = min(_most(0.05, runs, np.size(rates)), MOST_AT_FIVE)
    return Mark(what, measured, f"5%; fails over {most:.1%}", bool(np.max(rates) <= most))


def coverages(what, measured, rates, runs, least=0.0, most=1.0):
    """Coverages of 95% intervals, each of so many runs. They fail under `least` too, and over `most`."""
    least = max(1 - _most(0.05, runs, np.size(rates)), least)
    target = f"95%; fails under {least:.1%}" + f" or over {most:.1%}" * (most < 1)
    return Mark(what, measured, target, bool(least <= np.min(rates) and np.max(rates) <= most))
