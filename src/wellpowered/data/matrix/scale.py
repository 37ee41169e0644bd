"""What the values of a matrix are: counts, logs, normalised or scaled. Every analysis asks here."""

import math
from typing import Literal, NamedTuple

import numpy as np

#: The natural log of each base in use. 0 stands for no logarithm.
LOG_BASES = (1.0, math.log(2), math.log(10), 0.0)
#: No natural log of a count is larger, and nearly any table of counts has a larger value.
LARGEST_LOG = 30.0
#: Estimated counts keep many whole numbers, from reads that map to one gene. Normalised values keep none.
WHOLE_SHARE = 0.2
#: Counting alone gives a variance as large as the mean. Dividing by lengths leaves much less.
LEAST_VARIANCE_RATIO = 0.25
#: A table this wide holds genes, not channels of a microscope.
MANY_GENES = 200
ENOUGH_VALUES = 4000
CACHED_VALUES = 2**17
SCALED_COUNTS = "each sample is whole numbers times one factor"


class Extent(NamedTuple):
    low: float
    high: float
    whole: bool


class Scale(NamedTuple):
    #: "linear" is normalised and not logged, "scaled" gives no fold changes, and "unknown" shows no sign either way.
    name: Literal["counts", "log1p", "linear", "scaled", "unknown"]
    #: What shows that these are no counts, neither raw nor estimated; None if nothing does.
    not_counts: str | None = None
    #: The natural log of the base of "log1p".
    log_base: float = 0.0


def extent_of(values: np.ndarray) -> Extent:
    """Missing values are passed over."""
    low, high = (float(end.reduce(values, axis=None, initial=0)) for end in (np.fmin, np.fmax))
    return Extent(low, high, are_whole(values))


def are_whole(values: np.ndarray) -> bool:
    """Missing values are passed over."""
    if values.dtype.kind != "f":
        return True
    parts = np.array_split(values, values.size // CACHED_VALUES) if values.size > 2 * CACHED_VALUES else [values]
    return not any((np.floor(part) < part).any() for part in (values[:64], *parts))  # The first few mostly settle it.


def judge(extent: Extent, sample: np.ndarray, recorded_log_base: float | None = None) -> Scale:
    """The scale of a matrix, from its extent and a `sample` of its cells or samples with all their genes.

    `recorded_log_base` is from the data's own record of having been logged.
    """
    if extent.low < 0:
        return Scale("scaled", "some are negative")
    if extent.whole:
        return Scale("counts")
    sample = np.nan_to_num(sample, posinf=0.0)
    keeps_whole = has_whole_share(sample)
    base, evidence = _undone(sample, keeps_whole)
    if base == 0.0:
        return Scale("linear", evidence)
    for log_base, sign in ((base, evidence), (recorded_log_base, "the data record that they were logged")):
        if log_base and extent.high * log_base <= LARGEST_LOG:
            return Scale("log1p", sign, log_base)
    if _are_roots(sample):
        return Scale("scaled", "they are the square roots of counts")
    if keeps_whole:
        return Scale("counts")
    if extent.high < LARGEST_LOG:
        return Scale("unknown", f"they are fractional and the largest is {extent.high:.3g}, as on a log scale")
    if (ratio := _variance_ratio(sample)) < LEAST_VARIANCE_RATIO:
        sign = f"weakly expressed genes have {ratio:.2g} times the variance that counting gives, as FPKM or TPM do"
        return Scale("linear", sign)
    like_genes = not sample.all() or sample.shape[1] >= MANY_GENES
    return Scale("counts" if like_genes and has_long_tail(sample) else "unknown")


def has_whole_share(values: np.ndarray) -> bool:
    positive = values[values > 0]
    return bool(np.count_nonzero(positive == np.rint(positive)) >= WHOLE_SHARE * positive.size > 0)


def has_long_tail(values: np.ndarray) -> bool:
    """Counts have one, and their logs do not."""
    return bool(values.mean() >= 1.2 * np.median(values))


def _are_roots(sample: np.ndarray) -> bool:
    small = sample[(sample > 1) & (sample < 10)][:ENOUGH_VALUES]
    return _misfit(small[small != np.rint(small)] ** 2, 0.02, share=0.95) < math.inf


def _variance_ratio(sample: np.ndarray) -> float:
    """The usual variance over mean of weak genes, or infinity where too few show it."""
    means = sample.mean(axis=0)
    faint = (means > 0.1) & (means < 5)
    if len(sample) < 3 or faint.sum() < 100:
        return math.inf
    return float(np.median(sample[:, faint].var(axis=0, ddof=1) / means[faint]))


def _undone(sample: np.ndarray, keeps_whole: bool) -> tuple[float | None, str]:
    """The log base whose undoing leaves counts, multiples of one number or equal totals; and that evidence."""
    sample = sample[: max(np.searchsorted((sample != 0).sum(axis=1).cumsum(), ENOUGH_VALUES), 4)]
    values, lengths = sample[sample != 0], np.count_nonzero(sample, axis=1)
    if not values.size:
        return None, ""
    lengths = lengths[lengths > 0]
    starts = np.cumsum(lengths) - lengths
    telling = values != np.rint(values)  # A whole number is also the log2 of a whole number, so it shows nothing.
    misfits, equal_totals = {}, {}
    for log_base in LOG_BASES:
        if values.max() * log_base > LARGEST_LOG:
            continue
        linear = np.expm1(values * log_base) if log_base else values
        units = np.maximum(np.minimum.reduceat(linear, starts), 1e-100)
        multiples = linear / np.repeat(units, lengths)
        # Large multiples are whole within rounding on any scale, and all printed numbers are multiples of 0.01.
        usable = telling & (multiples > 1.001) & (multiples < 12.5) & np.repeat(~_is_last_digit(units), lengths)
        if log_base:
            as_counts = linear[telling & (linear > 0.5) & (linear < 100)]
            misfits[log_base] = min(_misfit(multiples[usable], 0.02), _misfit(as_counts, 0.02))
        elif not keeps_whole:
            # Printed with two decimals, most are roughly whole. Made from estimated counts, some are exactly so.
            exact = _misfit(multiples[usable & (multiples > 1.5)], 0.002, share=0.2)
            misfits[log_base] = min(_misfit(multiples[usable], 0.08), exact)
        totals = np.add.reduceat(linear, starts)
        if totals.size > 1 and np.ptp(totals) < (1e-3 if totals.size >= 4 else 1e-4) * totals.max() and np.ptp(values):
            equal_totals[log_base] = totals.mean()
    best = min(misfits, key=misfits.__getitem__, default=0.0)
    if misfits.get(best, math.inf) == math.inf:
        if len(equal_totals) != 1:
            return None, ""
        [best] = equal_totals
    if best:
        return best, "they are on a log scale, as undoing the logarithm shows"
    if best in equal_totals:
        return best, f"every sample adds up to {equal_totals[best]:,.6g}, as CPM or TPM do"
    return best, SCALED_COUNTS


def _is_last_digit(units: np.ndarray) -> np.ndarray:
    return (units <= 0.1001) & (np.abs(units * 1000 - np.rint(units * 1000)) < 1e-4)


def _misfit(numbers: np.ndarray, tolerance: float, share: float = 0.8) -> float:
    """How far numbers are from being whole, or infinity unless that share of them is within the tolerance."""
    distances = np.abs(numbers - np.rint(numbers))
    is_close = np.count_nonzero(distances < tolerance) >= max(share * numbers.size, 7) and numbers.max() > 1.5
    return float(np.minimum(distances, 0.02).mean()) if is_close else math.inf
