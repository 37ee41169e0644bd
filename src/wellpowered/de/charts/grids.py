"""Clustered heat maps: of the distances between samples, and of genes under the columns of the sample sheet."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from wellpowered.core.errors import WellpoweredError, check_count, check_limit, not_found
from wellpowered.core.plotting import COLOURS, DIVERGING, GREY, SCALES, SEQUENTIAL, shorten
from wellpowered.data.labels import require_name
from wellpowered.data.names import as_list
from wellpowered.data.tables import TableLike
from wellpowered.de.charts.contrasts import Tables, by_contrast, gene_labels
from wellpowered.de.charts.marks import Grid, Key, Strip
from wellpowered.de.charts.sheet import Column, overview_values, sheet_columns
from wellpowered.de.result import Fit
from wellpowered.stats.least_squares import centred, squares
from wellpowered.stats.pca import gram

MOST_GENES, MOST_GENES_NAMED, MOST_SAMPLES_NAMED = 2_000, 100, 60
MOST_COLUMNS, MOST_LEVELS = 5, 12
#: The colours end at this many standard deviations from a gene's mean.
EDGE = 2.5
#: In inches: a strip, and all else that stands above and below the genes.
STRIP_HEIGHT, FRAME_HEIGHT = 0.17, 1.8
#: The package's own colours, then those of matplotlib's tab20b.
PALETTE = np.array([
    *COLOURS, "#393b79", "#bd9e39", "#ce6dbd", "#cedb9c", "#7b4173", "#8ca252", "#d6616b", "#9c9ede", "#843c39",
    "#5254a3", "#e7ba52", "#de9ed6", "#8c6d31", "#a55194", "#b5cf6b", "#e7969c", "#637939", "#ad494a", "#6b6ecf",
    "#e7cb94",
])  # fmt: skip


def distances(fit: Fit, values: TableLike | None = None) -> Grid:
    products = gram(centred(overview_values(fit, values).to_numpy(np.float64)))
    apart = np.sqrt((np.diag(products)[:, None] + np.diag(products) - 2 * products).clip(0))
    pairs = apart[np.triu_indices(len(apart), 1)]
    order, _ = _cluster(pairs)
    np.fill_diagonal(apart, np.nan)
    is_named = len(order) <= MOST_SAMPLES_NAMED
    side = 4.0 + 0.07 * len(order) if is_named else 5.5
    names = [shorten(name, 20) for name in fit.samples.index[order]] if is_named else []
    factors = [fit.design.labels(name)[order] for name in fit.design.levels]
    groups = [shorten(", ".join(labels), 28) for labels in zip(*factors, strict=True)]
    return Grid(
        values=apart[np.ix_(order, order)],
        rows=[f"{name} ({group})" for name, group in zip(names, groups, strict=False)] or names,
        columns=names,
        scale=f"{SEQUENTIAL}_r",
        limits=(pairs.min(), max(pairs.max(), 1.001 * pairs.min(), 1e-3)),
        measure="distance",
        size=(side + 1.5 + is_named, side),
        footer="" if is_named else f"{len(order):,} samples",
    )


def heat_map(
    fit: Fit,
    tables: Tables | None,
    top: int = 40,
    genes: Iterable[str] | None = None,
    columns: Iterable[str] | str | None = None,
    values: TableLike | None = None,
    cluster_samples: bool = True,
) -> Grid:
    table, named = overview_values(fit, values), {} if tables is None else by_contrast(tables)
    symbols = gene_labels(named, table.index)
    if fit.symbols is not None:
        own = pd.Series(fit.symbols, fit.gene_names).reindex(table.index).fillna("")
        symbols = symbols.where(symbols != "", own)
    rows = _clearest(table, named, check_count("top", top)) if genes is None else _find(as_list(genes), symbols)
    if not len(rows):
        raise WellpoweredError("There is no gene to show. Give genes, or a table in which some were tested.")
    check_limit("Genes in a heat map", len(rows), MOST_GENES)
    scores = centred(table.to_numpy(np.float64)[rows])
    scores /= np.maximum(scores.std(axis=1, ddof=1, keepdims=True), 1e-9)
    shown = _columns(fit, columns)
    down, gene_tree = _cluster(scores)
    if cluster_samples:
        along, sample_tree = _cluster(scores.T)
    else:
        along = np.lexsort([np.arange(scores.shape[1]), *(each.values for each in shown[::-1])])
        sample_tree = gene_tree[:0]
    is_named = len(rows) <= MOST_GENES_NAMED
    height = max(0.125 * len(rows), 2.5) if is_named else 7.0
    strips, keys = _strips(shown, along)
    return Grid(
        values=scores[np.ix_(down, along)],
        rows=[shorten(symbols.iloc[row] or table.index[row], 20) for row in rows[down]] if is_named else [],
        columns=[shorten(name, 20) for name in table.columns[along]] if len(along) <= MOST_SAMPLES_NAMED else [],
        scale=DIVERGING,
        limits=(-EDGE, EDGE),
        measure="standard deviations from the gene's mean",
        size=(9.0, height + STRIP_HEIGHT * len(shown) + FRAME_HEIGHT),
        row_tree=gene_tree,
        column_tree=sample_tree,
        strips=strips,
        keys=keys,
    )


def _clearest(table: pd.DataFrame, tables: dict[str, pd.DataFrame], top: int) -> np.ndarray:
    if not tables:
        return np.argsort(-squares(centred(table.to_numpy(np.float64))), kind="stable")[:top]
    ranks = pd.DataFrame({name: each["pvalue"].rank(method="first") for name, each in tables.items()})
    best = ranks.reindex(table.index).min(axis=1).to_numpy()
    return np.argsort(best, kind="stable")[: min(top, np.isfinite(best).sum())]


def _find(genes: list[str], symbols: pd.Series) -> np.ndarray:
    rows = {name: row for names in (symbols, symbols.index) for row, name in enumerate(map(str, names)) if name}
    for gene in genes:
        if str(gene) not in rows:
            raise not_found("gene", gene, rows)
    return pd.unique(np.array([rows[str(gene)] for gene in genes], int))


def _columns(fit: Fit, names: Iterable[str] | str | None) -> list[Column]:
    known = sheet_columns(fit)
    if names is not None:
        return [known[require_name(name, known, "column in the sample sheet")] for name in as_list(names)]
    most = min(MOST_LEVELS, len(fit.samples) - 1)
    return [each for each in known.values() if len(each.levels) != 1 and len(each.levels) <= most][:MOST_COLUMNS]


def _cluster(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The order of the rows by average linkage, and the forks of their tree. A vector holds their distances instead."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    if rows.ndim == 2 and len(rows) < 2:
        return np.arange(len(rows)), np.empty((0, 4, 2))
    tree = linkage(rows, "average")
    order = leaves_list(tree)
    places, heights, forks = list(np.argsort(order)), [0.0] * len(order), []
    for one, other, height in zip(tree[:, 0].astype(int), tree[:, 1].astype(int), tree[:, 2], strict=True):
        left, right = places[one], places[other]
        forks.append([(left, heights[one]), (left, height), (right, height), (right, heights[other])])
        places.append((left + right) / 2)
        heights.append(height)
    return order, np.array(forks)


def _strips(columns: list[Column], order: np.ndarray) -> tuple[list[Strip], list[Key]]:
    """A strip for each column. Colours run on from one column to the next, so that they seldom repeat."""
    strips, keys, used = [], [], 0
    for name, values, levels in columns:
        keys.append(Key(shorten(name, 20)))
        if levels:
            colours = PALETTE[(used + np.arange(len(levels))) % len(PALETTE)]
            strips.append(Strip(shorten(name, 20), colours[values[order]].tolist()))
            named = zip(levels[:MOST_LEVELS], colours.tolist(), strict=False)
            keys += [Key(shorten(level, 18), colour, "s") for level, colour in named]
            keys += [Key(f"and {len(levels) - MOST_LEVELS} more")] * (len(levels) > MOST_LEVELS)
            used += len(levels)
        else:
            low, high = np.nanmin(values), np.nanmax(values)
            strips.append(Strip(shorten(name, 20), [_shade((value - low) / (high - low)) for value in values[order]]))
            keys += [Key(f"{low:.3g}", _shade(0), "s"), Key(f"{high:.3g}", _shade(1), "s")]
    return strips, keys


def _shade(fraction: float) -> str:
    if np.isnan(fraction):
        return GREY
    channels = zip(*(bytes.fromhex(colour[1:]) for colour in SCALES[SEQUENTIAL]), strict=True)
    return "#" + bytes(round(np.interp(fraction, np.linspace(0, 1, len(each)), each)) for each in channels).hex()
