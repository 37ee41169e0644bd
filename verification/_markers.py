"""Exact laws of the rank sum, for checking tails."""

import numpy as np
from scipy import signal, stats


def doubled_rank_law(values, size):
    """P(twice the rank sum of `size` cells drawn at random = index), by counting subsets tie by tie."""
    ranks, ties = np.unique(np.rint(2 * stats.rankdata(values)).astype(int), return_counts=True)
    law, left = np.zeros((size + 1, size * ranks.max() + 1)), len(values)
    law[0, 0] = 1.0
    for rank, tied in zip(ranks, ties, strict=True):
        grown, drawn = np.zeros_like(law), np.arange(size + 1)
        for taken in range(min(tied, size) + 1):
            chance = np.nan_to_num(stats.hypergeom.pmf(taken, left, tied, size - drawn[: size + 1 - taken]))
            grown[taken:, taken * rank :] += chance[:, None] * law[: size + 1 - taken, : law.shape[1] - taken * rank]
        law, left = grown, left - tied
    return law[size]


def exact_pvalue(values, inside, strata=None):
    """P(|U - E[U]| is at least as large). Strata must be of one size, so that their weights are equal."""
    strata = np.zeros(len(values)) if strata is None else strata
    law, seen, centre = np.ones(1), 0, 0
    for stratum in np.unique(strata):
        part, chosen = values[strata == stratum], inside[strata == stratum]
        law = signal.convolve(law, doubled_rank_law(part, chosen.sum()), method="direct")
        seen, centre = seen + 2 * stats.rankdata(part)[chosen].sum(), centre + chosen.sum() * (len(part) + 1)
    return law[np.abs(np.arange(len(law)) - centre) >= abs(seen - centre) - 1e-6].sum()


def weighted_exact_pvalue(values, inside, strata):
    """The same for a few small strata of any sizes, with van Elteren's weights, from every combination of sums."""
    sums, chances, seen = np.zeros(1), np.ones(1), 0.0
    for stratum in np.unique(strata):
        part, chosen = values[strata == stratum], inside[strata == stratum]
        law, weight = doubled_rank_law(part, chosen.sum()), 1 / (len(part) + 1)
        possible = np.flatnonzero(law)
        sums = np.add.outer(sums, weight * possible - chosen.sum()).ravel()
        chances = np.outer(chances, law[possible]).ravel()
        seen += weight * 2 * stats.rankdata(part)[chosen].sum() - chosen.sum()
    return chances[np.abs(sums) >= abs(seen) - 1e-9].sum()


def shifted_genes(rng, inside, genes, *, tied, depth=1.0):
    """Counts from rare to common, raised or lowered in the group. Unless `tied`, cells differ in size."""
    means = np.geomspace(0.01, 10, genes) * np.exp(rng.normal(0.7, 1.2, genes) * inside[:, None])
    counts = rng.poisson(means * np.reshape(depth, (-1, 1))).astype(float)
    return counts if tied else counts / rng.uniform(0.5, 2, (len(inside), 1))
