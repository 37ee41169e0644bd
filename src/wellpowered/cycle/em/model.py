"""The model's parameters, and what they imply for a block of cells.

    y = G x + C b(t) + W z + N(0, D),    t uniform on the circle,    z ~ N(0, I),    D diagonal

x holds the known terms, b the periodic basis and z the nuisance factors. z integrates out in closed form, which
leaves log p(y, t) = u . b(t) - b(t)' Q b(t) / 2 + constant. A cell enters through the few numbers u, so the work
per cell is features + classes, not features x classes.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wellpowered.core.results import Record
from wellpowered.core.threads import even_blocks
from wellpowered.cycle.em.basis import TURN, Basis, best_turn, grid, tables
from wellpowered.cycle.em.kernels import weigh_classes
from wellpowered.stats.least_squares import estimator

BLOCK_CELLS = 4096
MOST_CLASSES = 1024
PEAK_CLASSES = 1440
FORBIDDEN = -1e200  # The log weight of a class that a cell cannot be in.


@dataclass(frozen=True, eq=False)
class Model(Record, kind="cycle.Model"):
    #: (feature, term): G, C and W side by side.
    loadings: np.ndarray
    #: The diagonal of D.
    variance: np.ndarray
    basis: Basis
    #: The number of known terms.
    known: int
    #: Whether the last factor is the cell's size, which has one loading for all features.
    sized: bool

    @property
    def curve_terms(self) -> slice:
        return slice(self.known, self.known + self.basis.size)

    @property
    def factor_loadings(self) -> np.ndarray:
        return self.loadings[:, self.curve_terms.stop :]

    def curves(self, angles: np.ndarray) -> np.ndarray:
        """(angle, feature): C b(t)."""
        return self.basis(angles) @ self.loadings[:, self.curve_terms].T

    def first_harmonic(self) -> np.ndarray:
        """amplitude e^(i phase) of each feature's amplitude sin(t + phase)."""
        angles = grid(128)
        return self.loadings[:, self.curve_terms] @ (self.basis(angles).T @ np.exp(-1j * angles)) * (2j / angles.size)

    def peaks(self) -> np.ndarray:
        """The angle at which each feature is highest."""
        if self.basis.size == 2:
            return np.pi / 2 - np.angle(self.first_harmonic())
        return grid(PEAK_CLASSES)[self.curves(grid(PEAK_CLASSES)).argmax(axis=0)]

    def turned(self, origin: float, direction: int) -> "Model":
        """With the same likelihood, where the old angle is `direction * new angle + origin`."""
        old = self.basis
        basis = replace(old, origin=old.direction * origin + old.origin, direction=old.direction * direction)
        return replace(self, basis=basis)

    def upright(self) -> "Model":
        """The feature of largest amplitude has phase 0, and that of largest amplitude |sin phase| is in (0, pi)."""
        waves = self.first_harmonic()
        phase = float(np.angle(waves[np.abs(waves).argmax()]))
        across = (waves * np.exp(-1j * phase)).imag
        return self.turned(-phase, 1) if across[np.abs(across).argmax()] >= 0 else self.turned(np.pi - phase, -1)

    def turned_to(self, waves: np.ndarray) -> "Model":
        """With the first harmonics nearest to `waves`. A wave amplitude e^(i phase) peaks at pi / 2 - phase."""
        return self.turned(*best_turn(1j * self.first_harmonic().conj(), 1j * waves.conj())[:2])

    def rebased(self, basis: Basis) -> "Model":
        """The nearest curves in another basis."""
        angles, terms = grid(128), self.curve_terms
        change = self.basis(angles).T @ estimator(basis(angles))
        parts = [self.loadings[:, : terms.start], self.loadings[:, terms] @ change, self.factor_loadings]
        return replace(self, loadings=np.hstack(parts), basis=basis)


class Block:
    """Standardised cells, with the sums that every step needs."""

    def __init__(self, values: np.ndarray, known: np.ndarray, angles: np.ndarray | None = None) -> None:
        missing = np.isnan(values)
        self.missing = missing if missing.any() else None
        self.values = values if self.missing is None else np.where(missing, 0.0, values)
        self.known = known
        #: The angles that are given, with NaN for the rest.
        self.angles = angles

    @cached_property
    def sums(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The diagonal of Y'Y, then Y'X and X'X."""
        return np.einsum("ij,ij->j", self.values, self.values), self.values.T @ self.known, self.known.T @ self.known


def split(values: np.ndarray, known: np.ndarray, angles: np.ndarray | None = None) -> list[Block]:
    rows = even_blocks(len(values), BLOCK_CELLS)
    return [Block(values[each], known[each], None if angles is None else angles[each]) for each in rows]


class Conditional(NamedTuple):
    """Arrays of three dimensions have one entry for all cells, or one a cell if values are missing."""

    linear: np.ndarray  # u
    quadratic: np.ndarray  # Q
    constant: float  # summed over the cells
    #: z given y and t is normal, with mean `factors - tilt b(t)` and covariance `spread`.
    factors: np.ndarray
    tilt: np.ndarray
    spread: np.ndarray

    def factors_at(self, means: np.ndarray) -> np.ndarray:
        return self.factors - _apply(self.tilt, means)

    def classes(self, basis: Basis, per_sd: float) -> int:
        """Enough for `per_sd` classes in the narrowest posterior sd. Sums over 0.8 or more match the integrals."""
        information = (self.quadratic.reshape(len(self.quadratic), -1) @ tables(basis, 32).slope_products).max()
        fewest = max(32, 8 * basis.size)
        return 16 * int(np.ceil(min(max(TURN * per_sd * abs(information) ** 0.5, fewest), MOST_CLASSES) / 16))


def _apply(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return vectors @ matrices[0].T if len(matrices) == 1 else np.einsum("sij,sj->si", matrices, vectors)


def condition(model: Model, block: Block) -> Conditional:
    """Integrate the factors out."""
    cells, size = len(block.values), model.basis.size
    shifts, latent = model.loadings[:, : model.known], model.loadings[:, model.known :]
    precision = 1 / model.variance
    weighted = latent * precision[:, None]
    if block.missing is None:
        squares, by_known, known_products = block.sums
        projected = block.values @ weighted
        if model.known:
            projected -= block.known @ (shifts.T @ weighted)
            squares = squares + ((shifts @ known_products - 2 * by_known) * shifts).sum(axis=1)
        gram = (latent.T @ weighted)[None]
        constant = squares @ precision + cells * np.log(TURN * model.variance).sum()
    else:
        seen = 1.0 - block.missing
        residuals = (block.values - block.known @ shifts.T) * seen
        projected = residuals @ weighted
        terms = latent.shape[1]
        gram = (seen @ (latent[:, :, None] * weighted[:, None]).reshape(-1, terms**2)).reshape(-1, terms, terms)
        constant = (residuals**2).sum(axis=0) @ precision + seen.sum(axis=0) @ np.log(TURN * model.variance)
    linear, quadratic = projected[:, :size], gram[:, :size, :size]
    factors, tilt, spread = projected[:, size:], gram[:, size:, :size], gram[:, size:, size:]
    if factors.shape[1]:
        spread = np.linalg.inv(spread + np.eye(factors.shape[1]))
        quadratic = quadratic - tilt.mT @ spread @ tilt
        factors = _apply(spread, factors)
        linear = linear - _apply(tilt.mT, factors)
        tilt = spread @ tilt
        constant -= np.vdot(factors, projected[:, size:]) + cells * np.linalg.slogdet(spread)[1].mean()
    return Conditional(np.ascontiguousarray(linear), quadratic, -0.5 * constant, factors, tilt, spread)


class Posterior(NamedTuple):
    loglik: float
    weights: np.ndarray  # (cell, class), or their sum as one row
    means: np.ndarray  # of b(t), by cell


def weigh(basis: Basis, given: Conditional, classes: int, angles: np.ndarray | None, *, by_cell: bool) -> Posterior:
    """Integrate the angle out, or hold it at its nearest class where it is given."""
    table, cells = tables(basis, classes), len(given.linear)
    offset = -0.5 * (given.quadratic.reshape(len(given.quadratic), -1) @ table.products)
    free = cells
    if angles is not None:
        allowed = np.arange(classes) == np.rint(angles[:, None] * (classes / TURN)) % classes
        offset = np.where(allowed | np.isnan(angles)[:, None], offset, FORBIDDEN)
        free = int(np.isnan(angles).sum())
    weights, means = np.zeros((cells if by_cell else 1, classes)), np.empty_like(given.linear)
    loglik = weigh_classes(given.linear, offset, table.values, weights, means, np.empty(classes))
    return Posterior(loglik + given.constant - free * np.log(classes), weights, means)
