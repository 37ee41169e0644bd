"""Plots with a mark for each gene, shuffle or group."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from wellpowered.core.errors import WellpoweredError
from wellpowered.core.plotting import BLACK, BLUE, GREY, RED, SEQUENTIAL, log_axis, panel, plot, shorten
from wellpowered.core.results import settings_of
from wellpowered.data.tables import TableLike, named_rows
from wellpowered.de.charts import model
from wellpowered.de.engines.tested import DEFAULT
from wellpowered.de.permute import Permutations
from wellpowered.de.plots.drawing import draw_chart
from wellpowered.de.pseudobulk.groups import GroupTests
from wellpowered.de.pseudobulk.sums import Pseudobulk
from wellpowered.de.result import Fit

MOST_GROUPS = 60


def _dots(ax: Axes, x: ArrayLike, y: ArrayLike, colour: str, label: str | None = None, **style: object) -> None:
    style = {"marker": ".", "markersize": 3.5, "markeredgewidth": 0, "alpha": 0.6} | style
    ax.plot(x, y, linestyle="none", color=colour, label=label, rasterized=True)[0].set(**style)


def _finish(figure: Figure, ax: Axes, xlabel: str, ylabel: str = "") -> Figure:
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, markerscale=2, handletextpad=0.3, borderaxespad=0.1)
    return figure


def _tested(table: TableLike) -> pd.DataFrame:
    table = named_rows(table, "The table of wp.de.test", ["gene"])
    for column in ("baseMean", "log2FoldChange", "stat", "pvalue", "padj"):
        if column not in table:
            raise WellpoweredError(f"This plot takes the table of wp.de.test, with its column {column!r}.")
    return table


def _kinds(table: pd.DataFrame, alpha: float | None) -> list[tuple[np.ndarray, str, str]]:
    """The rows, colour and label of genes that are not called, up and down."""
    if alpha is None:
        alpha = settings_of(table, "alpha", "Give alpha=, the false discovery rate of the test.")["alpha"]
    called, up = (table["padj"] < alpha).to_numpy(), (table["log2FoldChange"] > 0).to_numpy()
    return [
        (~called & (table["baseMean"] > 0).to_numpy(), GREY, "not called"),
        (called & up, RED, f"up, padj < {alpha:g} ({(called & up).sum():,})"),
        (called & ~up, BLUE, f"down ({(called & ~up).sum():,})"),
    ]


def _change_label(table: pd.DataFrame) -> str:
    words = "shrunken log2 fold change" if "lfcMLE" in table else "log2 fold change"
    return f"{words}\n{shorten(table.attrs['comparison'], 60)}" if "comparison" in table.attrs else words


@plot
def dispersions(fit: Fit, *, test: str = DEFAULT, ax: Axes | None = None) -> Figure:
    """Gene-wise estimates, their trend, and the final values after shrinkage, in the model of that test."""
    return draw_chart(model.dispersions(fit, test), ax)


@plot
def ma(table: TableLike, *, alpha: float | None = None, ax: Axes | None = None) -> Figure:
    """Fold change against mean. Triangles are beyond the edge."""
    table = _tested(table)
    kinds = _kinds(table, alpha)
    figure, ax = panel(ax)
    mean, change = table["baseMean"].to_numpy(), table["log2FoldChange"].to_numpy()
    edge = max(1.2 * np.nanquantile(np.abs(change), 0.998), 0.5)
    for rows, colour, label in kinds:
        inside = rows & (np.abs(change) <= edge)
        _dots(ax, mean[inside], change[inside], colour, label)
        for sign, marker in ((1, "^"), (-1, "v")):
            beyond = mean[rows & (sign * change > edge)]
            _dots(ax, beyond, np.full(len(beyond), sign * edge), colour, marker=marker, markersize=4)
    ax.axhline(0, color=BLACK, linewidth=0.7)
    log_axis(ax, "x")
    return _finish(figure, ax, "mean normalised count", _change_label(table))


@plot
def volcano(table: TableLike, *, alpha: float | None = None, labels: int = 10, ax: Axes | None = None) -> Figure:
    """Evidence against fold change, with up to `labels` of the clearest genes named where there is room."""
    table = _tested(table)
    kinds = _kinds(table, alpha)
    figure, ax = panel(ax)
    change, evidence = table["log2FoldChange"].to_numpy(), -np.log10(table["pvalue"].to_numpy().clip(1e-300))
    for rows, colour, label in kinds:
        _dots(ax, change[rows], evidence[rows], colour, label, markersize=5)
    ax.margins(x=0.12, y=0.07)
    names = table["gene_name"].fillna("").to_numpy() if "gene_name" in table else table.index
    called = np.flatnonzero(kinds[1][0] | kinds[2][0])
    room, placed = np.array([0.25 * np.ptp(ax.get_xlim()), 0.045 * np.ptp(ax.get_ylim())]), list[np.ndarray]()
    for row in called[np.argsort(-table["stat"].abs().to_numpy()[called], kind="stable")[:labels]]:
        point = np.array([change[row], evidence[row]])
        if not any((np.abs(point - other) < room).all() for other in placed):
            placed.append(point)
            name = shorten(names[row] or table.index[row], 20)
            ax.annotate(name, tuple(point), xytext=(0, 3), textcoords="offset points", ha="center", fontsize=7)
    return _finish(figure, ax, _change_label(table), "-log10 p-value")


@plot
def pvalues(table: TableLike, *, ax: Axes | None = None) -> Figure:
    """A sound test gives a flat histogram, with a peak at 0 if genes differ."""
    return draw_chart(model.pvalues(_tested(table)), ax)


@plot
def permutations(check: Permutations, *, ax: Axes | None = None) -> Figure:
    """Calls with shuffled labels, against how much of the true grouping each shuffle keeps."""
    figure, ax = panel(ax, (6.0, 3.2))
    shuffles = check.permutations
    ax.scatter(shuffles["overlap"], shuffles["called"], color=BLUE, s=14, alpha=0.6, label="shuffled")
    ax.scatter([1], [check.observed], color=RED, marker="D", s=14, label="true labels")
    ax.set_yscale("symlog", linthresh=1)
    ax.yaxis.set_major_formatter("{x:,.0f}")
    top = 2 * max(check.observed, shuffles["called"].max(), 1)
    ax.set(xlim=(-0.05, 1.05), ylim=(-0.2, top))
    return _finish(figure, ax, "overlap with the true labels", f"genes at padj < {check.alpha:g}")


@plot
def cells(result: Pseudobulk | GroupTests, *, ax: Axes | None = None) -> Figure:
    """The cells in each sum, for the largest groups. Blank squares have none."""
    table = result.cells[result.cells.sum().nlargest(MOST_GROUPS).index].T
    figure, ax = panel(ax, (7.0, 2.0 + 0.2 * len(table)))
    counts = np.ma.masked_equal(table.to_numpy(), 0)
    image = ax.imshow(counts, aspect="auto", cmap=SEQUENTIAL, norm="log", interpolation="nearest")
    bar = figure.colorbar(image, ax=ax, label="cells")
    log_axis(bar.ax)
    ax.set_yticks(range(len(table)), [shorten(name, 24) for name in table.index], fontsize=8)
    shown = table.columns if table.shape[1] <= MOST_GROUPS else []
    ax.set_xticks(range(len(shown)), [shorten(name, 20) for name in shown], rotation=90, fontsize=7)
    ax.set_xlabel("sample")
    return figure


@plot
def calls(result: GroupTests, *, ax: Axes | None = None) -> Figure:
    """Genes called up and down in each group."""
    if not isinstance(result, GroupTests):
        raise WellpoweredError(f"This plot takes the result of wp.de.test_groups, not {type(result).__name__}.")
    table = result.groups.dropna(subset="called").sort_values("called").tail(MOST_GROUPS)
    figure, ax = panel(ax, (6.0, 1.2 + 0.22 * len(table)))
    rows = np.arange(len(table))
    ax.barh(rows, table["up"].to_numpy(int), color=RED, label="up")
    ax.barh(rows, -table["down"].to_numpy(int), color=BLUE, label="down")
    ax.set_yticks(rows, [shorten(name) for name in table.index], fontsize=8)
    ax.xaxis.set_major_formatter(lambda value, _: f"{abs(value):,g}")
    return _finish(figure, ax, "genes called")
