"""Check a question about the shares of cell types, and answer it as a table."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from wellpowered.core.checks import Check
from wellpowered.core.errors import WellpoweredError, check_limit, check_number, listing, plural
from wellpowered.core.results import with_checks
from wellpowered.data.contrasts import Comparison, Contrast, Levels
from wellpowered.data.design import Design, build_design
from wellpowered.data.matrix.containers import AnnDataLike
from wellpowered.data.tables import TableLike
from wellpowered.de.pseudobulk.sums import Pseudobulk
from wellpowered.de.questions import ask
from wellpowered.de.shares.intake import Shares, open_shares
from wellpowered.de.shares.odds import forced_changes, least_pvalue, test_shares
from wellpowered.stats.least_squares import varies
from wellpowered.stats.multitest import benjamini_hochberg

MOST_TYPES = 1_000
FEW_CELLS = 50


def proportions(
    data: Pseudobulk | AnnDataLike | TableLike,
    samples: TableLike | None = None,
    design: str = "~ condition",
    contrast: Comparison | None = None,
    *,
    sample: str | Sequence[str] | None = None,
    groupby: str | None = None,
    cells: float | pd.Series | None = None,
    within: Levels = None,
    versus: Levels = None,
    reduced: str | None = None,
    numeric: Iterable[str] | str = (),
    factors: Iterable[str] | str = (),
    reference: Mapping[str, object] | None = None,
    alpha: float = 0.05,
) -> pd.DataFrame:
    """Whether the share of each cell type differs, with samples as replicates: a moderated test of its log odds.

    A row a type: baseMean (its mean share), share and share_reference (the means on each side of the contrast),
    log2FoldChange (of the odds), lfcSE, lower, upper, stat, pvalue, padj, follows (the type whose change explains this
    one's) and status.

    Parameters
    ----------
    data
        The result of `wp.de.pseudobulk`; an AnnData or a table with a row a cell, with `sample` and `groupby`; or a
        table of counts, shares or percentages of types by samples, either way round.
    samples
        A DataFrame indexed by sample name. It adds to what cells say about their samples.
    design, numeric, factors, reference
        As for `wp.de.fit`, with any term such as (1|donor).
    contrast, within, versus, reduced
        As for `wp.de.test`.
    sample, groupby
        The columns of the cells that hold their sample and their type.
    cells
        For shares: the cells in a sample, as one number or a Series. Without it, if a share is 0, the smallest other
        share counts as one cell.
    alpha
        The false discovery rate at which the checks and the plot take a type to differ.
    """
    alpha = check_number("alpha", alpha, 0, 1, strict=True)
    found = open_shares(data, samples, design, sample, groupby, cells)
    check_limit("Cell types", len(found.table), MOST_TYPES, "Check that the labels are those of cell types.")
    layout = build_design(found.sheet, design, numeric=numeric, factors=factors, reference=reference, allow_random=True)
    compared, hypothesis = ask(layout, found.sheet, contrast, within, versus, reduced)
    everything = found.table.to_numpy()
    is_tested = varies(everything)
    if not is_tested.any():
        raise WellpoweredError("Every sample has the same shares. Check that they are not copies of one another.")
    shares, names = everything[is_tested], found.table.index[is_tested]
    answer = test_shares(shares, found.cells, hypothesis)
    pvalue = np.maximum(answer.pvalue, least_pvalue(hypothesis))
    padj, (lower, upper) = benjamini_hochberg(pvalue), answer.effect.interval()
    leader, forced = forced_changes(shares, found.cells, hypothesis, padj < alpha, alpha)
    columns = {
        "log2FoldChange": answer.effect.estimate,
        "lfcSE": answer.effect.standard_error,
        "lower": lower,
        "upper": upper,
        "stat": answer.stat,
        "pvalue": pvalue,
        "padj": padj,
    }
    table = _means(found.table, compared).join(pd.DataFrame(columns, names))
    table["follows"] = np.where(table.index.isin(names[forced]), names[leader], "")
    table["status"] = np.select([is_tested, everything.any(axis=1)], ["ok", "same in all samples"], "no cells")
    table.attrs = {
        "design": layout.formula,
        "comparison": compared.text,
        "levels": compared.levels and list(compared.levels),
        "reduced": reduced,
        "alpha": alpha,
        "shares": found.table.to_dict("split"),
        "sheet": _variables(layout),
    }
    return with_checks(table, _judge(table, found, alpha), [*found.notes, *layout.notes, *compared.notes])


def _means(shares: pd.DataFrame, compared: Contrast) -> pd.DataFrame:
    means = {"baseMean": shares.mean(axis=1)}
    if len(compared.groups) == 2:
        means["share"], means["share_reference"] = (shares.loc[:, side].mean(axis=1) for side in compared.groups)
    return pd.DataFrame(means)


def _variables(design: Design) -> dict[str, dict[str, list]]:
    """What the plot needs of the sheet: each variable's levels, if it has any, and its codes or numbers."""
    return {
        name: {"levels": list(design.levels.get(name, ())), "values": values.tolist()}
        for name, values in design.values.items()
    }


def _judge(table: pd.DataFrame, found: Shares, alpha: float) -> Iterator[Check]:
    forced, called = table["follows"][table["follows"] != ""], int((table["padj"] < alpha).sum())
    if len(forced):
        message = (
            f"Shares add up to one, so a change in {forced.iloc[0]!r} moves all others. Among the cells other than"
            f" {forced.iloc[0]!r}, most of the change in {listing(forced.index)} is gone. Report them as one finding;"
            " only counts per volume or per organ can say which types changed in number."
        )
        yield Check("forced", "warning", message)
    elif called and len(table) == 2:
        yield Check("forced", "note", "With two cell types, a rise in one is a fall in the other. This is one finding.")
    elif called:
        yield Check("forced", "ok", "No type's change accounts for another's.")
    if found.cells is not None:
        message = f"Samples have {found.cells.min():,.0f} to {plural(round(found.cells.max()), 'cell')}."
        if len(few := found.sheet.index[found.cells < FEW_CELLS]):
            message += f" The shares of {listing(few)} rest on under {FEW_CELLS}. See if the answer holds without them."
        yield Check.of("cells", not len(few), message)
