"""Linear models and principal components for all genes at once. Values are genes by samples."""

import numpy as np

from wellpowered.core.threads import blocks, thread_imap

BLOCK_VALUES = 40_000  # Small enough to stay in the cache.


def gene_blocks(values: np.ndarray, least: int = 8) -> list[slice]:
    return blocks(len(values), max(BLOCK_VALUES // values.shape[1], least))


def _orthonormalise(matrix: np.ndarray) -> tuple[np.ndarray, list[int]]:
    found, kept = np.empty((min(matrix.shape), len(matrix))), []  # type: ignore[var-annotated]
    for index, column in enumerate(matrix.T):
        earlier = found[: len(kept)]
        rest = column - (earlier @ column) @ earlier
        rest -= (earlier @ rest) @ earlier  # A second pass removes what rounding left.
        if (length := np.linalg.norm(rest)) > 1e-7 * np.linalg.norm(column):
            found[len(kept)] = rest / length
            kept.append(index)
    return found[: len(kept)].T, kept


def basis(*matrices: np.ndarray) -> np.ndarray:
    """Orthonormal columns that span the matrices, built from left to right."""
    return _orthonormalise(np.column_stack(matrices))[0]


def independent_columns(matrix: np.ndarray) -> list[int]:
    """The columns that do not follow from earlier ones."""
    return _orthonormalise(matrix)[1]


def estimator(matrix: np.ndarray) -> np.ndarray:
    """`values @ estimator(matrix)` are the least-squares coefficients."""
    lengths = np.linalg.norm(matrix, axis=0)
    return np.linalg.pinv(matrix / lengths).T / lengths


def centred(values: np.ndarray) -> np.ndarray:
    return values - values.mean(axis=1, keepdims=True)


def squares(values: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", values, values)


def varies(values: np.ndarray) -> np.ndarray:
    return (values != values[:, :1]).any(axis=1)


def f_test(extra: np.ndarray, extra_df: int, residual: np.ndarray, residual_df: int) -> np.ndarray:
    """P-values from the sums of squares that extra terms explain, and that are left."""
    from scipy.special import betainc

    if extra_df < 1 or residual_df < 1:
        return np.full(np.shape(extra), np.nan)
    residual = np.maximum(residual, 0)
    total = residual + np.maximum(extra, 0)
    return betainc(residual_df / 2, extra_df / 2, np.divide(residual, total, out=np.ones_like(total), where=total > 0))


def gram(values: np.ndarray, weights: np.ndarray | None = None, threads: int | None = 1) -> np.ndarray:
    """Y'Y over samples, where Y has each gene multiplied by its weight."""

    def of_block(rows: slice) -> np.ndarray:
        block = values[rows] if weights is None else values[rows] * weights[rows, None]
        return block.T @ block

    parts = gene_blocks(values, least=2048)
    return np.asarray(sum(thread_imap(of_block, parts, 1 if values.size < 2_000_000 else threads)), np.float64)


def leading(products: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest eigenvalues of a Gram matrix, and their vectors, each with its largest entry positive."""
    from scipy.linalg import eigh

    values, vectors = eigh(products, subset_by_index=(len(products) - count, len(products) - 1), check_finite=False)
    vectors = vectors[:, ::-1]
    return np.maximum(values[::-1], 0), vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(count)])
