"""Rows whose p-values mislead. `columns` is (column, row), with the rows of each group together."""

import numpy as np

from wellpowered.markers.kernels.fields import FOLD, FRACTION_IN, FRACTION_OUT, PADJ, PVALUE, STAT

LARGEST_CALLED, BEYOND_DOUBT = 0.1, 6.0
#: Fewer genes do not show how deep cells are.
FEWEST_GENES = 200
#: Depths are uneven where the log ratio of genes detected a cell passes this, over the root of the number of cells.
UNEVEN = 1.2
#: Reads grow as about this power of the genes that they show.
READS_BY_GENES = 1.3
#: The values of a gene, in the cells that have it, are taken to have this squared coefficient of variation.
SCATTER = 1.0
#: A fold change speaks for itself from so many standard errors on, which chance seldom gives in thousands of genes.
CLEAR_CHANGE = 4.0
#: Unless a gene is seen in this share of one side, its fractions must pass what depth gives by so many too.
COMMON, CLEAR_EXCESS = 0.7, 3.5


def from_depth(columns: np.ndarray, sizes: np.ndarray, others: np.ndarray, genes: int) -> np.ndarray:
    """The calls that depth alone may have made.

    Deeper cells have fewer zeros, so they rank higher in nearly every weak gene even after normalising. The ratio of
    means has no such bias. So where a group is deeper or shallower than the others, that must back a call.
    """
    inside, outside = (columns[each].reshape(-1, genes).sum(axis=1) + 1 for each in (FRACTION_IN, FRACTION_OUT))
    is_uneven = np.abs(np.log(inside / outside)) > UNEVEN * np.sqrt(1 / sizes + 1 / others)
    if genes < FEWEST_GENES or not is_uneven.any():
        return np.empty(0, np.intp)
    rows = np.flatnonzero(columns[PADJ] < LARGEST_CALLED)
    rows = rows[is_uneven[rows // genes]]
    group, fractions = rows // genes, columns[np.ix_([FRACTION_IN, FRACTION_OUT], rows)]
    cells, depths = np.array([sizes, others])[:, group], np.array([inside, outside])[:, group] ** READS_BY_GENES
    depths *= cells.sum(axis=0) / (cells * depths).sum(axis=0)
    shares = cells / cells.sum(axis=0)
    # The fraction of each side that would show the gene, if only their depths differed.
    expected = 1 - (1 - (shares * fractions).sum(axis=0)).clip(0) ** depths
    ratio, reads, sign = np.exp2(columns[FOLD, rows]), shares * depths, np.sign(columns[STAT, rows])
    change = (ratio - 1) / (ratio * reads[0] + reads[1])  # The difference of the means, over that of all the reads.
    by_means = sign * change > CLEAR_CHANGE * np.sqrt((((1 + SCATTER) / expected - 1) / cells).sum(axis=0))
    # A few cells with bursts can make the mean of a gene that most cells lack, so its fractions must agree.
    excess = sign * np.subtract(*(fractions - expected))
    by_fractions = excess > CLEAR_EXCESS * np.sqrt((expected * (1 - expected) / cells).sum(axis=0))
    return _with_their_wake(columns, rows, ~(by_means & (by_fractions | (fractions.max(axis=0) > COMMON))), genes)


def from_few_cells(columns: np.ndarray, sizes: np.ndarray, others: np.ndarray, genes: int) -> np.ndarray:
    """The rows whose Student p-value could be wrong by a factor of ten, and the calls that such rows have caused.

    A side with k detected cells understates its variance by about 1 + |t| / sqrt(k) when it lacks cells by chance.
    """
    rows = np.flatnonzero(columns[PVALUE] < LARGEST_CALLED)
    group, squared = rows // genes, columns[STAT, rows] ** 2
    inside, outside = columns[FRACTION_IN, rows], columns[FRACTION_OUT, rows]
    fewest = np.minimum(inside * sizes[group], outside * others[group])
    with np.errstate(divide="ignore", invalid="ignore"):
        cautious = np.nan_to_num(squared / (1 + np.sqrt(squared / fewest)))
    is_wrong = (cautious < BEYOND_DOUBT**2) & (squared - cautious > 2 * np.log(10))
    return _with_their_wake(columns, rows, is_wrong, genes)


def _with_their_wake(columns: np.ndarray, rows: np.ndarray, is_wrong: np.ndarray, genes: int) -> np.ndarray:
    """An adjusted p-value falls with the number of smaller ones in its group, of which wrong ones should not count."""
    group = rows // genes
    calls = np.flatnonzero(columns[PADJ, rows] < LARGEST_CALLED)
    calls = calls[np.lexsort((columns[PVALUE, rows[calls]], group[calls]))]
    starts = np.searchsorted(group[calls], group[calls])
    sound = np.append(0, np.cumsum(~is_wrong[calls]))
    inflation = (np.arange(calls.size) + 1 - starts) / np.maximum(sound[1:] - sound[starts], 1)
    is_wrong[calls] |= (inflation > 1.25) & (inflation * columns[PADJ, rows[calls]] > LARGEST_CALLED / 10)
    return rows[is_wrong]
