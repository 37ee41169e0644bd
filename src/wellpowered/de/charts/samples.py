"""Charts with a mark for each sample."""

import numpy as np
import pandas as pd

from wellpowered.core.errors import WellpoweredError, check_count
from wellpowered.core.plotting import BLACK, COLOURS, GREY, MARKERS, RED, group_style, shorten
from wellpowered.data.tables import TableLike, named_rows
from wellpowered.de.charts.marks import Axis, Chart, Key, Marks, Panels, Tick
from wellpowered.de.charts.sheet import coded, last_factor, sample_scores
from wellpowered.de.result import Fit

MOST_NAMED = 16
MOST_IN_LEGEND = 40
MOST_ROWS = 24
#: For each column of the checks, its title and unit.
MEASURES = {
    "reads": ("reads (millions)", 1e6),
    "top_share": ("reads in the top 10 genes (%)", 0.01),
    "distance": ("distance from the fit (typical = 1)", 1.0),
}


def pca(fit: Fit, color: str | None = None, top: int = 500, values: TableLike | None = None) -> Chart:
    scores, shares = sample_scores(fit, values, 2, check_count("top", top))
    color = color or last_factor(fit)
    groups = coded(fit, color)
    shape = last_factor(fit, color, len(MARKERS)) if len(groups.levels) <= len(COLOURS) else None
    shapes, marks, size = coded(fit, shape), [], 6.0 if len(scores) < 100 else 3.5
    for group, kind in np.unique([groups.codes, shapes.codes], axis=1).T:
        style, rows = group_style(group), (groups.codes == group) & (shapes.codes == kind)
        marker, names = MARKERS[kind] if shape else style["marker"], [shorten(x, 16) for x in fit.samples.index[rows]]
        x, y = scores[rows].T
        marks.append(Marks("dots", x, y, style["color"], size, marker, opacity=0.85, names=names))
    keys = [Key(shorten(level, 24), *group_style(index).values()) for index, level in enumerate(groups.levels)]
    if shape:
        keys += [
            Key(shorten(f"{shape} {level}", 24), BLACK, MARKERS[index], hollow=True)
            for index, level in enumerate(shapes.levels)
        ]
    across = Axis(f"PC1 ({shares[0]:.0%} of the variance)", limits=_with_room(scores[:, 0]))
    up = Axis(f"PC2 ({shares[1]:.0%})", limits=_with_room(scores[:, 1]))
    chart = Chart(across, up, marks, (6.8, 4.2), is_named=len(scores) <= MOST_NAMED)
    return chart._replace(keys=keys, keys_title=shorten(color)) if color and len(keys) <= MOST_IN_LEGEND else chart


def _with_room(values: np.ndarray) -> tuple[float, float]:
    """Limits that leave room for names."""
    margin = 0.1 * np.ptp(values) or 1.0
    return values.min() - margin, values.max() + margin


def sample_checks(table: TableLike) -> Panels:
    table = named_rows(table, "The table of wp.de.check_samples", ["sample"])
    if not {"status", *MEASURES} <= set(table.columns):
        raise WellpoweredError("This plot takes the table of wp.de.check_samples.")
    is_flagged = (table["status"] != "ok").to_numpy()
    has_row = np.ones(len(table), bool) if len(table) <= MOST_ROWS else is_flagged & (is_flagged.cumsum() < MOST_ROWS)
    names = np.array([shorten(name, 24) + f": {state}" * (state != "ok") for name, state in table["status"].items()])
    rows = (has_row.cumsum() - 1).astype(float)
    ticks = [Tick(rows[each], names[each], RED if is_flagged[each] else BLACK) for each in np.flatnonzero(has_row)]
    if others := (~has_row).sum():
        # Evenly scattered over a band three rows deep.
        rows[~has_row] = len(ticks) + 0.2 + 2.6 * (np.arange(others) * 0.618034 % 1)
        ticks.append(Tick(len(ticks) + 1.5, f"{others:,} {'others' if ticks else 'samples'}"))
    ends, size, charts = (rows.max() + 0.7, -0.7), (3.0, 1.0 + 0.18 * (rows.max() + 1)), []
    for column, (title, unit) in MEASURES.items():
        values = pd.Series(table[column]).to_numpy(np.float64, na_value=np.nan) / unit
        across = Axis(title)
        marks = [
            Marks("dots", values[some], rows[some], colour, 4.0, names=names[some].tolist())
            for some, colour in ((~is_flagged, GREY), (is_flagged, RED))
        ]
        if np.isfinite(values).any():
            marks.insert(0, Marks("line", np.full(2, np.nanmedian(values)), np.array(ends), BLACK, 0.6))
            is_wide = column == "reads" and np.nanmax(values) > 20 * np.nanmin(values)
            across = Axis(title, log=True) if is_wide else Axis(title, limits=(0, 1.1 * np.nanmax(values)))
        charts.append(Chart(across, Axis(limits=ends, ticks=ticks), marks, size))
    return Panels(charts, share_y=True)
