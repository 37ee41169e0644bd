"""From cells to wells to repeats: the mean of each treatment on each plate, and how well it is measured."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from wellpowered.migration.repeats.families import Family, WellEstimates
from wellpowered.migration.repeats.scales import Scale, scatter
from wellpowered.migration.sampler.wells import Layout

#: Where no well has two different values, each is taken as measured to about 1%.
EXACT_KAPPA = 1e4
MOST_KAPPA_SIGMA = 3.0
NEWTON_STEPS = 3


@dataclass(frozen=True)
class Precisions:
    """The wells' kappas, whose logs scatter by `sigma` around a common mean."""

    estimates: np.ndarray
    information: np.ndarray
    sigma: Scale

    @staticmethod
    def of(wells: WellEstimates, family: Family) -> "Precisions":
        kappa, information = wells.kappa, wells.information
        if not information.any():
            unit = (wells.level.var() or 1.0) if family.link == "identity" else 1.0
            kappa, information = np.full(kappa.size, EXACT_KAPPA / unit), np.full(kappa.size, EXACT_KAPPA)
        kappa = np.where(information > 0, kappa, 1.0)
        logs, errors = _log_kappas(kappa, information)
        sigma = scatter(logs, errors, np.array([0, logs.size]), MOST_KAPPA_SIGMA)
        return Precisions(kappa, information, sigma)

    def centre(self, sigma: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and sd of kappa_mu, given each `sigma`."""
        logs, errors = _log_kappas(self.estimates, self.information)
        weights = [1 / (edge**2 + errors) for edge in self.sigma.edges]
        totals, pulls = np.array([(each.sum(), each @ logs) for each in weights]).T
        return np.interp(sigma, self.sigma.edges, pulls / totals), np.interp(sigma, self.sigma.edges, totals**-0.5)

    def draw(self, mu: np.ndarray, sigma: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """(hyperparameter, well) log kappas, from the scaled log-gamma law that has the posterior's mode, curvature
        and third derivative."""
        mode, from_cells, from_prior = self._mode(*np.array([mu, sigma], np.float32)[..., None])  # as it is kept
        curvature = from_cells + from_prior
        scale = 1 / np.maximum(from_cells / curvature, 1e-3)
        shape = curvature * scale**2
        return mode + scale * np.log(np.maximum(rng.standard_gamma(shape) / shape, 1e-12))

    def typical(self) -> np.ndarray:
        sigma = np.array([self.sigma.median])
        return np.exp(self._mode(self.centre(sigma)[0], sigma)[0])

    def _mode(self, mu: np.ndarray, sigma: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The likeliest log kappas, and the curvature there that comes from the cells and from the prior."""
        own, information = np.array([np.log(self.estimates), self.information], mu.dtype)
        from_prior = np.maximum(sigma, 1e-4) ** -2
        mode = own + (mu - own) * (from_prior / (from_prior + information))
        for _ in range(NEWTON_STEPS):
            from_cells = information * np.exp(np.minimum(mode - own, 30))
            mode = mode + (information - from_cells + from_prior * (mu - mode)) / (from_cells + from_prior)
        return mode, from_cells, from_prior


def _log_kappas(kappa: np.ndarray, information: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Unbiased log kappas and their error variances, for the wells that have one."""
    kappa, information = kappa[information > 0], information[information > 0]
    return np.log(kappa / information) + special.digamma(information), special.zeta(2, information)


@dataclass(frozen=True)
class Repeats:
    """A group is the wells of one treatment on one plate. Levels are on the scale of the link."""

    precisions: Precisions
    well_level: np.ndarray
    well_error: np.ndarray  # the variance that comes of having few cells
    sigma_tech: Scale | None  # None where no group has two wells
    level: np.ndarray
    error: np.ndarray  # the variance that comes of having few wells and cells
    #: The same, were all cells as variable. Weights come from this, so that they depend on the design and not the data.
    design_error: np.ndarray

    @staticmethod
    def of(layout: Layout, wells: WellEstimates, family: Family) -> "Repeats":
        precisions = Precisions.of(wells, family)
        bias, error = family.error(wells, precisions.typical())
        level = wells.level - bias
        sigma_tech = scatter(level, error, layout.group_bounds) if level.size > layout.groups else None
        technical = 0.0 if sigma_tech is None else sigma_tech.median**2
        weights = 1 / (technical + np.mean(error * wells.cells) / wells.cells)
        totals = np.bincount(layout.group, weights)
        return Repeats(
            precisions=precisions,
            well_level=level,
            well_error=error,
            sigma_tech=sigma_tech,
            level=np.bincount(layout.group, weights * level) / totals,
            error=np.bincount(layout.group, weights**2 * (technical + error)) / totals**2,
            design_error=1 / totals,
        )
