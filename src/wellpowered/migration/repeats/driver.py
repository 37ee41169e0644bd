"""The array-only driver of the default model: tests of the effects, and draws of everything."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from wellpowered.core.random import Seed, spawn
from wellpowered.core.threads import Progress, even_blocks, thread_map
from wellpowered.migration.repeats.chain import INFLATIONS, Trace
from wellpowered.migration.repeats.effects import Comparison, Tests
from wellpowered.migration.repeats.families import Family, WellEstimates
from wellpowered.migration.repeats.wells import Repeats
from wellpowered.migration.sampler.schedule import HYPERPARAMETERS, Posterior, Schedule, parameter_names
from wellpowered.migration.sampler.wells import Layout
from wellpowered.stats.mcmc.diagnostics import diagnose


@dataclass(frozen=True)
class Inference:
    posterior: Posterior
    tests: Tests
    #: Each treatment's sd between plates, over that of an ordinary one: a geometric mean over the draws.
    variation: np.ndarray


def prepare(
    layout: Layout, wells: WellEstimates, family: Family, factors: np.ndarray | None = None
) -> tuple[Repeats, Comparison]:
    repeats = Repeats.of(layout, wells, family)
    cell_sd = float(np.sqrt(np.median(repeats.well_error * wells.cells)))
    return repeats, Comparison.of(layout, repeats, cell_sd if family.link == "identity" else 1.0, factors)


def infer(
    layout: Layout,
    wells: WellEstimates,
    family: Family,
    factors: np.ndarray,
    contrasts: sparse.csr_array,
    schedule: Schedule,
    rng: Seed,
    threads: int | None = 1,
    progress: Progress | None = None,
) -> Inference:
    names = parameter_names(layout, schedule)
    repeats, comparison = prepare(layout, wells, family, factors)
    judged = (names != "sigma_delta") & ((names != "sigma_tech") | (repeats.sigma_tech is not None))
    judged[layout.plates] = False  # The control's effect is 0.
    generator, *streams = spawn(rng, schedule.chains + 1)
    length = schedule.draws
    while True:
        tests, trace = comparison.sample(contrasts, schedule.warmup, length, streams, threads=threads)
        draws = _parameters(repeats, comparison, trace, generator)
        if progress is not None:
            progress(length, length)
        diagnostics = diagnose(draws[..., judged], threads)
        converged = schedule.is_met(diagnostics)
        if converged or not schedule.may_double(length, names.size):
            break
        length *= 2
    stride = -(-schedule.chains * length // schedule.local_draws)
    kept = Trace(*(each[:, ::stride] for each in trace))
    local = _groups_and_wells(repeats, comparison, kept, draws[:, ::stride], generator, threads)
    control_level = float(repeats.level[layout.group_treatment == 0].mean())
    posterior = Posterior(draws, names, local, stride, judged, diagnostics, converged, control_level)
    return Inference(posterior, tests, np.exp(0.5 * np.log(INFLATIONS)[kept.inflation].mean(axis=(0, 1))))


def _parameters(repeats: Repeats, comparison: Comparison, trace: Trace, rng: np.random.Generator) -> np.ndarray:
    """(chain, draw, plates + treatments + HYPERPARAMETERS), with the plates at the control's level."""
    layout, shape = comparison.layout, trace.variance.shape
    draws = np.concatenate([trace.nodes, np.zeros((*shape, len(HYPERPARAMETERS)))], axis=-1)
    plates, treatments, rest = np.split(draws, [layout.plates, layout.plates + layout.treatments], axis=-1)
    plate_part, treatment_part = np.split(layout.parts, [layout.plates])
    if comparison.strata is not None:
        for part in range(plate_part.max() + 1):
            members = np.flatnonzero(treatment_part == part)
            errors = treatments[..., members] - treatments[..., members].mean(axis=-1, keepdims=True)
            errors -= np.median(errors, axis=(0, 1))
            treatments[..., members] += comparison.strata.rescale(errors, members, rng) - errors
    if plate_part.any():  # Parts that no plate links differ by chance as their mean plates would.
        variance, degrees = comparison.plate_variance, comparison.plate_degrees
        sd = np.sqrt(variance * degrees / rng.chisquare(degrees, shape))
        for part, size in enumerate(np.bincount(plate_part)):
            shift = plates[..., plate_part == part].mean(axis=-1) + sd * rng.standard_normal(shape) / np.sqrt(size)
            plates[..., plate_part == part] -= shift[..., None]
            treatments[..., treatment_part == part] += shift[..., None]
    plates += treatments[..., :1] + comparison.origin
    treatments -= treatments[..., :1].copy()

    kappa_sigma = repeats.precisions.sigma.quantile(rng.random(shape))
    scales = {
        # By the rank of tau, so that a draw with wide effects also has a large sigma_bio.
        "sigma_bio": comparison.sigma_bio.quantile(special.chdtrc(comparison.groups.degrees, trace.chi_square)),
        "kappa_sigma": kappa_sigma,
        "kappa_mu": rng.normal(*repeats.precisions.centre(kappa_sigma)),
    }
    if repeats.sigma_tech is not None:
        scales["sigma_tech"] = repeats.sigma_tech.quantile(rng.random(shape))
    for name, values in scales.items():
        rest[..., HYPERPARAMETERS.index(name)] = values
    return draws


def _groups_and_wells(
    repeats: Repeats, comparison: Comparison, trace: Trace, draws: np.ndarray, seed: Seed, threads: int | None
) -> np.ndarray:
    """For each of `draws`, those of delta_tp, the wells' levels and their log kappas."""
    layout = comparison.layout
    rows = draws.reshape(-1, draws.shape[-1])
    variance, inflation = trace.variance.reshape(-1, 1), trace.inflation.reshape(len(rows), -1)
    scales = dict(zip(HYPERPARAMETERS, rows[:, -len(HYPERPARAMETERS) :].T, strict=True))
    local = np.empty((len(rows), layout.groups + 2 * layout.plate.size), np.float32)
    groups, wells, log_kappas = np.split(local, [layout.groups, layout.groups + layout.plate.size], axis=1)

    def fill(task: tuple[slice, np.random.Generator]) -> None:
        block, rng = task
        plate = rows[block][:, layout.group_plate]
        expected = plate + rows[block][:, layout.plates + layout.group_treatment]
        total = variance[block] * INFLATIONS[inflation[block]][:, layout.group_treatment] / comparison.groups.weight
        group = _between(expected, np.maximum(total - repeats.error, 0), repeats.level, repeats.error, rng)
        groups[block] = group - plate
        technical = scales["sigma_tech"][block, None] ** 2
        wells[block] = _between(group[:, layout.group], technical, repeats.well_level, repeats.well_error, rng)
        log_kappas[block] = repeats.precisions.draw(scales["kappa_mu"][block], scales["kappa_sigma"][block], rng)

    pieces = even_blocks(len(rows), 2**16 // layout.plate.size)
    thread_map(fill, zip(pieces, spawn(seed, len(pieces)), strict=True), threads)
    return local.reshape(*draws.shape[:2], -1)


def _between(
    expected: np.ndarray, variance: np.ndarray, observed: np.ndarray, error: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Draw a value whose prior is N(expected, variance), and which was `observed` with the variance `error`."""
    gain = variance / (variance + error)
    return expected + gain * (observed - expected) + np.sqrt(gain * error) * rng.standard_normal(expected.shape)
