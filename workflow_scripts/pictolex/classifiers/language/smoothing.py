"""From the n-gram counts of one class to probabilities and back-off weights.

A smoother takes d(hw) from the count c(hw) of each word w after a context h. With c(h) the sum of
those counts and h' the context without its first word,

    kept(w | h) = (c(hw) - d(hw)) / c(h)          freed(h) = Σ_w d(hw) / c(h)

                    P(w | h) if hw was seen               weight(h)
    interpolation   kept(w | h) + freed(h) P(w | h')      freed(h)
    back-off        kept(w | h)                           freed(h) / (1 - Σ_seen P(w | h'))

and P(w | h) = weight(h) P(w | h') if it was not. Four rules make every distribution sum to 1 with
no zero, however sparse the counts:

- Unigrams are interpolated with the uniform distribution, whatever the smoother.
- An order whose discounts are undefined or outside 0 ≤ d < c takes d = 0.5 instead.
- A context that frees nothing adds 1 to c(h) and frees that. So an unseen context has weight 1.
- Under back-off, a context that every word has followed is not discounted.

Below, n[r] is the number of n-grams of the order at hand that were seen exactly r times.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pictolex.classifiers.language.counting import Ngrams

FALLBACK_DISCOUNT = 0.5
_KATZ_LIMIT = 7


@dataclass(frozen=True)
class BackoffModel:
    """One class's language model. Its lists have an item for each order; logs are natural."""

    ngrams: list[Ngrams]
    log_probability: list[np.ndarray]
    """Of each n-gram's last word after the others."""
    log_backoff: list[np.ndarray]
    """Of each n-gram's weight as a context; 0 at the top order."""
    log_unseen: float
    """The unigram log-probability of each word that the class never saw."""
    fallback_orders: list[int]
    """The orders that took FALLBACK_DISCOUNT."""


def _counts_of_counts(count: np.ndarray) -> np.ndarray:
    beyond = _KATZ_LIMIT + 2
    return np.bincount(np.minimum(count, beyond), minlength=beyond).astype(np.float64)


def _linear(count: np.ndarray, context: np.ndarray) -> np.ndarray | None:
    """d = c n[1] / N, with N the sum of all counts."""
    share = np.count_nonzero(count == 1) / count.sum()
    return count * share if share < 1 else None


def _absolute(count: np.ndarray, context: np.ndarray) -> np.ndarray | None:
    """d = n[1] / (n[1] + 2 n[2])."""
    n = _counts_of_counts(count)
    return np.full(len(count), n[1] / (n[1] + 2 * n[2])) if n[2] else None


def _katz(count: np.ndarray, context: np.ndarray) -> np.ndarray | None:
    """Good-Turing for counts up to the largest k ≤ 7 that gives valid discounts (Katz 1987)."""
    n = _counts_of_counts(count)
    for k in range(_KATZ_LIMIT, 0, -1):
        r = np.arange(1, k + 1)
        tail = (k + 1) * n[k + 1] / n[1]
        ratio = ((r + 1) * n[r + 1] / (r * n[r]) - tail) / (1 - tail)
        if np.all((ratio > 0) & (ratio <= 1)):
            return np.append(r * (1 - ratio), 0).take(count - 1, mode="clip")
    return None


def _witten_bell(count: np.ndarray, context: np.ndarray) -> np.ndarray | None:
    """d = c t(h) / (c(h) + t(h)), with t(h) the number of distinct words after h."""
    followers = np.bincount(context)
    return count * (followers / (np.bincount(context, count) + followers))[context]


def _kneser_ney(count: np.ndarray, context: np.ndarray) -> np.ndarray | None:
    """Three discounts, for counts of 1, 2 and more (Chen and Goodman's modification)."""
    n, r = _counts_of_counts(count), np.arange(1, 4)
    discounts = r - (r + 1) * n[1] * n[r + 1] / ((n[1] + 2 * n[2]) * n[r])
    valid = np.all((discounts >= 0) & (discounts < r))
    return discounts.take(count - 1, mode="clip") if valid else None


@dataclass(frozen=True)
class Smoother:
    """A way to discount counts and to use the lower orders."""

    discounts: Callable[[np.ndarray, np.ndarray], np.ndarray | None]
    """d for each n-gram of an order, from the counts and contexts; None if it would be invalid."""
    interpolates: bool = False
    counts_predecessors: bool = False
    """Whether lower orders count an n-gram's distinct predecessors and not its occurrences."""


SMOOTHERS = {
    "linear": Smoother(_linear),
    "absolute": Smoother(_absolute),
    "katz": Smoother(_katz),
    "witten-bell": Smoother(_witten_bell, interpolates=True),
    "kneser-ney": Smoother(_kneser_ney, interpolates=True, counts_predecessors=True),
}


def smooth(ngrams: list[Ngrams], smoother: Smoother, vocabulary_size: int) -> BackoffModel:
    """Estimate each order in turn from its counts and the order below."""
    log_probabilities, log_weights, fallback_orders = [], [], []
    probability = np.array([1 / vocabulary_size])  # Order 0: the uniform distribution.
    for order, grams in enumerate(ngrams, start=1):
        count, context = grams.count, grams.context.astype(np.intp)
        if smoother.counts_predecessors and order < len(ngrams):
            count = _predecessors(grams, ngrams[order])
        with np.errstate(divide="ignore", invalid="ignore"):  # Undefined discounts are refused.
            discount = smoother.discounts(count, context) if len(grams) else np.empty(0)
        if discount is None:
            discount = np.full(len(grams), FALLBACK_DISCOUNT)
            fallback_orders.append(order)
        contexts, lower = len(probability), probability.take(grams.suffix)
        if smoother.interpolates or order == 1:
            kept, weight = _divide_mass(count, discount, context, contexts)
            probability = kept + weight[context] * lower
        else:
            complete = np.bincount(context, minlength=contexts) == vocabulary_size
            probability, freed = _divide_mass(count, discount, context, contexts, complete)
            left = 1 - np.bincount(context, lower, contexts)
            weight = np.divide(freed, left, out=np.ones(contexts), where=~complete)
        # Rounding can pass 1, which ARPA readers refuse.
        log_probabilities.append(np.log(np.minimum(probability, 1)))
        log_weights.append(np.log(weight))
    log_unseen = float(log_weights[0][0] - np.log(vocabulary_size))
    log_backoff = [*log_weights[1:], np.zeros(len(ngrams[-1]))]
    return BackoffModel(ngrams, log_probabilities, log_backoff, log_unseen, fallback_orders)


def _divide_mass(
    count: np.ndarray,
    discount: np.ndarray,
    context: np.ndarray,
    contexts: int,
    complete: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """kept(w | h) for each n-gram and freed(h) for each context. `complete` ones keep it all."""
    freed = np.bincount(context, discount, contexts)
    added = freed == 0
    if complete is not None and complete.any():
        discount, added = discount * ~complete[context], added & ~complete
    total = np.bincount(context, count, contexts) + added
    return (count - discount) / total[context], (freed + added) / total


def _predecessors(grams: Ngrams, longer: Ngrams) -> np.ndarray:
    """How many distinct words precede each n-gram. A sentence's start is one, so none has 0."""
    starts_a_sentence = np.bincount(longer.suffix, longer.count, len(grams)) < grams.count
    return np.bincount(longer.suffix, minlength=len(grams)) + starts_a_sentence
