"""The SuperPlot: cells, repeats and the estimate, in one figure for a journal."""

from collections.abc import Mapping, Sequence
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure

from wellpowered.core.errors import plural
from wellpowered.core.plotting import BLACK, BLUE, GREEN, GREY, MARKERS, ORANGE, PURPLE, RED, SKY, panel, plot, shorten
from wellpowered.migration.plots.axes import WIDEST
from wellpowered.migration.posterior.levels import repeat_levels, treatment_levels
from wellpowered.migration.posterior.wording import is_adjusted, level_names, measure_label, p_text, treatment_names
from wellpowered.migration.repeats.families import FAMILIES
from wellpowered.migration.result import Fit
from wellpowered.migration.table.treatments import Treatment, find_treatment

#: Inches: 89 and 183 mm.
COLUMN, PAGE = 3.5, 7.2
MOST_IN_COLUMN = 4
MOST_CONDITIONS = 24
MOST_WITH_P = 9
MOST_CELLS = 1500  # drawn for each condition
MOST_SPACED = 300
MOST_IN_LEGEND = 12
#: With so many cells that a few wild ones would flatten the rest, the axis may leave out this share at each end.
OFF_AXIS, CROWDED = 0.002, 2000
CLOUD, BESIDE = 0.27, 0.39  # the half-width of a cloud of cells, and where its estimate stands
REPEAT_COLOURS = (BLUE, ORANGE, GREEN, PURPLE, SKY, RED, "#6B4C9A", "#8C6D31", "#B5BD00", "#666666")


@plot
def superplot(fit: Fit, treatments: Sequence[Treatment] | None = None, *, ax: Axes | None = None) -> Figure:
    """Cells coloured by repeat, the repeats' means joined, and in black the model's estimate with its interval.

    The interval is that of the comparison with the control. The figure is one journal column wide (89 mm) for up to
    four conditions, and two for more. It has the control and `treatments`, by default the 23 clearest.
    """
    rows = _conditions(fit, treatments)
    figure, ax = panel(ax, (COLUMN if rows.size <= MOST_IN_COLUMN else PAGE, 3.0 if rows.size <= MOST_WITH_P else 3.8))
    places = pd.Series(np.arange(rows.size), fit.treatments["treatment"].iloc[rows])
    values = _draw_cells(ax, fit, places)
    means = _draw_repeats(ax, fit, places, _blocks(fit, rows))
    estimates = _draw_estimates(ax, fit, rows)
    _set_range(ax, fit, values, np.r_[means, estimates])
    _label_conditions(ax, fit, rows)
    ax.set_xlim(-0.5, rows.size - 0.4)
    ax.set_ylabel(shorten(measure_label(fit), 48), fontsize=8)
    ax.tick_params(labelsize=7)
    return figure


def _conditions(fit: Fit, treatments: Sequence[Treatment] | None) -> np.ndarray:
    """Rows of `fit.treatments`, the control first. In a factorial design the first factor changes fastest."""
    if treatments is None:
        rows = fit.clearest(MOST_CONDITIONS - 1).index.to_numpy() + 1
    else:
        wanted = [treatments] if isinstance(treatments, str | Mapping) else treatments
        rows = [row for each in wanted for row in find_treatment(each, fit.treatments, fit.factors)]
    rows = pd.unique(np.array([0, *rows]))
    if fit.factors.shape[1] == 1:
        return rows
    return rows[np.lexsort([pd.factorize(levels)[0][rows] for _, levels in fit.factors.items()])]


def _blocks(fit: Fit, rows: np.ndarray) -> np.ndarray:
    """Conditions in one block have their repeats joined: all of a few, or else those of one compound or level."""
    if fit.factors.shape[1] > 1:
        return pd.factorize(fit.factors.iloc[rows, -1])[0]
    compounds = fit.treatments["compound"].to_numpy()[rows]
    return np.cumsum(np.r_[False, compounds[1:] != compounds[:-1]]) * (rows.size > MOST_WITH_P)


def _colours(repeats: np.ndarray) -> np.ndarray:
    return to_rgba_array(REPEAT_COLOURS)[repeats % len(REPEAT_COLOURS)]


def _draw_cells(ax: Axes, fit: Fit, places: pd.Series) -> np.ndarray:
    """Each condition's cells, spread as wide as they are dense. Returns all their values."""
    well, values = fit.cells["well"].to_numpy(), fit.cells["v"].to_numpy()
    place = fit.wells["treatment"].map(places).to_numpy()[well]
    repeat = pd.Index(fit.plate_names()).get_indexer(fit.wells["plate"])[well]
    rng = np.random.default_rng(0)
    for x in places:
        chosen = rng.permutation(np.flatnonzero(place == x))[:MOST_CELLS]  # No repeat is drawn on top of the others.
        y = values[chosen]
        bandwidth = y.std() * y.size**-0.2 or 1.0
        grid = np.quantile(y, np.linspace(0, 1, 100))
        density = np.interp(y, grid, np.exp(-0.5 * ((grid[:, None] - y) / bandwidth) ** 2).sum(axis=1))
        # Steps of the golden ratio keep neighbours in value apart, but among many cells they make stripes.
        across = 2 * (np.argsort(np.argsort(y)) * (np.sqrt(5) - 1) / 2 % 1) - 1
        across = across if y.size <= MOST_SPACED else rng.uniform(-1, 1, y.size)
        size = np.clip(4500 / y.size / len(places), 1.2, 9)
        style = {"lw": 0, "alpha": 0.45, "rasterized": y.size * len(places) > CROWDED}
        ax.scatter(x + CLOUD * across * density / density.max(), y, size, _colours(repeat[chosen]), **style)
    return values[~np.isnan(place)]


def _draw_repeats(ax: Axes, fit: Fit, places: pd.Series, blocks: np.ndarray) -> np.ndarray:
    """Each repeat's means, joined within blocks. Returns them all."""
    plates = fit.plate_names()
    levels = repeat_levels(fit).pivot(index="plate", columns="treatment", values="level")
    means = FAMILIES[fit.family].mean(levels.reindex(index=plates, columns=places.index).to_numpy())
    if "plate" not in fit.columns:
        return means.ravel()
    size = 6.5 if len(places) <= MOST_IN_COLUMN else 5 if len(places) <= MOST_WITH_P else 3.5
    shifts = np.linspace(-1, 1, len(plates) + 2)[1:-1] * min(0.06 * len(plates), CLOUD)
    handles = []
    for repeat, (y, colour) in enumerate(zip(means, _colours(np.arange(len(plates))), strict=True)):
        x = places.to_numpy() + shifts[repeat]
        for block in np.unique(blocks):
            joined = (blocks == block) & ~np.isnan(y)
            ax.plot(x[joined], y[joined], color=colour, lw=0.8, zorder=2)
        marker = MARKERS[repeat % len(MARKERS)]
        handles += ax.plot(x, y, marker, color=colour, ms=size, mec=BLACK, mew=0.6, zorder=3)
    if len(plates) <= MOST_IN_LEGEND:
        title, names = shorten(fit.columns["plate"], 14), [shorten(name, 12) for name in plates]
        layout = {"handletextpad": 0.1, "borderaxespad": 0, "borderpad": 0.2, "fontsize": 7, "title_fontsize": 7}
        ax.legend(handles, names, title=title, loc="upper left", bbox_to_anchor=(1, 1), **layout)
    return means.ravel()


def _draw_estimates(ax: Axes, fit: Fit, rows: np.ndarray) -> np.ndarray:
    """The control's level moved by each effect and its interval, or plain means where nothing was repeated."""
    x = np.arange(rows.size)
    if not fit.is_repeated:
        means = fit.treatments["mean"].to_numpy()[rows]
        ax.hlines(means, x - CLOUD, x + CLOUD, color=BLACK, lw=1.3, zorder=4)
        ax.set_title("Not repeated: no test", fontsize=7)
        return means
    control, effects = treatment_levels(fit)[0], fit.effects.iloc[rows[1:] - 1]
    ends = np.vstack([np.zeros(3), effects[["mean", "lower", "upper"]]]).T
    mean, lower, upper = FAMILIES[fit.family].mean(
        control + (ends if fit.link == "identity" else ends.clip(-WIDEST, WIDEST))
    )
    ax.axhline(mean[0], color=GREY, lw=0.6, ls=(0, (4, 3)), zorder=0)
    ax.vlines(x + BESIDE, lower, upper, color=BLACK, lw=1.1, zorder=4)
    ax.plot(x + BESIDE, mean, "_", color=BLACK, ms=7 if rows.size <= MOST_WITH_P else 4, mew=1.5, zorder=4)
    if rows.size <= MOST_WITH_P:
        _label_pvalues(ax, fit, effects["padj"])
    return np.r_[mean, lower, upper]


def _label_pvalues(ax: Axes, fit: Fit, pvalues: pd.Series) -> None:
    """Above each condition. Several get one heading, since a reader might take each as against its neighbour."""
    name, texts = "Adjusted P" if is_adjusted(fit.effects) else "P", [p_text(each) for each in pvalues]
    if len(texts) > 1:
        ax.set_title(f"{name} against {shorten(treatment_names(fit)[fit.control], 28)}", fontsize=7, pad=13)
        name = ""
    for place, text in enumerate(texts, 1):
        label = (name + text[1:]).removeprefix(" = ").strip()
        ax.text(place, 1.01, label, transform=ax.get_xaxis_transform(), ha="center", va="bottom", fontsize=7)


def _set_range(ax: Axes, fit: Fit, values: np.ndarray, marks: np.ndarray) -> None:
    """Room for the cells and the marks. An interval far wider than the cells runs off the axis."""
    low, high = values.min(), values.max()
    inner = np.quantile(values, [OFF_AXIS, 1 - OFF_AXIS])
    if values.size > CROWDED and high - low > 1.3 * (inner[1] - inner[0]):
        low, high = inner
    span = high - low or 1.0
    low, high = np.clip([min(low, np.nanmin(marks)), max(high, np.nanmax(marks))], low - span / 2, high + span / 2)
    low, high = 0 if fit.link != "identity" else low - 0.03 * span, high + 0.03 * span
    ax.set_ylim(low, high)
    if hidden := int(np.sum((values < low) | (values > high))):
        note = f"{plural(hidden, 'cell')} beyond the axis"
        ax.text(1, 0.995, note, transform=ax.transAxes, ha="right", va="top", fontsize=6, color="#555555")


def _label_conditions(ax: Axes, fit: Fit, rows: np.ndarray) -> None:
    levels = [[shorten(level, 28) for level in each] for each in level_names(fit).to_numpy()[rows]]
    room = (36 if rows.size <= MOST_IN_COLUMN else 96) // rows.size  # characters
    labels = ["\n".join(fill(level, room, break_long_words=False) for level in each) for each in levels]
    if all(len(line) <= room for label in labels for line in label.splitlines()):
        ax.set_xticks(range(rows.size), labels)
    else:
        labels = [" + ".join(each) for each in levels]
        ax.set_xticks(range(rows.size), labels, rotation=45, ha="right", rotation_mode="anchor")
