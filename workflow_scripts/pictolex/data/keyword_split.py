"""Splits of images with several keywords, which keep groups whole and rare keywords on all sides.

Shares and folds use iterative stratification (Sechidis et al. 2011): the keyword with the fewest
groups left to place goes next, and each of its groups joins the side that is shortest of it. A
keyword that is then missing from a side gets a group that another side can spare. A count takes
each keyword's first images in the order of `data.split`. Having no keyword counts as a keyword.
"""

from collections.abc import Mapping

import numpy as np

from pictolex.core.errors import InputError
from pictolex.core.folds import rank_in_class, rows_by_value
from pictolex.data.keywords import all_keywords, keywords_of
from pictolex.data.split import DEFAULT_SHARE, cap_order, check_folds, given_test_side, ranked_rows

_TRAIN = 0


def draw_keyword_split(
    catalogue: Mapping[str, np.ndarray],
    *,
    train: int | float | None,
    test: int | None,
    folds: int | None,
    seed: int,
    repeat: int,
) -> np.ndarray:
    """As `draw_split`. An image brings all its keywords, so common ones exceed a count."""
    check_folds(is_ready_made := any(catalogue["given_split"]), folds)
    rows, groups = ranked_rows(catalogue, seed, 0 if folds else repeat)
    labels = catalogue["label"][rows]
    if not is_ready_made and len(set(groups.tolist())) < (folds or 2):
        raise InputError(
            f"This split needs {folds or 2} usable images in different groups, and near-copies "
            f"count as one group. Add images{', or lower `split.folds`' * bool(folds)}."
        )
    if folds:
        is_test = stratify(labels, groups, np.full(folds, 1 / folds)) == repeat
        is_train = ~is_test
    elif is_ready_made:
        is_test = given_test_side(catalogue, rows)
        is_train = ~is_test
        if train and is_train.any():
            is_train[~is_test] = _training_mask(labels[~is_test], groups[~is_test], train, False)
    else:
        is_train = _training_mask(labels, groups, train or DEFAULT_SHARE, True)
        is_test = ~np.isin(groups, groups[is_train])
    if test and not folds:
        order = cap_order(catalogue, rows, is_test, seed, repeat)
        is_test[order] = _first_of_each(labels[order], test)
    if set(all_keywords(labels[is_train])).isdisjoint(all_keywords(labels[is_test])):
        raise InputError(
            "No keyword has usable images on both sides of the split. Add more images of each, "
            "spelt alike. Copies and the members of a group count as one."
        )
    sides = np.full(len(catalogue["label"]), "", object)
    sides[rows[is_train]], sides[rows[is_test]] = "train", "test"
    return sides


def stratify(labels: np.ndarray, groups: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Each image's part, so that each part has about its share of every keyword."""
    placement = _Placement(labels, groups, len(shares))
    placement.spread(shares)
    placement.fill_gaps()
    return placement.parts[placement.groups]


def _training_mask(
    labels: np.ndarray, groups: np.ndarray, train: int | float, leaves_tests: bool
) -> np.ndarray:
    if isinstance(train, float):
        return stratify(labels, groups, np.array([train, 1 - train])) == _TRAIN
    is_free = np.ones(len(labels), bool)
    if leaves_tests:
        is_free = stratify(labels, groups, np.array([1.0, 0.0])) == _TRAIN
    is_free[is_free] = _first_of_each(labels[is_free], train)
    return is_free


def _pairs(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The row and the keyword's number, for each keyword of each image."""
    lists = [keywords_of(label) or [""] for label in labels]
    number = {name: at for at, name in enumerate(sorted({k for own in lists for k in own}))}
    rows = np.repeat(np.arange(len(lists)), list(map(len, lists)))
    return rows, np.array([number[keyword] for own in lists for keyword in own], np.int64)


def _first_of_each(labels: np.ndarray, count: int) -> np.ndarray:
    """A mask of the images that are among the first `count` of any of their keywords."""
    rows, keywords = _pairs(labels)
    return np.isin(np.arange(len(labels)), rows[rank_in_class(keywords) < count])


class _Placement:
    """The part of each group, and how many images of each keyword that puts in each part."""

    def __init__(self, labels: np.ndarray, groups: np.ndarray, parts: int) -> None:
        _, self.groups, self._sizes = np.unique(groups, return_inverse=True, return_counts=True)
        rows, keywords = _pairs(labels)
        owners = self.groups[rows]
        self._keywords_of = [keywords[own] for own in rows_by_value(owners)]
        self._groups_of = [
            np.unique(owners[own], return_counts=True) for own in rows_by_value(keywords)
        ]
        self._counts = np.zeros((len(self._groups_of), parts), np.int64)
        self._totals = np.bincount(keywords)
        self.parts = np.full(len(self._sizes), -1)

    def spread(self, shares: np.ndarray) -> None:
        """Place every group."""
        room = shares * len(self.groups)
        while (left := self._totals - self._counts.sum(1)).any():
            keyword = np.where(left, left, np.inf).argmin()
            groups, counts = self._groups_of[keyword]
            free = np.flatnonzero(self.parts[groups] < 0)
            # Large groups go first, so that small ones can even things out.
            free = free[np.argsort(-counts[free], kind="stable")]
            groups, counts = groups[free], counts[free]
            wanted = shares * self._totals[keyword] - self._counts[keyword]
            is_lacking = self._counts[keyword] == 0
            chosen = np.empty(len(groups), np.int64)
            for at, group in enumerate(groups):
                # The last key counts most.
                chosen[at] = part = np.lexsort((room, wanted, is_lacking, shares > 0))[-1]
                is_lacking[part] = False
                wanted[part] -= counts[at]
                room[part] -= self._sizes[group]
            # Consecutive images share a part, so that a new image moves few others.
            is_alone = self._sizes[groups] == 1
            chosen[is_alone] = np.sort(chosen[is_alone])
            for group, part in zip(groups.tolist(), chosen.tolist(), strict=True):
                self._move(group, part)

    def fill_gaps(self) -> None:
        """Give each keyword a group in each part, as far as no other keyword loses its last.

        The first part, which is a share's training side, gets every keyword even then.
        """
        for keyword in np.argsort(self._totals, kind="stable"):
            groups = self._groups_of[keyword][0][::-1]
            for part in np.flatnonzero(self._counts[keyword] == 0)[: len(groups)].tolist():
                if (spare := next(filter(self._is_spare, groups), None)) is not None:
                    self._move(spare, part)
        if self._counts.shape[1] == 2:
            for keyword, (groups, _) in enumerate(self._groups_of):
                if not self._counts[keyword, _TRAIN]:
                    self._move(groups[0], _TRAIN)

    def _is_spare(self, group: int) -> bool:
        keywords, counts = np.unique(self._keywords_of[group], return_counts=True)
        return bool((self._counts[keywords, self.parts[group]] > counts).all())

    def _move(self, group: int, part: int) -> None:
        if self.parts[group] >= 0:
            np.subtract.at(self._counts[:, self.parts[group]], self._keywords_of[group], 1)
        np.add.at(self._counts[:, part], self._keywords_of[group], 1)
        self.parts[group] = part
