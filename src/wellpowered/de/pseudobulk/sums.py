"""Sum single cells into a sample per donor and cell type, so that donors are the replicates."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from wellpowered.core.errors import WellpoweredError, check_count, check_limit, plural
from wellpowered.core.results import Result
from wellpowered.core.threads import resolve_threads
from wellpowered.data.matrix.containers import CORRECTED, Container, open_cells
from wellpowered.data.matrix.labelled import Labelled
from wellpowered.data.names import as_list
from wellpowered.de.exclusion import find_excluded

ALL_CELLS = "all"
MOST_SUMS = 500_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Pseudobulk(Result, kind="de.Pseudobulk"):
    #: The cells in each sum: a row a sample, a column a group.
    cells: pd.DataFrame
    #: For each group, genes by the samples that have enough of its cells.
    counts: dict[str, pd.DataFrame]
    #: The columns of `obs` that have one value in each sample.
    samples: pd.DataFrame
    min_cells: int
    #: Each gene's symbol, if the input had them.
    symbols: np.ndarray | None = None
    #: Each gene's id, if the input had them beside names that are symbols, as 10x data do.
    ids: np.ndarray | None = None

    @property
    def gene_names(self) -> pd.Index:
        return next(iter(self.counts.values())).index

    def without(self, samples: Iterable[str] | str) -> "Pseudobulk":
        """The sums of all other samples, with a note that names these."""
        names, notes = find_excluded(samples, self.cells.index)
        if not names:
            return self
        cells, sheet = self.cells.drop(index=names), self.samples.drop(index=names)
        if not (cells >= self.min_cells).any(axis=None):
            raise WellpoweredError(f"No other sample has {self.min_cells:,} cells of any group. Lower min_cells.")
        counts = {group: each.drop(columns=names, errors="ignore") for group, each in self.counts.items()}
        return replace(self, cells=cells, counts=counts, samples=sheet, notes=(*self.notes, *notes))

    def headline(self) -> str:
        used = self.cells.to_numpy()[self.cells.to_numpy() >= self.min_cells]
        return (
            f"Summed {plural(int(used.sum()), 'cell')} by {plural(len(self.cells), 'sample')} and"
            f" {plural(self.cells.shape[1], 'group')}, with {used.min():,} to {used.max():,} cells in a sum."
        )


def pseudobulk(
    adata: Container,
    sample: str | Sequence[str],
    groupby: str | None = None,
    *,
    layer: str | None = None,
    min_cells: int = 10,
    threads: int | None = None,
) -> Pseudobulk:
    """Sum raw counts over the cells of each sample and group.

    Parameters
    ----------
    sample
        The column of `obs` that names the biological sample, or several that do so together.
    groupby
        The column with the cell type. Default: all cells are one group, "all".
    layer
        A layer, "X" or "raw". Default: the first of the layer "counts", X and raw that holds counts.
    min_cells
        Sums of fewer cells are left out.
    """
    from wellpowered.de.pseudobulk.adding import sum_cells  # It brings Numba, which reports and plots do without.

    min_cells, columns = check_count("min_cells", min_cells), as_list(sample)
    data = open_cells(adata, layer, counts=True, reserved=[*columns, groupby])
    data.refuse_empty()
    notes, genes = list(data.notes), data.features
    sample_of, sample_names = _code(data, columns, notes)
    group_of, group_names = (sample_of * 0, [ALL_CELLS]) if groupby is None else _code(data, [groupby], notes)
    labelled = (sample_of >= 0) & (group_of >= 0)
    if not labelled.all():
        notes.append(f"Left out {plural(int((~labelled).sum()), 'cell')} without a sample or group.")
    check_limit("Samples times groups", len(sample_names) * len(group_names), 1_000_000, "Check the two columns.")
    pair = np.where(labelled, group_of * len(sample_names) + sample_of, -1)
    sizes = np.bincount(pair + 1, minlength=len(sample_names) * len(group_names) + 1)[1:]
    kept = sizes >= min_cells
    if not kept.any():
        raise WellpoweredError(
            f"No sample has {min_cells:,} cells of any group. Check the columns, or lower min_cells."
        )
    if small := int((~kept & (sizes > 0)).sum()):
        notes.append(f"Left out {plural(small, 'sum')} of fewer than {min_cells:,} cells.")
    check_limit("Genes times sums", int(kept.sum()) * len(genes), MOST_SUMS, "Use fewer groups, or raise min_cells.")
    row_of = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)
    sums = sum_cells(data, row_of[pair], int(kept.sum()), resolve_threads(threads))
    index, counts = pd.Index(sample_names, dtype=object, name="sample"), {}
    by_group = kept.reshape(len(group_names), -1)
    for name, has, own in zip(group_names, by_group, np.split(sums, by_group.sum(axis=1).cumsum()[:-1]), strict=True):
        counts[name] = pd.DataFrame(own.T, genes.rename("gene"), index[has], copy=False)
        if data.corrected:
            counts[name].attrs[CORRECTED] = data.corrected
    cells = pd.DataFrame(sizes.reshape(len(group_names), -1).T, index, group_names)
    symbols, ids = (None if each is None else each.to_numpy(object) for each in (data.symbols, data.ids))
    return Pseudobulk(
        cells, counts, _sheet(data.obs, sample_of, index), min_cells, symbols, ids, notes=tuple(notes)
    ).warned()


def _code(data: Labelled, names: list[str], notes: list[str]) -> tuple[np.ndarray, list[str]]:
    """A code for each cell's combination of labels, or -1 where one is blank, and the combinations' names."""
    if not names:
        raise WellpoweredError("Name the column of obs that says which sample each cell is from.")
    codes, titles = np.zeros(len(data.cells), np.int64), [""]
    for place, name in enumerate(names):
        labels = data.labels(name)
        notes += labels.notes
        if len(names) == 1:
            return labels.codes, list(labels.levels)
        size, present = len(labels.levels), (codes >= 0) & (labels.codes >= 0)
        numbered, used = pd.factorize((codes * size + labels.codes)[present], sort=True)
        codes = np.full(len(data.cells), -1)
        codes[present] = numbered
        titles = [f"{titles[each // size]}{'|' * bool(place)}{labels.levels[each % size]}" for each in used]
    return codes, titles


def _sheet(obs: pd.DataFrame, sample_of: np.ndarray, index: pd.Index) -> pd.DataFrame:
    cells = np.flatnonzero(sample_of >= 0)
    example = np.zeros(len(index), np.int64)
    example[sample_of[cells]] = cells
    peers = example[sample_of[cells]]

    def is_constant(column: pd.Series) -> bool:
        if column.dtype.kind in "fiub" and isinstance(column.dtype, np.dtype):
            return np.array_equal(column.to_numpy()[cells], column.to_numpy()[peers], equal_nan=True)
        codes = column.array.codes if isinstance(column.array, pd.Categorical) else pd.factorize(column)[0]
        return np.array_equal(codes[cells], codes[peers])

    constant = np.flatnonzero([is_constant(column) for _, column in obs.items()])
    return obs.take(example).take(constant, axis=1).set_axis(index)
