"""wellpowered markers: rank and simulate."""

from collections.abc import Container
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter

import wellpowered as wp
from wellpowered.cli.options import DEFAULT_SEED, Output, Seed, Step, split
from wellpowered.cli.run import Run, say

app = App(name="markers", help="Marker genes: rank the genes that set each group of cells apart.")

Method = Literal["wilcoxon", "t-test", "t-test_overestim_var", "logreg"]
Scale = Literal["counts", "log1p", "linear", "scaled"] | None
Tails = Literal["accurate", "normal"]
Adjust = Literal["within", "across"]
Correction = Literal["benjamini-hochberg", "bonferroni"]
PRINTED_GROUPS = 12
DEMO = (
    Step(
        "markers-data",
        "Simulated cells",
        "markers simulate --cells 1200 --genes 400 --clusters 6 --cluster-cells 200 --background 0.6,0.6,2"
        " --effect 2.5",
    ),
    Step(
        "markers",
        "Marker genes",
        "markers rank {out}/markers-data/cells.h5ad --groupby group --truth {out}/markers-data/truth.csv",
    ),
)


@Parameter(name="*", group="Test")
@dataclass(frozen=True, kw_only=True)
class Ranking:
    method: Annotated[Method, Parameter(help="t-test is Welch's; logreg ranks by a logistic regression.")] = "wilcoxon"
    scale: Annotated[
        Scale, Parameter(help="What the values are. Counts are normalised and logged first. Default: recognised.")
    ] = None
    log_base: Annotated[
        float | Literal["e"] | None, Parameter(help="The base of logged values: 2, 10 or e. Default: recognised, or e.")
    ] = None
    reference: Annotated[str | None, Parameter(help="Compare with this group. Default: other labelled cells.")] = None
    strata: Annotated[str | None, Parameter(help="A column of samples or batches to rank within.")] = None
    layer: Annotated[str | None, Parameter(help="Use this layer, or raw, in place of X.")] = None
    use_raw: Annotated[bool, Parameter(help="Use raw in place of X.", alias="--raw", negative=())] = False
    pvalues: Annotated[Tails, Parameter(help="normal gives scanpy's, which fail for rare genes and uneven depths.")] = (
        "accurate"
    )
    tie_correct: Annotated[bool, Parameter(help="--no-tie-correct gives scanpy's default.")] = True
    auc: Annotated[bool, Parameter(help="Give the AUC with a t-test too.", negative=())] = False
    penalty: Annotated[float, Parameter(help="The ridge penalty of logreg.")] = 1.0
    adjust: Annotated[Adjust, Parameter(help="Adjust p-values within each group, or across all.")] = "within"
    correction: Annotated[Correction, Parameter(help="How to adjust p-values.")] = "benjamini-hochberg"
    min_fraction: Annotated[float, Parameter(help="Keep genes detected in this fraction of either side.")] = 0.0
    min_difference: Annotated[float, Parameter(help="Keep genes whose fractions differ by this much.")] = 0.0
    min_log2_fold_change: Annotated[float, Parameter(help="Keep genes that change this much, up or down.")] = 0.0
    positive: Annotated[bool, Parameter(help="Keep genes that are higher in the group.", negative=())] = False
    top: Annotated[int | None, Parameter(help="Keep this many genes of each group.")] = None


@Parameter(name="*", group="Cells and markers")
@dataclass(frozen=True, kw_only=True)
class Clusters:
    cells: Annotated[int, Parameter(help="The number of cells. Those in no cluster are labelled background.")] = 1000
    genes: Annotated[int, Parameter(help="The number of genes.")] = 100
    clusters: Annotated[int, Parameter(help="The number of clusters.")] = 1
    cluster_cells: Annotated[int, Parameter(help="Cells in each cluster.")] = 100
    markers: Annotated[int, Parameter(help="Markers of each cluster.")] = 10
    background: Annotated[str, Parameter(help="Z,P,N: a draw from NB(N, P) is kept with chance Z.")] = "0.15,0.25,2"
    marker: Annotated[str | None, Parameter(help="Z,P,N of markers in their cluster. Default: 0.9,0.5,1.")] = None
    effect: Annotated[float | None, Parameter(help="In place of --marker, a marker's log2 fold change.")] = None


def _names(items: tuple[str, ...], known: Container[str]) -> list[str] | None:
    """Commas part names, except in a name that has one."""
    return [name for item in items for name in ([item] if item in known else split(item, "", str) or [])] or None


@app.command
def rank(
    data: Path,
    /,
    *,
    groupby: str,
    labels: Path | None = None,
    groups: tuple[str, ...] = (),
    genes: tuple[str, ...] = (),
    genome: str | None = None,
    truth: Path | None = None,
    ranking: Ranking | None = None,
    output: Output,
) -> None:
    """Rank the genes that set each group of cells apart.

    Parameters
    ----------
    data
        An h5ad file or Zarr store (read in pieces), 10x or loom data, a folder of samples, or a table.
    groupby
        The column of labels, in the data or in --labels.
    labels
        A table whose first column is the barcode.
    groups
        Test only these, such as --groups B,NK.
    genes
        Test only these, such as --genes CD3E,MS4A1, or those marked in a true-or-false column of var.
    genome
        Which to read from a 10x h5 file with several.
    truth
        The truth.csv of a simulation, to count the markers that were found.
    """
    ranking = ranking or Ranking()
    with Run("markers rank", locals()) as run:
        from wellpowered.markers.summary import headline, recovery, shown_names

        paths = [run.input(path) for path in (data, labels) if path is not None]
        known = None if truth is None else wp.io.read_table(run.input(truth))
        cells = wp.io.read_cells(data, labels=labels, backed=ranking.method != "logreg", genome=genome)
        run.note(map(str, cells.uns.get("notes", [])))
        levels = {str(level) for level in cells.obs[groupby].unique()} if groups and groupby in cells.obs else set()
        chosen = genes[0] if len(genes) == 1 and genes[0] in cells.var else _names(genes, cells.var_names)
        options = asdict(ranking)
        options.update(groups=_names(groups, levels), genes=chosen)
        with run.progress("Ranking") as progress, run.blame(*paths):
            table = wp.markers.rank(cells, groupby, **options, threads=run.threads, progress=progress)
        run.show(table, headline(table))
        if known is not None:
            say(recovery(table, known))
        for group, rows in wp.markers.top(table, 5).head(5 * PRINTED_GROUPS).groupby("group", observed=True):
            say(f"  {group}: {', '.join(shown_names(rows))}")
        run.table("markers", table)
        run.report(lambda: wp.report.markers(table, cells, truth=known, threads=run.threads))


@app.command
def simulate(*, design: Clusters | None = None, seed: Seed = DEFAULT_SEED, output: Output) -> None:
    """Simulate zero-inflated negative binomial counts with known markers, as cells.h5ad and truth.csv."""
    design = design or Clusters()
    with Run("markers simulate", locals()) as run:
        options = asdict(design)
        options.update({law: split(options[law], f"--{law}", float) for law in ("background", "marker")})
        simulation = wp.markers.simulate(**options, rng=seed, threads=run.threads)
        run.show(simulation)
        simulation.data.write_h5ad(run.path("cells.h5ad"))
        run.table("truth", simulation.truth)
        run.report(lambda: wp.report.markers_simulation(simulation))
