"""Size factors by the median of ratios (Anders and Huber 2010). Counts are (genes, samples)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wellpowered.core.errors import WellpoweredError, listing, plural
from wellpowered.core.threads import even_blocks, thread_map
from wellpowered.stats.genewise import over_genes

#: "auto" takes ratios where enough genes are well counted, else totals; and 1 for a table of a few genes.
METHODS = ("ratio", "poscounts", "total", "auto")
#: With fewer genes than this, their ratios are noise and say little of depth.
FEW_GENES = 20
#: A median of ratios of small counts is so noisy that it makes Poisson genes look overdispersed.
SOLID_COUNT, ENOUGH_SOLID = 10, 100
BLOCK_VALUES = 100_000
#: With fewer genes than this, a change in a few would pass for depth, and be taken out of them and put into the rest.
FEWEST_ANCHORS = 10
#: A library has failed under these shares of the median sample's reads, and of the genes that it shows.
FAILED_READS, FAILED_GENES = 0.01, 0.1


class Depths(NamedTuple):
    factors: np.ndarray
    #: The method that was used in the end. "equal" if there were too few genes for any.
    method: str
    notes: list[str]


def median_of_ratios(counts: np.ndarray, *, positive: bool = False, threads: int | None = 1) -> np.ndarray:
    """Each sample's median ratio to the genes' geometric means, or NaN where it has no ratio.

    Only genes without a zero count, unless `positive` ("poscounts"), which leaves out just the zeros and
    scales the factors to a geometric mean of 1.
    """
    return _median_ratios(counts, _anchors(counts, positive, threads), positive, threads)


def _anchors(counts: np.ndarray, positive: bool, threads: int | None) -> np.ndarray:
    """The genes that every sample has or, if `positive`, that any has."""

    def work(genes: slice) -> list[np.ndarray]:
        zeros = (counts[genes] == 0).astype(np.float32) @ np.ones(counts.shape[1], np.float32)
        return [zeros < (counts.shape[1] if positive else 1)]

    return np.flatnonzero(over_genes(work, counts.shape, threads)[0])


def _median_ratios(counts: np.ndarray, genes: np.ndarray, positive: bool, threads: int | None) -> np.ndarray:
    samples = counts.shape[1]
    if not len(genes):
        return np.full(samples, np.nan)
    ratios = np.empty((samples, len(genes)))

    def fill(block: slice) -> None:
        part = counts[genes[block]]
        logs = np.log(part, out=np.zeros(part.shape), where=part > 0) if positive else np.log(part)
        logs -= np.einsum("ij->i", logs)[:, None] / samples
        ratios[:, block] = (np.where(part > 0, logs, np.inf) if positive else logs).T

    def medians(block: slice) -> np.ndarray:
        part = ratios[block]
        part.sort(axis=1)
        rows, present = np.arange(len(part)), np.count_nonzero(part < np.inf, axis=1)
        return np.where(present > 0, (part[rows, (present - 1) // 2] + part[rows, present // 2]) / 2, np.nan)

    thread_map(fill, even_blocks(len(genes), BLOCK_VALUES // samples), threads)
    logs = np.concatenate(thread_map(medians, even_blocks(samples, BLOCK_VALUES // len(genes)), threads))
    return np.exp(logs - np.nanmean(logs) if positive else logs)


def failed_libraries(counts: np.ndarray) -> np.ndarray:
    """The samples with a few reads, but so few that the genes without a zero would be a chance handful."""
    reads = np.einsum("ij->j", counts)
    failed = (reads > 0) & (reads < FAILED_READS * np.median(reads))
    if failed.any():
        shown = np.count_nonzero(counts, axis=0)
        failed &= shown < FAILED_GENES * np.median(shown)
    return failed


def estimate(
    counts: np.ndarray,
    method: str = "ratio",
    *,
    control: np.ndarray | None = None,
    names: Sequence[object] | None = None,
    threads: int | None = 1,
) -> Depths:
    """From the genes `control`, or all. "ratio" turns to positive counts by itself where every gene has a zero."""
    counts, noun = (counts, "gene") if control is None else (counts[control], "control gene")
    notes = []
    if method == "auto":
        if (expressed := int(counts.any(axis=1).sum())) < FEW_GENES:
            note = f"With under {FEW_GENES} genes, all samples are taken to have the same depth."
            return Depths(np.ones(counts.shape[1]), "given", [note])
        is_thin = np.count_nonzero(counts.min(axis=1) >= SOLID_COUNT) < min(ENOUGH_SOLID, expressed // 2)
        method = "total" if is_thin and counts.any(axis=0).all() else "ratio"
        if method == "total":
            notes.append("Few genes are well counted in every sample, so size factors come from the total counts.")
    if control is None and method != "total" and _has_few(counts, FEWEST_ANCHORS) and counts.any(axis=0).all():
        note = f"With under {FEWEST_ANCHORS} genes, all samples are taken to have the same depth."
        return Depths(np.ones(counts.shape[1]), "equal", [note])
    if method == "ratio":
        complete = len(anchors := _anchors(counts, False, threads))
        if complete == 0:
            method = "poscounts"
            notes.append(f"Every {noun} has a zero, so size factors come from the positive counts (poscounts).")
        elif complete < FEWEST_ANCHORS and not _has_few(counts, FEW_GENES):
            method = "poscounts"
            notes.append(f"All but {plural(complete, noun)} have a zero, so size factors come from poscounts.")
        elif complete < FEW_GENES < len(counts):
            notes.append(
                f"Size factors rest on the {plural(complete, noun)} without a zero. With counts this sparse, poscounts"
                " is steadier."
            )
    if method == "total":
        logs = np.log(np.where((totals := counts.sum(axis=0)) > 0, totals, np.nan))
        factors = np.exp(logs - logs.mean(where=totals > 0) if totals.any() else logs)
    elif method == "ratio":
        factors = _median_ratios(counts, anchors, False, threads)
    else:
        factors = median_of_ratios(counts, positive=True, threads=threads)
    if len(empty := np.flatnonzero(np.isnan(factors))):
        which = listing(empty if names is None else [names[index] for index in empty.tolist()])
        raise WellpoweredError(
            f"No {noun} has a count in samples {which}, so they have no size factor. Leave them out."
        )
    return Depths(factors, method, notes)


def _has_few(counts: np.ndarray, enough: int) -> bool:
    """Whether fewer genes than that have any count. The first rows mostly settle it."""
    return all(np.count_nonzero(part.any(axis=1)) < enough for part in (counts[: 10 * enough], counts))


def length_factors(lengths: np.ndarray) -> np.ndarray:
    """Gene-by-sample factors over each gene's geometric mean, so that normalised counts keep their scale."""
    return lengths / np.exp(np.log(lengths).mean(axis=1, keepdims=True))
