"""Size factors by the median of ratios (Anders and Huber 2010). Counts are (genes, samples)."""

from collections.abc import Sequence

import numpy as np

from wellpowered.core.errors import WellpoweredError, listing, plural
from wellpowered.core.threads import blocks, thread_map

FEW_GENES = 20
BLOCK_VALUES = 500_000


def median_of_ratios(
    counts: np.ndarray, *, positive: bool = False, control: np.ndarray | None = None, threads: int | None = 1
) -> np.ndarray:
    """Each sample's median ratio to the genes' geometric means, or NaN where it has no ratio.

    Only genes without a zero count, unless `positive` ("poscounts"), which leaves out just the zeros and
    scales the factors to a geometric mean of 1. `control` picks the genes to use.
    """
    counts = counts if control is None else counts[control]
    genes, samples = np.flatnonzero(counts.any(axis=1) if positive else counts.all(axis=1)), counts.shape[1]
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

    thread_map(fill, blocks(len(genes), BLOCK_VALUES // samples + 1), threads)
    logs = np.concatenate(thread_map(medians, blocks(samples, BLOCK_VALUES // len(genes) + 1), threads))
    return np.exp(logs - np.nanmean(logs) if positive else logs)


def size_factors(
    counts: np.ndarray,
    *,
    positive: bool = False,
    control: np.ndarray | None = None,
    names: Sequence[object] | None = None,
    threads: int | None = 1,
) -> tuple[np.ndarray, list[str]]:
    """The factors, and notes for the user. Uses positive counts by itself where every gene has a zero."""
    counts, notes = counts if control is None else counts[control], []
    noun = "gene" if control is None else "control gene"
    if not positive:
        complete = int(counts.all(axis=1).sum())
        if positive := complete == 0:
            notes.append(f"Every {noun} has a zero, so size factors come from the positive counts (poscounts).")
        elif complete < FEW_GENES < len(counts):
            notes.append(
                f"Size factors rest on the {plural(complete, noun)} without a zero. With counts this sparse, poscounts"
                " is steadier."
            )
    factors = median_of_ratios(counts, positive=positive, threads=threads)
    if len(empty := np.flatnonzero(np.isnan(factors))):
        which = listing(empty if names is None else [names[index] for index in empty.tolist()])
        raise WellpoweredError(
            f"No {noun} has a count in samples {which}, so they have no size factor. Leave them out."
        )
    return factors, notes


def length_factors(lengths: np.ndarray) -> np.ndarray:
    """Gene-by-sample factors over each gene's geometric mean, so that normalised counts keep their scale."""
    return lengths / np.exp(np.log(lengths).mean(axis=1, keepdims=True))
