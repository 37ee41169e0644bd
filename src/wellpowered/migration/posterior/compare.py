"""Differences between treatments."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from wellpowered.core.errors import WellpoweredError, check_limit, listing
from wellpowered.core.results import with_checks
from wellpowered.core.threads import blocks, thread_map
from wellpowered.migration.posterior.summaries import by_quantity, summarise_effects
from wellpowered.migration.posterior.tables import summarise_tests
from wellpowered.migration.repeats.driver import prepare
from wellpowered.migration.repeats.effects import Comparison, Tests
from wellpowered.migration.repeats.families import FAMILIES
from wellpowered.migration.repeats.pairs import pair_tests
from wellpowered.migration.result import Fit
from wellpowered.migration.sampler.wells import Layout
from wellpowered.migration.table.treatments import Treatment, factor_codes, find_treatment

MOST_PAIRS = 5_000_000


def compare(fit: Fit, first: Treatment, second: Treatment) -> pd.Series:
    """The log fold change of `first` against `second`, its interval, and pi = 2 max(P(>0), P(<0)) - 1."""
    return pairs(fit, [second, first], threads=1).iloc[0].rename(None)


def pairs(fit: Fit, treatments: Sequence[Treatment] | None = None, *, threads: int | None = None) -> pd.DataFrame:
    """`compare` for each pair of `treatments` (default: all, with the control), a row a pair."""
    table = fit.treatments
    chosen = np.arange(len(table)) if treatments is None else np.array([_one(each, fit) for each in treatments])
    if len(set(chosen)) < max(len(chosen), 2):
        raise WellpoweredError("Name two or more different treatments to compare, each once.")
    check_limit("Pairs", len(chosen) * (len(chosen) - 1) // 2, MOST_PAIRS, "Choose the treatments to compare.")
    second, first = (chosen[side] for side in np.triu_indices(len(chosen), 1))
    if fit.calibrated:
        columns = _from_tests(fit, pair_tests(_comparison(fit), chosen, threads), first, second)
    else:
        columns = _from_draws(fit, first, second, threads)
    names = table["treatment"].array
    return with_checks(pd.DataFrame({"first": names[first], "second": names[second], **columns}), fit.verdicts)


def _from_draws(fit: Fit, first: np.ndarray, second: np.ndarray, threads: int | None) -> dict[str, np.ndarray]:
    effects = by_quantity(fit.draws_of("delta_t"))
    draws = np.zeros((len(fit.treatments), effects.shape[1]), np.float32)  # Single precision sorts twice as fast.
    draws[1:] = effects

    def differences(block: slice) -> dict[str, np.ndarray]:
        return summarise_effects(draws[first[block]] - draws[second[block]], fit.level, fit.interval, fit.link)

    parts = thread_map(differences, blocks(first.size, 64), threads)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _comparison(fit: Fit) -> Comparison:
    """The groups that `fit.effects` came from."""
    plate = pd.Index(fit.plate_names()).get_indexer(fit.wells["plate"])
    treatment = pd.Index(fit.treatments["treatment"]).get_indexer(fit.wells["treatment"])
    family = FAMILIES[fit.family]
    wells = family.estimate(fit.cells["well"].to_numpy(), fit.cells["v"].to_numpy(), plate.size)
    return prepare(Layout(plate, treatment), wells, family, factor_codes(fit.factors))[1]


def _from_tests(fit: Fit, tests: Tests, first: np.ndarray, second: np.ndarray) -> dict[str, np.ndarray]:
    """Means, and all of a pair with the control, are taken from `fit.effects`, so that the tables agree exactly."""
    means = np.r_[0, fit.effects["mean"]]
    with_control = np.flatnonzero((first == 0) | (second == 0))
    rows = (first + second)[with_control] - 1
    for field, column in {"sd": "sd", "se": "se", "df": "df", "least_pvalue": "pvalue"}.items():
        getattr(tests, field)[with_control] = fit.effects[column].to_numpy()[rows]
    return summarise_tests(tests._replace(mean=means[first] - means[second]), fit.level, fit.link)[0]


def _one(wanted: Treatment, fit: Fit) -> int:
    rows = find_treatment(wanted, fit.treatments, fit.factors)
    if rows.size > 1:
        names = listing(fit.treatments["treatment"].iloc[rows])
        raise WellpoweredError(f"{wanted!r} has several doses or levels. Name one of {names}.")
    return int(rows[0])
