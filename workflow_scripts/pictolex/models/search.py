"""Finding the training images most like a query.

Vectors are compared by their cosine, histograms after taking square roots. Sentences are compared
by query likelihood: how much likelier the query's words are under an image's own model than under
the model of all the images, per word (Zhai and Lafferty 2001). A word that occurs n times counts √n
times.

A query may also be some keywords. Images are then ranked by how likely they are to have them all.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from pictolex.core.errors import InputError, suggest
from pictolex.core.records import Block, Record, Table
from pictolex.data.entry import canonical
from pictolex.data.keywords import keywords_of

_INDEX_BYTES = 400_000_000
_SHORTEST, _LONGEST = 512, 16_384


@dataclass(frozen=True)
class Sketcher:
    """Shortens long vectors to `length` numbers each, which keeps their cosines on average."""

    blocks: Sequence[Block]
    length: int

    @classmethod
    def for_images(cls, count: int, blocks: Sequence[Block]) -> "Sketcher":
        """As long as an index of bounded size allows."""
        return cls(blocks, int(np.clip(_INDEX_BYTES // (count * len(blocks)), _SHORTEST, _LONGEST)))

    def __call__(self, record: Record) -> Record:
        from pictolex.encoding.algorithms.normalise import quantise

        columns = {name: record[name] for block in self.blocks for name in block.columns}
        for block in self.blocks:
            values = record[block.name]
            if block.form == "bytes" and len(values) > self.length:
                folded = count_sketch(values, self.length) * record[block.columns[1]]
                columns.update(zip(block.columns, quantise(np.float32(folded)), strict=True))
        return columns


def count_sketch(values: np.ndarray, length: int) -> np.ndarray:
    """Give each number a random sign, and fold the vector up. Dot products stay, on average."""
    signed = np.pad(values * _signs(len(values)), (0, -len(values) % length))
    return signed.reshape(-1, length).sum(0, np.float32)


@lru_cache(maxsize=64)
def _signs(count: int) -> np.ndarray:
    # Saved models depend on these signs, and NumPy never changes RandomState's numbers.
    return (2 * np.random.RandomState(0).randint(2, size=count) - 1).astype(np.int8)


def asked_keywords(query: Any, keywords: Sequence[str]) -> list[int]:
    """The numbers of the keywords in a query such as `cow;grass`, or none if it is an image."""
    if not isinstance(query, str | os.PathLike) or os.path.isfile(query):  # noqa: PTH113
        return []
    number = {name.casefold(): at for at, name in enumerate(keywords)}
    number |= {name: at for at, name in enumerate(keywords)}
    names = [own.strip() for own in keywords_of(canonical(os.fspath(query)))] or [""]
    for name in names:
        if name not in number and name.casefold() not in number:
            raise InputError(f"{name!r} is neither a file nor a keyword. {suggest(name, keywords)}")
    return sorted({number[name if name in number else name.casefold()] for name in names})


def similarities(
    index: Table, blocks: Sequence[Block], weights: dict[str, float], query: Record
) -> np.ndarray:
    """How like the query each image of the index is. Blocks count by their `weights`."""
    if blocks[0].form == "sentences":
        return np.mean([query_likelihood(index.columns[b.name], query[b.name]) for b in blocks], 0)
    from pictolex.classifiers.machines.vectors import FORMS

    query = Sketcher(blocks, index.notes["sketch_length"])(query)
    products, own, others = np.zeros((3, len(index.columns["path"])))
    for block in (block for block in blocks if block.name in weights):
        one = FORMS[block.form].of(*([query[name]] for name in block.columns))
        many = FORMS[block.form].of(*(index.columns[name] for name in block.columns))
        if block.form == "floats":
            one.values, many.values = np.sqrt(one.values), np.sqrt(many.values)
        products += weights[block.name] * one.against("linear")(many)[:, 0]
        own += weights[block.name] * one.squares()
        others += weights[block.name] * many.squares()
    return products / np.sqrt(np.maximum(own * others, 1e-30))


def query_likelihood(
    images: Sequence[Sequence[np.ndarray]], query: Sequence[np.ndarray]
) -> np.ndarray:
    """For each image, the mean over the query's words of log(P(word | image) / P(word | all))."""
    from pictolex.compute.sparse import count_matrix

    bags = [np.concatenate([*image, np.empty(0, np.int32)]) for image in (*images, query)]
    counts = count_matrix(bags, 1 + max(bag.max(initial=0) for bag in bags)).sqrt()
    asked, counts = counts[[-1]], counts[:-1]
    lengths, overall = counts.sum(1), (counts.sum(0) + 0.5) / (counts.sum() + 0.5 * counts.shape[1])
    # Jelinek-Mercer smoothing. The weight grows with the mean number of words an image.
    odds = lengths.mean() / counts.shape[1]
    shared = counts[:, asked.indices].tocoo()
    own = shared.data / lengths[shared.row] / overall[asked.indices[shared.col]]
    gains = asked.data[shared.col] * np.log1p(odds * own)
    return np.bincount(shared.row, gains, len(images)) / max(asked.sum(), 1) - np.log1p(odds)
