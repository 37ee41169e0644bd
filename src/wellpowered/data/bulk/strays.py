"""Rows that are no genes, and columns that are no samples. Values are (genes, samples)."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from wellpowered.core.errors import listing
from wellpowered.data.bulk.identity import are_accessions
from wellpowered.data.labels import key

STAR_ROWS = ("N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous")
_HTSEQ_ROWS = ("no_feature", "ambiguous", "too_low_aQual", "not_aligned", "alignment_not_unique")
_STATISTICS = ("total", "totals", "sum", "grand total", "mean", "average", "median")
_AVERAGES: dict[str, Callable[..., np.ndarray]] = {"mean": np.mean, "average": np.mean, "median": np.median}
_SUMMARY_ROWS = pd.Index(
    [
        *STAR_ROWS,
        *(prefix + name for name in _HTSEQ_ROWS for prefix in ("", "__", "X__")),
        *(spell(name) for name in _STATISTICS for spell in (str.lower, str.title, str.upper)),
    ],
    dtype=object,
)
_TOTAL = re.compile(
    r"(?:grand|col|column)?(?:totals?|sums?|summe|gesamt)(?:of)?(?:mapped|assigned|raw)?(?:counts?|reads|umis?)?"
    r"|lib(?:rary)?sizes?|(?:mapped|assigned)reads|(?:sequencing)?depth"
)
_ABOUT_SAMPLES = re.compile(r"unassigned\w+|batch|condition|group|replicate|treatment|timepoint|patient|donor|genotype")
#: Some of these also name genes, so they are taken as facts about samples only among ids.
_MAY_BE_ABOUT_SAMPLES = re.compile(r"rin|age|sex|time|day|dose|lane|pmi|bmi|rep|assigned")
_OF_A_GROUP = re.compile(r"(?<![a-z])(?:mean|avg|average|sum|total|all)(?![a-z])", re.IGNORECASE)
_ANNOTATION = re.compile(
    r"(?:gene|transcript|tx|feature|exon|exonic|cds|mrna|ncbi|ensembl|entrez|hgnc|external|effective|eff|merged|union"
    r"|mean|percent|percentage)*"
    r"(?:ids?|names?|symbols?|length|len|size|width|start|end|stop|strand|chr|chrom|chromosome|seqnames?|seqid|biotype"
    r"|type|version|description|gc|gccontent|entrez|entrezgene|taxid|locus)"
    r"(?:position|pos|name|bp|kb|id|percent)?|gene|tx|total|sum|mean|average|basemean|rowsums?|totalcounts?"
)
#: Headers of annotation that also name samples: germinal centre, the start and end of a course, treated.
ALSO_SAMPLES = ("gc", "start", "end", "stop", "tx")
MANY_FEATURES = 1000
LARGEST_SUM = 1e100
#: With fewer genes, a gene or a sample can equal others, or their sum, by chance.
FEWEST_GENES = 20
#: With fewer genes, a sample of another tissue can look unrelated to the rest.
FEWEST_TO_CORRELATE, ENOUGH_TO_CORRELATE = 50, 100
#: The logs of two samples of one tissue correlate better than the first; those of two tissues, than the second.
ALIKE, UNRELATED = 0.7, 0.5
#: A sample's logs rise about one for one with those of the others. Lengths and numbers of exons rise far less.
LEAST_SLOPE = 0.35
_JUDGED_GENES, _JUDGED_SAMPLES = 1000, 60
_END_ROWS = 16


def summary_rows(genes: pd.Index, values: np.ndarray, notes: list[str]) -> np.ndarray:
    """Which rows are totals or a counting tool's summaries, by their names or their values, wherever they stand."""
    if genes.is_unique:
        summary = np.bincount(genes.get_indexer(_SUMMARY_ROWS) + 1, minlength=len(genes) + 1)[1:] > 0
    else:
        summary = genes.isin(_SUMMARY_ROWS)
    summary[_about_samples(genes)] = True
    some = values[:, :8]
    with np.errstate(all="ignore"):
        sizes = some @ np.ones(some.shape[1])
        if not abs(sizes.sum()) < LARGEST_SUM:
            some = np.where(np.abs(some) < LARGEST_SUM, some, 0)
            sizes = some.sum(axis=1)
    for row in np.flatnonzero(summary) if len(genes) < MANY_FEATURES else ():
        if (average := _AVERAGES.get(key(genes[row]))) and not summary.all():  # It may be a measured feature.
            summary[row] = np.allclose(some[row], average(some[~summary], axis=0), rtol=0.01, atol=0.5)
    largest = np.argpartition(sizes, -8)[-8:] if len(sizes) > 8 else np.arange(len(sizes))
    names = dict(zip(largest.tolist(), genes[largest], strict=True))
    summary[[row for row, name in names.items() if _TOTAL.fullmatch(key(name))]] = True
    everything, of_summaries = sizes.sum(), sizes[summary].sum()
    for row, name in names.items():
        can_tell = name == "" or (len(genes) >= FEWEST_GENES and some.shape[1] > 1 and sizes[row] > 100)
        for left_out in (False, True) if can_tell and not summary[row] and sizes[row] > 0 else ():
            if abs(everything - left_out * of_summaries - 2 * sizes[row]) <= 1e-4 * sizes[row]:
                summary[row] = np.allclose(some[~(summary & left_out)].sum(axis=0), 2 * some[row], rtol=1e-4)
                break
    if summary.any():
        notes.append(f"Left out the summary rows {listing(genes[summary])}.")
    return summary


def _about_samples(genes: pd.Index) -> list[int]:
    """Rows such as `batch`, or featureCounts' `Unassigned_Ambiguity`, above or below many genes."""
    if len(genes) < ENOUGH_TO_CORRELATE:
        return []
    ends = np.r_[:_END_ROWS, len(genes) - _END_ROWS : len(genes)]
    keys = dict(zip(ends.tolist(), map(key, genes[ends]), strict=True))
    unsure = [row for row, name in keys.items() if _MAY_BE_ABOUT_SAMPLES.fullmatch(name)]
    found = [row for row, name in keys.items() if _ABOUT_SAMPLES.fullmatch(name)]
    return found + unsure if unsure and are_accessions(list(map(str, genes))) else found


def is_annotation(header: str) -> bool:
    """By the key of its header alone."""
    return _ANNOTATION.fullmatch(header) is not None


def annotation_columns(values: np.ndarray, names: Sequence[object]) -> np.ndarray:
    """Which columns of numbers describe the genes, in a table that has no sheet to say which are samples."""
    keys = [key(name) for name in names]
    found = np.array([is_annotation(each) for each in keys], bool)
    some = np.abs(values[:: len(values) // _JUDGED_GENES + 1], dtype=float)
    some[~(some < LARGEST_SUM)] = 0
    # Annotation stands before or after the samples.
    ends = np.flatnonzero(np.minimum(np.arange(len(keys)), np.arange(len(keys))[::-1]) < _JUDGED_SAMPLES // 2)
    if len(some) >= FEWEST_TO_CORRELATE and len(keys) > 2:
        follows, is_unrelated = _against_samples(np.log1p(some[:, ends]), ~found[ends])
        found[ends] &= ~(follows & np.isin(np.array(keys)[ends], ALSO_SAMPLES))
        found[ends] |= is_unrelated
    if len(some) >= FEWEST_GENES and (rest := np.flatnonzero(~found)).size > 2:
        found[rest] = _are_derived(some[:, rest])
        found[_of_groups(some, list(map(str, names)))] = True
    return found


def _of_groups(values: np.ndarray, names: list[str]) -> list[int]:
    """Columns such as `WT_mean` that are the mean or sum of those named like them. `WT_total` may be total RNA."""
    called = [place for place, name in enumerate(names) if _OF_A_GROUP.search(name)]
    found = []
    for place in called[:_JUDGED_SAMPLES]:
        stem = key(_OF_A_GROUP.sub("", names[place]))
        members = [other for other, name in enumerate(names) if stem in key(name) and other not in called]
        total = values[:, members].sum(axis=1)
        if len(members) > 1 and any(np.allclose(values[:, place], total / by, atol=0.501) for by in (1, len(members))):
            found.append(place)
    return found


def _against_samples(logs: np.ndarray, may_be_samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which columns rise with the largest set of columns that are alike, and which plainly do not."""
    centred = logs - logs.mean(axis=0)
    spread = np.maximum(np.linalg.norm(centred, axis=0), 1e-9)
    alike = (centred.T @ centred / np.outer(spread, spread) > ALIKE) & np.outer(may_be_samples, may_be_samples)
    # Starts and ends are alike too, but span fewer orders of magnitude than counts do.
    core = alike[np.argmax(alike @ spread)]
    if core.sum() < 2:
        return np.zeros(len(core), bool), np.zeros(len(core), bool)
    typical = centred[:, core].mean(axis=1)
    slopes = typical @ centred / (typical @ typical)
    correlations = slopes * np.linalg.norm(typical) / spread
    order, quarter = np.argsort(typical), len(typical) // 4
    weak, strong = logs[order[:quarter]], logs[order[-quarter:]]
    in_weak, in_strong = (weak > 0).mean(axis=0), (strong > 0).mean(axis=0)
    is_shallow = (in_weak < 0.8 * in_strong) | (in_strong < 0.3)  # A failed library is still a sample.
    unrelated = UNRELATED if len(logs) >= ENOUGH_TO_CORRELATE else UNRELATED / 2
    is_flat = (correlations < unrelated) & (slopes < LEAST_SLOPE) & ~is_shallow
    # Long genes are more often expressed, so lengths rise a little. But genes without reads have a length too.
    fills_zeros = (in_weak == 1) & (np.median(in_weak[core]) < 0.3) & (slopes < 2 * LEAST_SLOPE)
    has_ceiling = (in_strong == 1) & (strong.std(axis=0) < 0.1 * np.median(strong.std(axis=0)[core]))
    is_unrelated = is_flat | fills_zeros | has_ceiling
    return (correlations > ALIKE) & ~is_unrelated, is_unrelated


def _are_derived(values: np.ndarray) -> np.ndarray:
    """The sum, mean or largest of the other columns, or fractions such as FPKM beside whole counts."""
    fractional, positive = np.count_nonzero(values % 1, axis=0), np.count_nonzero(values, axis=0)
    is_whole = (fractional == 0) & (positive >= FEWEST_GENES)
    derived = (fractional > 0.9 * positive) & (is_whole.sum() >= max(2, len(is_whole) / 3))
    kept = values[:, ~derived]
    others = kept.sum(axis=1, keepdims=True) - values
    is_sum = (np.abs(others - values) <= 1e-4 * values).all(axis=0)
    is_mean = (np.abs(others / max(kept.shape[1] - 1, 1) - values) <= 0.501).all(axis=0)
    is_largest = (values == kept.max(axis=1, keepdims=True)).all(axis=0)
    # A deep sample is the largest too, but seldom equals another. Copies are refused elsewhere.
    is_largest &= (is_largest.sum() == 1) & ((kept == kept.max(axis=1, keepdims=True)).sum(axis=1) > 1).all()
    is_mean &= is_mean.sum() == 1
    return derived | ((is_sum | is_mean | is_largest) & (np.count_nonzero(values > 10, axis=0) >= FEWEST_GENES / 2))
