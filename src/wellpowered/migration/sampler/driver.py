"""The array-only driver of the Bayesian models: set chains up, warm them up, and draw until they have converged."""

from itertools import pairwise

import numpy as np

from wellpowered.core.errors import WellpoweredError
from wellpowered.core.random import Seed, spawn
from wellpowered.core.threads import Progress, blocks, thread_map
from wellpowered.migration.priors import Model, Priors
from wellpowered.migration.sampler.hierarchy import FACTOR_ROWS, Tree, tree_of
from wellpowered.migration.sampler.jumps import ROOT, fit_proposal
from wellpowered.migration.sampler.moves import Moves, moves_of
from wellpowered.migration.sampler.noise import Noise
from wellpowered.migration.sampler.schedule import HYPERPARAMETERS, Posterior, Schedule, parameter_names
from wellpowered.migration.sampler.sweep import (
    CLOSE_ACCEPTANCE,
    LONG_PERIOD,
    NUMBERS_FOR_SCALES,
    SHORT_PERIOD,
    Part,
    advance,
)
from wellpowered.migration.sampler.wells import Layout, WellSums, log_mean_speed
from wellpowered.stats.mcmc.diagnostics import diagnose

WELL_SWEEPS_PER_CALL = 2_000_000  # Kernels cannot be interrupted, so each call is kept short.
#: Where the stages of the warm-up end. With few draws, early stages would have too few to learn from.
STAGES, FEWEST_FOR_STAGES = (0.25, 0.4, 0.6, 1), 300
#: Random numbers are drawn ahead for so many further sweeps, if they are no more than so many.
SWEEPS_AHEAD, MOST_AHEAD = 24, 2**17


def sample(
    layout: Layout,
    sums: WellSums,
    model: Model,
    priors: Priors,
    schedule: Schedule,
    rng: Seed,
    threads: int | None = 1,
    progress: Progress | None = None,
) -> Posterior:
    plates, groups = layout.plates, layout.groups
    if layout.parts.any():
        raise WellpoweredError(
            "Some plates share no treatment with the control's, which only the default model without priors can fit."
            " Use that, or leave those plates out."
        )
    names = parameter_names(layout, schedule)
    judged = names == "delta_t" if schedule.effects_only else (names != "sigma_delta") | (model == "cellmig")
    judged[plates] = False  # The control's effect is 0.

    # Speeds are measured against the controls', and the sums rounded far below their precision, so that one
    # seed gives the same draws in any unit and row order.
    origin = log_mean_speed(sums, layout.treatment == 0)
    alpha_mean = origin if priors.alpha_p[0] is None else priors.alpha_p[0]
    log_mean, gap = np.round([sums.log_mean - origin, sums.gap], 9)
    sums = sums._replace(log_mean=log_mean, gap=gap, log_floor=round(sums.log_floor - origin, 9))
    chains = _Chains(layout, sums, model, priors, alpha_mean - origin, spawn(rng, schedule.chains), threads)
    chains.warm_up(schedule.warmup)

    stride = -(-schedule.chains * schedule.draws // schedule.local_draws) if schedule.local_draws else 0
    draws, local = chains.run(schedule.draws, stride, progress=progress)
    while True:
        diagnostics, length = diagnose(draws[..., judged], threads), draws.shape[1]
        converged = schedule.is_met(diagnostics)
        if converged or not schedule.may_double(length, names.size):
            break
        stride *= 2
        more, more_local = chains.run(length, stride, progress=progress, skip=-length % max(stride, 1))
        draws = np.concatenate([draws, more], axis=1)
        local = np.concatenate([local[:, ::2], more_local], axis=1)

    if stride:
        for chain, chain_local in zip(draws, local, strict=True):
            chain_local[:, :groups] -= chain[::stride, :plates].astype(np.float32)[:, layout.group_plate]
        local[..., groups : groups + layout.plate.size] += origin
    draws[..., :plates] += origin
    return Posterior(draws, names, local, stride, judged, diagnostics, converged, alpha_mean)


class _Chains:
    def __init__(
        self,
        layout: Layout,
        sums: WellSums,
        model: Model,
        priors: Priors,
        alpha_mean: float,
        streams: list[np.random.Generator],
        threads: int | None,
    ) -> None:
        pooled = model == "cellmig"
        # The shapes form the same kind of hierarchy, with one plate, one treatment and one group.
        flat = Layout(*np.zeros((2, layout.plate.size), np.int64))
        self.trees = (
            tree_of(layout, not pooled, alpha_mean, priors.alpha_p[1], priors.delta_t[0]),
            tree_of(flat, False, *priors.kappa_mu, 0.0),
        )
        self.moves = moves_of(self.trees[0]), moves_of(self.trees[1])
        mean_priors = [priors.sigma_tech, priors.sigma_bio, *([priors.sigma_delta] if pooled else [])]
        # Moments, shrunk to the prior so that wells of one cell have a start too.
        log_shape = np.log((sums.moving + 1) / (2 * sums.moving * sums.gap + 2 * np.exp(-priors.kappa_mu[0])))
        self.parts = [
            (
                _part(self.trees[0], self.moves[0], sums.log_mean, mean_priors, priors.delta_t[1], stream),
                _part(self.trees[1], self.moves[1], log_shape, [priors.kappa_sigma], 1.0, stream),
            )
            for stream in streams
        ]
        self.layout, self.sums, self.streams, self.threads = layout, sums, streams, threads
        a_sweep = sum(part.ratios.size for part in self.parts[0]) + NUMBERS_FOR_SCALES
        self.noise = [Noise.spent(a_sweep + min(SWEEPS_AHEAD * a_sweep, MOST_AHEAD)) for _ in streams]
        self.iteration = 0

    def warm_up(self, sweeps: int) -> None:
        """Find the scales by random walks, then fit their jumps to the latest draws of all chains, stage by stage."""
        stages = STAGES if sweeps * len(self.parts) >= FEWEST_FOR_STAGES else (0.5, 1)
        scales = np.empty((len(self.parts), sweeps, len(HYPERPARAMETERS)))
        for start, stop in pairwise([0, *(int(share * sweeps) for share in stages)]):
            draws, _ = self.run(stop - start, 0, warm_period=1 if 2 * stop <= sweeps else SHORT_PERIOD)
            scales[:, start:stop] = draws[..., -len(HYPERPARAMETERS) :]
            settled = scales[:, min(stop // 2, int(stages[1] * sweeps)) : stop]
            for index, first in enumerate(map(HYPERPARAMETERS.index, ["sigma_tech", "kappa_sigma"])):
                count = self.parts[0][index].scale_priors.size
                proposal = fit_proposal(settled[..., first : first + count].reshape(-1, count))
                for parts in self.parts:
                    parts[index].proposal[:] = proposal

    def _period(self, stride: int) -> int:
        """Where their stand-ins are close, groups and wells need move only about as often as they are kept."""
        acceptance = np.mean([[part.acceptance[-1] for part in parts] for parts in self.parts], axis=0).min()
        return LONG_PERIOD if acceptance > CLOSE_ACCEPTANCE and not 0 < stride < LONG_PERIOD else SHORT_PERIOD

    def run(
        self,
        sweeps: int,
        stride: int,
        *,
        warm_period: int = 0,
        progress: Progress | None = None,
        skip: int = 0,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draws, and the groups and wells of every `stride`-th draw (of none if 0) after the first `skip`.

        With a `warm_period`, the chains learn as they go, and their wells move once in so many sweeps.
        """
        layout, wells = self.layout, self.sums.moving.size
        draws = np.empty((len(self.parts), sweeps, layout.plates + layout.treatments + len(HYPERPARAMETERS)))
        kept = len(range(skip, sweeps, stride)) if stride else 0
        local = np.empty((len(self.parts), kept, layout.groups + 2 * wells), np.float32)
        warming, period, stride = warm_period > 0, warm_period or self._period(stride), max(stride, 1)
        size = stride * max(WELL_SWEEPS_PER_CALL // (wells * stride), 1)
        pieces = [(slice(0, skip), local[:, :0])] if skip else []
        for piece in blocks(sweeps - skip, size):
            pieces.append((slice(piece.start + skip, piece.stop + skip), local[:, piece.start // stride :]))
        for rows, local_rows in pieces:

            def advance_chain(chain: int, rows: slice = rows, local_rows: np.ndarray = local_rows) -> None:
                state = self.trees, self.moves, self.sums, self.parts[chain], self.iteration + rows.start
                outputs, done = (draws[chain, rows], local_rows[chain], stride), 0
                while done < rows.stop - rows.start:
                    self.noise[chain].renew(self.streams[chain])
                    done = advance(*state, warming, period, *outputs, done, self.noise[chain])

            thread_map(advance_chain, range(len(self.parts)), self.threads)
            if progress is not None:
                progress(rows.stop, sweeps)
        self.iteration += sweeps
        return draws, local


def _part(
    tree: Tree, moves: Moves, start: np.ndarray, scale_priors: list[float], fixed_scale: float, rng: np.random.Generator
) -> Part:
    network, wells, count = tree.network, start.size, len(scale_priors)
    nodes = network.node.size + network.group_entry.size + wells
    values = np.zeros((2, nodes))
    values[0, -wells:] = start
    scales = np.full((2, 3), float(fixed_scale))
    # Chains start apart, so that R-hat can tell whether they meet, and with wide scales: from narrow ones, a
    # well with an outlying mean can be taken for one with a tiny shape, and the chain never finds its way back.
    wide = np.minimum(np.ptp(start) / 4 + 0.2, 3 * np.array(scale_priors))
    scales[:, :count] = wide * np.exp(rng.uniform(-1, 0.5, count))
    z = rng.standard_normal((2, nodes))
    z[:, network.node[tree.plates]] = 0.0  # the control
    return Part(
        values=values,
        z=z,
        scales=scales,
        remainders=np.zeros((2, wells)),
        factors=np.zeros((2, FACTOR_ROWS, nodes)),
        roots=np.zeros((2, network.rows.size)),
        sites=np.zeros((2, wells)),
        fixed=np.zeros(wells),
        averages=np.zeros((4, wells)),
        scale_priors=np.array(scale_priors, np.float64),
        steps=np.full(count, 0.5),
        proposal=np.zeros((ROOT + count, count)),
        ratios=np.zeros(nodes),
        acceptance=np.zeros(moves.turns.size),
    )
