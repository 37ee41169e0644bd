"""Plots with a mark for each sample."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wellpowered.core.errors import not_found
from wellpowered.core.plotting import COLOURS, log_axis, panel, plot, shorten
from wellpowered.data.tables import TableLike
from wellpowered.de.charts import grids, samples
from wellpowered.de.charts.sheet import coded, last_factor
from wellpowered.de.engines.tested import DEFAULT
from wellpowered.de.plots.drawing import draw_chart, draw_panels, draw_square
from wellpowered.de.result import Fit, check_fit
from wellpowered.stats.genewise import rows_of


@plot
def pca(
    fit: Fit, color: str | None = None, *, top: int = 500, values: TableLike | None = None, ax: Axes | None = None
) -> Figure:
    """Samples on the first two principal components of the `top` most variable genes, coloured by a column."""
    return draw_chart(samples.pca(fit, color, top, values), ax)


@plot
def distances(fit: Fit, *, values: TableLike | None = None, ax: Axes | None = None) -> Figure:
    """Euclidean distances between samples over all genes, ordered by average-linkage clustering. Rows name groups."""
    return draw_square(grids.distances(fit, values), ax)


@plot
def sample_checks(table: TableLike) -> Figure:
    """A row a sample, with those that stand out in red. In a large study the others share one row."""
    return draw_panels(samples.sample_checks(table))


@plot
def gene(fit: Fit, name: object, by: str | None = None, *, test: str = DEFAULT, ax: Axes | None = None) -> Figure:
    """One gene's normalised counts, plus 0.5, by a column of the sheet. Outliers that `test` replaces are crosses."""
    check_fit(fit)
    rows = np.flatnonzero(fit.gene_names == name)[:1]
    if not len(rows) and fit.symbols is not None:
        rows = np.flatnonzero(fit.symbols == name)[:1]
    if not len(rows):
        raise not_found("gene", name, fit.gene_names)
    design, seen = fit.design, fit.values[rows]
    counts = (seen / rows_of(fit.factors, rows))[0] + 0.5
    is_replaced = (seen != (seen if test == DEFAULT else fit.model.fitted_counts(rows)))[0]
    by = by or last_factor(fit) or next(iter(design.values), None)
    figure, ax = panel(ax, (7.8 if len(design.levels.get(by or "", ())) > 15 else 4.5, 3.2))
    if by is not None and by in design.values and by not in design.levels:
        x, codes = design.values[by], np.zeros(len(counts), int)
    else:
        codes, levels, _ = coded(fit, by)
        x = codes + 0.4 * (np.arange(len(codes)) * 0.618034 % 1 - 0.5)
        step = len(levels) // samples.MOST_IN_LEGEND + 1
        names = [shorten(level, 16) for level in levels[::step]]
        ax.set_xticks(range(0, len(levels), step), names, rotation=90 * (sum(map(len, names)) > 28))
        ax.set_xlim(-0.6, len(levels) - 0.4)
    colours = np.array(COLOURS)[codes % len(COLOURS)]
    for rows, marker in ((~is_replaced, "o"), (is_replaced, "x")):
        if rows.any():
            ax.scatter(x[rows], counts[rows], c=colours[rows].tolist(), marker=marker, s=18, alpha=0.8)
    ax.set_yscale("log")
    log_axis(ax)
    ax.set(title=shorten(name), xlabel=shorten(by or ""), ylabel="normalised count")
    return figure
