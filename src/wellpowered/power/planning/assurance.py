"""The design that is enough with 80% assurance, and whether a larger pilot would make it cheaper."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from wellpowered.power.doubt import LEVELS, Doubt, NextPilot
from wellpowered.power.planning.result import ASSURANCE, LargerPilot
from wellpowered.power.planning.search import Measure, Search, Surrogate

#: The true power is above this quantile with the chance `ASSURANCE`.
CAUTIOUS = 1 - ASSURANCE
#: Assured designs are the slowest to simulate, and a power near 1 has a small error. So they get half the replicates.
FEWEST_HALVED = 100


def plausible_powers(doubts: Sequence[Doubt], predicted: np.ndarray) -> np.ndarray:
    """(candidates, LEVELS): each candidate's true power, from the worst state of the world to the best."""
    return np.array([doubt.quantiles(power, 0, LEVELS) for doubt, power in zip(doubts, predicted, strict=True)])


def search_assured(
    doubts: Sequence[Doubt],
    plausible: np.ndarray,
    costs: np.ndarray,
    coordinates: np.ndarray,
    measure: Measure,
    target: float,
    replicates: int,
) -> int:
    """The same search as for the likely design, on the cautious quantile of power in place of power."""

    def measure_cautiously(candidate: int, numbers: range) -> tuple[float, float]:
        power, error = measure(candidate, numbers)
        low, middle, high = (
            doubts[candidate].quantiles(power + step * error, error, (CAUTIOUS,))[0] for step in (-1, 0, 1)
        )
        return middle, (high - low) / 2

    guesses = np.quantile(plausible, CAUTIOUS, axis=1)
    replicates = min(replicates, max(replicates // 2, FEWEST_HALVED))
    search = Search(costs, Surrogate(coordinates, guesses, target), measure_cautiously, replicates)
    winner = search.cheapest(target)
    return search.strongest() if winner is None else winner


def weigh_pilot(pilot: NextPilot, price: float, plausible: np.ndarray, costs: np.ndarray, target: float) -> LargerPilot:
    """The cost of the assured design now, against its mean cost over what the larger pilot may show.

    On the scale of normal scores the state of the world is N(0, 1) now. The pilot will move its middle by
    N(0, 1 - remaining^2), and leave an sd of `remaining`.
    """
    scores, enough = ndtri(LEVELS), plausible >= target
    in_range = enough.any(axis=0)
    needed = costs[enough.argmax(axis=0)]  # Candidates are sorted by cost.
    needed = np.where(in_range, needed, needed.max())
    now = ndtri(CAUTIOUS)
    later = np.sqrt(1 - pilot.remaining**2) * scores + pilot.remaining * now
    if np.interp(now, scores, in_range) < 1:
        return LargerPilot(pilot.words, price, None, bool(np.interp(later, scores, in_range).mean() > 0.5))
    saving = float(np.interp(now, scores, needed) - np.interp(later, scores, needed).mean())
    return LargerPilot(pilot.words, price, saving, saving > price)
