"""Jumps of all scales at once: an autoregressive step that is reversible for a Student t on their powers."""

import math

import numpy as np

from wellpowered.core.jit import kernel
from wellpowered.migration.sampler.noise import NORMAL, Noise, take

HEAVY_TAILS, LIGHT_TAILS = 5, 8  # degrees of freedom; the light ones need all scales to be well known
# Proposals lean to the far side of the centre, which cancels the correlation that rejections leave.
OVERSHOOT = -0.4
#: The square root suits a scale that may be near 0. The others suit one that is well known, and skewed to the right.
POWERS = np.array([0.5, 0.1, -0.5])
POWER_PENALTY = 3.0  # in log likelihood, for each step from the square root: too low a power leaves the left tail bare
WELL_KNOWN = 0.3  # the sd of its log
#: Rows of a proposal. A Cholesky factor fills the rest.
DEGREES, POWER, CENTRE, ROOT = range(4)


def fit_proposal(scales: np.ndarray) -> np.ndarray:
    """From (draw, scale), each under the power that makes it most nearly normal."""
    logs = np.log(scales) - np.log(scales).mean(axis=0)
    spreads = np.exp(POWERS[:, None, None] * logs).std(axis=1) / np.abs(POWERS[:, None])  # Box and Cox's criterion
    spreads *= np.exp(POWER_PENALTY * np.arange(POWERS.size)[:, None] / len(scales))
    is_known = logs.std(axis=0) < WELL_KNOWN
    powers = POWERS[np.where(is_known, spreads.argmin(axis=0), 0)]
    points = scales**powers
    centre = points.mean(axis=0)
    covariance = (points - centre).T @ (points - centre) / len(points)
    root = np.linalg.cholesky(0.85 * covariance + np.diag(0.05 * covariance.diagonal() + 1e-12))
    return np.array([np.full(powers.size, LIGHT_TAILS if is_known.all() else HEAVY_TAILS), powers, centre, *root])


@kernel
def jump(proposal: np.ndarray, current: np.ndarray, proposed: np.ndarray, noise: Noise) -> float:
    """Fill the head of `proposed`, and return the log ratio of the proposal's densities."""
    count, degrees, white = proposal.shape[1], proposal[DEGREES, 0], proposed
    before = after = ratio = chi_square = 0.0
    for row in range(count):
        rest = current[row] ** proposal[POWER, row] - proposal[CENTRE, row]
        for column in range(row):
            rest -= proposal[ROOT + row, column] * white[column]
        white[row] = rest / proposal[ROOT + row, row]
        before += white[row] * white[row]
    left = count + degrees
    while left > 0.0:
        normal = take(noise, NORMAL)
        chi_square, left = chi_square + normal * normal, left - 1.0
    spread = math.sqrt((1.0 - OVERSHOOT * OVERSHOOT) * (degrees + before) / chi_square)
    for row in range(count):
        white[row] = OVERSHOOT * white[row] + spread * take(noise, NORMAL)
        after += white[row] * white[row]
    for row in range(count - 1, -1, -1):
        point, power = proposal[CENTRE, row], proposal[POWER, row]
        for column in range(row + 1):
            point += proposal[ROOT + row, column] * white[column]
        if point <= 0.0:
            return -math.inf
        proposed[row] = point ** (1.0 / power)
        ratio += (1.0 - power) * math.log(proposed[row] / current[row])
    return ratio + 0.5 * (degrees + count) * math.log((degrees + after) / (degrees + before))
