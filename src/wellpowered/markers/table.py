"""The tidy table: adjustment across groups, filters, names and statuses."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from wellpowered.data.matrix.labelled import Labelled
from wellpowered.markers.driver import Ranking
from wellpowered.markers.groups import NEGATIVE_MEAN, STATUSES, Comparison
from wellpowered.markers.kernels.fields import COLUMNS, FOLD, FRACTION_IN, FRACTION_OUT, PADJ, PVALUE, STAT
from wellpowered.stats.multitest import benjamini_hochberg

STATUS_TYPE = pd.CategoricalDtype(STATUSES)


class Filters(NamedTuple):
    min_fraction: float
    min_difference: float
    min_log2_fold_change: float
    positive: bool
    top: int | None


def adjust_pvalues(ranking: Ranking, tested: int, genes: int, adjust: str, correction: str) -> None:
    """In place. The ranking comes with Benjamini and Hochberg's adjustment within each group."""
    pvalue, padj = ranking.columns[PVALUE, : tested * genes], ranking.columns[PADJ, : tested * genes]
    if correction == "bonferroni":
        np.minimum(np.multiply(pvalue, pvalue.size if adjust == "across" else genes, out=padj), 1.0, out=padj)
    elif adjust == "across":
        padj[:] = benjamini_hochberg(pvalue)


def build_table(
    ranking: Ranking, comparison: Comparison, genes: pd.Index, filters: Filters, *, scaled: bool, negatives: bool
) -> pd.DataFrame:
    tested, skipped = len(comparison.names), comparison.skipped
    columns, gene_codes, rows = ranking.columns, ranking.genes, tested * len(genes)
    columns[:, rows:], gene_codes[rows:] = np.nan, -1
    status = np.zeros(gene_codes.size, np.int8)
    if scaled:
        columns[[FOLD, FRACTION_IN, FRACTION_OUT]] = np.nan
    elif negatives:
        status[np.isnan(columns[FOLD])] = STATUSES.index(NEGATIVE_MEAN)
    status[rows:] = [STATUSES.index(reason) for reason in skipped.values()]
    groups = [*comparison.names, *skipped]
    group_codes = np.arange(len(groups), dtype=np.min_scalar_type(-len(groups) - 2))
    group_codes = group_codes.repeat([len(genes)] * tested + [1] * len(skipped))

    if any(filters):
        kept = _passing(columns[:, :rows].reshape(len(COLUMNS), tested, -1), filters)
        kept = np.append(np.flatnonzero(kept), np.arange(rows, gene_codes.size))
        columns, gene_codes, group_codes, status = columns[:, kept], gene_codes[kept], group_codes[kept], status[kept]
    table = {
        "group": pd.Categorical.from_codes(group_codes, groups, validate=False),
        "gene": pd.Categorical.from_codes(gene_codes, genes, validate=False),
        **dict(zip(COLUMNS, columns, strict=True)),
        "status": pd.Categorical.from_codes(status, dtype=STATUS_TYPE, validate=False),
    }
    return pd.DataFrame(table, copy=False)


def add_aliases(table: pd.DataFrame, cells: Labelled, chosen: np.ndarray | None) -> None:
    """In place: the columns gene_name and gene_id, as far as the data have them. `chosen` are the tested genes."""
    if cells.symbols is None and cells.ids is not None:
        table["gene_name"] = table["gene"]
    for column, names in (("gene_name", cells.symbols), ("gene_id", cells.ids)):
        if names is not None:
            texts = names.to_numpy(object)[slice(None) if chosen is None else chosen]
            codes, distinct = pd.factorize(np.where(texts == "", None, texts))
            codes = np.append(codes, -1).astype(table["gene"].cat.codes.dtype)
            table[column] = pd.Categorical.from_codes(codes[table["gene"].cat.codes], distinct, validate=False)


def _passing(columns: np.ndarray, filters: Filters) -> np.ndarray:
    """(group, gene): whether each row is kept."""
    kept = np.ones(columns.shape[1:], bool)
    inside, outside, fold = columns[FRACTION_IN], columns[FRACTION_OUT], columns[FOLD]
    if filters.min_fraction:
        kept &= (inside >= filters.min_fraction) | (outside >= filters.min_fraction)
    if filters.min_difference:
        kept &= np.abs(inside - outside) >= filters.min_difference - 1e-15  # 0.3 - 0.1 is under 0.2.
    if filters.min_log2_fold_change:
        kept &= np.abs(fold) >= filters.min_log2_fold_change
    if filters.positive:
        kept &= (columns[STAT] > 0) & ~(fold <= 0)
    if filters.top is not None:
        kept &= kept.cumsum(axis=1, dtype=np.int32) <= filters.top
    return kept
