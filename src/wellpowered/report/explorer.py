"""The interactive part of a study's report: each contrast's genes, their counts, and the samples."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from wellpowered.core.errors import WellpoweredError
from wellpowered.core.plotting import COLOURS
from wellpowered.de.charts.contrasts import Tables, by_contrast, directions, gene_labels
from wellpowered.de.charts.sheet import Column, crossed_columns, read_column, sample_scores, sheet_columns
from wellpowered.de.result import Fit, check_fit
from wellpowered.report.expression.packing import deflate, floats, planes
from wellpowered.stats.genewise import rows_of

COMPONENTS = 5
#: Normalised counts are stored as log2(1 + 2 count) in this many steps a doubling, which is right to about 1%.
STEPS = 32
#: The bytes that a count takes at least, by which a table far too large is cut before it is compressed.
LEAST_BYTES = 0.25
#: The share of the room that is kept for counts, however many contrasts there are.
COUNTS_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Explorer:
    """A volcano and MA plot, a table and each gene's counts, for a choice of contrasts; and a PCA of the samples.

    Where a study is too large for the page, the genes with the least evidence lose their counts, then their rows.
    """

    fit: Fit
    #: A table of `wp.de.test`, or a dict of them by contrast. `gene_name` and `description` are shown if present.
    tables: Tables
    #: The table of `wp.de.check_samples`, to colour samples by.
    sample_checks: pd.DataFrame | None = None
    #: Transformed counts for the PCA.
    values: pd.DataFrame | None = None
    caption: str = "Hover over a point to name it. Click a point or a row to see that gene's counts."

    widget: ClassVar[str] = "explorer"

    def __post_init__(self) -> None:
        check_fit(self.fit)
        for name, table in by_contrast(self.tables).items():
            if table.empty or not table.index.isin(self.fit.gene_names).all():
                raise WellpoweredError(f"The table {name!r} must have rows, and only for genes of this fit.")

    def pack(self, room: int) -> dict[str, object]:
        """What explorer.js reads, in about `room` characters."""
        tables, names = by_contrast(self.tables), self.fit.gene_names
        evidence = pd.DataFrame({name: each["pvalue"].rank(method="first") for name, each in tables.items()})
        order = np.argsort(evidence.min(axis=1).reindex(names).to_numpy(), kind="stable")
        ranked = order[(names.isin(evidence.index) & self.fit.values.any(axis=1))[order]]
        rows = ranked
        while (used := len(json.dumps(genes := self._genes(tables, rows)))) > room * (1 - COUNTS_SHARE) and len(rows):
            rows = rows[: int(0.95 * len(rows) * room * (1 - COUNTS_SHARE) / used)]
        left = max(room - used, 0)
        counted = rows[: int(left / LEAST_BYTES / len(self.fit.samples))]
        while len(counts := self._counts(counted)) > left and len(counted):
            counted = counted[: int(0.95 * len(counted) * left / len(counts))]
        sizes = {"total": len(ranked), "counted": len(counted), "steps": STEPS}
        return genes | sizes | {"counts": counts, "colours": COLOURS} | self._samples()

    def _genes(self, tables: dict[str, pd.DataFrame], rows: np.ndarray) -> dict[str, object]:
        genes = self.fit.gene_names[rows]
        texts = {"gene": [str(gene) for gene in genes.tolist()]}
        for column in ("gene_name", "gene_id", "description"):
            labels = gene_labels(tables, genes, column)
            if ((labels != "") & (labels != texts["gene"])).any():
                texts[column] = labels.tolist()
        signs = directions(tables)
        means = (self.fit.values[rows] / rows_of(self.fit.factors, rows)).mean(axis=1)
        return {
            "texts": deflate(json.dumps(texts, separators=(",", ":")).encode()),
            "means": floats(means),
            "contrasts": [_contrast(name, table.reindex(genes), signs[name]) for name, table in tables.items()],
        }

    def _counts(self, rows: np.ndarray) -> str:
        """For each gene its lowest step, then each sample's steps above that."""
        steps = np.rint(STEPS * np.log2(1 + 2 * self.fit.values[rows] / rows_of(self.fit.factors, rows)))
        lowest = steps.min(axis=1, keepdims=True)
        return planes(np.hstack([lowest, steps - lowest]).astype("<u2"))

    def _samples(self) -> dict[str, object]:
        fit, columns = self.fit, list(sheet_columns(self.fit).values())
        crossed = crossed_columns(fit)
        columns += crossed.values()
        if self.sample_checks is not None:
            columns.append(read_column(self.sample_checks["status"].reindex(fit.samples.index).rename("sample check")))
        columns.append(Column("reads (millions)", fit.values.sum(axis=0) / 1e6))
        scores, shares = sample_scores(fit, self.values, COMPONENTS)
        return {
            "samples": [str(name) for name in fit.samples.index],
            "columns": [
                {"name": name, "levels": levels, "values": [None if np.isnan(x) else x for x in values.tolist()]}
                for name, values, levels in columns
            ],
            "crossed": [[factor, column.name] for factor, column in crossed.items()],
            "scores": scores.T.round(3).tolist(),
            "shares": shares.round(4).tolist(),
        }


@dataclass(frozen=True, eq=False)
class Explorers:
    """An explorer for each cell type, of which the page shows one at a time."""

    by_group: Mapping[str, Explorer]
    caption: str = Explorer.caption

    widget: ClassVar[str] = Explorer.widget

    def pack(self, room: int) -> dict[str, object]:
        groups = []
        for index, (name, explorer) in enumerate(self.by_group.items()):
            groups.append({"name": name} | explorer.pack(room // (len(self.by_group) - index)))
            room -= len(json.dumps(groups[-1]))
        return {"groups": groups}


def _contrast(name: str, table: pd.DataFrame, signs: pd.Series) -> dict[str, object]:
    about = table.attrs
    numbers = {column: table[column] for column in ("log2FoldChange", "lower", "upper") if column in table}
    # As logs, since 32 bits cannot hold the smallest p-values.
    numbers |= {column: -np.log10(table[column].clip(lower=1e-300)) for column in ("pvalue", "padj")}
    codes, statuses = pd.factorize(table.reindex(columns=["status"])["status"].astype(object).fillna(""))
    return {
        "name": name,
        "alpha": about["alpha"],
        "factor": (about.get("levels") or [None])[0],
        "numbers": {column: floats(np.asarray(values, np.float64)) for column, values in numbers.items()},
        "calls": deflate(signs.reindex(table.index).to_numpy(np.int8).tobytes()),
        "up": int((signs > 0).sum()),
        "down": int((signs < 0).sum()),
        "status": deflate(codes.astype(np.uint8).tobytes()),
        "statuses": [str(each) for each in statuses],
    }
