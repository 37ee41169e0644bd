"""Signs that a table of (genes, samples) was normalised: RPKM, TPM, CPM or size factors, rounded or not.

Estimated counts are fractional too, so fractions show nothing. What counts keep is the size of one read, and the noise
of counting.
"""

import re
from collections.abc import Iterable

import numpy as np

from wellpowered.data.bulk.noise import FEWEST_GENES, is_steadier_than_thinned, variance_over_mean, with_mean
from wellpowered.data.matrix.scale import LARGEST_LOG, SCALED_COUNTS, Extent, has_whole_share, judge

#: The key in a table's `attrs` for the unit that its file's name or headers gave.
NAMED_UNIT = "named_unit"
MILLION = 1e6
#: One read is worth about 1 in estimated counts, and 1 / (kilobases x millions of reads) in RPKM.
LEAST_READ = 0.3
#: Counting gives a variance of at least the mean. Filters on weak genes, and reads shared between genes, take some off.
LEAST_NOISE = 0.5
#: RPKM add up to a million over the mean length in kilobases, and CPM to a million give or take their size factors.
LARGEST_TOTAL = 2e6
#: The log totals of normalised tables seldom have a larger standard deviation, and those of real libraries often do.
EVEN = 0.2
#: Dividing by size factors leaves the deepest sample less than this many times as deep as the shallowest.
ONE_DEPTH = 1.08
#: A million over the expressed genes of any organism is less. Part of a table of counts has a low total, but not mean.
LARGEST_MEAN = 400
_JUDGED_GENES, _JUDGED_SAMPLES, _THINNED_VALUES = 3000, 24, 200_000
_UNIT = re.compile(r"(?<![a-z])(?:[rf]pkm|[tc]pm)(?=s?(?![a-z\d]))", re.IGNORECASE)
_SAYS_COUNTS = re.compile(r"count|raw|reads|scaled", re.IGNORECASE)
_AS_RATES = "as RPKM, TPM or CPM do"


def unit_in(names: Iterable[object]) -> str | None:
    """RPKM, FPKM, TPM or CPM, if every one of these names has such a word and none speaks of counts."""
    found = None
    for name in map(str, names):
        if not (found := _UNIT.search(name)) or _SAYS_COUNTS.search(name):
            return None
    return found[0].upper() if found else None


def not_counts(values: np.ndarray, extent: Extent, log_base: float | None, unit: str | None = None) -> str | None:
    """What shows that these are neither raw nor estimated counts, or None. `unit` is what their names call them."""
    totals = np.ones(len(values)) @ values
    is_low = np.median(totals) < LARGEST_TOTAL
    if unit and is_low:
        return f"the name of their file or columns says {unit} (rename it if that is wrong), and their totals fit that"
    # Normalising evens out the totals. A far shallower sample only has too few reads to show any noise.
    deep = np.flatnonzero(totals > np.sort(totals)[3 * len(totals) // 4] / 4)
    deep = deep[:: len(deep) // (_JUDGED_SAMPLES + 1) + 1]
    if not deep.size:
        return judge(extent, values[:, :50].T, log_base).not_counts
    some = values[:: len(values) // _JUDGED_GENES + 1, deep]
    has_low_mean = some.sum() < LARGEST_MEAN * len(deep) * np.count_nonzero(some.any(axis=1))
    is_alike = _unevenness(totals[deep]) < EVEN
    is_even = bool(is_alike and is_low and (has_low_mean or totals.max() < 1.001 * MILLION))
    if extent.whole:
        sign = _per_million(values, totals, some) or _too_quiet(some, whole=True) or _rounded_logs(some, extent)
        if sign is None and (is_even or (is_alike and _spread_of_depths(some) < ONE_DEPTH)):
            sign = _combs(values.T[deep[:9]])
    else:
        sign = _in_fractions(some, judge(extent, values[:, :50].T, log_base).not_counts, is_even)
        sign = sign or (None if has_whole_share(some) else _evened_out(values, totals, some))
    stride = len(values) * len(deep) // _THINNED_VALUES + 1
    if sign is None and is_even and has_low_mean and is_steadier_than_thinned(values[::stride, deep]):
        return f"weakly expressed genes vary less than counting alone makes them, {_AS_RATES}"
    return sign


def _unevenness(totals: np.ndarray) -> float:
    """The standard deviation of log totals, from their median gap, so that one odd sample does not decide it."""
    logs = np.log(totals)
    gaps = np.abs(logs[:, None] - logs)[np.triu_indices(len(logs), 1)]
    return float(np.median(gaps)) if gaps.size else np.inf


def _in_fractions(some: np.ndarray, evidence: str | None, is_even: bool) -> str | None:
    """`evidence` is from the checks for any matrix. `is_even` says that the totals are low and alike, as of rates."""
    if evidence not in (None, SCALED_COUNTS):
        return evidence
    if sign := _small_reads(some) or _fractions_for_zeros(some) or _too_quiet(some, whole=False):
        return sign
    if not has_whole_share(some) and 2 * np.count_nonzero([_step(each) for each in some.T[:4]]) > len(some.T[:4]):
        evidence = SCALED_COUNTS
    if evidence:  # Length-scaled counts of single-end reads are whole numbers times a factor too, but differ in depth.
        is_near_one = np.mean([abs(_step(sample) - 1) < 0.1 for sample in some.T]) > 0.7 or _reads_are_near_one(some)
        return None if is_near_one and _spread_of_depths(some) > ONE_DEPTH else evidence
    if is_even and _lacks_single_reads(some):
        return f"the samples have nearly one total, and no value stands for a single read, {_AS_RATES}"
    if is_even and _has_tied_ratios(some) and not _reads_are_near_one(some):
        return "they are whole numbers divided by a factor for each sample and gene, as RPKM are"
    return None


def _evened_out(values: np.ndarray, totals: np.ndarray, some: np.ndarray) -> str | None:
    """What scaled counts keep of their libraries' depths, normalising takes away."""
    if len(totals) > 1 and 0.9 * MILLION < totals.min() <= totals.max() < 1.001 * MILLION:
        return "every sample adds up to just under a million, as CPM or TPM do without their weakest genes"
    may_be_even = len(totals) > 2 and len(values) >= FEWEST_GENES and _spread_of_depths(some) < 1 + EVEN
    if may_be_even and _spread_of_depths(values) < 1.001 and np.ptp(totals) > 0:
        return "every sample has a size factor of exactly 1, as DESeq2's normalised counts do"
    return None


def _lacks_single_reads(values: np.ndarray) -> bool:
    """Estimated counts crowd at 1, or at least thin out between there and their zeros. Rates are spread evenly."""
    low, one, around = (
        np.count_nonzero((values > start) & (values < end)) for start, end in ((0.2, 0.6), (0.8, 1.2), (0.4, 1.75))
    )
    thins_out = one > 1.3 * low and np.count_nonzero(values == 0) > one / 3
    return bool(around >= FEWEST_GENES / 2 and one < 0.45 * around and not (thins_out or has_whole_share(values)))


def _per_million(values: np.ndarray, totals: np.ndarray, some: np.ndarray) -> str | None:
    """Rounding moves each total off a million by about the number of genes at most."""
    slack, samples = min(2 * len(values), 0.05 * MILLION), values.shape[1]
    off = totals - MILLION
    if samples < 2 or np.abs(off).max() > slack or not off.any():  # Counts drawn down to one depth add up exactly.
        return None
    spread, by_chance = off.std(ddof=1), np.sqrt(MILLION)
    is_thinned = by_chance / 4 < spread < 2 * by_chance and abs(off.mean()) < 3.5 * by_chance / np.sqrt(samples)
    if is_thinned and variance_over_mean(some, whole=True) > 0.9 and not any(map(_has_comb, values.T[:8])):
        return None
    # Libraries that happen to be near a million differ in total as much as their genes make them.
    closeness = spread / np.sqrt(max(values[:, :50].var(axis=1, ddof=1).sum(), 1))
    is_fixed = closeness < max(0.05, 1e-4 ** (1 / min(samples - 1, 8)))
    return "every sample adds up to a million, as rounded CPM or TPM do" if is_fixed else None


def _rounded_logs(values: np.ndarray, extent: Extent) -> str | None:
    if extent.high > LARGEST_LOG or values.shape[1] < 3 or len(genes := with_mean(values, 3, np.inf)) < FEWEST_GENES:
        return None
    is_quiet = np.median(genes.var(axis=1, ddof=1) / genes.mean(axis=1)) < LEAST_NOISE / 3
    sign = f"the largest is {extent.high:g}, and they vary far less than counts do, as logs that were rounded"
    return sign if is_quiet and len(np.unique(genes)) > 8 else None


def _combs(samples: np.ndarray) -> str | None:
    sign = "some small numbers are skipped or twice as common as the next, as in values that were divided and rounded"
    return sign if 3 * sum(map(_has_comb, samples)) > len(samples) else None


def _has_comb(sample: np.ndarray) -> bool:
    """Multiplying and rounding skips some small numbers, or lands twice on them. A filter only makes a step."""
    roots = np.sqrt(np.bincount(sample[sample < 24].astype(int), minlength=24)[1:])  # Each has an error of a half.
    inner, before, after = roots[1:-1], roots[:-2], roots[2:]
    peaks, gaps = inner - 1.1 * np.maximum(before, after), np.minimum(before, after) - 1.3 * inner
    return bool((np.maximum(peaks, gaps) > 3).any())


def _too_quiet(values: np.ndarray, *, whole: bool) -> str | None:
    noise = variance_over_mean(values, whole=whole)
    sign = f"weakly expressed genes have {noise:.2g} times the variance that counting gives, {_AS_RATES}"
    return sign if noise < LEAST_NOISE else None


def _fractions_for_zeros(values: np.ndarray) -> str | None:
    """Where a weak gene is low, it has no read. After dividing, it has a small fraction."""
    weak = with_mean(values, 0.3, 3)
    zeros, small = int(np.count_nonzero(weak == 0)), int(np.count_nonzero((weak > 0) & (weak < 0.7)))
    if small > max(2 * zeros, FEWEST_GENES / 2) and not (values.all() or has_whole_share(weak)):
        return "weakly expressed genes have small fractions where counts have zeros, as RPKM, TPM or CPM do"
    return None


def _small_reads(values: np.ndarray) -> str | None:
    """In a gene that some samples lack, the least that any other has is a read or two."""
    present = np.count_nonzero(values, axis=1)
    patchy = values[(present > 0) & (present < values.shape[1])]
    if len(patchy) < 8:
        return None
    read = np.median(np.where(patchy > 0, patchy, np.inf).min(axis=1))
    least = LEAST_READ if len(patchy) >= 25 else LEAST_READ / 2
    return f"one read is worth about {read:.2g}, as in RPKM, TPM or CPM" if read < least else None


def _step(sample: np.ndarray) -> float:
    """How far apart the lowest values lie if they do so evenly, else 0. It shows a read even in a filtered table."""
    gaps = np.diff(np.unique(sample[sample > 0])[:60])
    if len(gaps) < 30:
        return 0.0
    step = np.quantile(gaps, 0.2)
    are_last_digits = np.isclose(step, np.outer([1, 2, 5], 10.0 ** np.arange(-8, 1)), rtol=1e-3, atol=0).any()
    are_even = (np.abs(gaps / step - np.maximum(np.rint(gaps / step), 1)) < 0.03).mean() > 0.95
    return float(step) if are_even and not are_last_digits else 0.0


def _has_tied_ratios(values: np.ndarray) -> bool:
    """Genes with equal counts in two samples keep one ratio between them, whatever each was divided by."""
    if has_whole_share(values) or np.count_nonzero(values.all(axis=1)) < FEWEST_GENES:  # As in single cells.
        return False
    width, around, tied = 2e-4, 0.1, []
    for one, other in zip(values.T[:4], values.T[1:5], strict=False):
        both = (one > 0) & (other > 0)
        ratios = np.sort(np.log(np.unique(one[both] + 1j * other[both]).view(float).reshape(-1, 2)) @ [1, -1])
        if len(ratios) < FEWEST_GENES:
            continue
        ties = np.searchsorted(ratios, ratios + width) - np.arange(len(ratios))
        by_chance = np.count_nonzero(np.abs(ratios - ratios[ties.argmax()]) < around / 2) * width / around
        is_undivided = np.count_nonzero(ratios == 0) >= ties.max() / 3
        tied.append(ties.max() >= 6 + 8 * by_chance and not is_undivided)
    return 2 * sum(tied) >= len(tied) > 0


def _spread_of_depths(values: np.ndarray) -> float:
    """The largest size factor over the smallest."""
    logs = np.log(values[values.all(axis=1)])
    if not len(logs):
        return float(np.exp(np.ptp(np.log1p(values.sum(axis=0)))))
    ratios = np.sort(np.ascontiguousarray(logs.T) - logs.mean(axis=1))  # Several times quicker than `median`.
    return float(np.exp(np.ptp(ratios[:, (len(logs) - 1) // 2] + ratios[:, len(logs) // 2]) / 2))


def _reads_are_near_one(values: np.ndarray) -> bool:
    """Whether in most samples the smallest common value, which is one read, is about 1."""
    reads = []
    for sample in values.T:
        distinct, repeats = np.unique(sample[sample > 0].round(3), return_counts=True)
        reads.append(distinct[repeats >= repeats.max() / 3][0])
    return bool(np.mean(np.abs(np.log(np.maximum(reads, 1e-3))) < np.log(1.25)) > 0.7)
