"""Check a question about gene sets, and answer it as a table."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse

from wellpowered.core.checks import Check, quiet
from wellpowered.core.errors import WellpoweredError, check_count, check_number, plural
from wellpowered.core.results import with_checks
from wellpowered.core.threads import resolve_threads, serial_blas
from wellpowered.data.contrasts import Comparison, Levels
from wellpowered.data.tables import TableLike
from wellpowered.de.compare import test
from wellpowered.de.engines.calibrated.centring import recentred
from wellpowered.de.questions import ask
from wellpowered.de.result import Fit, check_fit
from wellpowered.de.sets.members import Members, Sets, find_members
from wellpowered.de.sets.scores import test_sets
from wellpowered.stats.multitest import benjamini_hochberg

MOST_LEADING = 10
#: A gene counts as up or down in its set at this p-value, which is not adjusted.
GENE_LEVEL = 0.05
#: With fewer sets than this, it says little that most are called.
MANY_SETS = 10


def gene_sets(
    fit: Fit,
    sets: Sets,
    contrast: Comparison | None = None,
    *,
    annotation: TableLike | None = None,
    within: Levels = None,
    versus: Levels = None,
    reduced: str | None = None,
    min_genes: int = 2,
    alpha: float = 0.05,
    threads: int | None = None,
) -> pd.DataFrame:
    """Whether the genes of each set go up or down together, with samples as the replicates.

    A row a set, in the order given: size (the genes that it lists), matched (those found in the fit), genes (those with
    counts, which are tested), direction ("up" or "down"), log2FoldChange (a weighted mean over its genes), lfcSE, stat,
    pvalue, padj, up and down (its genes with p < 0.05), leading (up to ten that go furthest its way) and status.

    Parameters
    ----------
    sets
        {name: genes}, as from `wp.io.read_gene_sets`. Genes are ids, with or without versions, or symbols.
    contrast, within, versus, reduced
        As for `wp.de.test`. With `reduced`, the contrast only gives the direction, fold change and leading genes.
    annotation
        A table that links the fit's ids to the names in the sets, as from `wp.io.read_annotation`. A fit that has its
        own symbols needs none.
    min_genes
        Sets with fewer genes to test get no p-value.
    alpha
        The false discovery rate at which the checks take a set to be called.
    """
    check_fit(fit)
    members = find_members(sets, fit.gene_names, fit.symbols, annotation)
    return compare_sets(
        fit, members, contrast, within, versus, reduced, min_genes=min_genes, alpha=alpha, threads=threads
    )


@serial_blas()
def compare_sets(
    fit: Fit,
    members: Members,
    contrast: Comparison | None,
    within: Levels,
    versus: Levels,
    reduced: str | None,
    *,
    min_genes: int = 2,
    alpha: float,
    by_gene: pd.DataFrame | None = None,
    threads: int | None,
) -> pd.DataFrame:
    """`gene_sets`, once the genes of the sets have been found. `by_gene` is the default test's table, if at hand."""
    threads, min_genes = resolve_threads(threads), check_count("min_genes", min_genes)
    alpha = check_number("alpha", alpha, 0, 1, strict=True)
    compared, hypothesis = ask(fit.design, fit.samples, contrast, within, versus, reduced)
    means = fit.fit_means(threads)
    counted = members.matrix[:, means.genes]
    sizes = np.diff(counted.indptr)
    is_tested = sizes >= min_genes
    if not is_tested.any():
        raise WellpoweredError(
            f"No set has {plural(min_genes, 'gene')} with counts; the most is {sizes.max():,}. Check that the sets are"
            " for this species, or lower min_genes."
        )
    counted = counted[is_tested]
    hypothesis = hypothesis._replace(
        matrix=means.matrix,
        weights=np.pad(hypothesis.weights, (0, means.matrix.shape[1] - len(hypothesis.weights))),
        reduced=None if hypothesis.reduced is None else fit.with_hidden(hypothesis.reduced),
    )
    if fit.may_recentre:
        means = recentred(means, hypothesis.spaces()[0], threads).fit
    answer = test_sets(means, counted, hypothesis, threads)
    if by_gene is None:
        with quiet():
            by_gene = test(fit, contrast, within=within, versus=versus, reduced=reduced, threads=threads)
    evidence, is_up = signed_evidence(by_gene)[means.genes], answer.effect.estimate > 0
    columns = {
        "direction": np.where(is_up, "up", "down"),
        "log2FoldChange": answer.effect.estimate,
        "lfcSE": answer.effect.standard_error,
        "stat": answer.stat,
        "pvalue": answer.pvalue,
        "padj": benjamini_hochberg(answer.pvalue),
        "up": pd.array(counted @ (evidence > -np.log10(GENE_LEVEL)), "Int64"),
        "down": pd.array(counted @ (evidence < np.log10(GENE_LEVEL)), "Int64"),
        "leading": _leading(counted, evidence, is_up, members.labels[means.genes]),
    }
    table = pd.DataFrame({"size": members.listed, "matched": members.matched, "genes": sizes})
    table = table.join(pd.DataFrame(columns, np.flatnonzero(is_tested)))
    table["status"] = np.select([is_tested, members.matched == 0], ["ok", "no gene matched"], "too few genes")
    table.index = pd.Index(members.names, name="set", tupleize_cols=False)
    table.attrs = {
        "design": fit.design.formula,
        "comparison": compared.text,
        "levels": compared.levels and list(compared.levels),
        "reduced": reduced,
        "alpha": alpha,
    }
    judged = [*(check for check in fit.verdicts if check.name != "note"), *_judge(table, members, alpha)]
    return with_checks(table, judged, [*fit.notes, *compared.notes])


def signed_evidence(table: pd.DataFrame) -> np.ndarray:
    """From `wp.de.test`: -log10 p, with the sign of the change, and 0 for a gene that was not tested."""
    sizes = -np.log10(table["pvalue"].to_numpy(np.float64).clip(np.finfo(np.float64).tiny))
    return np.nan_to_num(sizes * np.sign(table["log2FoldChange"].to_numpy(np.float64)))


def _leading(members: sparse.csr_array, evidence: np.ndarray, is_up: np.ndarray, labels: np.ndarray) -> list[str]:
    order = np.argsort(evidence, kind="stable")
    ranked, evidence, labels = members[:, order].sorted_indices(), evidence[order], labels[order]
    leading = []
    for genes, goes_up in zip(np.split(ranked.indices, ranked.indptr[1:-1]), is_up, strict=True):
        first = (genes[::-1] if goes_up else genes)[:MOST_LEADING]
        leading.append(", ".join(labels[first[evidence[first] > 0 if goes_up else evidence[first] < 0]]))
    return leading


def _judge(table: pd.DataFrame, members: Members, alpha: float) -> Iterator[Check]:
    found, tested = int(members.is_found.sum()), int(table["pvalue"].notna().sum())
    message = (
        f"{found:,} of the {plural(len(members.is_found), 'gene')} in the sets matched, and {tested:,} of"
        f" {plural(len(table), 'set')} could be tested."
    )
    is_enough = 2 * table["matched"].sum() >= table["size"].sum()
    remedy = "" if is_enough else " Check that the sets and the annotation are for this species and these ids."
    yield Check.of("matched", is_enough, message + remedy)
    if 2 * members.recased > found:
        message = (
            "Most names matched only in other capitals. Between species, the same symbol is not always the same gene."
        )
        yield Check("capitals", "note", message)
    called = int((table["padj"] < alpha).sum())
    if tested >= MANY_SETS and 2 * called > tested:
        message = (
            f"{called:,} of {plural(tested, 'set')} are called. The test asks whether a set changes, not whether it"
            " changes more than other genes do. Where so much changes, compare the sets by their fold changes."
        )
        yield Check("widespread", "note", message)
