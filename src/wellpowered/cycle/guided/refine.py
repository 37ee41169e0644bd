"""Fit the ring to cells, from a reference and held to it. Arrays only."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from wellpowered.core.random import thin
from wellpowered.core.threads import thread_map
from wellpowered.cycle.em.basis import difference
from wellpowered.cycle.guided.depth import Counted
from wellpowered.cycle.guided.ring import (
    ANGLES,
    CIRCLE,
    FEWEST_BASELINES,
    REST,
    STATES,
    Ladder,
    Prior,
    Ring,
    by_depth,
    logliks_of,
    posterior,
)

#: In the lull and at rest, a cycle gene is this much below its trough, as a log; at rest, give or take RESTING_SD.
LULL_DROP, RESTING_DROP, RESTING_SD = 0.3, 1.8, 1.5
#: That sd is halved if only this many cells rest. A profile that is free to follow a few would fit any that are low.
RESTING_CELLS = 10.0
#: The genes of cycling cells are, on the whole, no further than this below what the reference expects.
LOWEST_LEVEL = -0.7
#: The limits of the factor by which all the reference's strengths are scaled, and its prior sd. Stem cells have a
#: small ring.
LEAST_GAIN, MOST_GAIN, GAIN_SD = 0.25, 2.0, 0.2
#: Dispersions start here, and this many cells' worth of the typical one steadies each gene's.
DISPERSION, DISPERSION_CELLS = 0.5, 10.0
#: Batches and cell types move a gene by about this variance, however steady it is from cell to cell.
LEAST_DISPERSION = 0.25
RAREST_STATE = 0.002
#: The data move a curve at most as far as this many cells would. More only sharpen what the model misses.
MOST_WEIGHT = 200.0
ITERATIONS, TOLERANCE = 50, 0.01
#: The steps in which the curves are free. More would let them drift towards cell types or batches.
FREE_STEPS = 2
TRUSTS = 0.85 ** np.arange(20)
SPLITS, JUDGED_CELLS = 2, 500
#: The least error in an angle, in radians.
LEAST_BLUR = 0.1
#: Expected curvature can be half the true one, where a full step would never settle.
STEP = 0.8


class Refined(NamedTuple):
    ring: Ring
    trace: list[float]
    converged: bool
    #: The factor by which the reference's strengths were scaled.
    gain: float
    #: An error in the angles that the ring's blur leaves out.
    drift: float = 0.0


class Start(NamedTuple):
    ring: Ring
    #: The mean and the sd of the prior of its baselines.
    centre: np.ndarray
    baseline_sd: np.ndarray


class Sums(NamedTuple):
    """By (state, gene), the slope and the curvature of the expected log-likelihood in the profile."""

    loglik: float
    slope: np.ndarray
    curvature: np.ndarray
    cells: np.ndarray  # by state
    #: By gene, the variance beyond counting, and what that would be at a dispersion of 1.
    excess: np.ndarray
    unit_excess: np.ndarray

    def dispersion(self) -> np.ndarray:
        drawn = self.excess + DISPERSION_CELLS * self.excess.sum() / self.unit_excess.sum()
        return (drawn / (self.unit_excess + DISPERSION_CELLS)).clip(LEAST_DISPERSION, 20)


def refine(cells: Counted, start: Start, prior: Prior, threads: int) -> Refined:
    """The ring, if the cycling cells come from all phases."""
    refined, judged = _climb(cells, start, prior, threads), cells.take(thin(len(cells.depth), JUDGED_CELLS))
    ring = refined.ring
    ring = replace(ring, trust=_trust(ring, judged, prior, threads), blur=_blur(refined, prior, len(cells.depth)))
    return refined._replace(ring=ring, drift=_drift(ring, judged, refined.gain * prior.waves, threads))


def _climb(cells: Counted, start: Start, prior: Prior, threads: int) -> Refined:
    (ring, centre, baseline_sd), trace, gain = start, list[float](), 1.0
    ladders = thread_map(lambda rows: Ladder(cells.take(rows), ring), by_depth(cells), threads)
    settled, free_steps = False, 0
    while free_steps < FREE_STEPS:
        sums = Sums._make(map(sum, zip(*thread_map(partial(_expect, ring), ladders, threads), strict=True)))
        trace.append(sums.loglik)
        settled |= len(trace) > 2 and abs(trace[-1] - trace[-2]) < TOLERANCE * max(len(cells.depth), 100)
        if settled or len(trace) > ITERATIONS:
            free_steps += 1
        baseline, waves, gain = _curves(ring, sums, prior, centre, baseline_sd, gain, free=free_steps > 0)
        if prior.anchored:
            baseline += max(LOWEST_LEVEL - np.nanmean(baseline - prior.baseline), 0)
        troughs = _troughs(baseline, prior)
        resting, shares = _resting(ring, sums, troughs - RESTING_DROP), _shares(sums.cells)
        # Half steps keep the dispersions of a few cells from swinging against the baselines.
        dispersion = np.sqrt(ring.dispersion * sums.dispersion())
        ring = Ring(baseline, waves, troughs - LULL_DROP, resting, dispersion, shares)
    return Refined(ring, trace, settled, gain)


def _troughs(baseline: np.ndarray, prior: Prior) -> np.ndarray:
    return baseline - np.hypot(*prior.waves.T)


def _shares(cells: np.ndarray) -> np.ndarray:
    """Of each state, given its cells. How cycling cells are spread is not learnt: it would trade with the baselines."""
    shares = np.append(cells[:ANGLES].sum(), cells[ANGLES:]) / cells.sum() + RAREST_STATE
    return np.append(np.full(ANGLES, shares[0] / ANGLES), shares[1:]) / shares.sum()


def _log_means(cells: Counted, weights: np.ndarray, expected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each gene's log count for a depth of 1, drawn to `expected` by one count; and the variance from counting."""
    counts, depths = cells.totals(weights)
    counts, depths = counts + 1, depths + np.exp(-expected)
    return np.log(counts / depths), 1 / counts


def start_from(cells: Counted, prior: Prior, threads: int) -> Start:
    """A ring through the cycling cells."""
    genes, known = len(prior.waves), ~np.isnan(prior.baseline)
    overall = _log_means(cells, np.ones(len(cells.depth)), np.zeros(genes))[0]
    # Weighing each cell by its level of the cycle genes finds the level of those that cycle, among many at rest.
    ceilings = (20 * cells.depth[:, None] + 20).astype(np.float32)
    levels = np.minimum(np.fmax(cells.counts * np.exp(-overall, dtype=np.float32), 0), ceilings).mean(axis=1)
    guess = _log_means(cells, levels / cells.depth.clip(1e-9), overall)[0]
    if prior.anchored:
        guess = np.where(known, prior.baseline, guess)
    troughs = _troughs(guess, prior)
    shares, weights = np.append(np.full(ANGLES, 1 / ANGLES), [1, 1]) / 3, np.ones((len(cells.depth), STATES))
    for _ in range(3):
        resting = _low_enough(_log_means(cells, weights[:, REST], troughs - RESTING_DROP)[0], troughs - RESTING_DROP)
        rough = Ring(guess, prior.waves, troughs - LULL_DROP, resting, np.full(genes, 2 * DISPERSION), shares)
        logliks = logliks_of(cells, rough, threads)
        for _ in range(3):
            weights = posterior(logliks, shares)
            shares = _shares(weights.sum(axis=0))
    cycling = weights[:, :ANGLES].sum(axis=1)
    means, noise = _log_means(cells, cycling, guess)

    # The mean of a wave's exponential is above its baseline.
    baseline = means - np.log(np.i0(np.hypot(*prior.waves.T)))
    centre, sd = baseline.copy(), np.full(genes, np.inf)
    if known.sum() >= FEWEST_BASELINES:
        # A platform moves the baselines along the waves too, so the reference says nothing of the ring's centre.
        scale, excess = (prior.baseline_sd**2 + noise)[known] ** -0.5, (baseline - prior.baseline)[known]
        design = np.column_stack([np.ones(genes), prior.waves, prior.baseline])[known]
        shift = design @ np.linalg.lstsq(design * scale[:, None], excess * scale, rcond=None)[0]
        centre[known] = prior.baseline[known] + shift
        sd[known] = prior.baseline_sd[known] * max(np.mean((scale * (excess - shift)) ** 2), 1) ** 0.5
    lull = _troughs(baseline, prior) - LULL_DROP
    ring = Ring(baseline, prior.waves, lull, resting, np.full(genes, DISPERSION), _shares(shares))
    return Start(ring, centre, np.minimum(sd, 3.0))


def _expect(ring: Ring, ladder: Ladder) -> Sums:
    means = ladder.means(ring)
    seen, totals, squares = np.zeros((3, *means.shape), np.float32)
    loglik, cells = 0.0, np.zeros(STATES)
    for band, joint, top in ladder.joint(ring):
        joint *= ring.shares[:, None].astype(np.float32)
        total = joint.sum(axis=(0, 1))
        joint /= total
        loglik += float((top + np.log(total)).sum(dtype=np.float64))
        weights, shape = joint.reshape(-1, len(total)), means[band.rungs].shape
        cells += (by_state := joint.sum(axis=2)).sum(axis=0)
        seen[band.rungs] += by_state[:, :, None] if band.seen is None else (weights @ band.seen).reshape(shape)
        totals[band.rungs] += (weights @ band.counts).reshape(shape)
        squares[band.rungs] += (weights @ band.counts**2).reshape(shape)
        loglik += _free_of_the_mean(band.counts, ring.dispersion)
    damping = 1 / (1 + ring.dispersion.astype(np.float32) * means)
    slope = ((totals - seen * means) * damping).sum(axis=0, dtype=np.float64)
    curvature = (seen * means * damping).sum(axis=0, dtype=np.float64)
    # (count - mean)^2 - count has the expectation dispersion x mean^2.
    excess = ((squares - (2 * means + 1) * totals + seen * means**2) * damping**2).sum(axis=(0, 1), dtype=np.float64)
    weight = (seen * (means * damping) ** 2).sum(axis=(0, 1), dtype=np.float64)
    return Sums(loglik, slope, curvature, cells, excess, weight)


def _free_of_the_mean(counts: np.ndarray, dispersion: np.ndarray) -> float:
    """The terms of the negative binomial log-likelihood that hold no mean."""
    places = np.flatnonzero(counts > 0)
    some, genes, shape = counts.ravel()[places].astype(np.float64), places % counts.shape[1], 1 / dispersion
    return float((gammaln(some + shape[genes]) - gammaln(shape)[genes] - gammaln(some + 1)).sum())


def _curves(
    ring: Ring, sums: Sums, prior: Prior, centre: np.ndarray, baseline_sd: np.ndarray, gain: float, *, free: bool
) -> tuple[np.ndarray, np.ndarray, float]:
    """A Newton step for the baselines and for one gain that all waves share, or for each wave if they are `free`."""
    design = np.column_stack([np.ones(ANGLES), CIRCLE])
    weight = min(MOST_WEIGHT / max(sums.cells[:ANGLES].sum(), 1), 1)
    slope = weight * sums.slope[:ANGLES].T @ design
    curvature = weight * np.einsum("kg,ki,kj->gij", sums.curvature[:ANGLES], design, design, optimize=True)
    slope[:, 0] += (centre - ring.baseline) / baseline_sd**2
    curvature[:, 0, 0] += baseline_sd**-2
    if free:
        slope[:, 1:] += np.einsum("gij,gj->gi", prior.wave_precision, gain * prior.waves - ring.waves)
        curvature[:, 1:, 1:] += prior.wave_precision
        step = np.linalg.solve(curvature, slope[:, :, None])[:, :, 0].clip(-1, 1)
        return ring.baseline + step[:, 0], ring.waves + step[:, 1:], gain
    cross, own = (curvature[:, 0, 1:] * prior.waves).sum(axis=1), curvature[:, 0, 0]
    gain_slope = np.vdot(slope[:, 1:], prior.waves) - cross @ (slope[:, 0] / own)
    gain_curvature = np.einsum("gi,gij,gj", prior.waves, curvature[:, 1:, 1:], prior.waves) - cross @ (cross / own)
    better = gain + (gain_slope + (1 - gain) / GAIN_SD**2) / (gain_curvature + GAIN_SD**-2)
    better = float(np.clip(better, LEAST_GAIN, MOST_GAIN))
    step = (slope[:, 0] - cross * (better - gain)) / own
    return ring.baseline + STEP * step.clip(-1, 1), better * prior.waves, better


def _resting(ring: Ring, sums: Sums, expected: np.ndarray) -> np.ndarray:
    """A Newton step."""
    precision = ((1 + RESTING_CELLS / max(sums.cells[REST], 1)) / RESTING_SD) ** 2
    step = (sums.slope[REST] + (expected - ring.resting) * precision) / (sums.curvature[REST] + precision)
    return _low_enough(ring.resting + step.clip(-1, 1), expected)


def _low_enough(resting: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """On the whole the genes must be as low as expected, or the resting state would take cells that are in G1."""
    return resting - max(np.mean(resting - expected), 0)


def _trust(ring: Ring, cells: Counted, prior: Prior, threads: int) -> float:
    """The power of the likelihood under which the angles from one half of the genes best predict the other's."""
    order = np.argsort(np.arctan2(*prior.waves.T), kind="stable")

    def scores(split: int) -> np.ndarray:
        side = (np.arange(len(order)) >> split) % 2 == 0
        halves = [(ring.of_genes(genes), cells.counts[:, genes]) for genes in (order[side], order[~side])]
        logliks = np.stack([Ladder(cells._replace(counts=counts), half).logliks(half) for half, counts in halves])
        cycling = posterior(logliks.sum(axis=0), ring.shares)[:, :ANGLES].sum(axis=1)
        on_ring = logliks[:, :, :ANGLES].transpose(0, 2, 1)
        # (trust, half, angle, cell)
        weights = np.exp(
            np.multiply.outer(TRUSTS.astype(np.float32), on_ring - on_ring.max(1, keepdims=True)).clip(-30)
        )
        agreement = (weights[:, 0] * weights[:, 1]).sum(axis=1) / weights.sum(axis=2).prod(axis=1)
        return np.log(ANGLES * agreement + 1e-3) @ cycling

    return float(TRUSTS[(sum(thread_map(scores, range(SPLITS), threads)) + np.log(TRUSTS)).argmax()])


def _blur(refined: Refined, prior: Prior, cells: int) -> float:
    """Errors in the genes' peaks turn all cells alike, which no split of one fit shows. A small ring turns more."""
    strengths = (prior.waves**2).sum(axis=1)
    from_peaks = np.sqrt(strengths @ strengths) / strengths.sum() / min(refined.gain, 1)
    # The ring's centre is the mean of the cycling cells, which few give poorly.
    from_centre = np.sqrt(0.5 / max(cells * refined.ring.shares[:ANGLES].sum(), 2))
    return float(np.linalg.norm([LEAST_BLUR, from_peaks, from_centre]))


def _drift(ring: Ring, cells: Counted, waves: np.ndarray, threads: int) -> float:
    """How far freeing the curves from these waves moved the cells, in radians.

    The free steps follow the cycle and whatever else the genes share, and cannot tell which. They also bring all the
    genes to agree, so halves of one fit do not show this error.
    """

    def directions(of: Ring) -> np.ndarray:
        return posterior(Ladder(cells, of).logliks(of), ring.shares)[:, :ANGLES] @ CIRCLE @ [1, 1j]

    free, held = thread_map(directions, (ring, replace(ring, waves=waves)), threads)
    # A cell that is nowhere in particular has a wide interval already.
    weights = np.abs(free * held) * (cells.depth > 0) + 1e-12
    return float(np.sqrt(np.average(difference(np.angle(free), np.angle(held)) ** 2, weights=weights)))
