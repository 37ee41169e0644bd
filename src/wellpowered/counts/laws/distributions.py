"""The Poisson, negative binomial (NB) and zero-inflated NB laws. Parameters may be arrays, and broadcast."""

from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from wellpowered.core.errors import WellpoweredError, check_limit
from wellpowered.core.random import Seed, as_generator

Numbers: TypeAlias = float | np.ndarray

#: A dispersion below this adds under a millionth to the variance of any count up to 1e8.
POISSON_DISPERSION = 1e-14
LARGEST_MEAN = 1e15
MOST_DRAWS = 1_000_000_000


@dataclass(frozen=True, eq=False, init=False)
class ZeroInflatedNB:
    """Y = 0 with probability `zero_inflation`, and otherwise NB with mean `mu` and variance mu + dispersion mu^2."""

    mu: np.ndarray
    dispersion: np.ndarray
    zero_inflation: np.ndarray

    def __init__(self, mu: ArrayLike, dispersion: ArrayLike, zero_inflation: ArrayLike) -> None:
        object.__setattr__(self, "mu", _checked("mu", mu))
        object.__setattr__(self, "dispersion", _checked("dispersion", dispersion))
        object.__setattr__(self, "zero_inflation", _checked("zero_inflation", zero_inflation, 1.0))
        shapes = [np.shape(value) for value in (self.mu, self.dispersion, self.zero_inflation)]
        try:
            np.broadcast_shapes(*shapes)
        except ValueError:
            raise WellpoweredError(f"The shapes of mu, dispersion and zero_inflation differ: {shapes}.") from None

    @classmethod
    def from_np(cls, n: ArrayLike, p: ArrayLike, *others: ArrayLike, **named: ArrayLike) -> Self:
        """From the failures before `n` successes of probability `p`, as in SciPy and R. Then any `zero_inflation`."""
        return cls(*to_mean_dispersion(n, p), *others, **named)

    @property
    def n(self) -> np.ndarray:
        return to_np(self.mu, self.dispersion)[0]

    @property
    def p(self) -> np.ndarray:
        return to_np(self.mu, self.dispersion)[1]

    @property
    def mean(self) -> np.ndarray:
        return (1 - self.zero_inflation) * self.mu

    @property
    def variance(self) -> np.ndarray:
        return self.mean * (1 + self.mu * (self.dispersion + self.zero_inflation))

    def logpmf(self, counts: ArrayLike) -> np.ndarray:
        """log P(Y = counts)."""
        values = np.asarray(counts, np.float64)
        possible = (values >= 0) & (values == np.floor(values)) & np.isfinite(values)
        whole, parameters = np.where(possible, values, 0), (self.mu, self.dispersion, self.zero_inflation)
        if any(map(np.ndim, parameters)) or (listed := whole.size // 8) < 2:
            logs = self._logpmf(whole)
        else:  # Small counts repeat, so each is worked out once.
            logs = self._logpmf(np.arange(listed + 1.0))[np.minimum(whole, listed).astype(np.intp)]
            is_large = whole > listed
            logs[is_large] = self._logpmf(whole[is_large])
        return (logs if possible.all() else np.where(np.isnan(values), np.nan, np.where(possible, logs, -np.inf)))[()]

    def _logpmf(self, whole: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            logs = np.log1p(-self.zero_inflation) + nb_logpmf(whole, self.mu, self.dispersion)
            if np.any(self.zero_inflation):
                logs = np.where(whole == 0, np.logaddexp(np.log(self.zero_inflation), logs), logs)
        return logs

    def pmf(self, counts: ArrayLike) -> np.ndarray:
        """P(Y = counts)."""
        return np.exp(self.logpmf(counts))

    def cdf(self, counts: ArrayLike) -> np.ndarray:
        """P(Y <= counts)."""
        from scipy.special import betaincc, gammaincc

        values = np.floor(np.asarray(counts, np.float64))
        above = np.clip(values, 0, 1e300) + 1
        dispersion = np.maximum(self.dispersion, POISSON_DISPERSION)
        odds = dispersion * self.mu
        drawn = np.where(
            self.dispersion > POISSON_DISPERSION,
            betaincc(above, 1 / dispersion, odds / (1 + odds)),
            gammaincc(above, self.mu),
        )
        return np.where(values < 0, 0.0, self.zero_inflation + (1 - self.zero_inflation) * drawn)[()]

    def draw(self, size: int | tuple[int, ...] | None = None, rng: Seed = None) -> np.ndarray:
        """Random counts, of shape `size` or else of the parameters."""
        own = np.broadcast_shapes(*map(np.shape, (self.mu, self.dispersion, self.zero_inflation)))
        try:
            shape = np.broadcast_shapes(own, own if size is None else size)
        except (ValueError, TypeError):
            raise WellpoweredError(f"A size of {size!r} does not fit parameters of shape {own}.") from None
        check_limit("Counts to draw", int(np.prod(shape, dtype=np.float64)), MOST_DRAWS)
        return draw_counts(as_generator(rng), np.broadcast_to(self.mu, shape), self.dispersion, self.zero_inflation)


class NegativeBinomial(ZeroInflatedNB):
    """Mean `mu` and variance mu + dispersion mu^2."""

    def __init__(self, mu: ArrayLike, dispersion: ArrayLike) -> None:
        super().__init__(mu, dispersion, 0.0)


class Poisson(ZeroInflatedNB):
    """Mean and variance `mu`."""

    def __init__(self, mu: ArrayLike) -> None:
        super().__init__(mu, 0.0, 0.0)


def to_mean_dispersion(n: ArrayLike, p: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """mean = n (1 - p) / p and dispersion = 1 / n."""
    size, probability = _checked("n", n), _checked("p", p, 1.0)
    if np.any(size == 0) or np.any(probability == 0):
        raise WellpoweredError("n and p must be above 0.")
    return size * (1 - probability) / probability, 1 / size


def to_np(mean: ArrayLike, dispersion: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """n = 1 / dispersion and p = 1 / (1 + mean dispersion)."""
    mu, alpha = _checked("mean", mean), _checked("dispersion", dispersion)
    with np.errstate(divide="ignore"):
        return 1 / alpha, 1 / (1 + mu * alpha)


def nb_logpmf(counts: np.ndarray, mu: Numbers, dispersion: Numbers) -> np.ndarray:
    """The NB log probability, unchecked, and accurate all the way down to a dispersion of 0."""
    from scipy.special import gammaln, xlogy

    size = 1 / np.maximum(dispersion, 1e-100)
    # log Gamma(y + n) - log Gamma(n) - y log n cancels for large n, where Stirling's series takes over.
    rising = gammaln(counts + size) - gammaln(size) - counts * np.log(size)
    if np.any(size > 1e3):
        stirling = (size + counts - 0.5) * np.log1p(counts / size) - counts + (1 / (size + counts) - 1 / size) / 12
        rising = np.where(size > 1e3, stirling, rising)
    return rising - gammaln(counts + 1) + xlogy(counts, mu) - (counts + size) * np.log1p(mu / size)


def draw_rates(rng: np.random.Generator, mu: np.ndarray, dispersion: Numbers) -> np.ndarray:
    """The gamma rates whose Poisson counts are NB."""
    if np.any(dispersion):
        size = 1 / np.maximum(dispersion, POISSON_DISPERSION)
        mu = rng.standard_gamma(size, mu.shape) * (mu / size)
    return np.minimum(mu, 1e3 * LARGEST_MEAN)


def draw_counts(
    rng: np.random.Generator, mu: np.ndarray, dispersion: Numbers = 0.0, zero_inflation: Numbers = 0.0
) -> np.ndarray:
    """Counts in the shape of `mu`, unchecked."""
    counts = rng.poisson(draw_rates(rng, mu, dispersion), mu.shape)
    if np.any(zero_inflation):
        counts *= rng.random(mu.shape) >= zero_inflation
    return counts


def _checked(name: str, value: ArrayLike, high: float = LARGEST_MEAN) -> np.ndarray:
    try:
        values = np.array(value, np.float64)
    except (TypeError, ValueError):
        raise WellpoweredError(f"{name} must be a number or an array of numbers, not {value!r}.") from None
    wrong = ~((values >= 0) & (values <= high))
    if wrong.any():
        raise WellpoweredError(f"{name} must be between 0 and {high:g}, not {values[wrong].flat[0]:g}.")
    return values[()]
