"""Random streams: one per chain, start or replicate, spawned in the calling thread."""

import numpy as np

from wellpowered.core.errors import check_count

Seed = int | np.random.Generator | np.random.SeedSequence | None


def as_generator(rng: Seed) -> np.random.Generator:
    if rng is None or isinstance(rng, np.random.Generator | np.random.SeedSequence):
        return np.random.default_rng(rng)
    return np.random.default_rng(check_count("The seed", rng, low=0))


def spawn(rng: Seed, count: int) -> list[np.random.Generator]:
    """Independent generators. They follow from the state of `rng`, which moves on."""
    entropy = as_generator(rng).integers(2**63, size=2)
    return [np.random.default_rng(child) for child in np.random.SeedSequence(entropy.tolist()).spawn(count)]


def thin(count: int, most: int) -> np.ndarray:
    """Sorted indices of at most `most` of `count` points, the same each time."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))
