"""What figures of one or more contrasts share."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from wellpowered.core.errors import WellpoweredError, check_limit
from wellpowered.core.results import settings_of
from wellpowered.data.tables import TableLike, named_rows

Tables = TableLike | Mapping[str, TableLike]
MOST_CONTRASTS = 200


def by_contrast(tables: Tables) -> dict[str, pd.DataFrame]:
    """Checked tables. A single one is named for its comparison."""
    given = tables if isinstance(tables, Mapping) else {getattr(tables, "attrs", {}).get("comparison", ""): tables}
    if not given:
        raise WellpoweredError("Give a table of wp.de.test, or a dict of one or more by contrast.")
    check_limit("Contrasts in one figure", len(given), MOST_CONTRASTS)
    named = {str(name): named_rows(table, "The table of wp.de.test", ["gene"]) for name, table in given.items()}
    for name, table in named.items():
        if not {"baseMean", "log2FoldChange", "pvalue", "padj"} <= set(table.columns) or not table.index.is_unique:
            raise WellpoweredError(f"The table {name!r} must be that of wp.de.test for one contrast, a row a gene.")
    return named


def directions(tables: Mapping[str, pd.DataFrame], alpha: float | None = None) -> pd.DataFrame:
    """Genes by contrasts: 1 if called up, -1 if called down, and otherwise 0."""

    def of(table: pd.DataFrame) -> pd.Series:
        remedy = "Give alpha=, the false discovery rate of the test."
        level = settings_of(table, "alpha", remedy)["alpha"] if alpha is None else alpha
        return pd.Series(np.where(table["log2FoldChange"] > 0, 1, -1) * (table["padj"] < level).to_numpy(), table.index)

    return pd.DataFrame({name: of(table) for name, table in tables.items()}).fillna(0).astype(int)


def gene_labels(tables: Mapping[str, pd.DataFrame], genes: pd.Index, column: str = "gene_name") -> pd.Series:
    """A column of text, from the first table that has it for each gene; else empty."""
    labels = pd.Series("", genes, object)
    for table in tables.values():
        if column in table:
            labels = labels.where(labels != "", table[column].astype(object).reindex(genes).fillna(""))
    return labels.map(str)
