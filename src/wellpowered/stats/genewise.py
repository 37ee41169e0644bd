"""The one way to walk a table of genes by samples: in blocks of rows that fit in the cache."""

from collections.abc import Callable, Sequence

import numpy as np

from wellpowered.core.threads import Progress, blocks, even_blocks, thread_map

#: For a few NumPy passes over a block, and for kernels, which do much more with each value.
NUMPY_VALUES, KERNEL_VALUES = 40_000, 250_000
#: Kernels take genes in lanes, which a multiple of this fills.
LANES = 64
#: So that a table of few samples still makes several blocks for the threads.
MOST_GENES = 8192


def gene_blocks(shape: tuple[int, ...], values: int = NUMPY_VALUES, *, least: int = 8) -> list[slice]:
    """Ranges of rows with about `values` values each."""
    return blocks(shape[0], max(values // max(shape[1], 1), least))


def over_genes(
    work: Callable[[slice], Sequence[np.ndarray]],
    shape: tuple[int, ...],
    threads: int | None,
    progress: Progress | None = None,
) -> list[np.ndarray]:
    """Do `work` on each block of genes, and join each of the arrays that it returns."""
    parts = even_blocks(shape[0], min(KERNEL_VALUES // shape[1], MOST_GENES), LANES)
    return joined(work, parts, threads, progress) if len(parts) > 1 else list(work(slice(0, shape[0])))


def joined(
    work: Callable[[slice], Sequence[np.ndarray]], parts: list[slice], threads: int | None, progress: Progress | None
) -> list[np.ndarray]:
    """Each of the arrays that `work` returns, joined over the parts."""
    return [np.concatenate(arrays) for arrays in zip(*thread_map(work, parts, threads, progress), strict=True)]


def rows_of(by_sample: np.ndarray, genes: slice | np.ndarray) -> np.ndarray:
    """Those genes' rows of offsets or factors, which may be one vector for all genes."""
    return by_sample if by_sample.ndim == 1 else by_sample[genes]
