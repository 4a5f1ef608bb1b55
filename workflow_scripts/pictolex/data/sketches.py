"""Each image's most similar others under any flip or quarter turn, in O(n log n).

A thumbnail is sketched by its lowest cosine coefficients, which trimming barely moves. A flip only
changes their signs, and a transposition swaps them. So a forest of random splits on their
magnitudes puts turned copies in one leaf, where every pair is compared in all eight turns.
"""

from collections.abc import Iterator

import numpy as np

from pictolex.compute.threads import in_parallel, spans

TURNS = 8
FREQUENCIES = 7  # Along each axis.
_FREQUENCY = np.arange(FREQUENCIES, dtype=np.float32)
_SUBJECT_SPREADS = 2.5  # The box's side, in standard deviations of where the detail lies.
_LENGTH = 1000
_TREES = 8
_LEAF_SIZE, _AT_ONCE = 512, 16_384
_NEIGHBOURS = 8
_LEAST_COSINE = 0.6  # Above 0.5, which a blank image scores with any other.
_CLOSE_COSINE = 0.1


def turned(images: np.ndarray, turn: int) -> np.ndarray:
    """A view of (..., height, width) images in one of the TURNS, of which 0 changes nothing."""
    flipped = images[..., :: -1 if turn & 2 else 1, :: -1 if turn & 1 else 1]
    return flipped.swapaxes(-1, -2) if turn & 4 else flipped


def sketch(thumbnails: np.ndarray) -> np.ndarray:
    """(n, 7, 7) cosine coefficients, of one length, and rounded so that products are exact."""
    side = thumbnails.shape[1]
    basis = _basis(np.arange(0.5, side, dtype=np.float32)[None] / side)
    return _coefficients(thumbnails, basis, basis)


def subject_sketch(thumbnails: np.ndarray) -> np.ndarray:
    """As `sketch`, over the box that holds most of the detail, wherever the frame was trimmed."""
    side = thumbnails.shape[1]
    down, across = np.gradient(thumbnails.astype(np.float32), axis=(1, 2))
    energy = down**2 + across**2 + 1e-6
    places = np.arange(side, dtype=np.float32)
    bases = []
    for profile in (energy.sum(axis=2), energy.sum(axis=1)):
        weights = profile / profile.sum(axis=1, keepdims=True)
        offsets = places - (weights * places).sum(axis=1, keepdims=True)
        spread = np.sqrt((weights * offsets**2).sum(axis=1, keepdims=True) + 1)
        bases.append(_basis(0.5 + offsets / (_SUBJECT_SPREADS * spread)))
    return _coefficients(thumbnails, *bases)


def _basis(places: np.ndarray) -> np.ndarray:
    """(n, 7, side) cosines, at (n, side) places that run from 0 to 1 across a box."""
    phase = np.pi * places.clip(0, 1)[:, None]
    # The window plays down the borders, which trimming changes most.
    return np.cos(_FREQUENCY[:, None] * phase) * np.sqrt(np.sin(phase).clip(0))


def _coefficients(thumbnails: np.ndarray, down: np.ndarray, across: np.ndarray) -> np.ndarray:
    def project(images: np.ndarray) -> np.ndarray:
        return down @ images @ across.swapaxes(1, 2)

    whole, flat = project(thumbnails), project(np.ones(thumbnails.shape[1:], np.float32))
    centred = whole - flat * (whole / flat[:, :1, :1])[:, :1, :1]
    # Photos are mostly their very lowest frequencies, which say the least.
    sketches = centred * np.hypot(_FREQUENCY[:, None], _FREQUENCY)
    lengths = np.linalg.norm(sketches, axis=(1, 2), keepdims=True)
    return np.rint(_LENGTH * sketches / (lengths + 1e-6))


def neighbours(sketches: np.ndarray, kin: np.ndarray) -> np.ndarray:
    """The distinct pairs of an image and one of its nearest with another value of `kin`.

    Of n images, those with the indices i < j are given as i * n + j.
    """
    count = len(sketches)
    random = np.random.default_rng(0)
    magnitudes = np.concatenate([_turn_invariant(sketches[own]) for own in spans(count, _AT_ONCE)])

    best = np.zeros((count, _NEIGHBOURS), np.int64)

    def search(leaf: np.ndarray) -> None:
        similarity, nearest = _nearest(sketches[leaf].astype(np.float32), kin[leaf])
        # A neighbour is coded as similarity * count + index, so that one sort ranks and dedupes.
        merged = np.sort(np.hstack([best[leaf], similarity * count + leaf[nearest]]))
        merged[:, 1:][merged[:, 1:] == merged[:, :-1]] = 0
        best[leaf] = np.sort(merged)[:, -_NEIGHBOURS:]

    def pairs(span: slice) -> np.ndarray:
        image, place = np.nonzero(best[span] // count > _LEAST_COSINE * _LENGTH**2)
        image, other = image + span.start, best[span][image, place] % count
        return np.minimum(image, other) * count + np.maximum(image, other)

    for _ in range(_TREES if count > _LEAF_SIZE else 1):
        list(in_parallel(search, _leaves(magnitudes, np.arange(count), random)))
    return distinct(np.concatenate(list(map(pairs, spans(count, _AT_ONCE)))))


def distinct(values: np.ndarray) -> np.ndarray:
    """As `np.unique`, in a fraction of its memory. It sorts `values` in place."""
    values.sort()
    return np.delete(values, np.flatnonzero(values[1:] == values[:-1]))


def likely_turns(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A (pairs, TURNS) mask of the turns that may take each first sketch to the second."""
    signs = 1 - 2 * (_FREQUENCY % 2)
    products = np.empty((len(first), TURNS), np.float32)
    for turn in range(TURNS):
        flipped = first * signs ** (turn & 1) * signs[:, None] ** (turn >> 1 & 1)
        products[:, turn] = np.einsum("nij,nij->n", turned(flipped, turn & 4), second)
    likely = np.arange(TURNS) == products.argmax(axis=1, keepdims=True)
    # A symmetric object scores much the same in several turns, and most copies are not turned.
    likely[:, 0] = products[:, 0] > products.max(axis=1) - _CLOSE_COSINE * _LENGTH**2
    return likely


def _turn_invariant(sketches: np.ndarray) -> np.ndarray:
    """Vectors that no turn changes, and that lie no further apart than their sketches."""
    # Flips keep the signs of the coefficients that are even along both axes.
    unsigned = np.abs(sketches)
    unsigned[:, ::2, ::2] = sketches[:, ::2, ::2]
    swapped = unsigned.swapaxes(1, 2)
    above = np.tri(FREQUENCIES, dtype=bool)
    ordered = np.where(above, np.maximum(unsigned, swapped), np.minimum(unsigned, swapped))
    return ordered.reshape(len(sketches), -1)


def _leaves(
    vectors: np.ndarray, members: np.ndarray, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """Halve `members` along the line through two of them, until the parts are small."""
    if len(members) <= _LEAF_SIZE:
        yield members
        return
    one, other = vectors[random.choice(members, 2, replace=False)]
    line = (one - other).astype(np.float32)
    places = [vectors[members[own]] @ line for own in spans(len(members), _AT_ONCE)]
    order = np.argsort(np.concatenate(places), kind="stable")
    for half in np.array_split(members[order], 2):
        yield from _leaves(vectors, half, random)


def _nearest(sketches: np.ndarray, kin: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each sketch's greatest products with others (padded with 0), and which those others are."""
    products = _best_of_flips(sketches, sketches)
    np.maximum(products, _best_of_flips(sketches, sketches.swapaxes(1, 2)), out=products)
    # Rounding leaves the lengths unequal, by enough to misorder images that are much alike.
    excess = (products.diagonal() - _LENGTH**2) / 2
    products -= excess
    products -= excess[:, None]
    products[kin == kin[:, None]] = 0
    rows = np.arange(len(sketches))
    similarity, nearest = np.empty((2, len(rows), _NEIGHBOURS), np.int64)
    # For so few, repeated argmax beats a partition.
    for k in range(_NEIGHBOURS):
        nearest[:, k] = products.argmax(axis=1)
        similarity[:, k] = products[rows, nearest[:, k]]
        products[rows, nearest[:, k]] = 0
    return similarity, nearest


def _best_of_flips(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The greatest product of each first sketch with each second one, over its four flips."""
    # A flip negates the odd frequencies along its axis, so four partial products give all four.
    even, across, down, both = (
        first[:, y::2, x::2].reshape(len(first), -1)
        @ second[:, y::2, x::2].reshape(len(second), -1).T
        for y in (0, 1)
        for x in (0, 1)
    )
    return even + np.maximum(np.abs(across + down) + both, np.abs(across - down) - both)
