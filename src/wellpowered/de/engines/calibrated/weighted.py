"""Least squares with a weight for every gene and sample."""

import numpy as np

from wellpowered.stats.least_squares import basis, outside


class Space:
    """What a model matrix spans: a level for each block of samples, and a few columns besides.

    Blocks, such as groups or patients, need no system of equations, so a design with many costs little more.
    """

    def __init__(self, matrix: np.ndarray) -> None:
        self.blocks = _blocks(matrix)
        self.basis = basis(self.blocks, matrix)
        self.rest = self.basis[:, self.blocks.shape[1] :]
        self.leverage = np.einsum("ij,ij->i", self.basis, self.basis)
        self.rank = self.basis.shape[1]
        self._crossed = (self.rest[:, :, None] * self.blocks[:, None]).reshape(len(matrix), -1)
        self._squared = (self.rest[:, :, None] * self.rest[:, None]).reshape(len(matrix), -1)

    @property
    def is_one_way(self) -> bool:
        return self.rank == self.blocks.shape[1] and bool(self.blocks.any(axis=1).all())

    def fitted(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return self.solve(values * weights, weights)

    def variance(self, reader: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Of `fitted @ reader`, where the values have variances 1 / weights."""
        return self.solve(np.broadcast_to(reader, weights.shape), weights) @ reader

    def leverages(self, weights: np.ndarray) -> np.ndarray:
        """The diagonal of W X (X'WX)^-1 X', for each gene."""
        totals = weights @ self.blocks
        by_block = 1 / totals
        if not self.rest.size:
            return weights * (by_block @ self.blocks.T)
        _, means, information = self._within_blocks(weights, totals)
        inverse = 1 / information if self.rest.shape[1] == 1 else np.linalg.inv(information)
        pulled = inverse @ means
        by_block += np.einsum("grb,grb->gb", pulled, means)
        own = (
            inverse.reshape(len(weights), -1) @ self._squared.T - 2 * pulled.reshape(len(weights), -1) @ self._crossed.T
        )
        return weights * (own + by_block @ self.blocks.T)

    def solve(self, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """X (X'WX)^-1 X' scores, for each gene."""
        totals = weights @ self.blocks
        levels = scores @ self.blocks / totals
        if not self.rest.size:
            return levels @ self.blocks.T
        crossed, means, information = self._within_blocks(weights, totals)
        right = scores @ self.rest - np.einsum("grb,gb->gr", crossed, levels)
        if self.rest.shape[1] == 1:
            slopes = right / information[:, 0]
        else:
            slopes = np.linalg.solve(information, right[..., None])[..., 0]
        return (levels - np.einsum("grb,gr->gb", means, slopes)) @ self.blocks.T + slopes @ self.rest.T

    def _within_blocks(self, weights: np.ndarray, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The other columns' weighted sums and means in each block, and their cross-products about those means."""
        size = self.rest.shape[1]
        crossed = (weights @ self._crossed).reshape(len(weights), size, self.blocks.shape[1])
        means = crossed / totals[:, None]
        # The nudge keeps the system solvable where weights differ by many powers of ten.
        squared = (weights @ self._squared).reshape(-1, size, size) * (1 + 1e-12 * np.eye(size))
        between = np.einsum("grb,grb->gr", crossed, means)[..., None] if size == 1 else crossed @ means.mT
        return crossed, means, squared - between


def _blocks(matrix: np.ndarray) -> np.ndarray:
    """Indicators of disjoint sets of samples, all within the span of the matrix."""
    cell = np.unique(matrix.round(12), axis=0, return_inverse=True)[1].ravel()
    if cell.max() + 1 == matrix.shape[1]:
        return np.equal.outer(cell, np.arange(cell.max() + 1)).astype(np.float64)
    binary = [column for column in matrix.T if np.isin(column, (0, 1)).all() and column.any()]
    free, found = np.ones(len(matrix)), []
    for column in sorted(binary, key=np.count_nonzero):
        if (column <= free).all():
            found.append(column)
            free = free - column
    if free.any() and matrix.size and not outside(free[:, None], matrix)[0]:
        found.append(free)
    return np.array(found).reshape(len(found), len(matrix)).T
