"""What the reports of bulk and of single-cell studies share."""

import numpy as np
import pandas as pd

from wellpowered import de
from wellpowered.de.charts import grids
from wellpowered.de.study.result import GroupStudy, Study
from wellpowered.report.expression.sketches import sketch
from wellpowered.report.page import Picture, Section, Sketch, Table

SAMPLES = (
    "Samples that stand out come first. top_share is the share of reads in the 10 largest genes, and distance is from"
    " the fitted values, where 1 is typical."
)
SET_COLUMNS = ["direction", "padj", "genes", "leading", "log2FoldChange", "pvalue", "size", "up", "down", "status"]


def by_evidence(table: pd.DataFrame) -> pd.DataFrame:
    return table.iloc[np.lexsort([-table["stat"].abs(), table["pvalue"]])]


def flagged_first(table: pd.DataFrame) -> pd.DataFrame:
    """Sample checks for reading: the reason stands beside the status, and columns that it repeats are left out."""
    table = table.loc[:, ~table.columns.duplicated()].drop(columns=["fits", "partner"])
    table.insert(1, "detail", table.pop("detail"))
    table = table.loc[:, (table.notna() & table.ne("")).any()]
    return table.sort_values("status", key=lambda status: status == "ok", kind="stable")


def heat_map(study: Study, values: pd.DataFrame | None = None, group: str = "") -> Sketch:
    where = f" in {group}" * bool(group) + ", taken from the contrasts in turn" * (len(study.tables) > 1)
    caption = f"The clearest genes{where}. Genes chosen this way part the groups even where nothing truly differs."
    return sketch(f"heat map {group}".strip(), grids.heat_map(study.fit, study.tables, values=values), caption)


def gene_sets(study: Study | GroupStudy) -> Section:
    assert study.gene_sets is not None
    barcodes = (
        "The sets with the smallest p-values. All genes are ranked from down to up, each bar is a gene of the set, and"
        " the curve is how dense the bars are. In the shaded ends, genes have p < 0.05."
    )
    columns = (
        "Sets by p-value. Of the genes that a set lists (size), genes were found and tested, leading go furthest its"
        " way, and up and down have p < 0.05."
    )
    return Section(
        "Gene sets",
        [
            "Did the genes of a set go up or down together, with samples as the replicates? This does not ask whether"
            " they changed more than other genes.",
            Table(by_evidence(study.gene_sets)[SET_COLUMNS].reset_index(), columns),
            Picture("barcodes", de.plots.barcodes(study), barcodes),
        ],
    )
