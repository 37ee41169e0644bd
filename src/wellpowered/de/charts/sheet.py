"""What figures of samples share: the sheet's columns as colours need them, and the samples' principal components."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from wellpowered.core.errors import WellpoweredError
from wellpowered.data.labels import Labels, as_text, encode, natural_key, require_name
from wellpowered.data.tables import TableLike, named_rows
from wellpowered.de.engines.tested import LOG2
from wellpowered.de.result import Fit, check_fit
from wellpowered.stats.least_squares import centred, squares
from wellpowered.stats.pca import components

#: A column of numbers with more values than this is a scale, unless the design has it as a factor.
MOST_NUMBERED_GROUPS = 8
BLANK = "(blank)"
#: With a smaller one, the scale would be a square root, and the strongest genes would decide every distance.
SMALLEST_DISPERSION = 0.02


class Column(NamedTuple):
    name: str
    #: Each sample's index into `levels`; or, where there are none, its number.
    values: np.ndarray
    levels: tuple[str, ...] = ()


def overview_values(fit: Fit, values: TableLike | None = None) -> pd.DataFrame:
    """Genes by the fit's samples: the given values, or else counts on a log2-like scale of even variance."""
    check_fit(fit)
    if values is None:
        dispersion = max(float(np.median(fit.fit_means().trend)), SMALLEST_DISPERSION)
        stabilised = np.arcsinh(np.sqrt(fit.values * (dispersion / fit.factors))) * (2 / LOG2)
        return pd.DataFrame(stabilised, fit.gene_names, fit.samples.index, copy=False)
    table = named_rows(values, "values")
    if not fit.samples.index.isin(table.columns).all():
        raise WellpoweredError("values must be a table of genes by the fit's samples, as wp.de.vst(fit) is.")
    return table[fit.samples.index]


def coded(fit: Fit, name: str | None) -> Labels:
    """A column of the sheet, coded. A blank is a level of its own."""
    design = fit.design
    if name is None:
        return Labels(np.zeros(len(fit.samples), int), ["all"], [])
    if name in design.levels:
        return Labels(design.values[name], list(design.levels[name]), [])
    codes, levels, _ = encode(fit.samples[require_name(name, fit.samples.columns, "column in the sample sheet")], name)
    return Labels(np.where(codes < 0, len(levels), codes), levels + [BLANK] * bool((codes < 0).any()), [])


def last_factor(fit: Fit, but: str | None = None, most: float = np.inf) -> str | None:
    names = [name for name, levels in fit.design.levels.items() if name != but and len(levels) <= most]
    return names[-1] if names else None


def read_column(column: pd.Series) -> Column:
    if column.dtype.kind in "iuf" and column.nunique() > MOST_NUMBERED_GROUPS:
        numbers = column.to_numpy(np.float64, na_value=np.nan)
        return Column(str(column.name), np.where(np.isfinite(numbers), numbers, np.nan))
    labels = [as_text(value) or BLANK for value in column]
    levels = sorted(set(labels), key=lambda label: (label == BLANK, natural_key(label)))
    return Column(str(column.name), pd.Index(levels).get_indexer(pd.Index(labels)), tuple(levels))


def sheet_columns(fit: Fit) -> dict[str, Column]:
    """Every column of the sheet. The design's factors come first, with its order of levels."""
    design = fit.design
    factors = {name: Column(name, design.values[name], levels) for name, levels in design.levels.items()}
    return factors | {str(name): read_column(each) for name, each in fit.samples.items() if name not in factors}


def crossed_columns(fit: Fit) -> dict[str, Column]:
    """For each factor that interacts with others, the combinations of their levels."""
    design, crossed = fit.design, {}
    terms = [{name for name, _ in product if name in design.levels} for product in design.products]
    for factor in design.levels:
        partners = [name for name in design.levels if name != factor and any({name, factor} <= term for term in terms)]
        if partners:
            names = [*partners, factor]  # The factor's own levels stand side by side.
            cells, codes = np.unique([design.values[name] for name in names], axis=1, return_inverse=True)
            levels = (
                ", ".join(design.levels[name][code] for name, code in zip(names, cell, strict=True)) for cell in cells.T
            )
            crossed[factor] = Column(" and ".join(names), codes.ravel(), tuple(levels))
    return crossed


def sample_scores(fit: Fit, values: TableLike | None, count: int, top: int = 500) -> tuple[np.ndarray, np.ndarray]:
    """Samples by components of the `top` most variable genes, and each component's share of their variance."""
    genes = centred(overview_values(fit, values).to_numpy(np.float64))
    chosen = genes[np.argsort(-squares(genes))[:top]]
    scores = components(chosen, min(count, chosen.shape[1] - 1)).scores
    scores = np.pad(scores, [(0, 0), (0, max(2 - scores.shape[1], 0))])
    return scores, squares(scores.T) / max(squares(chosen).sum(), 1e-300)
