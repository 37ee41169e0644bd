"""Draw what `de.charts` describes, with matplotlib."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D

from wellpowered.core.plotting import log_axis, new_figure, panel, panels, plot
from wellpowered.de.charts.grids import FRAME_HEIGHT, STRIP_HEIGHT
from wellpowered.de.charts.marks import Chart, Grid, Key, Marks, Panels

#: More dots than this are saved as pixels, which keeps a file for print small.
MOST_AS_SHAPES = 1000
KEYS_AN_INCH, KEYS_A_COLUMN = 8, 18


@plot
def draw_chart(chart: Chart, ax: Axes | None = None) -> Figure:
    figure, ax = panel(ax, chart.size)
    for marks in chart.marks:
        _draw_marks(marks, ax)
        for name, x, y in zip(marks.names if chart.is_named else (), marks.x, marks.y, strict=False):
            ax.annotate(name, (x, y), xytext=(0, 5), textcoords="offset points", ha="center", fontsize=7)
    for name, axis, drawn in (("x", chart.x, ax.xaxis), ("y", chart.y, ax.yaxis)):
        if axis.ticks:
            drawn.set_ticks([tick.place for tick in axis.ticks], [tick.text for tick in axis.ticks], fontsize=8)
            drawn.grid(color="#eeeeee")
            ax.set_axisbelow(True)
            for text, tick in zip(drawn.get_ticklabels(), axis.ticks, strict=False):
                text.set_color(tick.colour)
        if axis.limits:
            ax.set(**{f"{name}lim": axis.limits})
        if axis.log:
            log_axis(ax, name)
        drawn.set_label_text(axis.title)
    if chart.title:
        ax.set_title(chart.title, fontsize=8)
        ax.legend(*_legend(chart.keys), fontsize=7)
    elif chart.keys_title:
        columns = 1 + (len(chart.keys) > KEYS_A_COLUMN)
        ax.legend(*_legend(chart.keys), title=chart.keys_title, loc=(1.02, 0), ncols=columns, fontsize=8)
    elif chart.keys:
        ax.legend(*_legend(chart.keys), loc="lower left", bbox_to_anchor=(0, 1), ncols=4, borderaxespad=0.1)
    return figure


@plot
def draw_panels(several: Panels) -> Figure:
    figure, axes = panels(len(several.charts), 3, several.charts[0].size, sharey=several.share_y)
    for chart, ax in zip(several.charts, axes, strict=True):
        draw_chart(chart, ax)
    return figure


def _draw_marks(marks: Marks, ax: Axes) -> None:
    if marks.kind == "bars":
        ax.bar(marks.x, marks.y, marks.x[1] - marks.x[0], color=marks.colour)
    elif marks.kind == "line":
        ax.plot(marks.x, marks.y, color=marks.colour, linewidth=marks.size)
    else:
        [dots] = ax.plot(marks.x, marks.y, alpha=marks.opacity, rasterized=len(marks.x) > MOST_AS_SHAPES)
        dots.set(markersize=marks.size, **_dot_style(marks))


def _dot_style(dot: Marks | Key) -> dict[str, object]:
    return {
        "linestyle": "none",
        "color": dot.colour or "none",
        "marker": dot.marker,
        "fillstyle": "none" if dot.hollow else "full",
        "markeredgewidth": 1.5 if dot.marker == "_" else 0.7 if dot.hollow else 0,
    }


def _legend(keys: Sequence[Key]) -> tuple[list[Line2D], list[str]]:
    handles = [Line2D([], []) for _ in keys]
    for handle, key in zip(handles, keys, strict=True):
        handle.set(markersize=14 if key.marker == "_" else 6, **_dot_style(key))
    return handles, [key.text for key in keys]


def _draw_cells(grid: Grid, ax: Axes) -> AxesImage:
    """The values, with the names of their rows and columns."""
    image = ax.imshow(grid.values, grid.scale, interpolation="nearest")
    image.set_clim(*grid.limits)
    ax.set_xticks(range(len(grid.columns)), grid.columns, rotation=90, fontsize=7)
    ax.set_yticks(range(len(grid.rows)), grid.rows, fontsize=7)
    ax.set_xlabel(grid.footer)
    return image


@plot
def draw_square(grid: Grid, ax: Axes | None = None) -> Figure:
    """The values in square cells, beside their scale."""
    figure, ax = panel(ax, grid.size)
    figure.colorbar(_draw_cells(grid, ax), ax=ax, label=grid.measure, shrink=0.7)
    return figure


@plot
def draw_heat_map(grid: Grid) -> Figure:
    """The values with their trees, strips, keys and scale."""
    figure, strips_height = new_figure(grid.size), STRIP_HEIGHT * len(grid.strips)
    height = grid.size[1] - strips_height - FRAME_HEIGHT
    axes = figure.subplot_mosaic(
        [[".", "columns", "."], [".", "strips", "keys"], ["rows", "map", "keys"], [".", "scale", "."]],
        width_ratios=[0.6, 5.5, 1.5],
        height_ratios=[0.5, strips_height + 0.01, height, 0.1],
    )
    image = _draw_cells(grid, axes["map"])
    _draw_tree(grid.row_tree, axes["rows"], upright=False)
    _draw_tree(grid.column_tree, axes["columns"], upright=True)
    axes["strips"].set_xticks([])
    axes["strips"].set_yticks(range(len(grid.strips)), [strip.name for strip in grid.strips], fontsize=8)
    if grid.strips:
        axes["strips"].imshow([to_rgba_array(strip.colours) for strip in grid.strips], interpolation="nearest")
        columns = 1 + len(grid.keys) // int(KEYS_AN_INCH * height)
        legend = axes["keys"].legend(
            *_legend(grid.keys), loc="upper left", fontsize=7, handlelength=1, labelspacing=0.3, ncols=columns
        )
        for text, key in zip(legend.get_texts(), grid.keys, strict=True):
            text.set_fontweight("normal" if key.colour else "bold")
    for name in ("map", "strips"):
        axes[name].set_aspect("auto")
        axes[name].yaxis.tick_right()
        axes[name].tick_params(length=0)
        axes[name].spines[:].set_visible(False)
    for name in ("rows", "columns", "keys", "scale"):
        axes[name].set_axis_off()
    figure.colorbar(image, axes["scale"].inset_axes((0.3, 0, 0.4, 1)), orientation="horizontal", label=grid.measure)
    return figure


def _draw_tree(forks: np.ndarray, ax: Axes, *, upright: bool) -> None:
    ax.add_collection(LineCollection(list(forks if upright else forks[..., ::-1]), colors="#444444", linewidths=0.6))
    ends, depth = (-0.5, len(forks) + 0.5), (0, 1.02 * forks[..., 1].max(initial=0) + 1e-9)
    ax.set(xlim=ends if upright else depth[::-1], ylim=depth if upright else ends[::-1])
