"""Whether a sample covers the cycle or lies in one part of it, and what each answer implies for its cells.

A ring fitted to a sample takes the sample's mean as its centre, which is wrong for sorted or arrested cells. Two things
weigh the other layouts: where the mean lies by the reference's baselines, give or take what platforms and cell types
do to those; and the size and shape of the cells' scatter, which needs no baselines.

Where neither settles it, an average over the layouts is true only of samples that come in the prior's proportions. So
for as long as the data leave one phase open, a call is given no more than the probability that it would have then.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from wellpowered.core.results import Record
from wellpowered.cycle.em.basis import TURN, difference, grid
from wellpowered.cycle.em.summaries import arc_shares
from wellpowered.cycle.guided.depth import Counted
from wellpowered.cycle.guided.plane import Plane, Scatter
from wellpowered.cycle.guided.ring import (
    ANGLES,
    CIRCLE,
    CUT_SD,
    FEWEST_BASELINES,
    Prior,
    Ring,
    blurred,
    logliks_of,
    posterior,
)

#: The prior probabilities of samples of all phases, of two, and of one.
ALL_PHASES, TWO_PHASES, ONE_PHASE = 0.7, 0.1, 0.2
#: Those of one are whole phases, the middles of phases, as strict gates give, or arrests at some point.
GATED, CORES, ARRESTED = 0.6, 0.24, 0.16
#: One phase goes from ruled out to open as the log of its Bayes factor against all phases rises between these.
#: It then has this weight in the probabilities that are stated.
LEFT_OPEN, MOST_CAUTION = (-2.0, 0.0), 0.9
#: Arrests are tried at this many angles, with this sd. Any sample has this share of cells from anywhere.
ARRESTS, ARREST_SD, IMPURITY = 8, 0.4, 0.03
#: Where G1 is a sample's chief phase or one of two, cells may be off the ring. Elsewhere, this share of them is rare.
SOME_G1, RARELY_OFF = 0.25, 0.03
#: The prior probabilities of the ring's size, as a factor of the reference's. Stem cells have a small one.
GAINS = {0.18: 0.04, 0.25: 0.08, 0.35: 0.1, 0.5: 0.13, 0.7: 0.25, 1.0: 0.28, 1.3: 0.12}
#: Real rings may be this much flatter along the sine, as cells in which all the genes are low go to the lull.
FLATNESSES = (1.0, 0.7)
#: The sds, over the ring's size, by which cells stray from it, and a further one that any ring has.
THICKNESSES, LEAST_STRAY = (0.1, 0.25), 0.08
#: How far platforms and cell types move a sample's mean. All the genes of a phase share this error, so more genes do
#: not lessen it. The sine is in most doubt, as most strong genes peak after G1. Probes have no baselines of their own.
OFFSET_SD, PROBE_OFFSET_SD = (0.2, 0.4), (0.3, 0.8)
#: The scatter counts as at most this many cells, as no real ring has just the reference's shape.
MOST_CELLS = 20.0
#: Errors follow t laws of this many degrees of freedom, so that no one piece of evidence decides.
TAILS = 6.0
#: A layout is dropped if its probability and its caution are below these.
NEGLIGIBLE, NEGLIGIBLE_CAUTION = 0.02, 0.005
#: So are all that have no caution, if the even one is this probable.
SETTLED = 0.95


@dataclass(frozen=True, eq=False)
class Layouts(Record, kind="cycle.Layouts"):
    """The ways, other than evenly, in which a sample's cycling cells may lie round the cycle."""

    plane: Plane
    #: Of each layout. The rest of 1 belongs to the even one.
    probabilities: np.ndarray
    #: (layout, angle, phase): the shares of the cells; (layout, angle, 2): their place; (layout, 2, 2): its error.
    occupancy: np.ndarray
    places: np.ndarray
    errors: np.ndarray
    #: The weight of each layout of one phase in the least favourable case. They sum to 0 if one phase is ruled out.
    cautions: np.ndarray

    @property
    def even(self) -> float:
        """The probability that the cells come from all phases."""
        return max(1 - float(self.probabilities.sum()), 0.0)

    def dropped(self) -> "Layouts":
        """For cells that are taken to come from all phases."""
        by_layout = ("probabilities", "occupancy", "places", "errors", "cautions")
        return replace(self, **{name: getattr(self, name)[:0] for name in by_layout})

    def posterior(self, cells: Counted, trust: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(cell, angle) and (cell, phase), summed over these layouts by their probabilities; and phases by cautions."""
        angles = np.zeros((ANGLES, len(cells.depth)), np.float32)
        by_layout = np.empty((len(self.probabilities), 3, len(cells.depth)), np.float32)
        places, noise = self.plane.places(cells)
        for phases, chance, shares, points, error in zip(
            by_layout, self.probabilities, self.occupancy, self.places, self.errors, strict=True
        ):
            (xx, xy), (_, yy) = (noise / trust + error).transpose(1, 2, 0)
            # The inverse of each cell's 2 x 2 covariance makes its log-likelihood linear in x, y and their products.
            pulls = [yy * places[:, 0] - xy * places[:, 1], xx * places[:, 1] - xy * places[:, 0], -yy / 2, xy, -xx / 2]
            terms = np.column_stack([points, points[:, 0] ** 2, points.prod(axis=1), points[:, 1] ** 2])
            logs = (terms @ (pulls / (xx * yy - xy**2))).astype(np.float32)
            likelihood, joint = np.exp((logs - logs.max(axis=0)).clip(-50)), shares.astype(np.float32)
            likelihood /= joint.sum(axis=1) @ likelihood
            angles += likelihood * (np.float32(chance) * joint.sum(axis=1, keepdims=True))
            phases[:] = joint.T @ likelihood
        return angles.T, by_layout.T @ self.probabilities, by_layout.T @ self.cautions


class Weighed(NamedTuple):
    layouts: Layouts
    #: The ring's size if the cells come from all phases, as a factor of the reference's.
    gain: float


class Candidates(NamedTuple):
    """The first is even."""

    prior: np.ndarray
    #: (layout, angle, phase): the shares of the cells.
    occupancy: np.ndarray
    is_one_phase: np.ndarray


class Offset(NamedTuple):
    """A robust regression of the genes' excess over their baselines on their waves."""

    #: (2, gene): gives the sample's mean (cos, sin) from the genes' excess.
    operator: np.ndarray
    mean: np.ndarray
    covariance: np.ndarray


def _around(angles: np.ndarray) -> np.ndarray:
    return np.exp(-0.5 * (difference(angles[:, None], grid(ANGLES)) / ARREST_SD) ** 2)


def _candidates(arcs: np.ndarray) -> Candidates:
    even = blurred(CUT_SD) @ arc_shares(arcs, ANGLES) / ANGLES
    middles = (arcs + np.append(arcs[1:], TURN)) / 2
    cores = _around(middles)[:, :, None] * np.eye(3)[:, None]
    pairs, gates = even * (1 - np.eye(3))[:, None], even * np.eye(3)[:, None]
    occupancy = np.vstack([even[None], pairs, gates, cores, _around(grid(ARRESTS))[:, :, None] * even])
    occupancy = (1 - IMPURITY) * occupancy / occupancy.sum(axis=(1, 2), keepdims=True) + IMPURITY * even
    kinds, sizes = [ALL_PHASES, TWO_PHASES, *ONE_PHASE * np.array([GATED, CORES, ARRESTED])], [1, 3, 3, 3, ARRESTS]
    return Candidates(np.divide(kinds, sizes).repeat(sizes), occupancy, np.arange(sum(sizes)) >= sum(sizes[:2]))


def _offset(plane: Plane, prior: Prior, depth: float, shared_sd: tuple[float, float]) -> Offset:
    """`depth` is that of all the cells. Platforms differ in their range, so the baseline is a term too."""
    known = ~np.isnan(prior.baseline)
    baseline, excess = prior.baseline[known], (np.log(plane.rates) - prior.baseline)[known]
    variance = prior.baseline_sd[known] ** 2 + 1 / (plane.rates[known] * depth + 0.5)
    design, weights = np.column_stack([plane.waves[known], np.ones(known.sum()), baseline]), 1 / variance
    for _ in range(8):
        covariance = np.linalg.inv((design.T * weights) @ design + 1e-6 * np.eye(4))
        operator = covariance @ (design.T * weights)
        squares = (excess - design @ (operator @ excess)) ** 2 / variance
        misfit = max(float(np.median(squares)) / 0.455, 0.5)  # The median of a chi-square of one degree.
        weights = (TAILS + 1) / (TAILS + squares / misfit) / variance
    return Offset(operator[:2], operator[:2] @ excess, misfit * covariance[:2, :2] + np.diag(np.square(shared_sd)))


def _log_t(misses: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """The log density of a multivariate t, less a constant."""
    distance = (misses * np.linalg.solve(covariance, misses[..., None])[..., 0]).sum(axis=-1)
    return -0.5 * ((TAILS + misses.shape[-1]) * np.log1p(distance / TAILS) + np.linalg.slogdet(covariance)[1])


def _scatter_loglik(seen: Scatter, expected: np.ndarray) -> np.ndarray:
    rows, columns = np.triu_indices(2)

    def wishart(of: np.ndarray) -> np.ndarray:
        """The covariance of the three distinct products of one normal draw."""
        first, second = of[..., rows, :], of[..., columns, :]
        return first[..., rows] * second[..., columns] + first[..., columns] * second[..., rows]

    by_chance = (wishart(expected + seen.noise) + wishart(seen.noise)) / (seen.cells - 1)
    return _log_t((seen.covariance - expected)[..., rows, columns], by_chance + wishart(expected) / MOST_CELLS)


def weigh_layouts(cells: Counted, ring: Ring, prior: Prior, arcs: np.ndarray, threads: int, *, probes: bool) -> Weighed:
    """Arrays run over (gain, layout, ...)."""
    states = posterior(logliks_of(cells, ring, threads), ring.shares)
    cycling = states[:, :ANGLES].sum(axis=1) * (cells.depth > 0) + 1e-9
    plane = Plane.through(cells, cycling, prior.waves, ring.dispersion)
    seen, (chances, by_phase, is_one_phase) = plane.scatter(cells, cycling, threads), _candidates(arcs)
    occupancy = by_phase.sum(axis=2)
    gains, depth = np.array(list(GAINS)), float(cycling @ cells.depth)
    curves = np.exp(gains[:, None, None] * (CIRCLE @ prior.waves.T), dtype=np.float32)
    means = occupancy.astype(np.float32) @ curves
    places = plane.expected(curves[:, None] / means[:, :, None], depth / cycling.sum())
    # From here each gain stands once for each flatness.
    places = np.vstack([places * [1, flatness] for flatness in FLATNESSES])
    gains, means = np.tile(gains, len(FLATNESSES)), np.vstack([means] * len(FLATNESSES))
    centred = places - np.einsum("la,glai->gli", occupancy, places)[:, :, None]
    along_ring = (occupancy[:, :, None] * centred).mT @ centred
    logs = np.log(np.outer([GAINS[gain] for gain in gains], chances))
    if (known := ~np.isnan(prior.baseline)).sum() >= FEWEST_BASELINES:
        offset = _offset(plane, prior, depth, PROBE_OFFSET_SD if probes else OFFSET_SD)
        misses = offset.mean - np.log(means[:, :, known]) @ offset.operator.T
        logs += _log_t(misses, offset.covariance + along_ring / seen.cells)
    if prior.anchored:
        logs -= (by_phase[:, :, 0].sum(axis=1) < SOME_G1) * np.log1p((ring.shares[ANGLES:].sum() / RARELY_OFF) ** 2)
    strays = np.outer(THICKNESSES, gains)[:, :, None] ** 2 + LEAST_STRAY**2
    by_scatter = _scatter_loglik(seen, along_ring + strays[..., None, None] * np.eye(2))
    # In a panel of probes, the cells of one phase scatter as widely as those of all.
    joint = softmax(logs + (by_scatter[:, :, :1] if probes else by_scatter)) + 1e-300

    probabilities = joint.sum(axis=(0, 1))
    cautions = _cautions(probabilities, is_one_phase)
    matters = (probabilities >= NEGLIGIBLE) & (probabilities[0] < SETTLED) | (cautions >= NEGLIGIBLE_CAUTION)
    kept = 1 + np.flatnonzero(matters[1:])
    within = joint[:, :, kept] / probabilities[kept]
    by_gain = within.sum(axis=0)
    # The sample's mean is its layout's but for chance, which moves every cell.
    errors = np.einsum("gl,glij->lij", by_gain, along_ring[:, kept]) / seen.cells
    errors += (within * strays).sum(axis=(0, 1))[:, None, None] * np.eye(2)
    points = np.einsum("gl,glai->lai", by_gain, places[:, kept])
    total = probabilities[0] + probabilities[kept].sum()
    layouts = Layouts(plane, probabilities[kept] / total, by_phase[kept], points, errors, cautions[kept])
    return Weighed(layouts, float(np.average(gains**-2, weights=joint[:, :, 0].sum(axis=0)) ** -0.5))


def _cautions(probabilities: np.ndarray, is_one_phase: np.ndarray) -> np.ndarray:
    one_phase = probabilities[is_one_phase].sum()
    log_factor = np.log(one_phase / ONE_PHASE) - np.log(probabilities[0] / ALL_PHASES)
    return np.interp(log_factor, LEFT_OPEN, [0, MOST_CAUTION]) * is_one_phase * probabilities / one_phase
