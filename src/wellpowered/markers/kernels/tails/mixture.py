"""The p-value as a sum of P(K) P(W reaches the rest | K) over K, in both tails. See `rows` for K and W."""

import math

import numpy as np

from wellpowered.core.jit import kernel
from wellpowered.markers.kernels.tails.shapes import CORRECTION, MEAN, POINTS, ROOT

NEGLIGIBLE = 1e-3
ROOT_HALF = math.sqrt(0.5)


@kernel
def hypergeometric(log_factorials: np.ndarray, cells: int, drawn: int, raised: int, count: int) -> float:
    """The chance of `count` raised cells among those drawn."""
    logs, rest = log_factorials, cells - raised - drawn + count
    if (count < 0) | (rest < 0) | (count > drawn) | (count > raised):
        return 0.0
    margins = logs[drawn] + logs[cells - drawn] + logs[raised] + logs[cells - raised] - logs[cells]
    return math.exp(margins - logs[count] - logs[raised - count] - logs[drawn - count] - logs[rest])


@kernel
def add_up(rows: np.ndarray, log_factorials: np.ndarray, laws: np.ndarray, shapes: np.ndarray) -> None:
    """Fill in each row's p-value and strain. `laws` (row, K) starts with a row that is not used."""
    for index in range(rows.size):
        row = rows[index]
        seen, pool, mean, unit, centre = row["seen"], row["pool"], row["mean"], row["unit"], row["centre"]
        squared = row["excess"] * row["excess"] / row["variance"]
        if squared * squared * squared < 2 * min(mean, pool - mean):
            # Skewness then moves the two tails together by a few percent.
            row["pvalue"] = math.erfc(math.sqrt(0.5 * squared))
            continue
        # Var(W | K) = within K (pool - K)
        within = max(row["variance"] - row["step"] * row["step"] * row["spread"], 0.0)
        within /= max(mean * (pool - mean) - row["spread"], 1e-9)
        cells, drawn, raised, shape = row["cells"], row["drawn"], row["raised"], row["shape"]
        # W is out of reach where its square is past `far` K (pool - K) draws. Draws are at most `dense` K (pool - K).
        edge = max(shapes[shape, 0, POINTS - 1, MEAN], shapes[shape, 1, POINTS - 1, MEAN])
        far, dense = within * edge * edge, 4 / (3 * pool + 1e-300)
        found = strain = 0.0
        for turn in range(4):
            # The largest terms lie near the K that was seen, or near its mirror image. Walk out and in from each.
            sign = 1 if (row["excess"] > 0.0) == (turn < 2) else -1
            count = min(max(seen if turn < 2 else int(2 * centre - seen + 0.5), 0), row["most"])
            inward, previous, chance = turn & 1, 0.0, 0.0
            count, direction = count - sign * inward, sign * (1 - 2 * inward)
            while (count >= 0) & (count <= row["most"]):
                if row["law"]:
                    chance = laws[row["law"], count] if count < laws.shape[1] else 0.0
                elif chance < 1e-280:
                    chance = hypergeometric(log_factorials, cells, drawn, raised, count)
                was_seen, pairs = (turn == 0) & (count == seen), np.float64(count * (pool - count))
                needed = abs(row["excess"]) - sign * row["step"] * (count - centre)
                short = needed - 0.5 * unit
                if within * pairs < 1e-6 * unit * unit:
                    term = chance if was_seen | (needed < 1e-3 * unit) else 0.0
                elif (short * short > far * pairs * max(pairs * dense, 1.0)) & (not was_seen):
                    term = chance if short < 0.0 else 0.0
                else:
                    # Drawing without replacement has the kurtosis of this many independent draws.
                    z, draws = short / math.sqrt(within * pairs), max(pairs / (pool - pairs / pool), 1.0)
                    # Most of the pool mirrors the rest of it.
                    side, root = int((sign > 0) ^ (2 * count <= pool) ^ (z < 0.0)), math.sqrt(draws)
                    level, edge, beyond = abs(z) / root, shapes[shape, side, POINTS - 1, MEAN], 0.0
                    if (level < edge) | (was_seen & (z > 0.0)):  # What was seen is not impossible.
                        level, point = min(level, edge), 1
                        while shapes[shape, side, point, MEAN] < level:
                            point += 1
                        low = shapes[shape, side, point - 1, MEAN]
                        share = (level - low) / max(shapes[shape, side, point, MEAN] - low, 1e-300)
                        a, b = shapes[shape, side, point - 1, ROOT], shapes[shape, side, point - 1, CORRECTION]
                        a += share * (shapes[shape, side, point, ROOT] - a)
                        b += share * (shapes[shape, side, point, CORRECTION] - b)
                        beyond = 0.5 * math.erfc((root * a + b / root) * ROOT_HALF)
                    term = chance * (beyond if z >= 0.0 else 1.0 - beyond)
                    strain += term * (z * z) * (z * z) / draws * (z > 0.0)
                found += term
                if ((term if inward else chance) <= NEGLIGIBLE * found) & (term <= previous):
                    break
                lower = count - (direction < 0)
                above, below = (raised - lower) * (drawn - lower), (lower + 1) * (cells - raised - drawn + lower + 1)
                chance *= above / below if direction > 0 else below / above
                chance = chance if chance < 2.0 else 0.0  # Not a number, outside the urn's range.
                count, previous = count + direction, term
        row["pvalue"], row["strain"] = min(found, 1.0), strain / max(found, 1e-300)
