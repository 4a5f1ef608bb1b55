"""Seeded, stratified splits that keep groups whole.

Each image is ranked by a hash of the seed, the repeat and its content, and a group takes the rank
of one fixed member. A class trains on its first images in that order and is tested on the groups
that give no training image. So a new image moves few others, and a smaller training set lies
within a larger one, unless only another choice of test groups lets the larger count be met.
"""

import hashlib
from collections.abc import Mapping

import numpy as np

from pictolex.core.errors import InputError, format_list
from pictolex.core.folds import assign_folds, rank_in_class, rows_by_value

DEFAULT_SHARE = 0.7


class TooFewGroups(InputError):
    """Some classes cannot be on every side of a split with their groups kept whole."""

    def __init__(self, names: list[str], folds: int | None) -> None:
        where = f"all {folds} folds" if folds else "both sides of the split"
        super().__init__(
            f"Cannot put {format_list(names)} in {where}, because near-copies and the members of a "
            "group must stay together. Add images from other groups, or choose the other classes "
            f"with `classes`{', or lower `split.folds`' * bool(folds)}. If the near-copies are "
            "separate items, set `near_copies: false`."
        )
        self.names = names


def draw_split(
    catalogue: Mapping[str, np.ndarray],
    *,
    train: int | float | None,
    test: int | None,
    folds: int | None,
    seed: int,
    repeat: int,
) -> np.ndarray:
    """For each row of the catalogue: "train", "test", or "" if it is not used.

    `train` is a count per class (int) or a share (float). None means 0.7, or the whole training
    side of a ready-made split. `test` caps each class's test images. With `folds`, `repeat` is
    the fold to test. Each class needs enough usable images, which is for the task to see to.
    """
    names = sorted(set(catalogue["label"]))
    is_ready_made = any(catalogue["given_split"])
    check_folds(is_ready_made, folds)

    rows, groups = ranked_rows(catalogue, seed, 0 if folds else repeat)
    index = {name: at for at, name in enumerate(names)}
    classes = np.array([index[label] for label in catalogue["label"][rows]])

    if folds:
        is_test = _draw_fold(classes, groups, names, folds, repeat)
        is_train = ~is_test
    elif is_ready_made:
        is_test = given_test_side(catalogue, rows)
        is_train = _draw_from_side(classes, ~is_test, train)
    else:
        is_train, is_test = _draw_sides(classes, groups, names, train or DEFAULT_SHARE)
    if test and not folds:
        last_first = cap_order(catalogue, rows, is_test, seed, repeat)
        is_test[last_first[rank_in_class(classes[last_first]) >= test]] = False

    sides = np.full(len(catalogue["label"]), "", object)
    sides[rows[is_train]], sides[rows[is_test]] = "train", "test"
    return sides


def ranked_rows(
    catalogue: Mapping[str, np.ndarray], seed: int, repeat: int
) -> tuple[np.ndarray, np.ndarray]:
    """The usable rows in order of rank, and their groups, numbered in that order."""
    rows = np.flatnonzero(catalogue["status"] == "ok")
    content = _content(catalogue, rows)
    rank, fixed_rank = _hash(content, seed, repeat), _hash(content, "member")
    order, groups = _order_by_group(catalogue["group"][rows], rank, fixed_rank)
    return rows[order], groups


def given_test_side(catalogue: Mapping[str, np.ndarray], rows: np.ndarray) -> np.ndarray:
    """Which of the usable `rows` a ready-made split tests."""
    is_test = catalogue["given_split"][rows] == "test"
    if not is_test.any():
        raise InputError("No image on the test side is usable. Add some that are.")
    return is_test


def cap_order(
    catalogue: Mapping[str, np.ndarray],
    rows: np.ndarray,
    is_test: np.ndarray,
    seed: int,
    repeat: int,
) -> np.ndarray:
    """The test images' places among `rows`, in the order in which a cap keeps them.

    The last in rank come first, as training takes the first: `train` then hardly moves them. Every
    repeat of a ready-made split tests the same images.
    """
    repeat = 0 if any(catalogue["given_split"]) else repeat
    rank = _hash(_content(catalogue, rows[is_test]), seed, repeat)
    return np.flatnonzero(is_test)[np.argsort(~rank)]


def check_folds(is_ready_made: bool, folds: int | None) -> None:
    """A ready-made split has no folds."""
    if folds and is_ready_made:
        raise InputError("The images have a ready-made split, so remove `split.folds`.")


def _content(catalogue: Mapping[str, np.ndarray], rows: np.ndarray) -> np.ndarray:
    return np.array(catalogue["sha256"][rows], "S64").view("<u8").reshape(-1, 8)


def _hash(content: np.ndarray, *salt: object) -> np.ndarray:
    """Mix each row of 64-bit words with the salt, by the finaliser of SplitMix64."""
    start = hashlib.sha256(" ".join(map(str, salt)).encode()).digest()[:8]
    mixed = np.frombuffer(start, "<u8")
    for word in content.T:
        mixed = mixed ^ word
        mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9
        mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EB
        mixed ^= mixed >> 31
    return mixed


def _order_by_group(
    groups: np.ndarray, rank: np.ndarray, fixed_rank: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rows in order of their group's rank and then their own, and groups numbered likewise."""
    # A group takes one fixed member's rank. The lowest of all would favour large groups.
    fixed = np.argsort(fixed_rank)
    _, first, inverse = np.unique(groups[fixed], return_index=True, return_inverse=True)
    numbers = np.empty(len(groups), np.int64)
    numbers[fixed] = np.argsort(np.argsort(rank[fixed[first]]))[inverse]
    order = np.lexsort((rank, numbers))
    return order, numbers[order]


def _first(classes: np.ndarray, allowed: np.ndarray, quota: np.ndarray) -> np.ndarray:
    """A mask of each class's first `quota[class]` allowed rows."""
    chosen = allowed.copy()
    chosen[allowed] = rank_in_class(classes[allowed]) < quota[classes[allowed]]
    return chosen


def _quota(sizes: np.ndarray, train: int | float) -> np.ndarray:
    if isinstance(train, int):
        return np.full(len(sizes), train)
    return np.maximum(1, np.floor(train * sizes + 0.5)).astype(np.int64)


def _draw_from_side(classes: np.ndarray, side: np.ndarray, train: int | float | None) -> np.ndarray:
    return _first(classes, side, _quota(np.bincount(classes[side]), train)) if train else side


def _draw_sides(
    classes: np.ndarray, groups: np.ndarray, names: list[str], train: int | float
) -> tuple[np.ndarray, np.ndarray]:
    sizes = np.bincount(classes)
    quota = _quota(sizes, train)
    is_count = isinstance(train, int)
    least = quota if is_count else np.ones_like(quota)
    free = ~_reserve_for_testing(classes, groups, names, least)
    is_train = _first(classes, free, least)
    if not is_count:
        # A share takes whole groups: those whose members lie within it, on average.
        excess = (rank_in_class(classes) + 0.5 - quota[classes]) / sizes[classes]
        is_train |= free & (np.bincount(groups, excess) < 0)[groups]
    in_training_group = np.isin(groups, groups[is_train])
    return is_train if is_count else in_training_group, ~in_training_group


def _reserve_for_testing(
    classes: np.ndarray, groups: np.ndarray, names: list[str], least: np.ndarray
) -> np.ndarray:
    """A mask of test groups that cover every class, leaving each `least` images if possible."""
    reserved = np.zeros(len(classes), bool)
    sizes = np.bincount(classes)
    left = sizes.copy()
    starts = np.searchsorted(groups, np.arange(groups[-1] + 2))
    groups_of = [np.unique(groups[rows]) for rows in rows_by_value(classes)]
    for label in np.argsort([len(own) for own in groups_of], kind="stable"):
        if left[label] < sizes[label]:
            continue
        options = []
        for group in groups_of[label][::-1]:
            members = slice(starts[group], starts[group + 1])
            after = left - np.bincount(classes[members], minlength=len(names))
            shortfall = np.maximum(np.minimum(least, left) - after, 0).sum()
            if after.all():
                options.append((shortfall, members, after))
            if not shortfall:
                break
        if not options:
            raise TooFewGroups([names[label]], None)
        _, members, left = min(options, key=lambda option: option[0])
        reserved[members] = True
    return reserved


def _draw_fold(
    classes: np.ndarray, groups: np.ndarray, names: list[str], folds: int, fold: int
) -> np.ndarray:
    assigned = assign_folds(classes, groups, folds)
    is_present = np.zeros((len(names), folds), bool)
    is_present[classes, assigned] = True
    if lacking := [names[label] for label in np.flatnonzero(~is_present.all(axis=1))]:
        raise TooFewGroups(lacking, folds)
    return assigned == fold
