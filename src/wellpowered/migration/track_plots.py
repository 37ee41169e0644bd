"""Plots of tracks and of mean squared displacement."""

from itertools import islice

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from wellpowered.core.errors import WellpoweredError, plural
from wellpowered.core.plotting import BLACK, BLUE, COLOURS, GREY, log_axis, panel, panels, plot, shorten
from wellpowered.migration.tracks.speeds import Speeds, treatment_names

MOST_WELLS = 24
MOST_TREATMENTS = 24
MOST_ROWS = 80
MOST_DRAWN = 60


def _require_positions(result: Speeds) -> None:
    if result.paths.empty:
        raise WellpoweredError("These files have a row a track and no positions to draw. Export the spots tables.")


def _spread(wells: pd.DataFrame, most: int) -> pd.DataFrame:
    """At most so many wells: the first of each treatment, then the second, and so on."""
    turn = wells.groupby("treatment").cumcount()
    chosen = wells.loc[turn.sort_values(kind="stable").index[:most]].sort_index()
    return chosen.iloc[np.argsort(pd.factorize(chosen["treatment"])[0], kind="stable")]


def _lines(spots: pd.DataFrame) -> list[np.ndarray]:
    is_new = (spots[["movie", "track"]] != spots[["movie", "track"]].shift()).any(axis=1)
    return np.split(spots[["x", "y"]].to_numpy(), np.flatnonzero(is_new)[1:])


@plot
def origin(result: Speeds) -> Figure:
    """Tracks from one origin, a panel a treatment (the first 24), with their ends and the mean of those."""
    _require_positions(result)
    drawn = {}
    for name, spots in islice(result.paths.groupby("treatment", sort=False), MOST_TREATMENTS):
        lines = _lines(spots)
        drawn[name] = [lines[each] for each in np.linspace(0, len(lines) - 1, min(len(lines), MOST_DRAWN)).astype(int)]
    reach = 1.05 * max(np.abs(line).max() for lines in drawn.values() for line in lines) or 1
    columns, side = (6, 1.6) if len(drawn) > 12 else (4, 2.4)
    figure, axes = panels(len(drawn), columns, (side, side + 0.7), sharex=True, sharey=True)
    for ax, (name, lines) in zip(axes, drawn.items(), strict=True):
        ends = np.array([line[-1] for line in lines])
        ax.axhline(0, color=GREY, lw=0.5)
        ax.axvline(0, color=GREY, lw=0.5)
        ax.add_collection(LineCollection(lines, colors=BLUE, linewidths=0.6, alpha=0.6), autolim=False)
        ax.plot(*ends.T, "o", color=BLUE, ms=2)
        ax.plot(*ends.mean(axis=0), "+", color=BLACK, ms=9, mew=1.5)
        ax.set(xlim=(-reach, reach), ylim=(reach, -reach), aspect="equal")
        ax.set_title(f"{shorten(name, 20)}\n{plural(len(lines), 'track')}".strip(), fontsize=9)
        ax.tick_params(labelsize=8)
    figure.supxlabel(f"x ({result.length_unit})", fontsize=9)
    figure.supylabel(f"y ({result.length_unit})", fontsize=9)
    return figure


@plot
def tracks(result: Speeds, wells: list[tuple[str, str]] | None = None) -> Figure:
    """Tracks from a common origin, a panel a well. `wells` lists (plate, well); the default is up to 24."""
    _require_positions(result)
    known = result.paths[["plate", "well", "treatment"]].drop_duplicates()
    places = pd.MultiIndex.from_frame(known[["plate", "well"]])
    shown = _spread(known, MOST_WELLS) if wells is None else known[places.isin(wells)]
    if shown.empty:
        raise WellpoweredError("None of those wells has tracks. Give pairs such as ('P1', 'A1').")
    points = shown.merge(result.paths)
    reach = 1.1 * np.quantile(np.abs(points[["x", "y"]]).max(axis=1), 0.98) or 1
    figure, axes = panels(len(shown), 6, (1.6, 1.85) if len(shown) > 4 else (2.4, 2.6))
    for ax, ((plate, well, treatment), spots) in zip(axes, points.groupby(list(shown), sort=False), strict=True):
        ax.add_collection(LineCollection(_lines(spots), colors=COLOURS[:6], linewidths=0.6), autolim=False)
        ax.set(xlim=(-reach, reach), ylim=(reach, -reach), aspect="equal", xticks=[], yticks=[])
        ax.set_title(f"{shorten(treatment, 22)}\n{shorten(f'{plate} {well}', 22)}", fontsize=8)
        ax.spines[:].set(visible=True, color=GREY)
    figure.supxlabel(f"Each panel is {float(f'{2 * reach:.3g}'):g} {result.length_unit} wide", fontsize=9)
    return figure


@plot
def msd(result: Speeds) -> Figure:
    """Mean squared displacement against lag: a line a well, a panel a treatment (the first 24)."""
    _require_positions(result)
    table = result.msd[result.msd["msd"] > 0]
    names = result.msd["treatment"].unique()[:MOST_TREATMENTS]
    columns, side = (6, 1.6) if len(names) > 12 else (4, 2.4)
    figure, axes = panels(len(names), columns, (side, side))
    if table.empty:
        return figure
    overall = table.groupby("lag")["msd"].median()
    limits = {
        "xlim": (table["lag"].min() / 1.2, table["lag"].max() * 1.2),
        "ylim": (table["msd"].min() / 1.5, table["msd"].max() * 1.5),
    }
    for index, (name, ax) in enumerate(zip(names, axes, strict=True)):
        wells = table[table["treatment"] == name].groupby(["plate", "well"])
        lines = [rows[["lag", "msd"]].sort_values("lag").to_numpy() for _, rows in wells]
        ax.add_collection(LineCollection(lines, colors=BLUE, linewidths=0.9, alpha=0.7), autolim=False)
        ax.plot(overall.index, overall, "--", color=BLACK, lw=0.8, label="median of all wells")
        ax.set(title=shorten(name, 20), **limits)
        log_axis(ax, "xy")
        ax.minorticks_off()
        ax.set_xticks([lag for lag in result.lag * 4.0 ** np.arange(4) if lag < limits["xlim"][1]])
        ax.tick_params(labelleft=index % columns == 0, labelsize=8)
    axes[0].legend(loc="upper left", fontsize=7, frameon=False, handlelength=1.5, borderaxespad=0.1)
    figure.supxlabel(f"lag ({result.time_unit})", fontsize=9)
    figure.supylabel(f"MSD ({result.length_unit}²)", fontsize=9)
    return figure


@plot
def speeds(result: Speeds, ax: Axes | None = None) -> Figure:
    """Each well's median speed, a row a treatment (the first 80)."""
    wells = result.wells()
    row, names = pd.factorize(treatment_names(wells))
    names, shown = names[:MOST_ROWS], row < MOST_ROWS
    figure, ax = panel(ax, (6.0, 1.2 + 0.18 * len(names)))
    ax.plot(wells["v"][shown], row[shown], "o", color=BLUE, ms=4, alpha=0.6)
    ax.set_yticks(range(len(names)), [shorten(name) for name in names], fontsize=8)
    ax.set(
        xlabel=f"median speed of a well ({result.unit})",
        xlim=(0, 1.08 * wells["v"].max() or 1),
        ylim=(len(names) - 0.4, -0.6),
    )
    return figure
