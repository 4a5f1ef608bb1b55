"""The three ways in which vectors are held, and the kernels between them.

A similarity depends on its two vectors alone, never on the batch that they came in.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, Self

import numpy as np

from pictolex.classifiers.machines.additive import additive_kernel
from pictolex.classifiers.machines.triangles import copy_lower_to_upper
from pictolex.compute.jit import check_array, jit
from pictolex.compute.products import WIDTH, multiply, pack
from pictolex.compute.threads import in_parallel, read_ahead, spans
from pictolex.encoding.algorithms.normalise import quantise

f32 = np.float32
_DEPTH = 8192  # Sums of this many byte products fit an int32, and a panel fits the cache.
_ROWS, _GRAM_ROWS = 256, 64


class Vectors(Protocol):
    """One block's vectors, a row for each image. Each form's `of` takes the block's columns."""

    @classmethod
    def of_dense(cls, values: np.ndarray) -> Self:
        """From a float32 matrix."""

    def columns(self) -> tuple[Any, ...]:
        """The reverse of `of`."""

    def matrix(self) -> Any:
        """The vectors as float32 rows."""

    def squares(self) -> np.ndarray:
        """Each vector's squared length."""

    def against(self, kernel: str) -> Callable[[Self], np.ndarray]:
        """The function from other vectors to their (others, these) similarities."""

    def gram(self, kernel: str) -> np.ndarray:
        """These vectors' similarities to each other."""

    def combine(self, coefficients: np.ndarray) -> np.ndarray:
        """(classes, length) float32 sums of the vectors, given (vectors, classes) coefficients."""


@dataclass
class FloatMatrix:
    """Short dense vectors, such as histograms."""

    values: np.ndarray

    @classmethod
    def of(cls, values: Sequence[np.ndarray]) -> Self:
        return cls(np.asarray(values, f32))

    @classmethod
    def of_dense(cls, values: np.ndarray) -> Self:
        return cls(values)

    def columns(self) -> tuple[Any, ...]:
        return (self.values,)

    def against(self, kernel: str) -> Callable[[Self], np.ndarray]:
        panels, count = pack(self.values), len(self.values)
        if kernel == "linear":
            return lambda others: multiply(others.values, panels)[:, :count]
        return lambda others: additive_kernel(kernel, others.values, panels)[:, :count]

    def gram(self, kernel: str) -> np.ndarray:
        compare = self.against(kernel)
        parts = (type(self)(self.values[span]) for span in spans(len(self.values), _ROWS))
        return np.concatenate(list(in_parallel(compare, parts)))

    def combine(self, coefficients: np.ndarray) -> np.ndarray:
        return coefficients.T @ self.values

    def matrix(self) -> Any:
        return self.values

    def squares(self) -> np.ndarray:
        return np.einsum("ij,ij->i", self.values, self.values)


@dataclass
class Int8Matrix:
    """Long dense vectors: int8 `values`, each row times its `scales`."""

    values: np.ndarray
    scales: np.ndarray

    @classmethod
    def of(cls, values: Sequence[np.ndarray], scales: Sequence[float]) -> Self:
        check_array(matrix := np.asarray(values), (len(scales), None), np.int8)
        return cls(matrix, np.array(scales, f32))

    @classmethod
    def of_dense(cls, values: np.ndarray) -> Self:
        return cls.of(*zip(*map(quantise, np.ascontiguousarray(values, f32)), strict=True))

    def columns(self) -> tuple[Any, ...]:
        return self.values, self.scales

    def against(self, kernel: str) -> Callable[[Self], np.ndarray]:
        pieces = list(self._pieces())

        def compare(others: Int8Matrix) -> np.ndarray:
            check_array(others.values, (None, self.values.shape[1]))
            sums: Any = sum(
                _exact_products(others.values[:, span], *packed) for span, *packed in pieces
            )
            return f32(sums[:, : len(self.scales)]) * others.scales[:, None] * self.scales

        return compare

    def gram(self, kernel: str) -> np.ndarray:
        sums = np.zeros((len(self.scales),) * 2, f32)

        def add(columns: slice, panels: np.ndarray, excess: np.ndarray, rows: slice) -> None:
            left = self.values[rows, columns].view(np.uint8) ^ 128
            products = multiply(left, panels[: -(-rows.stop // WIDTH)])
            _add_lower_products(products, excess, rows.start, sums)

        for piece in read_ahead(self._pieces()):
            list(in_parallel(partial(add, *piece), spans(len(sums), _GRAM_ROWS)[::-1]))
        sums *= self.scales
        sums *= self.scales[:, None]
        copy_lower_to_upper(sums)
        return sums

    def combine(self, coefficients: np.ndarray) -> np.ndarray:
        scaled = np.ascontiguousarray((coefficients * self.scales[:, None]).T, f32)
        pieces = spans(self.values.shape[1], 512)
        sums = in_parallel(lambda span: scaled @ self.values[:, span].astype(f32), pieces)
        return np.concatenate(list(sums), axis=1)

    def squares(self) -> np.ndarray:
        return np.einsum("ij,ij->i", self.values, self.values, dtype=np.int64) * self.scales**2

    def matrix(self) -> Any:
        return self.values * self.scales[:, None]

    def _pieces(self) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """Spans of columns, each packed, with the excess to subtract from its products.

        The kernel needs an unsigned left side, so 128 is added to it, which causes the excess.
        """
        for span in spans(self.values.shape[1], _DEPTH):
            panels = pack(self.values[:, span])
            yield (
                span,
                panels,
                multiply(np.full((1, span.stop - span.start), 128, np.uint8), panels)[0],
            )


@jit
def _add_lower_products(
    products: np.ndarray, excess: np.ndarray, first: int, sums: np.ndarray
) -> None:
    """Add the products of some rows, from `first` on, to the lower triangle of `sums`."""
    for row in range(first, first + len(products)):
        own, target = products[row - first], sums[row]
        for column in range(row + 1):
            target[column] += f32(np.int32(own[column] - excess[column]))


def _exact_products(signed: np.ndarray, panels: np.ndarray, excess: np.ndarray) -> np.ndarray:
    return np.subtract(multiply(signed.view(np.uint8) ^ 128, panels), excess, dtype=np.int64)


@dataclass
class SparseMatrix:
    """Vectors that are mostly zeros, such as tf-idf."""

    rows: Any

    @classmethod
    def of(
        cls, values: Sequence[np.ndarray], indices: Sequence[np.ndarray], lengths: Sequence[int]
    ) -> Self:
        from pictolex.compute.sparse import sparse_rows

        return cls(sparse_rows(indices, values, int(lengths[0])))

    @classmethod
    def of_dense(cls, values: np.ndarray) -> Self:
        indices = [np.flatnonzero(row).astype(np.int32) for row in values]
        rows = [row[used] for row, used in zip(values, indices, strict=True)]
        return cls.of(rows, indices, [values.shape[1]])

    def columns(self) -> tuple[Any, ...]:
        (count, length), cuts = self.rows.shape, self.rows.indptr[1:-1]
        indices = np.split(self.rows.indices.astype(np.int32), cuts)
        return np.split(self.rows.data, cuts), indices, np.full(count, length)

    def against(self, kernel: str) -> Callable[[Self], np.ndarray]:
        transposed = self.rows.T.tocsr()
        return lambda others: (others.rows @ transposed).toarray()

    def gram(self, kernel: str) -> np.ndarray:
        return self.against(kernel)(self)

    def combine(self, coefficients: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray((self.rows.T @ coefficients).T, f32)

    def squares(self) -> np.ndarray:
        return self.rows.power(2).sum(1)

    def matrix(self) -> Any:
        return self.rows


FORMS: dict[str, Any] = {"floats": FloatMatrix, "bytes": Int8Matrix, "sparse": SparseMatrix}


def gather(rows: Iterable[dict[str, Any]], count: int, fixed: Iterable[str]) -> dict[str, Any]:
    """Columns from `count` rows. Those of `fixed` length become matrices, filled without copies."""
    columns: dict[str, Any] = {}
    matrices = set(fixed)
    for index, row in zip(range(count), rows, strict=False):
        for name, value in row.items():
            if not index:
                matrix = name in matrices
                columns[name] = (
                    np.empty((count, len(value)), value.dtype) if matrix else [0] * count
                )
            columns[name][index] = value
    return columns
