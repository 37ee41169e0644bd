"""Samples that are copies of others, as they are or times a factor. Values are (genes, samples)."""

import numpy as np
import pandas as pd

from wellpowered.core.errors import WellpoweredError
from wellpowered.data.bulk.strays import FEWEST_GENES

#: A copy may have been edited in the other genes.
COPIED_SHARE = 0.9
#: Under this count, chance often keeps two replicates within rounding of one ratio.
TELLING_COUNT = 20
#: Logs of intensities all lie near one value, and so any two samples have nearly one ratio. Counts span far more.
LEAST_SPAN = 5
_JUDGED_GENES, _JUDGED_SAMPLES = 1000, 60
_BANDS, _BAND_GENES = 4, 8


def refuse_copies(values: np.ndarray, samples: pd.Index) -> None:
    """Samples that agree on a few strong genes are compared on all, so no pair is looked at needlessly."""
    some = values[:: len(values) // _JUDGED_GENES + 1]
    if len(some) < FEWEST_GENES:
        return
    bands = min(_BANDS, len(some) // _BAND_GENES)
    strong = some[np.argsort(some[:, :_JUDGED_SAMPLES].sum(axis=1))[-bands * _BAND_GENES :]]
    pairs = sorted({pair for band in strong.reshape(bands, _BAND_GENES, -1) for pair in _alike_in(band)})
    for are_copies, likeness in ((_are_equal, "identical"), (_are_multiples, "multiples of each other")):
        if copies := [(one, other) for one, other in pairs if are_copies(values[:, one], values[:, other])]:
            named = "; ".join(f"{str(samples[one])!r} and {str(samples[other])!r}" for one, other in copies[:8])
            raise WellpoweredError(
                f"Some samples are {likeness} in all or nearly all genes: {named}{'; and more' * (len(copies) > 8)}."
                " Copies are no replicates, and make chance look significant. Put the right counts in their place, or"
                " keep one of each and take the others out of the table and the sample sheet."
            )


def _alike_in(band: np.ndarray) -> list[tuple[int, int]]:
    """Pairs of samples with one profile over these genes. A sort by any mix of its shares puts them side by side."""
    telling = np.flatnonzero(np.count_nonzero(band > 2, axis=0) > _BAND_GENES / 2)
    totals = np.abs(band[:, telling]).sum(axis=0)
    shares = band[:, telling] / totals
    order = np.argsort((shares * np.sqrt(np.arange(2, 2 + _BAND_GENES))[:, None]).sum(axis=0), kind="stable")
    gaps = np.abs(np.diff(shares[:, order], axis=1)).max(axis=0)
    by_rounding = np.where(totals < TELLING_COUNT * _BAND_GENES, 0, 2 / totals)[order]
    found = np.flatnonzero(gaps <= by_rounding[:-1] + by_rounding[1:])
    return [(min(pair), max(pair)) for pair in zip(telling[order[found]], telling[order[found + 1]], strict=True)]


def _are_equal(one: np.ndarray, other: np.ndarray) -> bool:
    counted = np.maximum(one, other) > 2
    return _are_varied(one[counted]) and bool((one[counted] == other[counted]).mean() >= COPIED_SHARE)


def _are_multiples(one: np.ndarray, other: np.ndarray) -> bool:
    counted = np.minimum(one, other) >= TELLING_COUNT
    one, other = one[counted], other[counted]
    if not (_are_varied(one) and one.max() > LEAST_SPAN * one.min()):
        return False
    ratios = other / one
    ratio = np.quantile(ratios, 0.5, weights=one, method="inverted_cdf")
    # Either sample may have been rounded, and the ratio is known only so well.
    return bool((np.abs(ratios - ratio) <= (1 + ratio) * (0.5 / one + 1 / one.mean())).mean() >= COPIED_SHARE)


def _are_varied(counts: np.ndarray) -> bool:
    return len(counts) >= FEWEST_GENES / 2 and len(np.unique(counts)) >= 5
