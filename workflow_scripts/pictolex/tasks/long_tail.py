"""Classes that are too small for a split are left out of it, as long as two others remain."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from pictolex.core.errors import InputError, format_list
from pictolex.core.records import Columns
from pictolex.data.split import TooFewGroups, check_folds, draw_split


def large_classes(
    labels: Sequence[str],
    sides: Sequence[str],
    *,
    train: int | float | None,
    folds: int | None,
    usable: Sequence[bool] | None = None,
) -> set[str]:
    """The classes with enough images for the split. Raises if they are fewer than two."""
    check_folds(is_ready_made := any(sides), folds)
    rows = zip(labels, sides, usable or [True] * len(labels), strict=True)
    supply = Counter(label for label, side, is_usable in rows if is_usable and side != "test")
    spare = 0 if is_ready_made else 1
    need = folds or (train if isinstance(train, int) else 1) + spare
    if len(large := {name for name, count in supply.items() if count >= need}) > 1:
        return large
    by_size = sorted(set(labels), key=lambda name: (-supply[name], name))
    remedy = "Add images"
    if (second := supply[by_size[:2][-1]]) > spare:
        setting, most = ("folds", second) if folds else ("train", second - spare)
        remedy += f", or lower `split.{setting}` to {most}"
    small = format_list(f"{name} has {supply[name]}" for name in by_size if name not in large)
    raise InputError(
        f"Too few {'usable ' * bool(usable)}{'training ' * is_ready_made}images for this split, "
        f"which needs {need} in each of at least two classes: {small}. {remedy}."
    )


def draw_without_small(catalogue: Columns, **split: Any) -> np.ndarray:
    """As `draw_split`. Every repeat or fold of one split leaves out the same classes."""
    labels, given, folds = catalogue["label"], catalogue["given_split"], split["folds"]
    usable = catalogue["status"] == "ok"
    kept = large_classes(
        labels.tolist(), given.tolist(), train=split["train"], folds=folds, usable=usable.tolist()
    )
    lacking = []
    if not any(given):
        pairs = set(zip(labels[usable], catalogue["group"][usable].tolist(), strict=True))
        groups = Counter(label for label, _ in pairs)
        lacking = sorted(name for name in kept if groups[name] < (folds or 2))
    sides = np.full(len(labels), "", object)
    while len(remaining := kept.difference(lacking)) > 1:
        rows = np.array([label in remaining for label in labels])
        try:
            sides[rows] = draw_split({name: own[rows] for name, own in catalogue.items()}, **split)
            return sides
        except TooFewGroups as error:
            if not folds:  # This draw differs between repeats, so their classes would too.
                raise
            lacking += error.names
    raise TooFewGroups(lacking, folds)
