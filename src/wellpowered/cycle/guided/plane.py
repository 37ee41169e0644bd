"""Where cells lie in the plane of the cycle, about their own mean, whatever the genes' baselines are."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from wellpowered.core.results import Record
from wellpowered.core.threads import thread_map
from wellpowered.cycle.guided.depth import Counted
from wellpowered.cycle.guided.ring import CEILING, FEW

#: Keeps a cell with no counts at the centre, with a wide error.
RIDGE = 0.1


class Scatter(NamedTuple):
    #: Of the cells' true places. An even ring of the reference's size has about half the identity.
    covariance: np.ndarray
    #: The covariance of the error in a typical cell's place.
    noise: np.ndarray
    #: How many cells of equal weight these are worth.
    cells: float


@dataclass(frozen=True, eq=False)
class Plane(Record, kind="cycle.Plane"):
    """A cell's place is one scoring step from the mean cell, in a regression on a level and the genes' waves."""

    #: Each gene's mean count for a depth of 1.
    rates: np.ndarray
    waves: np.ndarray
    dispersion: np.ndarray

    @classmethod
    def through(cls, cells: Counted, weights: np.ndarray, waves: np.ndarray, dispersion: np.ndarray) -> "Plane":
        counts, depths = cells.totals(weights)
        return cls((counts + 0.5) / (depths + 0.5), waves, dispersion)

    def of_genes(self, genes: np.ndarray) -> "Plane":
        return replace(self, rates=self.rates[genes], waves=self.waves[genes], dispersion=self.dispersion[genes])

    def places(self, cells: Counted) -> tuple[np.ndarray, np.ndarray]:
        """(cell, 2), and the covariances of their errors."""
        means = cells.depth.astype(np.float32)[:, None] * self.rates.astype(np.float32)
        damping = 1 / (1 + self.dispersion.astype(np.float32) * means)
        slopes = (np.minimum(cells.counts, CEILING * means + FEW) - means) * damping
        if (missing := np.isnan(slopes)).any():
            slopes[missing] = damping[missing] = 0
        design = np.column_stack([np.ones(len(self.waves)), self.waves]).astype(np.float32)
        information = (design[:, :, None] * design[:, None]).reshape(-1, 9).T @ (means * damping).T
        information = information.reshape(3, 3, -1) + RIDGE * np.eye(3)[:, :, None]
        # With the level solved for, what is left is 2 x 2, and its inverse is written out.
        along, scores = information[1:, 0] / information[0, 0], design.T @ slopes.T
        (xx, xy), (_, yy) = information[1:, 1:] - along[:, None] * information[0, 1:]
        errors = np.array([[yy, -xy], [-xy, xx]]) / (xx * yy - xy * xy)
        return np.einsum("ijs,js->si", errors, scores[1:] - along * scores[0]), errors.transpose(2, 0, 1)

    def expected(self, ratios: np.ndarray, depth: float) -> np.ndarray:
        """The places of cells of this depth whose genes, on the last axis, are these multiples of the mean."""
        means, design = depth * self.rates, np.column_stack([np.ones(len(self.waves)), self.waves])
        weighted = design * (means / (1 + self.dispersion * means))[:, None]
        operator = (weighted @ np.linalg.inv(design.T @ weighted + RIDGE * np.eye(3)))[:, 1:]
        held = np.minimum(ratios, (CEILING + FEW / means).astype(ratios.dtype))
        return held @ operator.astype(ratios.dtype) - operator.sum(axis=0)

    def scatter(self, cells: Counted, weights: np.ndarray, threads: int) -> Scatter:
        """Each half of the genes places every cell. The covariance of the two is free of their noise."""
        order = np.argsort(np.arctan2(*self.waves.T), kind="stable")

        def by_half(genes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return self.of_genes(genes).places(cells._replace(counts=cells.counts.take(genes, axis=1)))

        (first, errors), (second, others) = thread_map(by_half, (order[::2], order[1::2]), threads)
        errors = (errors + others) / 4
        shares = weights / (0.5 + np.trace(errors, axis1=1, axis2=2))  # Shallow cells say little.
        shares /= shares.sum()
        products = ((first - shares @ first).T * shares) @ (second - shares @ second)
        worth = max(1 / (shares @ shares), 2.0)
        return Scatter((products + products.T) / 2 * worth / (worth - 1), np.tensordot(shares, errors, 1), worth)
