"""Checked counts with their design and size factors, as the fits, the check and `learn` all need them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from wellpowered.core.errors import WellpoweredError
from wellpowered.core.threads import serial_blas
from wellpowered.counts.normalise import SizeFactors, normalise
from wellpowered.data.counts import Counts, check_counts
from wellpowered.data.design import Design, build_design
from wellpowered.data.matrix.containers import Container
from wellpowered.data.tables import TableLike
from wellpowered.stats.genewise import over_genes


@dataclass(frozen=True)
class Replicates:
    data: Counts
    #: Whole counts of the genes that have any, and which those are.
    counts: np.ndarray
    expressed: np.ndarray
    formula: str
    matrix: np.ndarray
    size_factors: np.ndarray
    notes: list[str]

    @property
    def offsets(self) -> np.ndarray:
        return np.log(self.size_factors)

    @property
    def df(self) -> int:
        return self.matrix.shape[0] - self.matrix.shape[1]

    def by_gene(self, work: Callable[[np.ndarray], Sequence[np.ndarray]], threads: int | None) -> list[np.ndarray]:
        with serial_blas():
            return over_genes(lambda rows: work(self.counts[rows]), self.counts.shape, threads)

    def table(self, columns: dict[str, np.ndarray]) -> pd.DataFrame:
        """A row for every gene, with missing values and a status for those without counts or a dispersion."""
        table = pd.DataFrame(columns, index=np.flatnonzero(self.expressed)).reindex(range(len(self.expressed)))
        status = np.where(table["dispersion"].isna(), "too few counts for a dispersion", "ok")
        table["status"] = np.where(self.expressed, status, "all zero")
        return table.set_axis(self.data.genes.rename("gene"))


def read_replicates(
    counts: Container,
    samples: TableLike | None,
    design: str | Design | None,
    size_factors: SizeFactors | None,
    layer: str | None,
) -> Replicates:
    data = check_counts(counts, samples, layer=layer, allow_empty_samples=True)
    if len(data.samples) < 2:
        raise WellpoweredError("There is one sample, and variation needs replicates. Are the genes in rows?")
    if isinstance(design, str) and data.sheet.shape[1] == 0:
        raise WellpoweredError(f"The design {design!r} needs a sample sheet. Give one, or leave the design out.")
    notes = list(data.notes)
    if design is None:
        notes.append(f"No design was given, so all {len(data.samples):,} samples count as replicates of one group.")
    if data.corrected:
        notes.append(f"These counts were corrected by {data.corrected}, which changes their variation.")
    values, factors, _, said = normalise(data, "auto" if size_factors is None else size_factors)
    if factors.ndim > 1:
        raise WellpoweredError("Here each sample takes one size factor, not one for each gene. Give a Series.")
    expressed = np.asarray(values.any(axis=1))
    built = design if isinstance(design, Design) else build_design(data.sheet, "~ 1" if design is None else design)
    if len(built.matrix) != len(data.samples):
        raise WellpoweredError(f"The design has {len(built.matrix)} rows, and the counts {len(data.samples)} samples.")
    values = values if expressed.all() else values[expressed]
    return Replicates(data, values, expressed, built.formula, built.matrix, factors, [*notes, *said, *built.notes])
