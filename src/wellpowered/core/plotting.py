"""One look for every plot: colour-blind safe, and users' text is never read as mathematics.

Matplotlib is loaded only by what draws, since a page that draws for itself needs the colours too.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, ParamSpec, cast

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Arguments = ParamSpec("Arguments")

# Okabe and Ito's palette.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY, YELLOW, BLACK = COLOURS = (
    "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#F0E442", "#000000",
)  # fmt: skip
GREY = "#999999"
SEQUENTIAL, DIVERGING = "viridis", "RdBu_r"
#: Evenly spaced colours of those two scales of matplotlib's, for drawing without it.
SCALES: dict[str, tuple[str, ...]] = {
    SEQUENTIAL: ("#440154", "#472d7b", "#3b528b", "#2c728e", "#21918c", "#28ae80", "#5ec962", "#addc30", "#fde725"),
    DIVERGING: (
        "#053061", "#2166ac", "#4393c3", "#92c5de", "#d1e5f0", "#f7f7f7",
        "#fddbc7", "#f4a582", "#d6604d", "#b2182b", "#67001f",
    ),
}  # fmt: skip
SCALES[f"{SEQUENTIAL}_r"] = SCALES[SEQUENTIAL][::-1]
MARKERS = "os^Dv"

STYLE: dict[Any, object] = {  # Matplotlib's type for the keys differs between its versions.
    "text.parse_math": False,
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.prop_cycle": f"cycler(color={COLOURS})",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titley": 1.0,  # Placing titles by measuring the axes is slow.
    "font.size": 9,
    "legend.frameon": False,
}
_style_lock = threading.RLock()


def plot(draw: Callable[Arguments, Figure]) -> Callable[Arguments, Figure]:
    """Decorate a plot function, so that it draws in the package's style and leaves the user's alone."""

    @wraps(draw)
    def styled(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Figure:
        from matplotlib import rc_context

        with _style_lock, rc_context(STYLE):
            return draw(*args, **kwargs)

    return styled


def new_figure(size: tuple[float, float] = (6.0, 4.0)) -> Figure:
    from wellpowered.core.figure import PlainFigure

    return PlainFigure(figsize=size, layout="constrained")


def panel(
    ax: Axes | None, size: tuple[float, float] = (6.0, 4.0), projection: str | None = None
) -> tuple[Figure, Axes]:
    """The user's axes and their figure, or new ones."""
    if ax is None:
        ax = new_figure(size).add_subplot(projection=projection)
    return cast("Figure", ax.get_figure(root=True)), ax


def panels(
    count: int, columns: int = 4, size: tuple[float, float] = (2.6, 2.2), *, sharex: bool = False, sharey: bool = False
) -> tuple[Figure, list[Axes]]:
    """A grid of `count` panels, each of `size` inches."""
    columns = max(min(columns, count), 1)
    rows = max(-(-count // columns), 1)
    figure = new_figure((size[0] * columns, size[1] * rows))
    axes = list(figure.subplots(rows, columns, squeeze=False, sharex=sharex, sharey=sharey).flat)
    for spare in axes[count:]:
        spare.remove()
    for last_in_column in axes[max(count - columns, 0) : count]:
        last_in_column.tick_params(labelbottom=True)
    return figure, axes[:count]


def log_axis(ax: Axes, which: str = "y") -> None:
    """A log scale on "x", "y" or "xy" with plain tick labels. Call it after drawing the data."""
    from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

    for name in which:
        axis, set_scale = (ax.xaxis, ax.set_xscale) if name == "x" else (ax.yaxis, ax.set_yscale)
        set_scale("log")
        low, high = sorted(axis.get_view_interval())
        if high < 300 * low:
            axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high > 5 * low else (1, 1.5, 2, 3, 5, 7)))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_locator(NullLocator())


def group_style(index: int) -> dict[str, Any]:
    """A colour and marker that tell up to 40 groups apart."""
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index // len(COLOURS) % len(MARKERS)]}


def shorten(label: object, most: int = 32) -> str:
    text = str(label)
    return text if len(text) <= most else f"{text[: most - 1]}…"
