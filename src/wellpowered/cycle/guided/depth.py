"""From counts, normalised values or logs to counts of the cycle's genes, and each cell's depth."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from wellpowered.core.errors import WellpoweredError
from wellpowered.core.random import thin
from wellpowered.core.results import Record
from wellpowered.data.matrix.arrays import Places, load, probe
from wellpowered.data.matrix.labelled import Labelled
from wellpowered.data.matrix.layouts import as_sparse
from wellpowered.data.matrix.scale import LARGEST_LOG

#: Deeper cells are scaled down to this count of a typical steady gene. Counting is no part of their noise.
DEEPEST = 30.0
#: Logs that do not show their base are taken as of base 2 if they pass this, as natural logs of expression seldom do.
LARGEST_NATURAL_LOG = 12.0
#: Such logs are not this many times the typical value that is above 0. Normalised values of few cells can be.
LONG_TAIL = 8.0
#: Genes whose means are this small beside their sds were centred.
CENTRED = 0.25


@dataclass(frozen=True)
class Units(Record, kind="cycle.Units"):
    """What the values are."""

    name: str
    #: The natural log of the base, or 0 if they are not logs.
    log_base: float = 0.0
    #: Whether the values do not show that base.
    guessed: bool = False

    def __str__(self) -> str:
        base = "e" if self.log_base == 1 else f"{np.exp(self.log_base):.3g}"
        return f"logs, {'assumed to be ' * self.guessed}of base {base}" if self.log_base else self.name


class Counted(NamedTuple):
    counts: np.ndarray  # (cell, gene); NaN is missing
    depth: np.ndarray  # the count that a typical steady gene would have; 0 if the cell has no counts
    depth_variance: np.ndarray  # of its log, from counting

    def take(self, rows: Places) -> "Counted":
        return Counted(*(each[rows] for each in self))

    def totals(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By gene, the weighted sums of the counts, and of the depths of the cells in which it is not missing."""
        counts, depths = weights.astype(np.float32) @ self.counts, np.full(self.counts.shape[1], weights @ self.depth)
        if np.isnan(counts).any():
            return weights @ np.nan_to_num(self.counts), (weights * self.depth) @ ~np.isnan(self.counts)
        return counts.astype(np.float64), depths


def gather(table: Labelled, columns: np.ndarray, threads: int) -> Labelled:
    """Some columns, in rising order, in memory. It takes one pass, and a sparse matrix stays sparse."""
    matrix = table.pieces(threads, small=True).only(columns)
    pieces = list(matrix.loaded())
    if all(isinstance(block, np.ndarray) for _, block in pieces):
        array = np.empty(matrix.shape, np.float32)
        for place, block in pieces:
            array[place] = block
    else:
        bands: dict[int, list[sparse.sparray]] = {}
        for place, block in pieces:
            bands.setdefault(place.cells.start, []).append(as_sparse(block))
        rows = [band[0] if len(band) == 1 else sparse.hstack(band) for band in bands.values()]
        array = rows[0].tocsr() if len(rows) == 1 else sparse.vstack(rows, format="csr")
    return replace(table, array=array, var=table.var.iloc[columns])


def units_of(table: Labelled, gathered: Labelled, log: bool | None) -> Units | None:
    """None for values that were centred gene by gene, which have lost how much of each gene there was."""
    scale, sample = probe(table.array, table.log_base), np.nan_to_num(gathered.dense(thin(len(table.cells), 500)))
    if (sample < 0).any():
        varies = sample[:, sample.std(axis=0) > 0]
        if np.median(np.abs(varies.mean(axis=0)) / varies.std(axis=0)) < CENTRED:
            return None
    elif scale.name == "counts" and (log is not False or sample.max() > LARGEST_LOG):
        return Units("counts")
    elif (
        log
        or scale.name == "linear"
        or sample.max() > (_largest_log(sample) if scale.name == "unknown" else LARGEST_LOG)
    ):
        return Units("normalised values")
    guess = np.log(2) if sample.max() > LARGEST_NATURAL_LOG else 1.0
    return Units("logs", float(scale.log_base or table.log_base or guess), not (scale.log_base or table.log_base))


def _largest_log(sample: np.ndarray) -> float:
    typical = np.median(sample[sample > 0]) if sample.any() else 0
    return float(np.clip(LONG_TAIL * typical, LARGEST_NATURAL_LOG, LARGEST_LOG))


def as_counts(table: Labelled, rows: Places, units: Units) -> np.ndarray:
    """Some rows of a dense or a CSR matrix. Normalising multiplies a cell's counts by its smallest value."""
    block = load(table.array, rows)
    stored = block if isinstance(block, np.ndarray) else block.data
    values = np.maximum(stored, 0, dtype=np.float32)
    if np.isinf(values).any() or np.isneginf(stored.min(initial=0)):
        table.dense(rows)  # This names the place.
        raise WellpoweredError("Some values are too large to be counts. Check the matrix.")
    if units.log_base:
        values *= np.float32(units.log_base)
        np.exp(np.minimum(values, LARGEST_LOG, out=values), out=values)
        values -= 1
    if units.name != "counts":
        positive = values if values.min(initial=1) > 0 else np.where(values > 0, values, np.inf)
        if isinstance(block, np.ndarray):
            values /= positive.min(axis=1, keepdims=True).clip(1e-12)
        elif values.size:
            lengths = np.diff(block.indptr)
            smallest = np.minimum.reduceat(positive, block.indptr[:-1][lengths > 0])
            values /= smallest.clip(1e-12).repeat(lengths[lengths > 0])
    if isinstance(block, np.ndarray):
        return np.ascontiguousarray(values)
    return sparse.csr_array((values, block.indices, block.indptr), block.shape).toarray()


@dataclass(frozen=True, eq=False)
class Gauge(Record, kind="cycle.Gauge"):
    """Genes that measure a cell's depth. A total would follow the few that fill some cells, such as haemoglobins."""

    features: pd.Index
    #: Each one's usual count, over that of a typical one.
    usual: np.ndarray

    @classmethod
    def learn(cls, features: pd.Index, counts: np.ndarray) -> "Gauge":
        filled = np.fmax(counts, 0)
        totals = filled.sum(axis=1)
        shares = (1 / np.where(totals > 0, totals, 1)) @ filled
        usual = shares / (len(counts) - np.isnan(counts).sum(axis=0)).clip(1)
        return cls(features, usual / (np.median(usual[usual > 0]) if usual.any() else 1))

    def measure(self, block: np.ndarray, wanted: np.ndarray, steady: np.ndarray) -> Counted:
        """The `wanted` columns of a block of counts, whose columns `steady` are this gauge's genes."""
        # An abundant gene weighs twice a typical one, at most.
        weights, usual = np.zeros((2, block.shape[1]), np.float32)
        weights[steady], usual[steady] = (self.usual > 0) / (1 + self.usual), self.usual
        counts, total, expected = block.take(wanted, axis=1), block @ weights, weights @ usual
        if np.isnan(total).any():
            total, expected = np.nan_to_num(block) @ weights, ~np.isnan(block) @ (weights * usual)
        # Part of a count keeps a cell that has cycle genes and no steady ones.
        has_counts = (total > 0) | (counts > 0).any(axis=1)
        depth = np.where(has_counts & (expected > 0), total.clip(0.25) / np.maximum(expected, 1e-9), 0)
        shrink = DEEPEST / depth.clip(DEEPEST)
        counts *= shrink[:, None].astype(np.float32)
        return Counted(counts, depth * shrink, 0.5 / total.clip(0.5))
