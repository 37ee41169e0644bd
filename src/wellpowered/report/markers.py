"""Reports of marker genes and of simulated cells."""

import pandas as pd

from wellpowered.data.matrix.containers import Container
from wellpowered.data.tables import TableLike
from wellpowered.markers import plots
from wellpowered.markers.plots.expression import MOST_CELLS, Expression, clearest_groups, expression
from wellpowered.markers.simulate import Simulation
from wellpowered.markers.summary import (
    METHODS,
    SIGNIFICANCE,
    called,
    headline,
    recovery,
    settings,
    shown_names,
    top,
    verdicts,
)
from wellpowered.report.page import Picture, Report, Section, Table

MOST_ROWS = 20_000
MOST_NAMED = 12
MOST_VIOLINS = 40
PAPERS = {
    "wilcoxon": "Mann and Whitney (1947). On a test of whether one of two random variables is stochastically larger"
    " than the other. Annals of Mathematical Statistics 18.",
    "t-test": "Welch (1947). The generalization of Student's problem when several different population variances are"
    " involved. Biometrika 34.",
    "t-test_overestim_var": "Wolf, Angerer and Theis (2018). SCANPY: large-scale single-cell gene expression data"
    " analysis. Genome Biology 19.",
    "logreg": "Ntranos, Yi, Melsted and Pachter (2019). A discriminative learning approach to differential expression"
    " analysis for single-cell RNA-seq. Nature Methods 16.",
}
VAN_ELTEREN = "van Elteren (1960). On the combination of independent two-sample tests of Wilcoxon. Bull. ISI 37."
BENJAMINI = "Benjamini and Hochberg (1995). Controlling the false discovery rate. JRSS B 57."
CORRECTIONS = {"bonferroni": "Bonferroni's method", "benjamini-hochberg": "the method of Benjamini and Hochberg (1995)"}
PREPARATIONS = {
    "counts": "Counts were normalised to 10,000 a cell and log1p-transformed.",
    "log1p": "The values were log1p-transformed expression.",
    "linear": "The values were used as given.",
    "scaled": "The values were scaled expression.",
}


def markers(
    table: pd.DataFrame, data: Container | None = None, *, truth: TableLike | None = None, threads: int | None = None
) -> Report:
    """The report of `wp.markers.rank`. `data` adds the plots of cells; `truth` is that of a simulation."""
    used, counts = settings(table), called(table)
    best = top(table, max(min(MOST_ROWS // len(counts), 200), 1))
    answer, sections = [headline(table)], []
    checks = [*verdicts(table), *([] if truth is None else [recovery(table, truth)])]
    if best.empty:
        answer.append("No gene passes the filters.")
    else:
        shown = clearest_groups(best)
        among = f" Shown: the {len(shown)} clearest of {len(counts):,} groups." if len(counts) > len(shown) else ""
        leading = top(best, 5)
        names = shown_names(leading).groupby(leading["group"].astype(str)).agg(", ".join)
        if len(shown) <= MOST_NAMED:
            answer += [f"{group}: {names[group]}." for group in shown]
        else:
            answer.append("The table under Top genes names the best markers of each group.")
        overview = pd.DataFrame({"top genes": names, f"higher at padj < {SIGNIFICANCE}": counts}, counts.index)
        overview = overview.iloc[:, : 1 if used["method"] == "logreg" else 2].rename_axis("group")
        caption = f"Each group's top genes. Grey bars are not called at padj < {SIGNIFICANCE}.{among}"
        scores = Picture("scores", plots.scores(best), caption)
        sections.append(Section("Top genes", [Table(overview, "A row a group."), scores]))
        if data is not None:
            sections.append(_expression(best, expression(best, data, threads=threads), among))
        columns = best.dropna(axis=1, how="all").reset_index(drop=True)
        sections.append(Section("The table", [Table(columns, "The top of each group. markers.csv has every row.")]))
    references = [PAPERS[used["method"]], *[VAN_ELTEREN] * (used["strata"] is not None)]
    references += [BENJAMINI] * (used["method"] != "logreg" and used["correction"] != "bonferroni")
    return Report("Marker genes", answer, checks, sections, _methods(table), references)


def _expression(best: pd.DataFrame, found: Expression, among: str) -> Section:
    leading = set(shown_names(top(best, max(min(MOST_VIOLINS // len(found.groups), 2), 1))))
    kept = [index for index, gene in enumerate(found.genes) if gene in leading][:MOST_VIOLINS]
    few = found._replace(genes=[found.genes[index] for index in kept], values=[each[:, kept] for each in found.values])
    sampled = f" From up to {MOST_CELLS:,} cells of each group.{among}"
    pictures = [
        Picture("dot plot", plots.dot_plot(best, found), f"A good marker is large and dark in one group.{sampled}"),
        Picture("heat map", plots.heat_map(best, found), "A column a cell; every group gets the same width."),
        Picture("violins", plots.violins(best, few), "Each gene on its own range. Lighter violins have higher means."),
    ]
    return Section("Expression", pictures)


def _methods(table: pd.DataFrame) -> str:
    used = settings(table)
    against = "all other labelled cells" if used["reference"] is None else f"the group {used['reference']}"
    tails = f"normal approximation, with{'' if used['tie_correct'] else 'out'} tie correction"
    if used.get("pvalues") == "accurate":
        tails = "tails of the permutation distribution, from the hypergeometric law of detected cells and a saddlepoint"
    detail = {
        "wilcoxon": f" (Mann and Whitney 1947; {tails})",
        "t-test": " (Welch 1947)",
        "t-test_overestim_var": " (Wolf et al. 2018)",
        "logreg": f" (multinomial, with a ridge penalty of {used['penalty']:g}; after Ntranos et al. 2019)",
    }[used["method"]]
    method = METHODS[used["method"]] + detail
    text = [PREPARATIONS[used["scale"]], f"Each group was compared with {against} by {method}."]
    if used["strata"] is not None:
        text.append(f"Cells were ranked within each {used['strata']}, and combined as by van Elteren (1960).")
    if used["method"].startswith("t-test") and used.get("pvalues") == "accurate":
        text.append("For genes in few cells, p-values were no smaller than with the variance of shuffled labels.")
    if used.get("uneven_groups"):
        text.append(
            "Where groups differed in sequencing depth, as judged by the genes detected a cell, p-values tested for a"
            " difference beyond that which depth alone could cause."
        )
    if used["method"] != "logreg":
        how = CORRECTIONS[used["correction"]]
        over = "genes within each group" if used["adjust"] == "within" else "all genes and groups"
        text.append(f"Two-sided p-values were adjusted over {over} by {how}.")
    if used["scale"] != "scaled":
        text.append("Fold changes are ratios of means on the linear scale.")
    if used["filters"]:
        filters = ", ".join(f"{name} = {value}" for name, value in used["filters"].items())
        text.append(f"Rows were then filtered ({filters}).")
    return " ".join(text)


def markers_simulation(simulation: Simulation) -> Report:
    parts: list[Picture | Table] = [
        Picture("counts", plots.simulated(simulation), "The first cluster's markers, inside and outside it."),
        Table(simulation.truth, "The markers, with the means and variances of their laws."),
    ]
    methods = (
        "Each count was drawn from a negative binomial law, and kept with a fixed chance or else set to 0. A cluster's"
        " markers followed one such law in its cells, and all other counts followed the background's."
    )
    return Report("Simulated cells", [simulation.headline()], [], [Section("The truth", parts)], methods)
