"""Plots of several contrasts. Each takes a dict of tables from `wp.de.test`, by the contrast's name."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from wellpowered.core.errors import check_count
from wellpowered.core.plotting import BLACK, BLUE, GREY, RED, new_figure, panel, plot, shorten
from wellpowered.de.charts.contrasts import Tables, by_contrast, directions


@plot
def summary(tables: Tables, *, alpha: float | None = None, ax: Axes | None = None) -> Figure:
    """Genes called up and down in each contrast."""
    signs = directions(by_contrast(tables), alpha)
    figure, ax = panel(ax, (7.0, 1.2 + 0.28 * signs.shape[1]))
    rows = np.arange(signs.shape[1])
    for sign, colour, label in ((-1, BLUE, "down"), (1, RED, "up")):
        called = (signs == sign).sum().to_numpy()
        bars = ax.barh(rows, sign * called, color=colour, label=label)
        for row, count in enumerate(called):
            side = "left" if sign > 0 else "right"
            place = (bars[row].get_width(), row)
            ax.annotate(f"{count:,}", place, (3 * sign, 0), textcoords="offset points", ha=side, va="center", size=8)
    edge = 1.2 * max(*np.abs(ax.get_xlim()), 1)
    ax.set(xlim=(-edge, edge), ylim=(len(rows) - 0.4, -0.6), xlabel="genes called")
    ax.set_yticks(rows, [shorten(name, 44) for name in signs], fontsize=8)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, symmetric=True))
    ax.xaxis.set_major_formatter(lambda value, _: f"{abs(value):,g}")
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0.1)
    return figure


@plot
def overlap(tables: Tables, *, alpha: float | None = None, top: int = 20) -> Figure:
    """An UpSet plot: each bar counts the genes called in just the contrasts marked below it, for the `top` largest.

    A gene called in one contrast and not in another need not differ between them. Test that with `versus=`.
    """
    signs = directions(by_contrast(tables), alpha)
    values = signs.to_numpy()[signs.to_numpy().any(axis=1)]
    patterns, which, sizes = np.unique(values != 0, axis=0, return_inverse=True, return_counts=True)
    opposed = np.bincount(which.ravel(), (values > 0).any(axis=1) & (values < 0).any(axis=1), len(sizes))
    shown = np.argsort(-sizes, kind="stable")[: check_count("top", top)]
    count, places = signs.shape[1], np.arange(len(shown))
    figure = new_figure((max(4.0 + 0.3 * len(shown), 6.0), 2.8 + 0.22 * count))
    above, below = figure.subplots(2, sharex=True, height_ratios=[2.4, 0.2 + 0.22 * count])
    bars = above.bar(places, sizes[shown], color=GREY, label="same direction")
    above.bar_label(bars, [f"{size:,}" for size in sizes[shown]], fontsize=7)
    if opposed[shown].any():
        above.bar(places, opposed[shown], color=BLACK, label="up in one, down in another")
        above.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0.1)
    above.set(ylabel="genes", ylim=(0, 1.1 * sizes.max(initial=1)))
    above.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    for place, pattern in enumerate(patterns[shown]):
        below.plot(np.full(count, place), range(count), "o", color="#e3e3e3")
        below.plot(np.full(pattern.sum(), place), np.flatnonzero(pattern), "o-", color=BLACK)
    names = [f"{shorten(name, 44)} ({np.count_nonzero(calls):,})" for name, calls in signs.items()]
    below.set_yticks(range(count), names, fontsize=8)
    below.set(xticks=[], xlim=(-0.6, max(len(shown), 1) - 0.4), ylim=(count - 0.5, -0.5))
    below.spines[:].set_visible(False)
    below.tick_params(length=0)
    if len(shown) < len(sizes):
        below.set_xlabel(f"the largest {len(shown)} of {len(sizes):,} combinations")
    elif not len(sizes):
        below.set_xlabel("no gene was called")
    return figure
