"""Whether the weak genes of a table of (genes, samples) have the noise of counting, which dividing by depth removes."""

import numpy as np

FEWEST_GENES = 100
#: Strong genes are thinned to this share of their reads, several times over.
_THINNING, _DRAWS = 0.1, 3
#: Genes that biology leaves steady show the noise best, so the steadiest are compared.
_STEADIEST = 0.06
#: Thinning only stands in for weak genes, so steady ones must be this many times as common, by so many standard errors.
_EXCESS, _CERTAINTY = 1.2, 3.2
_FEWEST_COMPARED = 30
#: Above this mean, counting adds too little to what biology does.
_WEAK = 4


def with_mean(values: np.ndarray, low: float, high: float) -> np.ndarray:
    totals = values @ np.ones(values.shape[1])
    return values[(totals > low * values.shape[1]) & (totals < high * values.shape[1])]


def variance_over_mean(values: np.ndarray, *, whole: bool) -> float:
    """Of weak genes, given the samples' depths: 1 or more for counts. Infinite if too few show it."""
    weak = with_mean(values, 0.3, 3)
    # Keeping only the genes that all or nearly all samples have would take the noise out of counts.
    is_filtered = values.all() or (whole and np.count_nonzero(weak) > 0.9 * weak.size)
    if values.shape[1] < 2 or len(weak) < FEWEST_GENES or is_filtered:
        return np.inf
    depths = np.ones(len(values)) @ values
    expected = np.outer(weak.sum(axis=1), depths / depths.sum())
    return float(np.minimum(((weak - expected) ** 2 / expected).sum(axis=1) / (len(depths) - 1), 3).mean())


def is_steadier_than_thinned(values: np.ndarray) -> bool:
    """Whether the weak genes vary less than the table's strong genes do once they are thinned to as few reads.

    Thinning keeps what biology does to a gene and adds the noise of counting. So counts give a tie at most, however
    much their samples differ, whereas an RPKM of 2 stands for dozens of reads and is far steadier.
    """
    values = values[values.any(axis=1)]
    if values.shape[1] < 2 or len(values) < FEWEST_GENES:
        return False
    # A filter such as "10 reads in half of the samples" shows in the least first, second, ... value of any gene.
    floor = np.sort(values, axis=1).min(axis=0)
    low = max(0.5, float(np.quantile(values.mean(axis=1), 0.01)))
    if low > _WEAK:
        return False
    high = 2 * low + 2

    def spreads(genes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Variance over mean of the weak genes, and the band of totals that each is in."""
        weak = with_mean(genes, low - 1e-6, high + 1e-6)
        weak = weak[(np.sort(weak, axis=1) >= floor).all(axis=1)]
        return weak.var(axis=1) / weak.mean(axis=1), (8 * np.log1p(weak.sum(axis=1).round())).astype(int)

    strong = np.rint(with_mean(values, low, 2 * high / _THINNING)).astype(np.int64)
    thinned = np.random.default_rng(0).binomial(np.tile(strong, (_DRAWS, 1)), _THINNING)
    (seen, bands), (expected, thinned_bands) = spreads(values), spreads(thinned.astype(np.float64))
    if min(len(seen), len(expected) / _DRAWS) < _FEWEST_COMPARED:
        return False
    # Few reads can fall in few ways, so genes are compared with those of the same total.
    limit, size = np.quantile(expected, _STEADIEST) + 1e-9, max(bands.max(), thinned_bands.max()) + 1
    genes, others = np.bincount(bands, minlength=size), np.bincount(thinned_bands, minlength=size)
    steady, steady_others = np.bincount(bands, seen <= limit, size), np.bincount(thinned_bands, expected <= limit, size)
    both = (genes > 0) & (others > 0)
    genes, others, steady, steady_others = genes[both], others[both], steady[both], steady_others[both]
    weights = genes * others / (genes + others)  # Mantel and Haenszel's.
    pooled = (steady + steady_others) / (genes + others)
    excess = weights @ (steady / genes - _EXCESS * steady_others / others)
    return bool(excess > _CERTAINTY * np.sqrt(weights @ (pooled * (1 - pooled))))
