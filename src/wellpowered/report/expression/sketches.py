"""The figures of `de.charts`, packed for templates/sketch.js."""

from typing import TYPE_CHECKING

import numpy as np

from wellpowered.core.plotting import SCALES
from wellpowered.de.charts.marks import Axis, Chart, Grid, Panels
from wellpowered.report.expression.packing import planes
from wellpowered.report.page import Sketch

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: Places run from 0 to this along each axis, and shades from 1 to 255 along a scale.
PLACES, SHADES = 2000, 254
#: A page has fewer pixels for the rows or columns of a grid.
MOST_CELLS = 600
MARGIN = 0.05


def sketch(name: str, shown: Chart | Panels | Grid, caption: str) -> Sketch:
    def draw() -> "Figure":
        from wellpowered.de.plots import drawing

        if isinstance(shown, Grid):
            return drawing.draw_heat_map(shown) if len(shown.column_tree) else drawing.draw_square(shown)
        return drawing.draw_panels(shown) if isinstance(shown, Panels) else drawing.draw_chart(shown)

    if isinstance(shown, Grid):
        return Sketch(name, {"grid": _grid(shown), "shades": SHADES}, draw, caption)
    charts, share_y = shown if isinstance(shown, Panels) else Panels([shown])
    return Sketch(name, {"charts": list(map(_chart, charts)), "shareY": share_y, "places": PLACES}, draw, caption)


def _chart(chart: Chart) -> dict[str, object]:
    across, xs = _along(chart.x, [marks.x for marks in chart.marks])
    up, ys = _along(chart.y, [marks.y for marks in chart.marks])
    packed = []
    for marks, x, y in zip(chart.marks, xs, ys, strict=True):
        is_shown = np.isfinite(x + y)
        names = [marks.names[each] for each in np.flatnonzero(is_shown).tolist()] if marks.names else []
        places = {"x": planes(x[is_shown].astype("<u2")), "y": planes(y[is_shown].astype("<u2"))}
        packed.append(marks._asdict() | places | {"names": names})
    return chart._asdict() | {"x": across, "y": up, "marks": packed, "keys": [key._asdict() for key in chart.keys]}


def _along(axis: Axis, layers: list[np.ndarray]) -> tuple[dict[str, object], list[np.ndarray]]:
    """The axis with its limits, which are logs if it is, and the place of each value on it."""
    if axis.log:
        layers = [np.log10(np.where(each > 0, each, np.nan)) for each in layers]
    known = np.concatenate(layers)
    known = known[np.isfinite(known)] if np.isfinite(known).any() else np.zeros(1)
    margin = MARGIN * np.ptp(known) or 0.5
    low, high = axis.limits or (known.min() - margin, known.max() + margin)
    places = [np.rint(PLACES * (each - low) / (high - low)).clip(0, PLACES) for each in layers]
    return axis._asdict() | {"limits": (low, high), "ticks": axis.ticks}, places


def _grid(grid: Grid) -> dict[str, object]:
    rows, columns = (np.linspace(0, count - 1, min(count, MOST_CELLS)).astype(int) for count in grid.values.shape)
    low, high = grid.limits
    shades = 1 + np.rint(SHADES * ((grid.values[np.ix_(rows, columns)] - low) / (high - low)).clip(0, 1))
    return grid._asdict() | {
        "values": planes(np.nan_to_num(shades).astype(np.uint8)),
        "shape": (len(rows), len(columns)),
        "scale": SCALES[grid.scale],
        "row_tree": _tree(grid.row_tree),
        "column_tree": _tree(grid.column_tree),
        "keys": [key._asdict() for key in grid.keys],
    }


def _tree(forks: np.ndarray) -> list[object]:
    """Its corners as fractions of its width and height."""
    return list((np.add(forks, (0.5, 0)) / (len(forks) + 1, forks[..., 1].max(initial=1e-9))).round(4).tolist())
