"""Rank the genes that set each group of cells apart."""

from typing import Literal, get_args

import numpy as np
import pandas as pd

from wellpowered.core.errors import WellpoweredError, check_choice, check_count, check_limit, check_number, listing
from wellpowered.core.results import with_checks
from wellpowered.core.threads import Progress, resolve_threads, serial_blas
from wellpowered.data.matrix.containers import Container, open_cells
from wellpowered.data.matrix.labelled import ByCell
from wellpowered.data.matrix.survey import survey
from wellpowered.data.names import Names, as_list, as_texts
from wellpowered.markers.depth import count_detected
from wellpowered.markers.driver import rank_matrix
from wellpowered.markers.groups import compare_groups
from wellpowered.markers.kernels.tally import T_TESTS, Test
from wellpowered.markers.logistic.fit import check_size
from wellpowered.markers.scale import ScaleName, resolve_scale
from wellpowered.markers.summary import METHODS, Method, judge
from wellpowered.markers.table import Filters, add_aliases, adjust_pvalues, build_table

MOST_ROWS = 300_000_000


@serial_blas()
def rank(
    data: Container,
    groupby: ByCell,
    *,
    method: Method = "wilcoxon",
    scale: ScaleName | None = None,
    log_base: float | Literal["e"] | None = None,
    reference: str | float | None = None,
    groups: Names | None = None,
    genes: Names | None = None,
    strata: str | None = None,
    layer: str | None = None,
    use_raw: bool = False,
    pvalues: Literal["accurate", "normal"] = "accurate",
    tie_correct: bool = True,
    auc: bool = False,
    penalty: float = 1.0,
    adjust: Literal["within", "across"] = "within",
    correction: Literal["benjamini-hochberg", "bonferroni"] = "benjamini-hochberg",
    min_fraction: float = 0.0,
    min_difference: float = 0.0,
    min_log2_fold_change: float = 0.0,
    positive: bool = False,
    top: int | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Test every gene in every group, and return a row for each, from the highest `stat` down within a group.

    The columns are group, gene, stat, pvalue, padj, log2FoldChange, auc, fraction_in, fraction_out and status,
    and then gene_name and gene_id where the data have symbols or ids beside the names of their genes.
    `table.attrs` holds the settings and checks: see `wp.markers.describe(table)` and `wp.checks(table)`.

    Parameters
    ----------
    data
        An AnnData whose matrix is dense, CSR or CSC, in memory, on disk or in Dask; or a DataFrame, a row a cell.
    groupby
        The column of labels, or the labels themselves. Cells with none are left out.
    method
        "wilcoxon", "t-test" (Welch's), "t-test_overestim_var" or "logreg".
    scale
        "counts" (normalised and logged first), "log1p", "linear" (used as given) or "scaled". Default: recognised.
    log_base
        The base of "log1p" values: 2, 10 or "e". Default: recognised, or else e, with a note.
    reference
        The group to compare with. Default: the rest of the labelled cells.
    groups, genes
        Test only these. `genes` is names, a mask, or the name of a true-or-false column of `var`.
    strata
        A column of samples or batches. Cells are then ranked within each (van Elteren's test).
    layer, use_raw
        The name of a layer, "X" (the default) or "raw". `use_raw=True` is the last.
    pvalues
        "accurate" ones also hold for rare genes, small groups, and groups that were sequenced more or less deeply.
        "normal" gives scanpy's, for Wilcoxon's test and the t-tests alike.
    tie_correct
        False gives scanpy's default: normal p-values, with the variance that ignores ties.
    auc
        Give the AUC with a t-test too, which costs the time of ranking.
    penalty
        The ridge penalty of "logreg": 1 / C in scikit-learn.
    adjust, correction
        Adjust p-values "within" each group or "across" all, by "benjamini-hochberg" or "bonferroni", before filters.
    min_fraction, min_difference, min_log2_fold_change
        Keep genes that are detected in this fraction of either side, whose fractions differ by this much, and whose
        fold change, up or down, is this large.
    positive, top
        Keep only genes that are higher in the group, and only the first `top` that pass in each group.
    """
    check_choice("method", method, METHODS)
    check_choice("kind of p-values", pvalues, ("accurate", "normal"))
    check_choice("adjustment", adjust, ("within", "across"))
    check_choice("correction", correction, ("benjamini-hochberg", "bonferroni"))
    if scale is not None:
        check_choice("scale", scale, get_args(ScaleName))
    if strata is not None and method != "wilcoxon":
        raise WellpoweredError(f"Strata need the method 'wilcoxon', not {method!r}.")
    filters = Filters(
        check_number("min_fraction", min_fraction, 0, 1),
        check_number("min_difference", min_difference, 0, 1),
        check_number("min_log2_fold_change", min_log2_fold_change, 0),
        bool(positive),
        None if top is None else check_count("top", top),
    )
    penalty, ranked = check_number("penalty", penalty, 0, strict=True), auc or method not in T_TESTS

    if use_raw and layer not in (None, "raw"):
        raise WellpoweredError("Choose a layer or raw, not both.")
    cells = open_cells(data, "raw" if use_raw else layer, reserved=[groupby, strata])
    cells.refuse_empty()
    labels, samples = cells.labels(groupby), None if strata is None else cells.labels(strata)
    comparison = compare_groups(labels, None if groups is None else as_list(groups), reference, samples)
    chosen = None if genes is None else np.unique(cells.find_genes(genes))
    names = as_texts(cells.features if chosen is None else cells.features[chosen])
    check_limit("Groups times genes", len(comparison.names) * len(names), MOST_ROWS, "Choose some groups or genes.")
    if method == "logreg":
        check_size(len(cells.obs), len(names), len(comparison.names))

    counts_depth_apart = chosen is not None or strata is not None
    matrix = cells.pieces(resolve_threads(threads), small=counts_depth_apart)
    found = survey(matrix, ranked or matrix.is_distributed, _stage(progress, 0, 200))
    if found.broken.size:
        raise WellpoweredError(
            f"The matrix has missing (NaN), infinite or huge values in {found.broken.size:,} of its genes:"
            f" {listing(cells.features[found.broken])}. Drop those genes or fill in the values."
        )
    scale_name, transform, scale_notes = resolve_scale(scale, log_base, cells, matrix, found)
    if scale_name == "counts" and not found.whole:
        transform = transform._replace(libraries=np.maximum(survey(matrix, False, add_all=True).libraries, 1.0))
    entries, scaled = found.entries, scale_name == "scaled"
    if scaled and any(filters[:3]):
        raise WellpoweredError("Scaled values have no fractions or fold changes to filter by. Use raw or a layer.")
    accurate = pvalues == "accurate" and method != "logreg" and (bool(tie_correct) or method in T_TESTS)
    allows_for_depth = accurate and not scaled and found.low >= 0
    detected = count_detected(matrix, comparison) if allows_for_depth and counts_depth_apart else None
    if chosen is not None:
        entries = [entries[index][columns] for index, _, columns in matrix.split(chosen)] if entries else []
        matrix = matrix.only(chosen)
    test = Test(method, ranked, tie_correct, accurate, allows_for_depth, scaled, penalty, comparison, transform)
    ranking = rank_matrix(matrix, entries, test, detected, _stage(progress, 200, 1000))
    adjust_pvalues(ranking, len(comparison.names), len(names), adjust, correction)

    table = build_table(ranking, comparison, names, filters, scaled=scaled, negatives=found.low < 0)
    add_aliases(table, cells, chosen)
    table.attrs = {
        "groupby": str(groupby) if np.isscalar(groupby) else str(cells.by_cell(groupby, "labels").name or "labels"),
        "method": method,
        "scale": scale_name,
        "reference": comparison.reference,
        "strata": None if strata is None else str(strata),
        "layer": None if cells.layer in ("X", "raw") else cells.layer,
        "use_raw": cells.layer == "raw",
        "pvalues": "accurate" if accurate else "normal",
        "tie_correct": bool(tie_correct),
        "penalty": penalty,
        "adjust": adjust,
        "correction": correction,
        "filters": {name: value for name, value in filters._asdict().items() if value},
        "cells": int(comparison.sizes.sum()),
        "unlabelled": comparison.unlabelled,
        "smallest_group": int(comparison.sizes[:-1].min()),
        "uneven_groups": ranking.uneven,
    }
    return with_checks(table, judge(table, ranking.converged), [*cells.notes, *scale_notes, *comparison.notes])


def _stage(progress: Progress | None, start: int, stop: int) -> Progress | None:
    """Report a stage as its thousandths of the whole."""
    return None if progress is None else lambda done, total: progress(start + (stop - start) * done // total, 1000)
