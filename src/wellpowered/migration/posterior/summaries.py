"""Summaries of draws, one quantity a row."""

from typing import Literal

import numpy as np

from wellpowered.core.threads import even_blocks, thread_map

Interval = Literal["equal-tailed", "hdi"]


def by_quantity(draws: np.ndarray) -> np.ndarray:
    """(chain, draw, quantity) as (quantity, draw)."""
    return draws.reshape(-1, draws.shape[-1]).T


def summarise(
    draws: np.ndarray, level: float = 0.95, interval: Interval = "equal-tailed", threads: int | None = 1
) -> dict[str, np.ndarray]:
    """Mean, sd and interval of each row."""
    count, size = draws.shape
    mean, sd, lower, upper = np.empty((4, count))

    def fill(block: slice) -> None:
        ordered = np.array(draws[block], order="C")
        ordered.sort()
        mean[block], sd[block] = ordered.mean(axis=1), ordered.std(axis=1, ddof=1)
        if interval == "hdi":
            span = min(int(level * size), size - 1)
            first = np.argmin(ordered[:, span:] - ordered[:, : size - span], axis=1)
            rows = np.arange(len(ordered))
            lower[block], upper[block] = ordered[rows, first], ordered[rows, first + span]
        else:
            for end, share in ((lower, (1 - level) / 2), (upper, (1 + level) / 2)):
                index, weight = divmod(share * (size - 1), 1)
                end[block] = (1 - weight) * ordered[:, int(index)] + weight * ordered[:, int(index) + 1]

    thread_map(fill, even_blocks(count, 2**18 // size, alone=2**16 // size), threads)
    return {"mean": mean, "sd": sd, "lower": lower, "upper": upper}


def summarise_effects(draws: np.ndarray, level: float, interval: Interval, link: str = "log") -> dict[str, np.ndarray]:
    """As `summarise`, with fold changes, the probability of the direction, and pi = 2 of that - 1."""
    table = summarise(draws, level, interval)
    above = np.count_nonzero(draws > 0, axis=1) / draws.shape[1]
    direction = np.maximum(above, 1 - above)
    return {**table, **fold_changes(table, link), "probability_direction": direction, "pi": 2 * direction - 1}


def fold_changes(table: dict[str, np.ndarray], link: str) -> dict[str, np.ndarray]:
    """Effects and their intervals as ratios: of means for the log link, of odds for the logit, else missing."""
    ends = {"fold_change": "mean", "fold_lower": "lower", "fold_upper": "upper"}
    with np.errstate(over="ignore"):  # Two repeats can give an interval of any width.
        return {name: np.exp(table[end] * (np.nan if link == "identity" else 1)) for name, end in ends.items()}
