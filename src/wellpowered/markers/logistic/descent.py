"""The two parts of a quasi-Newton descent on a smooth convex function: where to go, and how far."""

from collections.abc import Callable

import numpy as np

MEMORY = 8
MOST_TRIALS = 40
#: A search along a line ends where the slope has fallen to this share.
FLAT = 0.05
#: Less than this could vanish in single precision.
SMALLEST_GAIN = 1e-25


class Directions:
    """L-BFGS, whose first guess at the inverse Hessian may change from step to step."""

    def __init__(self, size: int, precision: type) -> None:
        # Steps and the changes of gradient along them, oldest first from `_count` round. Rows not yet used are zero.
        self._steps: np.ndarray = np.zeros((MEMORY, size), precision)
        self._changes = np.zeros_like(self._steps)
        self._products = np.zeros((MEMORY, MEMORY))  # step i times change j, for i no later than j
        self._count = 0

    def learn(self, step: np.ndarray, change: np.ndarray) -> None:
        if np.vdot(step, change) > SMALLEST_GAIN:
            newest, self._count = self._count % MEMORY, self._count + 1
            self._steps[newest], self._changes[newest] = step.ravel(), change.ravel()
            self._products[:, newest] = self._steps @ self._changes[newest]

    def downhill(self, gradient: np.ndarray, guess: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """The two loops of the method are triangular solves, which leaves four passes over the history."""
        gradient = gradient.astype(self._steps.dtype)
        if not self._count:
            return -guess(gradient)
        known = np.arange(max(self._count - MEMORY, 0), self._count) % MEMORY
        products, factors = np.triu(self._products[np.ix_(known, known)]), np.zeros(MEMORY, gradient.dtype)
        factors[known] = first = np.linalg.solve(products, (self._steps @ gradient.ravel())[known])
        direction = guess(gradient - (factors @ self._changes).reshape(gradient.shape))
        change = self._changes[known[-1]].reshape(gradient.shape)
        direction *= float(products[-1, -1] / np.vdot(change, guess(change)))
        missed = products.diagonal() * first - (self._changes @ direction.ravel())[known]
        factors[known] = np.linalg.solve(products.T, missed)
        return -(direction + (factors @ self._steps).reshape(gradient.shape))


def search_line(derivatives: Callable[[float], tuple[float, float]], first_slope: float) -> float:
    """How far to go, by Newton's method within a bracket. `derivatives` was last called with that length."""
    low, high, length = 0.0, np.inf, 1.0
    slope, curvature = derivatives(length)
    for _ in range(MOST_TRIALS):
        if abs(slope) <= FLAT * abs(first_slope):
            break
        low, high = (length, high) if slope < 0 else (low, length)
        length = min(length - slope / max(curvature, 1e-300), 10 * length)
        length = length if low < length < high else (low + high) / 2 if low else high / 10
        slope, curvature = derivatives(length)
    return length
