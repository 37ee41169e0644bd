"""Plain EM on a grid of classes: slow, and short enough to check by eye."""

import numpy as np


def plain_em(values, seed, classes=200, tolerance=1e-6):
    """Return the log-likelihood, amplitudes, phases and sigmas of y = amplitude sin(t + phase) + N(0, sigma^2)."""
    y = (values - values.mean(axis=0)) / values.std(axis=0, ddof=1)
    times = np.linspace(0, 2 * np.pi, classes, endpoint=False)
    design = np.column_stack([np.sin(times), np.cos(times)])
    coefficients, variance = np.random.default_rng(seed).normal(size=(2, y.shape[1])), np.ones(y.shape[1])
    previous = -np.inf
    while True:
        curves = design @ coefficients
        squares = (
            (y**2 / variance).sum(axis=1)[:, None] - 2 * (y / variance) @ curves.T + (curves**2 / variance).sum(axis=1)
        )
        joint = -0.5 * (squares + np.log(2 * np.pi * variance).sum()) - np.log(classes)
        top = joint.max(axis=1, keepdims=True)
        weights = np.exp(joint - top)
        total = weights.sum(axis=1, keepdims=True)
        loglik = (top + np.log(total)).sum()
        if loglik - previous < tolerance:
            return loglik, np.hypot(*coefficients), np.arctan2(coefficients[1], coefficients[0]), np.sqrt(variance)
        previous, weights = loglik, weights / total
        cross = (weights @ design).T @ y
        coefficients = np.linalg.solve(design.T * weights.sum(axis=0) @ design, cross)
        variance = ((y**2).sum(axis=0) - (coefficients * cross).sum(axis=0)) / len(y)
