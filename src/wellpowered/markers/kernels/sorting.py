"""A stable sort of many lists of doubles: two counting passes on the leading bits, then repairs where they tie."""

import math

import numpy as np

from wellpowered.core.jit import kernel
from wellpowered.stats.special import float_bits

MOST_DIGIT_BITS = 14
#: A list that needs more repairs than this for each value has crowded buckets, and is left to NumPy.
MOST_MOVES = 8
#: Unsigned indices spare the kernels a test for negative ones, and stay unsigned only among their own kind.
ONE, HALF_WORD, LOW_HALF = np.uint64(1), np.uint64(32), np.uint64(2**32 - 1)


def sort_segments(bounds: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sort the values (no NaN) between each pair of `bounds` (uint64). Returns them, and the index that each had."""
    ordered, order = np.empty(values.size), np.empty(values.size, np.uint32)
    crowded, counts = np.empty(bounds.size, np.int64), np.empty(2 << MOST_DIGIT_BITS, np.uint32)
    halfway = np.empty((bounds[1:] - bounds[:-1]).max(), np.uint64)
    found = _sort(bounds, values, ordered, order, halfway, counts, crowded)
    for segment in crowded[:found]:
        span = slice(int(bounds[segment]), int(bounds[segment + 1]))
        order[span] = span.start + np.argsort(values[span], kind="stable")
        ordered[span] = values[order[span]]
    return ordered, order


@kernel(fastmath={"nnan", "nsz"})
def _sort(
    bounds: np.ndarray,
    values: np.ndarray,
    ordered: np.ndarray,
    order: np.ndarray,
    halfway: np.ndarray,
    counts: np.ndarray,
    crowded: np.ndarray,
) -> int:
    """Returns how many segments it has listed in `crowded`, and not sorted."""
    found = 0
    for segment in range(bounds.size - 1):
        start, stop = bounds[segment], bounds[segment + 1]
        if start == stop:
            continue
        least, most = math.inf, -math.inf
        for index in range(start, stop):
            least, most = min(least, values[index]), max(most, values[index])
            ordered[index], order[index] = 0.0, 0  # Fetched in order now, they are in the cache for the scatter.
        # Positive doubles are in the order of their bits. Most lie next to 0, where they would waste the buckets.
        offset = 0.0 if least > 0.0 else (most - least) / 64 - least
        low, length = float_bits(least + offset), np.int64(stop - start)
        bits = (float_bits(length + 16.0) >> 52) - 1024  # A digit has a quarter to half as many values as the list.
        bits = min(min(bits, (bits >> 1) + 4), MOST_DIGIT_BITS)
        range_bits = (float_bits(float_bits(most + offset) - low + 1.0) >> 52) - 1022
        shift, width = np.uint64(max(range_bits - 2 * bits, 0)), np.uint64(bits)
        digits = ONE << width

        # The counts of the low digit come first, then those of the high one.
        for digit in range(digits + digits):
            counts[digit] = 0
        for index in range(start, stop):
            bucket = np.uint64(float_bits(values[index] + offset) - low) >> shift
            counts[bucket & (digits - ONE)] += ONE
            counts[digits + (bucket >> width)] += ONE
        below_low, below_high = start - start, start
        for digit in range(digits):
            in_low, in_high = counts[digit], counts[digits + digit]
            counts[digit], counts[digits + digit] = below_low, below_high
            below_low, below_high = below_low + in_low, below_high + in_high
        for index in range(start, stop):
            bucket = np.uint64(float_bits(values[index] + offset) - low) >> shift
            target = counts[bucket & (digits - ONE)]
            counts[bucket & (digits - ONE)] = target + ONE
            halfway[target] = (digits + (bucket >> width)) << HALF_WORD | index
        for index in range(stop - start):
            counter, source = halfway[index] >> HALF_WORD, halfway[index] & LOW_HALF
            target = counts[counter]
            counts[counter] = target + ONE
            ordered[target], order[target] = values[source], source

        moves = MOST_MOVES * length
        for index in range(start + ONE, stop):
            if ordered[index] < ordered[index - ONE]:
                value, origin, place = ordered[index], order[index], np.uint64(index)
                while place > start and value < ordered[place - ONE]:
                    ordered[place], order[place] = ordered[place - ONE], order[place - ONE]
                    place, moves = place - ONE, moves - 1
                ordered[place], order[place] = value, origin
                if moves < 0:
                    crowded[found], found = segment, found + 1
                    break
    return found
