"""Word counts as a sparse matrix."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy import sparse


def sparse_rows(
    columns: Sequence[np.ndarray], values: Sequence[np.ndarray], width: int
) -> sparse.csr_array:
    """A float32 matrix from each row's column indices and values."""
    starts = np.cumsum([0, *map(len, columns)])
    data = np.concatenate(values, dtype=np.float32), np.concatenate(columns), starts
    matrix = sparse.csr_array(data, shape=(len(columns), width))
    matrix.check_format()  # SciPy's own kernels trust the indices.
    return matrix


def count_matrix(documents: Iterable[np.ndarray], size: int) -> sparse.csr_array:
    """(documents, words): how often each word occurs in each document."""
    words, counts = zip(*(np.unique(words, return_counts=True) for words in documents), strict=True)
    return sparse_rows(words, counts, size)
