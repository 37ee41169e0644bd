"""Scores for experiments that test many genes at a false discovery rate."""

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit


def discovery_scores(called: np.ndarray, estimate: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """What a list of calls among many genes did. A real effect is found if it is called with the right sign."""
    real = truth != 0
    found = called & real & (np.sign(estimate) == np.sign(truth))
    return {
        "power": found.sum() / real.sum() if real.any() else np.nan,
        "false_discovery_rate": (called & ~real).sum() / max(called.sum(), 1),
        "false_positive_rate": (called & ~real).sum() / (~real).sum() if not real.all() else np.nan,
        "calls": float(called.sum()),
    }


def power_at_fdr(shifts: np.ndarray, share: float, fdr: float) -> float:
    """Normal theory for Benjamini-Hochberg, where a `share` of the z statistics have these `shifts`.

    The p-value cut-off solves cut = fdr x (the share of genes that it calls).
    """
    cut = fdr
    for _ in range(30):
        power = float(ndtr(shifts + ndtri(cut / 2)).mean())
        cut = max(fdr * share * power / (1 - fdr * (1 - share)), 1e-12)
    return power


def t_power(shifts: np.ndarray, critical: np.ndarray, df: float | np.ndarray) -> np.ndarray:
    """The chance that a t statistic with this shift passes `critical`, by the normal approximation to its law."""
    return ndtr((shifts - critical) / np.sqrt(1 + critical**2 / (2 * df)))


def powers_at_fdr(
    shifts: np.ndarray, share: float, fdr: float, df: float, tests: int, of: np.ndarray | None = None
) -> np.ndarray:
    """As `power_at_fdr` for each row of `shifts`, but for t statistics, and a cut-off no lower than Bonferroni's.

    `of` are the shifts of some of the genes, if it is their power that is wanted, at the cut-off that all genes set.
    """
    cut = np.full(len(shifts), fdr * share)
    for _ in range(10):
        critical = -stdtrit(df, np.maximum(cut, fdr / tests) / 2)[:, None]
        power = t_power(shifts, critical, df).mean(axis=1)
        cut = fdr * share * power / (1 - fdr * (1 - share))
    return power if of is None else t_power(of, critical, df).mean(axis=1)
