"""Learning which patches show each keyword, from the keywords of whole images alone.

The log-odds that a patch shows a keyword, and not none, are linear in its descriptor.

1. Multiple-instance learning finds a start. For each keyword, a ridge regression predicts it from
   the mean of each image's best patches, of which there are half as many in each round.
2. Expectation-maximisation then lets the keywords compete, as pLSA's topics do. Each patch is
   shared among its own image's keywords and "none", so that each keyword gets some of the image. A
   ridge regression in which all keywords weigh the same is fitted to those shares, and so on.

Patches that look alike within an image are averaged before scoring, so that they share a keyword.
"""

import numpy as np

from pictolex.compute.threads import in_parallel, spans

f32 = np.float32
_CONTEXT, _BIAS, _LIKENESS = 0.5, 0.3, 10.0
_START_ROUNDS, _FEWEST, _START_RIDGE, _START_SHARPNESS, _START_LEVEL = 5, 1 / 12, 0.03, 3.0, 0.5
_ROUNDS, _RIDGE, _SHARPNESS, _WEIGHT_OF_NONE = 6, 0.1, 10.0, 0.75
_CLAIMED, _BALANCING_STEPS = 0.5, 8
_KEYWORDS_AT_ONCE = 16


def patch_vectors(descriptors: np.ndarray) -> np.ndarray:
    """One image's centred descriptors as unit vectors, with a constant for the bias.

    A network tells every patch what else is in the image, so the grass round a cow would pass for
    cow. Taking away part of the image's mean removes much of that.
    """
    local = descriptors - f32(_CONTEXT) * descriptors.mean(0)
    local /= np.linalg.norm(local, axis=1, keepdims=True) + f32(1e-12)
    return np.pad(local, ((0, 0), (0, 1)), constant_values=_BIAS).astype(f32)


def with_neighbours(vectors: np.ndarray) -> np.ndarray:
    """Each of an image's vectors as a mean of those that are like it."""
    likeness = np.exp(f32(_LIKENESS) * (vectors @ vectors.T - 1))
    return likeness @ vectors / likeness.sum(1, keepdims=True)


def fit_patch_weights(vectors: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """(length, keywords) weights, from (images, patches, length) and (images, keywords) arrays."""
    batches = (truth[:, span] for span in spans(truth.shape[1], _KEYWORDS_AT_ONCE))
    weights = np.hstack(list(in_parallel(lambda own: _from_best_patches(vectors, own), batches)))
    smooth, present = list(map(with_neighbours, vectors)), list(map(np.flatnonzero, truth))
    weights[-1] -= _START_LEVEL / _BIAS
    weights *= _START_SHARPNESS
    for _ in range(_ROUNDS):
        shares = [
            _shares(own @ weights[:, keywords])
            for own, keywords in zip(smooth, present, strict=True)
        ]
        weights = _against_none(_from_shares(vectors, present, shares, truth.shape[1]))
    return weights


def _from_best_patches(vectors: np.ndarray, truth: np.ndarray) -> np.ndarray:
    images, patches, length = vectors.shape
    weights = _from_means(vectors.mean(1), truth)
    for done in range(1, _START_ROUNDS + 1):
        count = max(round(patches * max(0.5**done, _FEWEST)), 1)
        scores = (weights.T @ vectors.reshape(-1, length).T).reshape(-1, images, patches)
        is_best = scores >= np.partition(scores, -count, axis=2)[..., -count, None]
        pooling = (is_best / is_best.sum(2, keepdims=True)).astype(f32)
        means = (pooling.swapaxes(0, 1) @ vectors).swapaxes(0, 1)
        # Half a step, since a whole one swings between two choices of patches.
        weights = (weights + np.hstack(list(map(_from_means, means, truth.T[..., None])))) / 2
    return weights


def _from_means(means: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Ridge regression of the keywords on one vector for each image."""
    centre, rates = means.mean(0), truth.mean(0, f32)
    centred = means - centre
    weights = _ridge(centred.T @ centred, centred.T @ (truth - rates), _START_RIDGE)
    weights[-1] = (rates - centre @ weights) / _BIAS
    return weights


def _shares(log_odds: np.ndarray) -> np.ndarray:
    """(patches, the image's keywords) shares, of which what is left over has no keyword.

    The odds of a keyword with too small a part of the image are raised, as in Sinkhorn's scaling.
    """
    odds, boosts = np.exp(log_odds.clip(-25, 25)), np.ones(log_odds.shape[1], f32)
    least = _CLAIMED * len(odds) / max(len(boosts), 1)
    for _ in range(_BALANCING_STEPS):
        shares = odds * boosts / (odds @ boosts + 1)[:, None]
        boosts = np.clip(boosts * least / (shares.sum(0) + 1e-9), 1, 1e4)
    return shares


def _from_shares(
    vectors: np.ndarray, present: list[np.ndarray], shares: list[np.ndarray], count: int
) -> np.ndarray:
    """Weighted ridge regression of the patches' shares on their vectors."""
    images, patches, length = vectors.shape
    areas = np.bincount(np.concatenate(present), np.hstack([own.sum(0) for own in shares]), count)
    unclaimed = max(images * patches - areas.sum(), areas.mean())
    costs = np.array(
        [
            own @ (1 / areas[keywords]) + (1 - own.sum(1)).clip(0) / unclaimed
            for own, keywords in zip(shares, present, strict=True)
        ]
    )
    costs = (costs / costs.mean()).astype(f32)
    products = np.zeros((length, count), f32)
    for own, cost, keywords, share in zip(vectors, costs, present, shares, strict=True):
        products[:, keywords] += own.T @ (cost[:, None] * share)
    rooted = (vectors * np.sqrt(costs)[..., None]).reshape(-1, length)
    return _ridge(rooted.T @ rooted, products, _RIDGE * images)


def _against_none(weights: np.ndarray) -> np.ndarray:
    """From weights that predict shares to those of log-odds. "None" has what the keywords leave.

    Against a fixed level instead, the commonest keyword would take over a plain background.
    """
    none = -weights.sum(1, keepdims=True)
    none[-1] += 1 / _BIAS
    return _SHARPNESS * (weights - _WEIGHT_OF_NONE * none)


def _ridge(gram: np.ndarray, products: np.ndarray, penalty: float) -> np.ndarray:
    from scipy.linalg import cho_factor, cho_solve

    factor = cho_factor(gram + penalty * np.eye(len(gram), dtype=f32), check_finite=False)
    return cho_solve(factor, products, check_finite=False).astype(f32)
