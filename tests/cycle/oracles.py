"""What could be done with simulated cells by someone who knew the curves that they were drawn from."""

import numpy as np
import pandas as pd
from scipy.special import softmax

import wellpowered as wp
from wellpowered.cycle.em.basis import difference, grid

ANGLES = grid(180)
#: Having to learn the curves from a few hundred cells may cost this factor in error, or this share of the calls.
COST, CALLS_LOST = 1.1, 0.05


def least_error(simulation, values=None):
    """The mean error of the posterior mean angle under the true sines, noise and sd of size, times COST."""
    values, features = (simulation.data if values is None else values).to_numpy(), simulation.features
    curves = features["amplitude"].to_numpy() * np.sin(ANGLES[:, None] + features["phase"].to_numpy())
    covariance, errors = np.diag(features["sigma"] ** 2) + simulation.truth["size"].var(), []
    for row, angle in zip(values, simulation.truth["angle"], strict=True):
        if (seen := ~np.isnan(row)).any():
            left = (row - curves)[:, seen]
            weights = softmax(-0.5 * (left * (left @ np.linalg.inv(covariance[np.ix_(seen, seen)]))).sum(axis=1))
            errors.append(abs(difference(np.angle(weights @ np.exp(1j * ANGLES)), angle)))
    return COST * np.mean(errors)


def most_right(simulation, counts=None, *, strength=None):
    """The share of calls that are right given the true waves and sizes, and who rests, less CALLS_LOST.

    With a `strength`, only the peaks are known, and that stands for every gene's.
    """
    counts, truth = simulation.data if counts is None else counts, simulation.truth
    table, cycling = wp.cycle.reference_table(), truth[truth["call"] != "G0"]
    genes = table[table.index.isin(counts.columns) & (table["strength"] > 0)]
    genes = genes if strength is None else genes.assign(strength=strength)
    counts = counts.loc[cycling.index, genes.index].to_numpy(float)
    seen, counts, depth = ~np.isnan(counts), np.nan_to_num(counts), np.exp(cycling[["size"]].to_numpy())

    def waves(angles):
        return np.exp(genes["strength"].to_numpy() * np.cos(np.asarray(angles)[:, None] - genes["peak"].to_numpy()))

    rates = (counts.sum(axis=0) + 0.01) / (seen * depth * waves(cycling["angle"])).sum(axis=0)
    shape = 1 / np.expm1(simulation.features["sigma"].iloc[0] ** 2)
    means = (depth * rates * wave for wave in waves(ANGLES))
    logliks = np.stack(
        [(seen * (counts * np.log(m) - (counts + shape) * np.log(m + shape))).sum(axis=1) for m in means]
    )
    phases = np.searchsorted(table[["s_begins", "g2m_begins"]].iloc[0], ANGLES)
    calls = pd.DataFrame(softmax(logliks, axis=0)).groupby(np.array(["G1", "S", "G2M"])[phases]).sum().idxmax()
    return 1 - (calls.to_numpy() != cycling["call"]).sum() / len(truth) - CALLS_LOST


def wrong_as_stated(cells, truth):
    """Whether calls are wrong no more often than their probabilities say, within two standard errors."""
    cells = cells[cells["call"] != "undetermined"]
    wrong, stated = cells["call"].astype(str) != truth["call"][cells.index], 1 - cells["call_probability"]
    return wrong.sum() <= stated.sum() + 2 * np.sqrt((stated * (1 - stated)).sum())
