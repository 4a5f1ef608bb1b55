"""Stratified folds that keep groups whole."""

import numpy as np


def assign_folds(labels: np.ndarray, groups: np.ndarray, folds: int) -> np.ndarray:
    """A fold from 0 to `folds` - 1 for each row, with groups whole and classes evenly spread.

    Nothing is random: shuffle the rows for other folds. A class with fewer groups than there are
    folds is missing from some.
    """
    if not len(labels):
        return np.zeros(0, np.int64)
    classes = np.unique(labels, return_inverse=True)[1]
    _, first, groups, sizes = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    # Large groups go first, so that small ones can even things out.
    largest_first = np.lexsort((first, -sizes))[: np.count_nonzero(sizes > 1)]
    fold_of_group, counts = _place_groups(classes, groups, largest_first, folds)
    assigned = fold_of_group[groups]
    for label, rows in enumerate(rows_by_value(classes)):
        alone = rows[sizes[groups[rows]] == 1]
        added = _top_up(counts[label], counts.sum(axis=0), len(alone))
        # Consecutive rows share a fold, so that a new row moves few others to another.
        assigned[alone] = np.repeat(np.arange(folds), added)
        counts[label] += added
    return assigned


def can_hold_out(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The rows whose group can be left out of training without leaving a class empty."""
    groups = np.unique(groups, return_inverse=True)[1]
    classes, owners = np.unique([labels, groups], axis=1)
    return ~np.isin(groups, owners[np.bincount(classes)[classes] == 1])


def fold_masks(labels: np.ndarray, groups: np.ndarray, folds: int = 5) -> list[np.ndarray]:
    """For each fold, the mask of the rows that it holds out: together, all of them."""
    assigned = assign_folds(labels, groups, folds)
    return [assigned == fold for fold in np.unique(assigned)]


def cross_validation(labels: np.ndarray, groups: np.ndarray, folds: int = 5) -> list[np.ndarray]:
    """For each fold, the mask of the rows that it holds out: together, those of `can_hold_out`."""
    assigned = np.where(can_hold_out(labels, groups), assign_folds(labels, groups, folds), -1)
    return [assigned == fold for fold in np.unique(assigned[assigned >= 0])]


def validation_rows(labels: np.ndarray, groups: np.ndarray, most: int) -> np.ndarray:
    """A mask of a quarter of each class's groups, up to about `most` groups in all."""
    first = np.sort(np.unique(groups, return_index=True)[1])
    quota = np.minimum(np.ceil(np.bincount(labels[first]) / 4), most // (labels.max() + 1) + 1)
    chosen = first[rank_in_class(labels[first]) < quota[labels[first]]]
    held = np.isin(groups, groups[chosen])
    emptied = ~np.isin(labels, labels[~held])
    return held & ~np.isin(groups, groups[emptied])


def rank_in_class(classes: np.ndarray) -> np.ndarray:
    """For each row, how many earlier rows have its class."""
    order = np.argsort(classes, kind="stable")
    ranks = np.empty(len(classes), np.int64)
    ranks[order] = np.arange(len(classes)) - np.searchsorted(classes[order], classes[order])
    return ranks


def rows_by_value(values: np.ndarray) -> list[np.ndarray]:
    """The rows that hold 0, those that hold 1, and so on."""
    return np.split(np.argsort(values, kind="stable"), np.cumsum(np.bincount(values))[:-1])


def _place_groups(
    classes: np.ndarray, groups: np.ndarray, order: np.ndarray, folds: int
) -> tuple[np.ndarray, np.ndarray]:
    """Put each group of `order` where its classes are scarcest. Also count (class, fold)."""
    class_sizes = np.bincount(classes).tolist()
    # Plain lists, as each step is too small for NumPy to pay.
    members = classes[np.argsort(groups, kind="stable")].tolist()
    starts = [0, *np.cumsum(np.bincount(groups)).tolist()]
    counts = [[0] * folds for _ in class_sizes]
    totals = [0] * folds
    fold_of_group = np.zeros(len(starts) - 1, np.int64)
    for group in order.tolist():
        labels = members[starts[group] : starts[group + 1]]
        # The growth in the sum of squared shares of each class. The emptier fold wins a tie.
        cost = [0.0] * folds
        for label in labels:
            weight = class_sizes[label] ** -2
            for fold, count in enumerate(counts[label]):
                cost[fold] += weight * count
        fold_of_group[group] = best = min(zip(cost, totals, range(folds), strict=True))[2]
        totals[best] += len(labels)
        for label in labels:
            counts[label][best] += 1
    return fold_of_group, np.array(counts)


def _top_up(counts: np.ndarray, totals: np.ndarray, extra: int) -> np.ndarray:
    """How many of `extra` rows each fold gets, if each goes where its class has the fewest."""
    emptiest_first = np.argsort(totals, kind="stable")
    levels = counts[emptiest_first, None] + np.arange(extra)
    lowest = np.argsort(levels, axis=None, kind="stable")[:extra]
    return np.bincount(emptiest_first[lowest // max(extra, 1)], minlength=len(counts))
