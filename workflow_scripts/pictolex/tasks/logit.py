"""The conditional logit model: a softmax over a weighted sum of a few terms (McFadden 1974)."""

import numpy as np

_NEWTON_STEPS = 12


def conditional_logit(
    terms: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    prior: np.ndarray,
    precision: np.ndarray,
) -> tuple[np.ndarray, float]:
    """The mix of (terms, images, classes) whose softmax fits best, and about its cross-entropy.

    It is found by Newton's method, under a Gaussian prior.
    """
    observed = terms[:, np.arange(len(labels)), labels]
    mix = prior.astype(np.float64)
    for _ in range(_NEWTON_STEPS):
        logits = np.tensordot(mix.astype(np.float32), terms, 1)
        shares = np.exp(logits - (tops := logits.max(1, keepdims=True)))
        totals = shares.sum(1, keepdims=True)
        loss = weights @ ((tops + np.log(totals))[:, 0] - mix @ observed)
        weighted = terms * (shares / totals)
        expected = weighted.sum(2)
        gradient = (expected - observed) @ weights + precision * (mix - prior)
        weighted *= weights[:, None]
        hessian = np.tensordot(weighted, terms, ((1, 2), (1, 2))) - expected * weights @ expected.T
        step = np.linalg.solve(hessian + np.diag(precision), gradient)
        mix -= step / max(1, np.abs(step).max())  # A full step can overshoot far from the optimum.
        if np.abs(step).max() < 1e-2:
            break
    return mix, float(loss)
