"""What a table of markers says, in brief, and what could overturn it."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import pandas as pd

from wellpowered.core.checks import Check
from wellpowered.core.errors import WellpoweredError, check_count, listing, plural
from wellpowered.core.results import settings_of, verdicts_of
from wellpowered.data.matrix.containers import Container, open_cells
from wellpowered.data.matrix.labelled import Labelled
from wellpowered.data.tables import TableLike, as_frame

Method = Literal["wilcoxon", "t-test", "t-test_overestim_var", "logreg"]
SIGNIFICANCE = 0.05
RARE, FEW_CELLS = 0.1, 10
CAUTIONS = (
    "If these groups are clusters found in the same data, the p-values rank genes but prove nothing: clustering makes"
    " groups that differ, even in noise.",
    "Cells of one sample are not replicates. To compare conditions, add up each sample's cells and test those sums"
    " (pseudobulk: wp.de.pseudobulk, then wellpowered de fit).",
)
METHODS = {
    "wilcoxon": "the Wilcoxon rank-sum test",
    "t-test": "Welch's t-test",
    "t-test_overestim_var": "a t-test with overestimated variance",
    "logreg": "logistic regression",
}


def as_markers(table: TableLike, what: str = "The table of markers", needed: str = "group gene stat") -> pd.DataFrame:
    frame = as_frame(table, what)
    if missing := [name for name in needed.split() if name not in frame]:
        raise WellpoweredError(f"{what} has no column {listing(missing)}. Give it as wp.markers made it.")
    return frame


def settings(table: pd.DataFrame) -> dict[str, Any]:
    return settings_of(as_markers(table), "groupby", "Keep it with wp.save, or rank again.")


def runs(table: pd.DataFrame) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The groups with ranked genes; the positions of those rows, by group and then best first; and each's bounds."""
    labels = table["group"].astype("category")
    stat, codes = table["stat"].to_numpy(np.float64), labels.cat.codes.to_numpy()
    rows = np.flatnonzero(~np.isnan(stat))
    stat, codes = stat[rows], codes[rows]
    if not ((codes[1:] > codes[:-1]) | ((codes[1:] == codes[:-1]) & (stat[1:] <= stat[:-1]))).all():
        order = np.lexsort((-stat, codes))
        rows, codes = rows[order], codes[order]
    starts = np.flatnonzero(np.diff(codes, prepend=-1))
    return [str(name) for name in labels.cat.categories[codes[starts]]], rows, np.append(starts, rows.size)


def top(table: TableLike, count: int = 10) -> pd.DataFrame:
    """The `count` genes with the highest `stat` in each group."""
    table = as_markers(table)
    _, rows, bounds = runs(table)
    count = min(check_count("count", count), int(np.diff(bounds).max(initial=0)))
    places = bounds[:-1, None] + np.arange(count)
    return table.iloc[rows[places[places < bounds[1:, None]]]]


def shown_names(rows: pd.DataFrame) -> pd.Series:
    """What to call the genes of some rows: their symbols, where they have them."""
    genes = rows["gene"].astype(object)
    return (rows["gene_name"].astype(object).fillna(genes) if "gene_name" in rows else genes).astype(str)


def called(table: pd.DataFrame) -> pd.Series:
    """For each group that was tested, how many genes are higher at padj < SIGNIFICANCE."""
    groups = table["group"].astype("category").cat
    codes, skipped = groups.codes.to_numpy(), table["group"][table["gene"].isna()]
    counts = np.bincount(codes[_are_higher(table)], minlength=len(groups.categories))
    return pd.Series(counts, groups.categories).drop(skipped)


def _are_higher(table: pd.DataFrame) -> np.ndarray:
    rows = np.flatnonzero(table["padj"].to_numpy() < SIGNIFICANCE)
    return rows[table["stat"].to_numpy()[rows] > 0]


def headline(table: pd.DataFrame) -> str:
    used, counts = settings(table), called(table)
    against = "the rest" if used["reference"] is None else repr(used["reference"])
    within = "" if used["strata"] is None else f" within each {used['strata']!r}"
    text = (
        f"Ranked {plural(len(table['gene'].astype('category').cat.categories), 'gene')} in"
        f" {plural(len(counts), 'group')} of {used['groupby']!r} against {against}{within}, by"
        f" {METHODS[used['method']]} on {plural(used['cells'], 'cell')}."
    )
    if used["method"] == "logreg":
        return text
    extent = f"{counts.min():,}" + (f" to {counts.max():,}" if counts.max() > counts.min() else "")
    passing = " and pass the filters" if used["filters"] else ""
    return f"{text} Genes that are higher at padj < {SIGNIFICANCE}{passing}: {extent} a group."


def describe(table: pd.DataFrame) -> str:
    """The answer in words, and then its checks, a line each."""
    return "\n".join([headline(table), *map(str, verdicts(table))])


def judge(table: pd.DataFrame, converged: bool = True) -> Iterator[Check]:
    used = settings(table)
    yield from (Check("p-values", "note", caution) for caution in CAUTIONS)
    if not converged:
        text = "The logistic regression did NOT converge. Raise the penalty, or use logged values."
        yield Check("convergence", "warning", text)
    if uneven := used.get("uneven_groups"):
        text = f"In {plural(uneven, 'group')}, cells show more genes than those they are compared with, or fewer."
        yield Check("depth", "note", f"{text} The p-values allow for that difference in depth; stat does not.")
    if used["method"] == "logreg" or used.get("pvalues") == "accurate":  # Tables of 0.1.0 do not say.
        return
    if used["method"] == "wilcoxon" and used["smallest_group"] < FEW_CELLS:
        text = f"The smallest group has {plural(used['smallest_group'], 'cell')}, too few for the p-values' normal"
        yield Check("group size", "warning", f"{text} approximation. Use the accurate p-values.")
    calls = _are_higher(table)
    is_rare = (table["fraction_in"].to_numpy()[calls] < RARE) & (table["fraction_out"].to_numpy()[calls] < RARE)
    if rare := np.count_nonzero(is_rare):
        text = (
            f"Of the {calls.size:,} calls, {rare:,} are of genes detected in under {RARE:.0%} of either side. Where"
            f" only a few cells have a gene, its p-value is far too small. Use the accurate p-values."
        )
        yield Check("rare genes", "warning" if rare > calls.size / 10 else "note", text)


def verdicts(table: pd.DataFrame) -> list[Check]:
    """A table that was saved without its checks is judged now."""
    return [*([] if "checks" in settings(table) else judge(table)), *verdicts_of(table)]


def recovery(table: pd.DataFrame, truth: TableLike) -> Check:
    """Whether a simulation's markers lead their groups."""
    truth = as_markers(truth, "The truth", "group gene")
    each = int(truth["group"].value_counts().max()) if len(truth) else 1
    ranked, true = (set(frame[["group", "gene"]].astype(str).itertuples(False)) for frame in (top(table, each), truth))
    text = f"{len(true & ranked):,} of the {len(true):,} true markers are in their group's top {each}."
    return Check.of("truth", true <= ranked, text + ("" if true <= ranked else " Try more cells or another method."))


def ranked_cells(table: pd.DataFrame, data: Container) -> Labelled:
    """The data, opened as they were for this table."""
    used = settings(table)
    return open_cells(data, "raw" if used["use_raw"] else used["layer"], reserved=[used["groupby"], used["strata"]])
