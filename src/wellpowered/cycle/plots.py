"""Plots of a fitted cycle."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from wellpowered.core.plotting import (
    BLACK,
    BLUE,
    DIVERGING,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    RED,
    panel,
    panels,
    plot,
    shorten,
)
from wellpowered.core.random import thin
from wellpowered.cycle.em.basis import TURN, grid
from wellpowered.cycle.em.summaries import CALLS
from wellpowered.cycle.evidence.test import Test
from wellpowered.cycle.result import Fit
from wellpowered.cycle.scores import align, angles_of
from wellpowered.cycle.simulate import Simulation
from wellpowered.data.names import Names, as_list, require
from wellpowered.data.tables import TableLike

CALL_COLOURS = {"G0": PURPLE, "G1": BLUE, "S": ORANGE, "G2M": GREEN, "undetermined": GREY}
ANGLE_COLOURS = "twilight_shifted"
QUARTERS = ("0", "π/2", "π", "3π/2", "2π")
QUARTER_ANGLES = np.linspace(0, TURN, 5)
MOST_POINTS = 20_000
MOST_NAMED = 14
MOST_GROUPS = 40


def _angle_axis(ax: Axes, which: str = "x") -> None:
    (ax.xaxis if which == "x" else ax.yaxis).set_ticks(QUARTER_ANGLES, QUARTERS)
    ax.set(**{f"{which}lim": (0, TURN)})


def _phase_strip(ax: Axes, fit: Fit, edges: np.ndarray | None = None) -> None:
    """Name the phases along the top of an axis of angles, or of one on which they begin and end at these `edges`."""
    if fit.arcs is None:
        return
    edges, place = np.append(fit.arcs, TURN) if edges is None else edges, ax.get_xaxis_transform()
    for start, end, call in zip(edges, edges[1:], CALLS, strict=False):
        if end - start > 0.05 * (edges[-1] - edges[0]):
            ax.plot(
                [start, end],
                [1, 1],
                color=CALL_COLOURS[call],
                lw=4,
                transform=place,
                clip_on=False,
                solid_capstyle="butt",
            )
            middle = ((start + end) / 2, 1)
            ax.annotate(call, middle, (0, 4), xycoords=place, textcoords="offset points", ha="center", va="bottom")


def _call_legend(on: Axes | Figure, calls: pd.Series, **where: Any) -> None:
    shown = [call for call in CALL_COLOURS if (calls == call).any()]
    handles = [Line2D([], [], marker="o", ls="", color=CALL_COLOURS[call]) for call in shown]
    on.legend(handles, shown, ncols=len(CALL_COLOURS), columnspacing=0.6, **where)


def _label(fit: Fit, feature: Hashable) -> object:
    """A gene's symbol, if it has one."""
    symbol = fit.features["gene_name"][feature] if "gene_name" in fit.features else None
    return symbol if isinstance(symbol, str) and symbol else feature


def _dots(count: int) -> dict[str, Any]:
    return {"s": 12 if count < 500 else 5, "alpha": 0.7 if count < 1500 else 0.4, "lw": 0, "rasterized": True}


@plot
def curves(fit: Fit, features: Names | None = None) -> Figure:
    """Features against angle, with their curves: by default the 12 clearest. Any of the 60 clearest can be named."""
    names, what = fit.sample.columns, "feature among the 60 clearest called"
    symbols = [fit.features.loc[names, "gene_name"]] if "gene_name" in fit.features else []
    names = names[slice(12) if features is None else require(as_list(features), names, what, symbols)]
    figure, axes = panels(len(names), 4, (2.4, 2.0), sharex=True)
    cells, fitted = fit.cells.iloc[fit.sample_rows], fit.curves(np.linspace(0, TURN, 200))
    for name, ax in zip(names, axes, strict=True):
        for call, colour in CALL_COLOURS.items():
            if (chosen := (cells["call"] == call).to_numpy()).any():
                ax.scatter(cells["angle"][chosen], fit.sample[name][chosen], color=colour, **_dots(2 * len(cells)))
        ax.plot(fitted.index, fitted[name], color=BLACK)
        ax.set_title(f"{shorten(_label(fit, name), 18)} ({fit.features.at[name, 'variance_explained']:.0%})")
        _angle_axis(ax)
    if fit.arcs is not None:
        _call_legend(figure, cells["call"], loc="outside upper center")
    figure.supxlabel("angle", fontsize=9)
    figure.supylabel("standardised value", fontsize=9)
    return figure


@plot
def ring(fit: Fit, *, ax: Axes | None = None) -> Figure:
    """Cells in the plane of the cycle, on which the fitted ring is the unit circle."""
    figure, ax = panel(ax, (5.4, 4.4))
    fitted = fit.features.loc[fit.sample.columns]
    sigma, cells = fitted["sigma"].to_numpy(), fit.cells.iloc[fit.sample_rows]
    waves = (fitted["amplitude"] * np.exp(1j * fitted["phase"])).to_numpy() / sigma
    projection = np.linalg.pinv(np.column_stack([waves.imag, waves.real]), rcond=1e-6)
    x, y = projection @ (fit.sample.fillna(0).to_numpy() / sigma).T
    if fit.arcs is None:
        points = ax.scatter(x, y, c=cells["angle"], cmap=ANGLE_COLOURS, vmin=0, vmax=TURN, **_dots(len(x)))
        points.set(lw=0.2, edgecolor=GREY, alpha=0.9)
        figure.colorbar(points, ax=ax, shrink=0.7, label="angle").set_ticks(list(QUARTER_ANGLES), labels=QUARTERS)
    else:
        ax.scatter(x, y, c=[CALL_COLOURS[call] for call in cells["call"]], **_dots(len(x)))
        _call_legend(ax, cells["call"], loc="lower center", bbox_to_anchor=(0.5, 1))
    ax.plot(np.cos(np.linspace(0, TURN, 200)), np.sin(np.linspace(0, TURN, 200)), color=BLACK, lw=1)
    ax.set(xlabel="cosine axis", ylabel="sine axis", aspect="equal", adjustable="datalim")
    return figure


@plot
def phases(fit: Fit, *, ax: Axes | None = None) -> Figure:
    """Where on the circle each feature peaks, at a radius of its amplitude. `ax` must be polar."""
    figure, ax = panel(ax, (5.4, 5.0), projection="polar")
    table = fit.features.dropna(subset="amplitude").sort_values("amplitude", ascending=False)
    reach = 1.1 * table["amplitude"].iloc[0] + 1e-9
    ax.scatter(table["peak"], table["amplitude"], s=14, color=BLACK, alpha=0.7, lw=0)
    # A name goes in the free slot round the rim that is nearest its feature.
    slots = list(grid(36))
    for name, row in table.head(MOST_NAMED).iterrows():
        slot = slots.pop(int(np.cos(np.array(slots) - row["peak"]).argmax()))
        ax.plot([row["peak"], slot], [row["amplitude"], reach], color=GREY, lw=0.5)
        flipped = np.cos(slot) < 0
        label = ax.text(
            slot, 1.03 * reach, shorten(_label(fit, name), 12), va="center", fontsize=8, rotation_mode="anchor"
        )
        label.set(rotation=np.degrees(slot) + 180 * flipped, ha="right" if flipped else "left")
    if fit.arcs is not None:
        for start, end, call in zip(fit.arcs, [*fit.arcs[1:], TURN], CALLS, strict=False):
            colour = CALL_COLOURS[call]
            ax.fill_between(np.linspace(start, end, 60), 0, reach, color=colour, alpha=0.15, lw=0, label=call)
        figure.legend(loc="upper right")
    ax.set_ylim(0, reach)
    ax.set_xticks(grid(4), [""] * 4)
    for angle, text in zip(grid(4), QUARTERS, strict=False):
        ax.text(angle, 0.93 * reach, text, ha="center", va="center", color=GREY)
    ax.yaxis.set_major_locator(MaxNLocator(3, prune="both"))
    return figure


@plot
def heatmap(fit: Fit, *, ax: Axes | None = None) -> Figure:
    """Cells in order of angle, and the clearest features in order of their peaks."""
    names = fit.features.loc[fit.sample.columns, "peak"].sort_values().index
    figure, ax = panel(ax, (8.0, 1.6 + 0.12 * len(names)))
    angles = fit.cells.iloc[fit.sample_rows]["angle"].to_numpy()
    order = np.argsort(angles)[: np.isfinite(angles).sum()]
    values = fit.sample[names].to_numpy()[order].T
    image = ax.imshow(values, aspect="auto", cmap=DIVERGING, vmin=-2.5, vmax=2.5, interpolation_stage="data")
    ax.set_yticks(range(len(names)), [shorten(_label(fit, name), 20) for name in names], fontsize=7)
    ax.set_xticks(np.searchsorted(angles[order], QUARTER_ANGLES) - 0.5, QUARTERS)
    ax.set_xlabel("cells in order of angle")
    if fit.arcs is not None:
        _phase_strip(ax, fit, np.searchsorted(angles[order], [*fit.arcs, TURN]) - 0.5)
    figure.colorbar(image, ax=ax, shrink=0.7, label="standardised value")
    return figure


@plot
def convergence(fit: Fit) -> Figure:
    """The starts: their traces, ends and iterations, and their aligned estimates of the clearest features."""
    figure, (traces, ends, steps, *estimates) = panels(6, 3, (3.2, 2.6))
    runs = fit.runs
    colours = np.where(runs["at_best"], BLUE, RED)
    for (_, trace), colour in zip(fit.traces.groupby("start"), colours[:100], strict=False):
        traces.plot(trace["iteration"], fit.traces["loglik"].max() - trace["loglik"], color=colour, lw=0.8, alpha=0.6)
    traces.set(title="Log-likelihood", xlabel="iteration", ylabel="below the best")
    traces.set_yscale("asinh", linear_width=0.01)
    ticks = [0, *10.0 ** np.arange(-1, np.log10(max(traces.get_ylim()[1], 1)))]
    traces.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
    traces.minorticks_off()
    traces.set_ylim(-0.01, None)
    ends.scatter(runs["start"], runs["agreement"], c=colours, s=14)
    ends.set(title="Order against the answer", xlabel="start", ylabel="agreement", ylim=(0, 1.05))
    steps.vlines(runs["start"], 0, runs["iterations"], colors=list(colours), lw=2)
    steps.set(title="Iterations", xlabel="start", ylim=(0, None))
    for ax in (traces, ends, steps):
        ax.locator_params(axis="x", integer=True)
    names = fit.sample.columns[:12]
    rows = fit.run_features[fit.run_features["feature"].isin(names)]
    places = names.get_indexer(rows["feature"]) + 0.6 * (rows["start"] / (len(runs) + 1) - 0.5)
    for ax, column in zip(estimates, ("amplitude", "phase", "sigma"), strict=True):
        ax.scatter(places, rows[column], c=colours[rows["start"] - 1], s=6, lw=0)
        ax.set_xticks(range(len(names)), [shorten(_label(fit, name), 10) for name in names], rotation=90, fontsize=8)
        ax.set_title(f"{column.capitalize()} by start")
        ax.set_ylim(0, 1.1 * rows[column].max() + 1e-9)
    _angle_axis(estimates[1], "y")
    estimates[1].set_ylim(-0.2, TURN + 0.2)
    return figure


@plot
def uncertainty(fit: Fit) -> Figure:
    """How the cells not at rest are spread round the circle, and how closely they are placed."""
    figure, (counts, widths) = panels(2, 2, (4.0, 2.6))
    cycling = fit.cells[fit.cells["call"] != "G0"]
    counts.stairs(*np.histogram(cycling["angle"].dropna(), 36, (0, TURN)), fill=True, color=GREY)
    counts.set(xlabel="angle", ylabel="cells")
    cells = cycling.iloc[thin(len(cycling), MOST_POINTS)]
    widths.scatter(cells["angle"], cells["half_width"], color=GREY, **_dots(len(cells)))
    widths.set(xlabel="angle", ylabel="uncertainty (± radians)", ylim=(0, None))
    for ax in (counts, widths):
        _angle_axis(ax)
        _phase_strip(ax, fit)
    return figure


@plot
def rivals(result: Test) -> Figure:
    """The closed curve of the cycle test and its rivals, on pairs of principal components; or the test by reference."""
    if result.draws:
        figure, axes = panels(len(result.draws), 2, (4.0, 2.6))
        for (rival, draws), ax in zip(result.draws.items(), axes, strict=True):
            ax.hist(draws, 30, color=GREY, label="by chance")
            ax.axvline(result.rivals["stat"][rival], color=RED, label="these cells")
            ax.set(title=f"Against {rival}", xlabel="variation in the known order", ylabel="draws")
        figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=2)
        return figure
    used = result.points.shape[1]
    planes = [plane for plane in ([0, min(1, used - 1)], [1, 2], [2, 3]) if plane[1] < used]
    figure, axes = panels(len(planes), 3, (3.1, 3.3))
    for plane, ax in zip(planes, axes, strict=True):
        ax.scatter(*result.points[:, plane].T, color=GREY, **_dots(len(result.points)))
        closed = result.shapes["cycle"][:, plane]
        lines = ax.plot(*np.vstack([closed, closed[:1]]).T, color=BLUE, label="closed curve")
        lines += ax.plot(*result.shapes["trajectory"][:, plane].T, "--", color=RED, label="trajectory")
        lines += ax.plot(*result.shapes["clusters"][:, plane].T, "X", color=BLACK, label="clusters")
        ax.set(xlabel=f"component {plane[0] + 1}", ylabel=f"component {plane[1] + 1}")
    figure.legend(handles=lines, loc="outside upper center", ncols=3, columnspacing=0.8, handlelength=1.4)
    return figure


@plot
def shares(table: pd.DataFrame, *, ax: Axes | None = None) -> Figure:
    """The share of each call in each of the largest groups, from `wp.cycle.shares`."""
    table = table[table["cells"].rank(method="first", ascending=False) <= MOST_GROUPS]
    figure, ax = panel(ax, (6.4, 1.2 + 0.26 * len(table)))
    left = np.zeros(len(table))
    for call in table.columns.drop("cells"):
        ax.barh(range(len(table)), table[call], left=left, color=CALL_COLOURS[call], label=call)
        left += table[call].to_numpy()
    ax.set_yticks(range(len(table)), [f"{shorten(name, 24)} ({cells:,})" for name, cells in table["cells"].items()])
    ax.set(xlabel="share of the cells", xlim=(0, 1), ylim=(len(table) - 0.5, -0.5))
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=5, columnspacing=0.8, handlelength=1)
    return figure


@plot
def recovery(fit: Fit, truth: Simulation | TableLike, *, ax: Axes | None = None) -> Figure:
    """Aligned angles against those of a simulation, or of a table with a column `angle` indexed by cell."""
    figure, ax = panel(ax, (4.2, 4.0))
    aligned = pd.Series(align(fit, truth)).iloc[thin(len(fit.cells), MOST_POINTS)]
    true = pd.Series(angles_of(truth)).reindex(aligned.index)
    ax.axline((0, 0), slope=1, color=GREY, lw=0.8)
    ax.scatter(true, aligned, color=BLUE, **_dots(len(aligned)))
    ax.set(xlabel="true angle", ylabel="fitted angle, aligned")
    for which in "xy":
        _angle_axis(ax, which)
    return figure
