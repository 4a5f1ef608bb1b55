"""Unusual arrangements: a Gaussian for what each place of an image holds.

A place is a cell of a grid, or the whole image. With the good images' centred vectors as the rows
of X, a vector x scores x' (X'X + λI)⁻¹ x, as in PaDiM (Defard et al. 2021). Each vector also gets
the image's *context*: the leading principal components of all its places together. So a place is
judged by what it holds in images of this kind, and a cherry label on banana juice stands out.

Leaving a group g out has a closed form. With H = X_g (X'X + λI)⁻¹ X_g', its scores are the diagonal
of (I - H)⁻¹ - I. A constant among the numbers makes that leave it out of the mean too.
"""

import numpy as np

from pictolex.compute.threads import in_parallel
from pictolex.core.folds import rows_by_value
from pictolex.core.records import Columns

f32 = np.float32
_RIDGE = 0.05  # λ, as a share of one vector's mean squared length.
_CONTEXT, _IMAGES_A_COMPONENT = 8, 8
_CONSTANT = 3.0


def fit_places(vectors: np.ndarray, groups: np.ndarray) -> tuple[Columns, np.ndarray]:
    """From (images, places, numbers): the arrays of `score_places`, and the held-out scores."""
    mean = vectors.mean(0)
    vectors = vectors - mean
    scale = f32(
        1 / np.sqrt(np.einsum("ipn,ipn->", vectors, vectors) / vectors[..., 0].size + 1e-12)
    )
    vectors *= scale
    axes = _context_axes(vectors)
    contexts = vectors.reshape(len(vectors), -1) @ axes.T
    _, numbers, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    shared = [rows for rows in rows_by_value(numbers) if len(rows) > 1]

    def fit_one(place: int) -> tuple[np.ndarray, np.ndarray, float]:
        rows = _extended(vectors[:, place], contexts).astype(np.float64)
        ridge = _RIDGE * max(np.square(rows[:, :-1]).sum(1).mean(), 0.1)
        whitener = inverse_root(rows.T @ rows + ridge * np.eye(rows.shape[1]))
        white = rows @ whitener.T
        scores = 1 / (1 - np.square(white).sum(1)) - 1
        for own in shared:
            scores[own] = np.linalg.inv(np.eye(len(own)) - white[own] @ white[own].T).diagonal() - 1
        # Every place is scaled to score 1 on average, and a held-out group has no say in that.
        others = (scores.sum() - np.bincount(numbers, scores)) / (len(scores) - sizes)
        whitener = (whitener / np.sqrt(scores.mean())).astype(f32)
        return whitener, scores / others[numbers], ridge * scores.mean()

    fits = in_parallel(fit_one, range(vectors.shape[1]))
    whiteners, scores, errors = map(np.array, zip(*fits, strict=True))
    # A place that hardly varies counts less, or a speck of dust on the background would be a fault.
    weights = 2 * errors / (errors + errors.mean())
    whiteners *= np.sqrt(weights, dtype=f32)[:, None, None]
    arrays = {"mean": mean, "scale": np.array([scale]), "whiteners": whiteners}
    return arrays | {"axes": axes}, scores.T * weights


def score_places(arrays: Columns, vectors: np.ndarray) -> np.ndarray:
    """The score of each of one image's (places, numbers) vectors."""
    centred = (vectors - arrays["mean"]) * arrays["scale"]
    rows = _extended(centred, arrays["axes"] @ centred.ravel())
    return np.square(arrays["whiteners"] @ rows[..., None]).sum((1, 2))


def _context_axes(centred: np.ndarray) -> np.ndarray:
    """(components, places x numbers), scaled so that a context is no longer than a place."""
    flat, places = centred.reshape(len(centred), -1), centred.shape[1]
    count = min(_CONTEXT, len(flat) // _IMAGES_A_COMPONENT) if places > 1 else 0
    variances, mixtures = np.linalg.eigh((flat @ flat.T).astype(np.float64))
    axes = np.zeros((max(count, 1), flat.shape[1]), f32)  # A table cannot store an empty array.
    if count:
        lengths = np.sqrt(places * np.maximum(variances[-count:], 1e-6))
        axes[:] = (mixtures[:, -count:] / lengths).T.astype(f32) @ flat
    return axes


def _extended(rows: np.ndarray, contexts: np.ndarray) -> np.ndarray:
    contexts = np.broadcast_to(contexts, (len(rows), contexts.shape[-1]))
    return np.hstack([rows, contexts, np.full((len(rows), 1), _CONSTANT, f32)])


def inverse_root(matrix: np.ndarray) -> np.ndarray:
    """The triangular W with W'W = matrix⁻¹."""
    from scipy.linalg.lapack import dtrtri

    return dtrtri(np.linalg.cholesky(matrix), lower=True)[0]
