"""Plots of what a fit estimates."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wellpowered.core.errors import WellpoweredError
from wellpowered.core.plotting import BLACK, BLUE, DIVERGING, GREY, RED, panel, plot, shorten
from wellpowered.core.random import thin
from wellpowered.data.tables import TableLike, as_frame
from wellpowered.migration.plots.axes import MOST_POINTS, MOST_ROWS, effect_axis, effect_columns, intervals, label_rows
from wellpowered.migration.posterior.profiles import Profiles
from wellpowered.migration.posterior.wording import treatment_names
from wellpowered.migration.result import SIGNIFICANCE, Fit
from wellpowered.migration.table.treatments import spoken


def _forest(fit: Fit, table: pd.DataFrame, names: list[str], ax: Axes | None, what: str) -> Figure:
    figure, ax = panel(ax, (6.5, 1.2 + 0.2 * len(table)))
    colours = np.where(table["padj"] < SIGNIFICANCE, np.where(table["mean"] > 0, RED, BLUE), GREY)
    intervals(ax, effect_columns(fit, table), list(colours))
    label_rows(ax, names)
    interval = f", with {100 * fit.level:g}% interval" if table["lower"].notna().any() else ""
    ax.set_xlabel(f"{effect_axis(fit, ax, 'x')} {what}{interval}")
    return figure


@plot
def effects(fit: Fit, *, ax: Axes | None = None) -> Figure:
    """Effects with their intervals (of the 80 clearest, in a larger screen)."""
    table, names = fit.clearest(MOST_ROWS), treatment_names(fit)
    return _forest(fit, table, list(names[table["treatment"]]), ax, f"against {shorten(names[fit.control])}")


@plot
def terms(fit: Fit, *, ax: Axes | None = None) -> Figure:
    """The main effects and interactions of a factorial design (the 80 clearest)."""
    table = fit.terms.dropna(subset="mean")
    if table.empty:
        raise WellpoweredError("This fit has no terms. Fit with two or more columns, as treatment=['line', 'drug'].")
    table = table.sort_values("pvalue").head(MOST_ROWS).sort_index()
    names = [f"{row.term} = {spoken(row.level)}" for row in table.itertuples()]
    return _forest(fit, table, names, ax, "for each term")


@plot
def pairs(table: TableLike, *, ax: Axes | None = None) -> Figure:
    """The matrix of differences from `wp.migration.pairs`. A dot marks an interval that excludes 0."""
    table = as_frame(table, "table")
    names = pd.Index(pd.unique(table[["second", "first"]].to_numpy().ravel()))
    side = 3.2 + 0.11 * min(len(names), MOST_ROWS + 1)
    figure, ax = panel(ax, (side + 0.9, side))
    rows, columns = names.get_indexer(table["first"]), names.get_indexer(table["second"])
    matrix = np.zeros((len(names), len(names)))
    matrix[rows, columns], matrix[columns, rows] = table["mean"], -table["mean"]
    limit = np.abs(matrix).max()
    image = ax.imshow(matrix, cmap=DIVERGING, vmin=-limit, vmax=limit)
    if len(names) <= MOST_ROWS + 1:
        clear = (table["lower"] * table["upper"] > 0).to_numpy()
        ax.plot(np.r_[rows[clear], columns[clear]], np.r_[columns[clear], rows[clear]], ".", color=BLACK, ms=2)
        ax.set_xticks(range(len(names)), map(shorten, names), rotation=90, fontsize=8)
        label_rows(ax, list(names))
    figure.colorbar(image, ax=ax, shrink=0.6, label="effect of the row against the column")
    return figure


@plot
def volcano(table: TableLike, *, ax: Axes | None = None) -> Figure:
    """pi against the difference, for `wp.migration.pairs` or `fit.effects`."""
    figure, ax = panel(ax, (5.0, 3.4))
    table = as_frame(table, "table")
    shown = table.iloc[thin(len(table), MOST_POINTS)]
    ax.plot(shown["mean"], shown["pi"], "o", ms=3, alpha=0.5, color=BLUE, rasterized=True)
    ax.set(xlabel="effect, on the scale of the link", ylabel="pi: certainty of the direction", ylim=(-0.03, 1.03))
    return figure


@plot
def profiles(result: Profiles, *, ax: Axes | None = None) -> Figure:
    """The tree of compounds, with each cluster's posterior support in percent."""
    from scipy.cluster.hierarchy import leaves_list

    leaves = leaves_list(result.linkage)
    labelled = len(leaves) <= MOST_ROWS
    figure, ax = panel(ax, (6.0, 1.2 + 0.22 * min(len(leaves), MOST_ROWS)))
    nodes = [(0.0, float(row)) for row in np.argsort(leaves)]
    lines = []
    for (left, right, height, _), support in zip(result.linkage, result.clusters["support"], strict=True):
        (left_x, left_y), (right_x, right_y) = nodes[int(left)], nodes[int(right)]
        lines += [(left_x, left_y), (height, left_y), (height, right_y), (right_x, right_y), (np.nan, np.nan)]
        nodes.append((height, (left_y + right_y) / 2))
        if labelled and len(nodes) < 2 * len(leaves) - 1:
            ax.annotate(f"{support:.0%}", nodes[-1], (2, 2), textcoords="offset points", fontsize=7, color=RED)
    ax.plot(*np.transpose(lines), color=BLACK, lw=0.9)
    ax.set_yticks([])
    if labelled:
        label_rows(ax, [result.compounds[leaf] for leaf in leaves])
    ax.set(xlabel="distance between dose-response profiles", xlim=(0, None))
    return figure


@plot
def variances(fit: Fit, *, ax: Axes | None = None) -> Figure:
    """The standard deviations between plates, wells, treatments and the wells' shapes."""
    meanings = {
        "sigma_bio": "an effect, between plates",
        "sigma_tech": "between wells",
        "sigma_delta": "between treatments",
        "kappa_sigma": "shape, between wells",
    }
    table = fit.parameters[fit.parameters["parameter"].isin(meanings)]
    medians = [np.median(fit.draws_of(name)) for name in table["parameter"]]  # With few repeats, a mean is wild.
    figure, ax = panel(ax, (5.5, 2.2))
    intervals(ax, table.assign(mean=medians), [BLUE])
    label_rows(ax, list(table["parameter"]))
    ax.set_yticklabels([f"{name}\n{meanings[name]}" for name in table["parameter"]])
    ax.set(
        xlabel="standard deviation" + ("" if fit.link == "identity" else f" on the {fit.link} scale"), xlim=(0, None)
    )
    return figure
