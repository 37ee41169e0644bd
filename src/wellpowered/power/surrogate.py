"""Power over all candidate designs, from an analytic approximation corrected by the simulations so far."""

import numpy as np
from scipy.special import ndtri

EDGE = 1e-3


def probit(power: np.ndarray | float) -> np.ndarray:
    return ndtri(np.clip(power, EDGE, 1 - EDGE))


class Surrogate:
    """A Gaussian process for probit(power) - probit(approximation), over the logs of the settings."""

    def __init__(self, settings: np.ndarray, approximate: np.ndarray | None, target: float) -> None:
        """`settings` has a row a candidate, each column on a scale where a step of 1 matters."""
        self._settings = settings - settings.mean(axis=0)
        self._prior = np.full(len(settings), probit(target)) if approximate is None else probit(approximate)
        trend = 1.0 if approximate is None else 0.1
        offset = np.full(len(settings), 2.0 if approximate is None else 0.7)
        self._linear = np.column_stack([offset, 0.25 * (self._prior - probit(target)), trend * self._settings])
        self._bend = 0.5 if approximate is None else 0.2
        self._observed: dict[int, tuple[float, float]] = {}

    def observe(self, candidate: int, power: float, error: float, replicates: int) -> None:
        shrunk = probit((power * replicates + 0.5) / (replicates + 1))
        density = np.exp(-0.5 * shrunk**2) / np.sqrt(2 * np.pi)
        # The floor allows for what the smooth surface misses, such as steps between small whole numbers.
        self._observed[candidate] = float(shrunk), float((max(error, 1 / replicates) / density) ** 2 + 0.01**2)

    def predict(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and sd of probit(power) for every candidate."""
        variance = np.square(self._linear).sum(axis=1) + self._bend**2
        if not self._observed:
            return self._prior, np.sqrt(variance)
        seen = list(self._observed)
        values, noise = np.array(list(self._observed.values())).T
        distances = np.square(self._settings[:, None] - self._settings[seen]).sum(axis=2)
        covariance = self._linear @ self._linear[seen].T + self._bend**2 * np.exp(-distances / 2)
        weights = np.linalg.solve(covariance[seen] + np.diag(noise), covariance.T).T
        explained = (weights * covariance).sum(axis=1)
        return self._prior + weights @ (values - self._prior[seen]), np.sqrt(np.maximum(variance - explained, 1e-8))
