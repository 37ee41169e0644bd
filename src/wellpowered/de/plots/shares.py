"""The shares of cell types, sample by sample."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from wellpowered.core.errors import WellpoweredError, check_count
from wellpowered.core.plotting import BLACK, COLOURS, panels, plot, shorten
from wellpowered.core.results import settings_of
from wellpowered.data.labels import require_name

GOLDEN_STEP = 0.618034


@plot
def proportions(table: pd.DataFrame, by: str | None = None, *, most: int = 12) -> Figure:
    """From `wp.de.proportions`: a panel for each of the `most` types with the smallest p-values, and a point a sample.

    `by` is a variable of the design; by default that of the contrast. Bars are means, and called types are in bold.
    """
    about = settings_of(table, "shares", "Give the table of wp.de.proportions as it was returned.")
    if not about["sheet"]:
        raise WellpoweredError(f"The design {about['design']!r} has no variable to plot the shares by.")
    usual = about["comparison"].partition(": ")[0]
    by = by or (usual if usual in about["sheet"] else list(about["sheet"])[-1])
    by = require_name(by, about["sheet"], "variable of the design")
    shares, variable = pd.DataFrame(**about["shares"]), about["sheet"][by]
    shown = table.sort_values("pvalue", kind="stable").head(check_count("most", most, high=100))
    figure, axes = panels(len(shown), size=(2.2, 2.0))
    for ax, (name, row) in zip(axes, shown.iterrows(), strict=True):
        _points(ax, np.array(variable["values"]), variable["levels"], shares.loc[str(name)].to_numpy())
        verdict = f"padj {row['padj']:.2g}" if row["status"] == "ok" else row["status"]
        verdict += f"\nfollows {shorten(row['follows'], 10)}" if row["follows"] else ""
        weight = "bold" if row["padj"] < about["alpha"] else "normal"
        ax.set_title(f"{shorten(name, 24)}\n{verdict}", fontsize=8, fontweight=weight)
        ax.set_ylim(bottom=0)
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    figure.supxlabel(shorten(by), fontsize=9)
    figure.supylabel("share of a sample's cells", fontsize=9)
    return figure


def _points(ax: Axes, x: np.ndarray, levels: list[str], shares: np.ndarray) -> None:
    if not levels:
        ax.scatter(x, shares, s=14, alpha=0.8, clip_on=False)
        return
    spread = 0.4 * (np.arange(len(x)) * GOLDEN_STEP % 1 - 0.5)
    ax.scatter(x + spread, shares, c=np.array(COLOURS)[x % len(COLOURS)].tolist(), s=14, alpha=0.8, clip_on=False)
    places = np.arange(len(levels))
    ax.hlines(np.bincount(x, shares) / np.bincount(x), places - 0.3, places + 0.3, color=BLACK, linewidth=1)
    names = [shorten(level, 14) for level in levels]
    ax.set_xticks(places, names, rotation=90 * (sum(map(len, names)) > 18))
    ax.set_xlim(-0.6, len(levels) - 0.4)
