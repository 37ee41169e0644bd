"""The model of a fit by reference, and each cell's likelihood under it.

    count_sg ~ NB(mean = depth_s exp(level_s + profile_g), dispersion_g),    level_s ~ N(0, LEVEL_SD^2)
    profile_g = baseline_g + waves_g . (cos t_s, sin t_s) on the ring, and low_g off it

The log-likelihood is linear in the counts. With log(depth) + level on a grid of rungs, cells of like depth share its
coefficients, and all their states cost one product of matrices.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from wellpowered.core.results import Record
from wellpowered.core.threads import even_blocks, thread_map
from wellpowered.cycle.em.basis import SINE, difference, grid
from wellpowered.cycle.guided.depth import Counted

ANGLES = 32
#: The states are the angles, then two off the ring: a lull in G1, when all the genes are low, and rest.
LULL, REST, STATES = ANGLES, ANGLES + 1, ANGLES + 2
CIRCLE = SINE(grid(ANGLES))
#: How much cycling cells differ in the level of all their cycle genes.
LEVEL_SD = 0.3
RUNG, REACH = 0.2, 4
#: Counts are held within this multiple of a gene's highest mean, plus a few, so no one gene decides a cell.
CEILING, FEW = 4.0, 3.0
#: How far, in radians, the start of a phase may lie from the reference's. Studies of sorted cells differ this much.
CUT_SD = 0.3
#: While the ring is fitted, a thread takes at most this many cells at a time. Few are not worth sharing out.
SHARE_CELLS, FEWEST_SHARED = 1500, 600
#: With fewer known baselines than this, all come from the data.
FEWEST_BASELINES = 10


class Prior(NamedTuple):
    """What the reference says of each gene."""

    waves: np.ndarray
    wave_precision: np.ndarray  # (gene, 2, 2)
    baseline: np.ndarray  # NaN where it is not known
    baseline_sd: np.ndarray
    #: Whether steady genes have put the baselines on the scale of the data's depths.
    anchored: bool


@dataclass(frozen=True, eq=False)
class Ring(Record, kind="cycle.Ring"):
    baseline: np.ndarray
    waves: np.ndarray
    lull: np.ndarray
    resting: np.ndarray
    dispersion: np.ndarray
    #: The share of the cells in each state.
    shares: np.ndarray
    #: The power to which the likelihood is raised, and the sd of an error in angle that it does not show.
    trust: float = 1.0
    blur: float = 0.0

    def profiles(self) -> np.ndarray:
        """(state, gene)."""
        return np.vstack([self.baseline + CIRCLE @ self.waves.T, self.lull, self.resting])

    def of_genes(self, genes: np.ndarray) -> "Ring":
        by_gene = ("baseline", "waves", "lull", "resting", "dispersion")
        return replace(self, **{name: getattr(self, name)[genes] for name in by_gene})


class Band(NamedTuple):
    """Cells of one depth."""

    rows: np.ndarray
    rungs: slice
    counts: np.ndarray  # with 0 for what is missing
    seen: np.ndarray | None
    #: (rung, cell), as logs: on the ring, and what is added off it, where a high level would undo the low profile.
    level_prior: np.ndarray
    low_prior: np.ndarray


class Ladder:
    """Cells in bands of depth. Those without counts are in none."""

    def __init__(self, cells: Counted, ring: Ring) -> None:
        self.size, usable = len(cells.depth), np.flatnonzero(cells.depth > 0)
        logs = np.log(cells.depth[usable])
        nearest = np.rint(logs / RUNG).astype(np.int64)
        lowest, highest = (nearest.min(), nearest.max()) if len(usable) else (0, 0)
        #: Each rung's log(depth) + level.
        self.heights = np.arange(lowest - REACH, highest + REACH + 1) * RUNG
        self.bands: list[Band] = []
        tops, has_gaps = CEILING * np.exp(ring.profiles().max(axis=0)), np.isnan(cells.counts.max(initial=0))
        for rung in np.unique(nearest):
            chosen, rungs = nearest == rung, slice(rung - lowest, rung - lowest + 2 * REACH + 1)
            rows = usable[chosen]
            counts, seen = cells.counts.take(rows, axis=0), None
            np.minimum(counts, (FEW + tops * np.exp(rung * RUNG)).astype(np.float32), out=counts)
            if has_gaps and (missing := np.isnan(counts)).any():
                counts[missing], seen = 0, (~missing).astype(np.float32)
            levels, doubt = self.heights[rungs, None] - logs[chosen], cells.depth_variance[rows]
            priors = levels**2 / (LEVEL_SD**2 + doubt), (levels - RUNG / 2).clip(0) ** 2 / (0.03**2 + doubt)
            self.bands.append(Band(rows, rungs, counts, seen, *(-0.5 * each.astype(np.float32) for each in priors)))

    def means(self, ring: Ring) -> np.ndarray:
        """(rung, state, gene)."""
        return np.exp(self.heights).astype(np.float32)[:, None, None] * np.exp(ring.profiles()).astype(np.float32)

    def joint(self, ring: Ring) -> Iterator[tuple[Band, np.ndarray, np.ndarray]]:
        """For each band, the likelihood by (rung, state, cell) over the cell's highest, and the log of that highest."""
        dispersion = ring.dispersion.astype(np.float32)
        scaled = self.means(ring) * dispersion
        slopes, constants = np.log(scaled / (1 + scaled)), np.log(1 + scaled)
        constants /= -dispersion
        totals = constants.sum(axis=2)
        for band in self.bands:
            logs = slopes[band.rungs].reshape(-1, len(dispersion)) @ band.counts.T
            if band.seen is None:
                logs += totals[band.rungs].reshape(-1, 1)
            else:
                logs += constants[band.rungs].reshape(-1, len(dispersion)) @ band.seen.T
            logs = logs.reshape(-1, STATES, len(band.rows))
            logs += band.level_prior[:, None]
            logs[:, ANGLES:] += band.low_prior[:, None]
            top = logs.max(axis=(0, 1))
            logs -= top
            # The floor keeps products clear of subnormal numbers, which are slow.
            yield band, np.exp(np.maximum(logs, -50, out=logs), out=logs), top

    def logliks(self, ring: Ring) -> np.ndarray:
        """(cell, state), less a constant for each cell, with the level integrated out."""
        logliks = np.zeros((self.size, STATES), np.float32)
        for band, joint, _ in self.joint(ring):
            logliks[band.rows] = np.log(joint.sum(axis=0)).T
        return logliks


def shares_of(rows: np.ndarray) -> list[np.ndarray]:
    """For threads. The shares do not depend on how many there are, so nor do sums over them."""
    return [rows[each] for each in even_blocks(len(rows), SHARE_CELLS, alone=FEWEST_SHARED)]


def by_depth(cells: Counted) -> list[np.ndarray]:
    """Shares in which cells of like depth go together, as they need the same rungs."""
    return shares_of(np.argsort(cells.depth, kind="stable"))


def logliks_of(cells: Counted, ring: Ring, threads: int) -> np.ndarray:
    logliks = np.empty((len(cells.depth), STATES), np.float32)

    def fill(rows: np.ndarray) -> None:
        logliks[rows] = Ladder(cells.take(rows), ring).logliks(ring)

    thread_map(fill, by_depth(cells), threads)
    return logliks


def blurred(sd: float) -> np.ndarray:
    """(angle, angle): where a normal error moves a cell."""
    weights = np.exp(-0.5 * (difference(grid(ANGLES)[:, None], grid(ANGLES)) / sd) ** 2)
    return weights / weights.sum(axis=1, keepdims=True)


def posterior(logliks: np.ndarray, shares: np.ndarray) -> np.ndarray:
    weights = np.exp(logliks - logliks.max(axis=1, keepdims=True)) * shares.astype(logliks.dtype)
    return weights / weights.sum(axis=1, keepdims=True)
