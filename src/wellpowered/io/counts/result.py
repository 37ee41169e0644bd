"""A table of counts as it was read."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from wellpowered.core.errors import WellpoweredError, listing, plural
from wellpowered.core.results import Result
from wellpowered.data.bulk.corrected import mark
from wellpowered.data.bulk.identity import as_symbols
from wellpowered.data.bulk.strays import FEWEST_GENES
from wellpowered.data.counts import is_outer_join
from wellpowered.data.matrix.scale import are_whole
from wellpowered.io.counts.genes import gene_index


@dataclass(frozen=True, eq=False, repr=False)
class CountTable(Result, kind="io.CountTable"):
    counts: pd.DataFrame  # genes by samples
    lengths: pd.DataFrame | None = None  # each gene's average transcript length in each sample, for offsets
    gene_names: pd.Series | None = None

    def headline(self) -> str:
        return f"Counts of {plural(len(self.counts), 'gene')} in {plural(self.counts.shape[1], 'sample')}."

    def with_gene_names(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table indexed by gene, with a last column `gene_name` if the counts came with names."""
        return table if self.gene_names is None else table.assign(gene_name=self.gene_names.reindex(table.index))


def count_table(
    values: np.ndarray,
    genes: np.ndarray,
    symbols: np.ndarray | None,
    samples: list[str],
    label: str,
    notes: list[str],
    corrected: str | None = None,
) -> CountTable:
    """Genes by samples, as integers if all are whole. Blanks and repeated samples are refused."""
    columns = pd.Index(samples, dtype=object)
    if columns.has_duplicates:
        raise WellpoweredError(
            f"{label} has more than one sample called {listing(columns[columns.duplicated()].unique())}. Rename or drop"
            " one."
        )
    if not values.size:
        raise WellpoweredError(f"{label} holds no counts.")
    if values.dtype.kind == "f":
        if not (finite := np.isfinite(values)).all():
            places = [f"{genes[row]} in {samples[column]}" for row, column in np.argwhere(~finite)[:4]]
            remedy = "Fill in the counts or delete those genes. If the file is cut short, copy it again."
            if is_outer_join(values):
                remedy = (
                    "No count is 0, so if the table was merged from lists of the genes seen in each sample, add"
                    " --na-as-zero (na_as_zero=True in Python)."
                )
            raise WellpoweredError(
                f"{label} has {finite.size - finite.sum():,} blank or infinite counts, such as {listing(places)}."
                f" {remedy}"
            )
        if are_whole(values) and np.abs(values).max() < 2**53:
            values = values.astype(np.int64)
    counts = pd.DataFrame(values, index=gene_index(genes, notes), columns=columns, copy=False)
    if not np.array_equal(counts.index, genes):
        _refuse_pasted_twice(counts, genes, label)
    gene_names = None if symbols is None else as_symbols(symbols, counts.index)
    if corrected:
        mark(counts, corrected)
    return CountTable(counts, None, gene_names, notes=tuple(notes))


def _refuse_pasted_twice(counts: pd.DataFrame, genes: np.ndarray, label: str) -> None:
    """A few rows repeat where a merge met a gene twice. So many would all count as evidence of their own."""
    some = counts.iloc[:, :20].set_axis(genes)
    counted = some[some.any(axis=1)].reset_index()
    if len(counted) >= FEWEST_GENES and (again := int(counted.duplicated().sum())) > len(counted) / 4:
        raise WellpoweredError(
            f"{label} has {again:,} rows that repeat another's name and counts, as if it was pasted twice. Keep each"
            " row once."
        )
