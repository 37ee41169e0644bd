"""Effects and their t statistics, from the means of the groups alone.

The variance of those means is learned afresh, with no floor from the wells and cells below. A floor would be
right on average and too wide wherever plates agree well; without it, one treatment gives the paired t-test.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from wellpowered.core.threads import thread_map
from wellpowered.migration.repeats.chain import SHARES, Groups, Trace, inflation_odds, run_chain
from wellpowered.migration.repeats.hiding import least_pvalues
from wellpowered.migration.repeats.scales import Scale, scale_posterior
from wellpowered.migration.repeats.strata import Strata, strata_of
from wellpowered.migration.repeats.wells import Repeats
from wellpowered.migration.sampler.network import Network, contrasts_of, network_of, solve
from wellpowered.migration.sampler.wells import Layout

#: With nothing repeated, draws assume this sd between plates, on this many degrees of freedom. No test uses them.
ASSUMED_SIGMA_BIO, ASSUMED_DEGREES = 0.3, 4
WIDEST_SIGMA_BIO = 30  # times the sd that was seen
TABLE_POINTS = 8192


class Tests(NamedTuple):
    """A Student t for each contrast. All but `mean` is NaN where nothing was repeated."""

    mean: np.ndarray
    sd: np.ndarray  # the standard error: a geometric mean over the lambdas
    se: np.ndarray  # the scale of the t. It is a little smaller, as doubt about the lambdas goes into `df`.
    df: np.ndarray
    least_pvalue: np.ndarray

    def half_width(self, level: float) -> np.ndarray:
        return self.se * _tabulated(lambda degrees: special.stdtrit(degrees, (1 + level) / 2), self.df)

    @property
    def pvalue(self) -> np.ndarray:
        return np.maximum(2 * special.stdtr(self.df, -np.abs(self.mean) / self.se), self.least_pvalue)


def against_control(treatments: int) -> sparse.csr_array:
    """The contrast of each other treatment with the first."""
    others = np.arange(1, treatments)
    columns = np.column_stack([np.zeros_like(others), others]).ravel()
    return sparse.csr_array((np.tile([-1.0, 1.0], others.size), columns, 2 * np.arange(treatments)))


@dataclass(frozen=True)
class Comparison:
    """The groups of a screen, weighted and ready to be sampled."""

    layout: Layout
    network: Network
    groups: Groups
    origin: float  # what was taken off the levels
    sigma_bio: Scale  # of all treatments together
    plate_variance: float  # within the linked parts
    plate_degrees: int
    strata: Strata | None

    @staticmethod
    def of(layout: Layout, repeats: Repeats, unit: float, factors: np.ndarray | None = None) -> "Comparison":
        """`unit` is a large change on the scale of the link. `factors` are as for `strata_of`."""
        network, origin, noise = network_of(layout), float(repeats.level.mean()), float(repeats.design_error.mean())
        level, degrees = repeats.level - origin, layout.degrees or ASSUMED_DEGREES
        added = 1e-12 * noise
        if not layout.degrees and not layout.is_unpaired:
            added = degrees * (noise + (ASSUMED_SIGMA_BIO * unit) ** 2)
        factor, values, weight = np.zeros(network.rows.size), np.zeros(network.node.size), np.ones(level.size)
        for _ in range(2):  # Groups with few wells or cells weigh less, as far as sigma_bio leaves room for that.
            sigma_bio = _between_plates(solve(network, level, weight, factor, values) + added, degrees, noise)
            weight = (sigma_bio.median**2 + noise) / (sigma_bio.median**2 + repeats.design_error)
        plate_levels = values[network.node[: layout.plates]]
        if layout.is_unpaired:  # All that differs between repeats then counts as sigma_bio.
            variance, plate_degrees = _plate_scatter(layout, plate_levels)
            sigma_bio = _between_plates(variance * plate_degrees + added, plate_degrees, noise)
        plates = np.bincount(layout.group_treatment)
        groups = Groups(
            level, weight, np.r_[0, np.cumsum(plates)], float(degrees), added, inflation_odds(plates), SHARES
        )
        strata = None if factors is None else strata_of(layout, groups, factors)
        return Comparison(layout, network, groups, origin, sigma_bio, *_plate_scatter(layout, plate_levels), strata)

    def sample(
        self,
        contrasts: sparse.csr_array,
        warmup: int,
        draws: int,
        streams: list[np.random.Generator],
        *,
        keep_nodes: bool = True,
        threads: int | None = 1,
    ) -> tuple[Tests, Trace]:
        """Tests of `contrasts` among the treatments, and the traces of a chain for each stream, stacked."""
        layout, chains = self.layout, len(streams)
        rows = contrasts_of(self.network, self._over_nodes(contrasts)[0])
        traces = Trace(
            nodes=np.empty((chains, draws * keep_nodes, self.network.node.size)),
            variance=np.empty((chains, draws)),
            chi_square=np.empty((chains, draws)),
            inflation=np.empty((chains, draws, layout.treatments), np.uint8),
            moments=np.zeros((chains, 4, contrasts.shape[0])),
            chances=np.zeros((chains, *self.groups.odds.shape)),
        )

        def run(chain: int) -> None:
            trace = Trace(*(each[chain] for each in traces))
            run_chain(self.network, self.groups, rows, warmup, trace, streams[chain])

        thread_map(run, range(chains), threads)
        return self.tests(traces.moments.mean(axis=0), contrasts, traces), traces

    def _over_nodes(self, contrasts: sparse.csr_array) -> tuple[sparse.csr_array, np.ndarray]:
        """Contrasts with columns for the plates too, and how much of the plates' variance each takes on.

        Treatments in parts that no plate links are compared at the mean plate of each part.
        """
        plate_part, treatment_part = np.split(self.layout.parts, [self.layout.plates])
        sizes = np.bincount(plate_part)
        if sizes.size == 1:
            shifted = contrasts.data, contrasts.indices + plate_part.size, contrasts.indptr
            shape = contrasts.shape[0], self.layout.parts.size
            return sparse.csr_array(shifted, shape), np.zeros(contrasts.shape[0])
        by_part = contrasts @ np.eye(sizes.size)[treatment_part]
        on_plates = sparse.csr_array((by_part / sizes)[:, plate_part])
        return sparse.hstack([on_plates, contrasts], format="csr"), by_part**2 @ (1 / sizes)

    def tests(self, moments: np.ndarray, contrasts: sparse.csr_array, trace: Trace) -> Tests:
        """Given the lambdas, a contrast is a Student t. Doubt about them costs it degrees of freedom.

        The one t that is reported has a variance whose log has the posterior's mean. The doubt is the variance of
        that log in a log-normal law with the same mean standard error. The posterior's own would make too little of
        a small chance that the treatment is erratic, on which small p-values turn. `moments` are as in a `Trace`.
        """
        mean, square, error, log_error = moments
        if not self.layout.degrees and not self.layout.is_unpaired:
            return Tests(mean, *np.full((4, mean.size), np.nan))
        over_nodes, between_parts = self._over_nodes(contrasts)
        half = self.groups.degrees / 2
        log_variance, doubt = 2 * log_error, 8 * np.maximum(np.log(error) - log_error, 0)
        own = np.zeros(mean.size)
        if self.strata is not None:
            change, more_doubt, own = self.strata.errors(self.layout, self.groups, over_nodes)
            log_variance, doubt = log_variance + change, doubt + more_doubt
        matched = _tabulated(_inverse_trigamma, special.zeta(2, half) + doubt)
        typical = np.exp(log_variance) + np.maximum(square - mean**2, 0)
        within = typical * half / matched * np.exp(special.digamma(matched) - special.digamma(half))
        # One line may swing far more under one drug than under the others, which no stratum describes.
        typical, within = np.maximum(typical, own), np.maximum(within, own)
        between = between_parts * self.plate_variance
        degrees = (within + between) ** 2 / (within**2 / (2 * matched) + between**2 / max(self.plate_degrees, 1))
        least = least_pvalues(self.groups, trace, contrasts, mean)
        return Tests(mean, np.sqrt(typical + between), np.sqrt(within + between), degrees, least)


def _plate_scatter(layout: Layout, levels: np.ndarray) -> tuple[float, int]:
    """The variance of the plates' levels within the linked parts, and its degrees of freedom."""
    part = layout.parts[: layout.plates]
    degrees = part.size - int(part.max()) - 1
    centred = levels - (np.bincount(part, levels) / np.bincount(part))[part]
    return float(centred @ centred) / max(degrees, 1), degrees


def _tabulated(function: Callable[[np.ndarray], np.ndarray], values: np.ndarray) -> np.ndarray:
    """A slow, smooth and positive function of positive values. Very many are interpolated, to about 6 digits."""
    if values.size <= TABLE_POINTS or np.isnan(values).any():
        return function(values)
    logs = np.log(values)
    grid = np.linspace(logs.min(), logs.max(), TABLE_POINTS)
    return np.exp(np.interp(logs, grid, np.log(function(np.exp(grid)))))


def _inverse_trigamma(value: np.ndarray) -> np.ndarray:
    """By Newton's method on 1 / trigamma, which is nearly straight."""
    root = 0.5 + 1 / value
    for _ in range(8):
        trigamma = special.zeta(2, root)
        root = root + trigamma * (trigamma / value - 1) / (2 * special.zeta(3, root))
    return root


def _between_plates(squares: float, degrees: int, noise: float) -> Scale:
    def log_likelihood(variance: np.ndarray) -> np.ndarray:
        return -0.5 * (degrees * np.log(variance + noise) + squares / (variance + noise))

    return scale_posterior(log_likelihood, noise, WIDEST_SIGMA_BIO * np.sqrt(squares / degrees + noise))
