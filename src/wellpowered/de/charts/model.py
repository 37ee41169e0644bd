"""Charts that show whether the model suits the counts."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from wellpowered.core.plotting import BLUE, GREY, ORANGE, RED, shorten
from wellpowered.de.charts.marks import Axis, Chart, Key, Marks, Panels
from wellpowered.de.result import Fit, check_fit

BINS = 40
TREND_POINTS = 1000


def dispersions(fit: Fit, test: str) -> Chart:
    check_fit(fit)
    genes = fit.dispersions(test).dropna(subset="dispersion").sort_values("baseMean")
    mean, trend, final = (genes[name].to_numpy() for name in ("baseMean", "dispFit", "dispersion"))
    lowest, is_outlier = genes["dispFit"].min() / 100, genes["dispOutlier"].to_numpy(bool)
    marks = [
        Marks("dots", mean, genes["dispGeneEst"].to_numpy().clip(lowest), GREY, 1.75, opacity=0.6),
        Marks("dots", mean, final.clip(lowest), BLUE, 1.75, opacity=0.6),
    ]
    keys = [Key("gene-wise", GREY), Key("final", BLUE)]
    if is_outlier.any():
        marks.append(Marks("dots", mean[is_outlier], final[is_outlier], ORANGE, 4.0, hollow=True, opacity=0.6))
        keys.append(Key("outlier, not shrunk", ORANGE, hollow=True))
    along = np.unique(np.searchsorted(mean, np.geomspace(mean[0], mean[-1], TREND_POINTS)).clip(max=len(mean) - 1))
    marks.append(Marks("line", mean[along], trend[along], RED))
    across, up = Axis("mean normalised count", log=True), Axis("dispersion", log=True)
    return Chart(across, up, marks, keys=[*keys, Key("trend", RED, "_")])


def pvalues(table: pd.DataFrame) -> Chart:
    values, middles = table["pvalue"].dropna(), (np.arange(BINS) + 0.5) / BINS
    kept = table["padj"][table["pvalue"].notna()].notna()
    every, adjusted = (np.histogram(each, BINS, (0, 1))[0] for each in (values, values[kept]))
    marks, keys = [Marks("bars", middles, adjusted, BLUE)], [Key("tested", BLUE, "s")]
    if not kept.all():
        marks.insert(0, Marks("bars", middles, every, GREY))
        keys.append(Key("filtered out for a low mean", GREY, "s"))
    across, up = Axis("p-value", limits=(0, 1)), Axis("genes", limits=(0, 1.05 * max(every.max(), 1)))
    return Chart(across, up, marks, (6.0, 3.2), keys)


def pvalues_by_contrast(tables: Mapping[str, pd.DataFrame]) -> Panels:
    charts = [pvalues(table)._replace(size=(3.1, 2.2), title=shorten(name, 46)) for name, table in tables.items()]
    return Panels([charts[0], *(chart._replace(keys=()) for chart in charts[1:])])
