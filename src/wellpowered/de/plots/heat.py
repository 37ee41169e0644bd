"""A clustered heat map of genes, under the columns of the sample sheet."""

from collections.abc import Iterable

from matplotlib.figure import Figure

from wellpowered.core.plotting import plot
from wellpowered.data.tables import TableLike
from wellpowered.de.charts import grids
from wellpowered.de.charts.contrasts import Tables
from wellpowered.de.plots.drawing import draw_heat_map
from wellpowered.de.result import Fit


@plot
def heatmap(
    fit: Fit,
    tables: Tables | None = None,
    *,
    top: int = 40,
    genes: Iterable[str] | None = None,
    columns: Iterable[str] | str | None = None,
    values: TableLike | None = None,
    cluster_samples: bool = True,
) -> Figure:
    """The `top` genes by p-value, each in standard deviations from its mean, clustered by average linkage.

    Genes chosen for differing will part the groups even where nothing truly differs, so this is no evidence.

    Parameters
    ----------
    tables
        A table of `wp.de.test`, or a dict of them, which take turns to add a gene. Default: the most variable genes.
    genes
        Ids or symbols to show instead.
    columns
        Of the sheet, to show above. Default: the design's, then others with few values.
    cluster_samples
        If false, samples are sorted by those columns.
    """
    return draw_heat_map(grids.heat_map(fit, tables, top, genes, columns, values, cluster_samples))
