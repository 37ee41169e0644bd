"""Plots of power studies and plans."""

import re

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from wellpowered.core.errors import check_choice
from wellpowered.core.plotting import (
    BLACK,
    BLUE,
    GREY,
    ORANGE,
    RED,
    group_style,
    log_axis,
    panel,
    panels,
    plot,
    shorten,
)
from wellpowered.data.labels import as_text
from wellpowered.power.planning.result import Plan
from wellpowered.power.study import Study

MOST_LINES = 12
MOST_PANELS = 12
MOST_WIDE_BANDS = 3  # More would hide each other.
RATE = re.compile("^power|rate$|^coverage$|^sign_error$|^samples_lost$")
NEVER_NEGATIVE = ("rmse", "width", "exaggeration", "calls")


def describe(columns: list[str], values: tuple[object, ...], between: str = " ") -> str:
    return ", ".join(f"{column}{between}{as_text(value)}" for column, value in zip(columns, values, strict=True))


def differing(table: pd.DataFrame, columns: list[str]) -> list[str]:
    return [name for name in columns if table[name].nunique() > 1]


def split(table: pd.DataFrame, columns: list[str], most: int) -> list[tuple[str, pd.DataFrame]]:
    groups = list(table.groupby(columns, sort=False))[:most] if columns else [((), table)]
    return [(describe(columns, values), rows) for values, rows in groups]


def _positions(ax: Axes, values: pd.Series, known: pd.Series) -> np.ndarray:
    """Numbers as they are; any other setting evenly spaced."""
    distinct = list(known.unique())
    if values.dtype.kind not in "iuf":
        ax.set_xticks(range(len(distinct)), [shorten(each, 16) for each in distinct])
        return np.array([distinct.index(each) for each in values])
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=values.dtype.kind != "f"))
    return values.to_numpy()


def _limits(measure: str, values: pd.Series) -> tuple[float, float]:
    """What a band may reach. Experiments name their own measures, so a rate is told by its name and its values."""
    if RATE.search(measure) and values.between(0, 1).all():
        return 0.0, 1.0
    return (0.0 if measure in NEVER_NEGATIVE else -np.inf), np.inf


@plot
def curves(study: Study, measure: str | None = None, against: str | None = None) -> Figure:
    """A measure (by default the first) against a setting, with 95% Monte Carlo bands.

    With a pilot or a preset, the band of power is the 90% interval that includes what it cannot know.
    Past three lines, only the first has it.

    A line is an effect or method, and a panel a combination of the other settings; up to 12 of each.
    """
    measure = measure or next(iter(study.scored), "power")
    check_choice("measure", measure, study.measures)
    varying = differing(study.summary, study.varied)
    against = against or max(varying, key=lambda name: study.summary[name].nunique(), default="design")
    check_choice("setting", against, [*study.varied, "design"])
    table = study.summary.dropna(subset=measure)
    labels = differing(table, study.labels)
    parts = split(table, [name for name in varying if name != against], MOST_PANELS)
    figure, axes = panels(len(parts), 3, (9.0 / min(len(parts), 3), 3.6 if len(parts) < 3 else 2.8), sharey=True)
    order = [name for name, _ in split(table, labels, MOST_LINES)]
    handles, limits = {}, _limits(measure, table[measure])
    for (title, part), ax in zip(parts, axes, strict=True):
        for name, rows in split(part, labels, MOST_LINES):
            if name not in order:
                continue
            rows = rows.sort_values(against) if rows[against].dtype.kind in "iuf" else rows
            x, style = _positions(ax, rows[against], table[against]), group_style(order.index(name))
            mean, margin = rows[measure], 1.96 * rows[f"{measure}_se"]
            [handles[name]] = ax.plot(x, mean, ms=4, **style)
            lower, upper = (mean - margin).clip(*limits), (mean + margin).clip(*limits)
            if f"{measure}_lower" in rows:
                if len(order) > MOST_WIDE_BANDS and name != order[0]:
                    continue
                lower, upper = rows[f"{measure}_lower"].fillna(lower), rows[f"{measure}_upper"].fillna(upper)
            edge = 0 if len(x) > 1 else 4  # The band of a single point has no width but its edge.
            ax.fill_between(x, lower, upper, color=style["color"], alpha=0.2, lw=edge)
        ax.set(title=shorten(title, 40), xlabel=against.replace("_", " ") if against != "design" else "")
        if against == "design":
            ax.set_xticks([])
    axes[0].set_ylabel(measure.replace("_", " "))
    if measure == "power":
        axes[0].set_ylim(0, 1.02)
    if labels:
        figure.legend(handles.values(), [shorten(name, 44) for name in handles], loc="outside right upper", fontsize=8)
    return figure


def _mark_goal(ax: Axes, plan: Plan, x: float | np.ndarray) -> None:
    if plan.target_power is not None:
        ax.axhline(plan.target_power, color=BLACK, lw=0.8, ls="--")
    ax.plot(x, plan.power, "*", color=RED, ms=13, label="chosen", zorder=4)
    ax.set_ylim(0, 1.02)


@plot
def around(plan: Plan) -> Figure:
    """Predicted power, as each setting moves away from the chosen design.

    The band is the 90% interval of a pilot or a preset, or else the 95% band of the prediction.
    """
    table = plan.candidates
    names = differing(table, list(plan.design)) or list(plan.design)
    figure, axes = panels(len(names), 3, (3.0, 2.8), sharey=True)
    for name, ax in zip(names, axes, strict=True):
        same = np.ones(len(table), bool)
        for other in set(plan.design) - {name}:
            same &= table[other].map(repr) == table[other][table["chosen"]].map(repr).iloc[0]
        rows = table[same].sort_values(name)
        x = _positions(ax, rows[name], rows[name])
        band = ("power_lower", "power_upper") if "power_lower" in rows else ("lower", "upper")
        ax.fill_between(x, rows[band[0]], rows[band[1]], color=BLUE, alpha=0.2, lw=0)
        ax.plot(x, rows["predicted"], color=BLUE)
        _mark_goal(ax, plan, x[rows["chosen"]])
        ax.set_xlabel(name.replace("_", " "))
    axes[0].set_ylabel("power")
    return figure


@plot
def frontier(plan: Plan, *, ax: Axes | None = None) -> Figure:
    """Power against cost for every design in range, and the most that each cost can buy."""
    figure, ax = panel(ax, (6.5, 3.8))
    table = plan.candidates
    ax.plot(table["cost"], table["predicted"], ".", ms=3, color=GREY, label="predicted", rasterized=True)
    ax.step(table["cost"], table["predicted"].cummax(), where="post", color=BLUE, label="frontier")
    if "power_lower" in table:
        lower, upper = table["power_lower"].cummax(), table["power_upper"].cummax()
        ax.fill_between(table["cost"], lower, upper, step="post", color=BLUE, alpha=0.15, lw=0, label="90% interval")
    seen = table.dropna(subset="power")
    ax.errorbar(
        seen["cost"], seen["power"], 1.96 * seen["power_se"], fmt="o", ms=4, lw=0.8, color=ORANGE, label="simulated"
    )
    _mark_goal(ax, plan, plan.cost)
    if plan.assured is not None and plan.assured.reached:
        ax.plot(plan.assured.cost, plan.assured.power, "D", color=BLACK, ms=6, label="80% assurance", zorder=4)
    if table["cost"].iloc[0] > 0:
        log_axis(ax, "x")
    ax.set(xlabel="cost", ylabel="power")
    ax.legend(loc="lower right")
    return figure
