"""Blocks of genes for the kernels, cut so that threads finish together."""

from collections.abc import Callable, Sequence

import numpy as np

from wellpowered.core.threads import Progress, even_blocks, thread_map
from wellpowered.stats.genewise import KERNEL_VALUES, LANES, MOST_GENES


def over_genes(
    work: Callable[[slice], Sequence[np.ndarray]],
    shape: tuple[int, ...],
    threads: int | None,
    progress: Progress | None = None,
) -> list[np.ndarray]:
    """Do `work` on each block of genes, and join each of the arrays that it returns."""
    parts = even_blocks(shape[0], min(KERNEL_VALUES // shape[1], MOST_GENES), LANES)
    if len(parts) <= 1:
        return list(work(slice(0, shape[0])))
    return [np.concatenate(arrays) for arrays in zip(*thread_map(work, parts, threads, progress), strict=True)]
