"""From each cell's likelihood to its angle, its interval and its call."""

import numpy as np
import pandas as pd

from wellpowered.cycle.em.basis import wrap
from wellpowered.cycle.em.summaries import CALLS_WITH_REST, OFF_THE_RING, angle_columns, arc_shares, arc_widths
from wellpowered.cycle.guided.depth import Counted
from wellpowered.cycle.guided.layouts import Layouts
from wellpowered.cycle.guided.ring import ANGLES, CIRCLE, CUT_SD, LULL, REST, Ladder, Ring, blurred, posterior

STATUSES = ("ok", "no values", "G0 or G1", "between phases", OFF_THE_RING, "too few phases to compare")
#: A call needs this probability over all layouts, where G0 and G1 count as one. A cell that shows nothing has a third.
LEAST_PROBABILITY = 0.4
#: It needs more, up to this, as the probability that the sample has all phases falls between these two.
LEAST_IF_GATHERED, DOUBTED = 0.6, (0.2, 0.5)
#: In a panel of probes this share of cells look like another phase, most often like G1 for a poor yield.
MISLEADING = 0.3
#: Caution leaves the likeliest phase this share of its lead, so that it stays the likeliest.
LEAST_LEAD = 0.02
#: G0 and G1 are told apart by odds of at least this. For G0 the cell's own counts must give them too.
LEAST_ODDS = 2.0
#: A cell off the ring keeps this much weight where it is nearest, so that it still has an angle.
KEPT = 0.05


def summarise(cells: Counted, ring: Ring, layouts: Layouts, arcs: np.ndarray, level: float) -> np.ndarray:
    """(cell, column): angle, confidence, half-width; the chances of G0, G1, S and G2M; its own odds on G0; and the
    chance of the likeliest phase before caution."""
    weights = posterior(ring.trust * Ladder(cells, ring).logliks(ring), ring.shares).astype(np.float64)
    phases = blurred(np.hypot(ring.blur, CUT_SD)) @ arc_shares(arcs, ANGLES)
    on_ring, by_phase = weights[:, :ANGLES] @ blurred(ring.blur), weights[:, :ANGLES] @ phases
    cautious = by_phase
    if len(layouts.probabilities):
        cycling, (angles, others, if_one) = on_ring.sum(axis=1, keepdims=True), layouts.posterior(cells, ring.trust)
        on_ring, by_phase = layouts.even * on_ring + cycling * angles, layouts.even * by_phase + cycling * others
        cautious = _held_to(by_phase, (1 - layouts.cautions.sum()) * by_phase + cycling * if_one)
    best = np.maximum(weights[:, ANGLES:].sum(axis=1) + by_phase[:, 0], by_phase[:, 1:].max(axis=1))
    chances = np.column_stack([weights[:, REST], cautious])
    chances[:, 1] += weights[:, LULL]
    prior_odds = ring.shares[REST] / (ring.shares[:ANGLES] @ phases[:, 0] + ring.shares[LULL])
    own_odds = weights[:, REST] / (by_phase[:, 0] + weights[:, LULL]) / prior_odds
    on_ring *= KEPT / on_ring.sum(axis=1, keepdims=True) + 1 - KEPT
    # A cell in the lull is anywhere in G1, and one at rest is nowhere in particular.
    anywhere = np.array([phases[:, 0] / phases[:, 0].sum(), np.full(ANGLES, 1 / ANGLES)])
    on_ring += (1 - KEPT) * weights[:, [LULL, REST]] @ anywhere
    cosine, sine = (on_ring @ CIRCLE).T
    angle = wrap(np.arctan2(sine, cosine))
    return np.column_stack([angle, np.hypot(cosine, sine), arc_widths(on_ring, angle, level), chances, own_odds, best])


def _held_to(chances: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """(cell, phase), drawn towards equal chances until the likeliest phase has no more than its bound."""
    likeliest, equal = chances.argmax(axis=1, keepdims=True), chances.mean(axis=1, keepdims=True)
    lead, bound = (np.take_along_axis(each, likeliest, axis=1) - equal for each in (chances, bounds))
    return equal + (chances - equal) * (bound / lead.clip(1e-300)).clip(LEAST_LEAD, 1)


def call_table(columns: np.ndarray, cells: pd.Index, *, even: float, probes: bool) -> pd.DataFrame:
    """`columns` is from `summarise`, with NaN for cells that have no counts."""
    chances, (own_odds, best), empty = columns[:, 3:7].clip(max=1), columns[:, 7:].T, np.isnan(columns[:, 0])
    resting, first_gap = chances[:, 0], chances[:, 1]
    by_dna = np.column_stack([resting + first_gap, chances[:, 2:]])
    is_resting = (resting >= LEAST_ODDS * first_gap) & (own_odds >= LEAST_ODDS)
    calls = by_dna.argmax(axis=1) + 1
    unsure = (calls == 1) & ~is_resting & (first_gap < LEAST_ODDS * resting)
    calls[(calls == 1) & is_resting] = 0
    needed = np.interp(even, DOUBTED, [LEAST_IF_GATHERED, LEAST_PROBABILITY])
    status = np.select([empty, best < needed, unsure], [1, 3 if even > DOUBTED[1] else 5, 2], 0)
    if probes:
        chances = (1 - MISLEADING) * chances + MISLEADING * np.array([0, 1, 1, 1]) / 3
    table = {
        **angle_columns(*columns[:, :3].T),
        "call": pd.Categorical.from_codes(np.where(status == 0, calls, 4), CALLS_WITH_REST),
        "call_probability": np.where(status == 0, chances[np.arange(len(calls)), calls], chances.max(axis=1)),
        **{f"p_{call}": chance for call, chance in zip(CALLS_WITH_REST, chances.T, strict=False)},
        "status": pd.Categorical.from_codes(np.where((status == 0) & (calls == 0), 4, status), STATUSES),
    }
    return pd.DataFrame(table, index=cells.rename(cells.name or "cell"))
