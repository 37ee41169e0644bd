"""The posterior of a cell's angle on a grid of classes, one cell at a time."""

import math

import numpy as np

from wellpowered.core.jit import VECTORISE, kernel
from wellpowered.stats.special import exp


@kernel(fastmath=VECTORISE | {"nnan"})
def weigh_classes(
    linear: np.ndarray, offset: np.ndarray, values: np.ndarray, weights: np.ndarray, means: np.ndarray, row: np.ndarray
) -> float:
    """Class k of cell s has weight proportional to exp(linear[s] . values[:, k] + offset[s, k]).

    One row of `offset` serves all cells, and one row of `weights` gets their sum. `means` gets each cell's
    mean of `values`, and `row` is room for one cell's weights. Returns the sum over cells of the log of the total
    weight.
    """
    functions, classes = values.shape
    loglik = 0.0
    for cell in range(linear.shape[0]):
        own_offset = offset[min(cell, offset.shape[0] - 1)]
        first, second = linear[cell, 0], linear[cell, 1]
        for k in range(classes):
            row[k] = own_offset[k] + first * values[0, k] + second * values[1, k]
        for function in range(2, functions):
            slope = linear[cell, function]
            for k in range(classes):
                row[k] += slope * values[function, k]
        top = row[0]
        for k in range(classes):
            top = row[k] if row[k] > top else top
        total = 0.0
        for k in range(classes):
            # The floor keeps products clear of subnormal numbers, which are slow.
            row[k] = exp(max(row[k] - top, -200.0))
            total += row[k]
        loglik += top + math.log(total)
        share = 1.0 / total
        own_weights = weights[min(cell, weights.shape[0] - 1)]
        for k in range(classes):
            own_weights[k] += share * row[k]
        for function in range(functions):
            mean = 0.0
            for k in range(classes):
                mean += row[k] * values[function, k]
            means[cell, function] = share * mean
    return loglik


@kernel
def half_widths(weights: np.ndarray, centres: np.ndarray, level: float, widths: np.ndarray) -> None:
    """How far each way from its centre a cell's arc must reach to hold `level`. All in units of classes."""
    classes = weights.shape[1]
    for cell in range(weights.shape[0]):
        # Each class is spread evenly over its width. The two ends walk outwards, edge by edge.
        left = right = int(centres[cell] + 0.5)
        right_edge = right + 0.5 - centres[cell]
        left_edge = 1.0 - right_edge
        reach = held = 0.0
        widths[cell] = classes / 2
        while reach < classes / 2:
            rate = weights[cell, left % classes] + weights[cell, right % classes]
            edge = min(left_edge, right_edge)
            if held + rate * (edge - reach) >= level:
                widths[cell] = reach + (level - held) / rate
                break
            held += rate * (edge - reach)
            reach = edge
            if left_edge < right_edge:
                left, left_edge = left - 1, left_edge + 1.0
            else:
                right, right_edge = right + 1, right_edge + 1.0
