"""A data set's images and labels, with every check that needs only their names."""

import logging
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from pictolex.core.errors import InputError, format_list, suggest
from pictolex.data.entry import Entry, canonical, printable
from pictolex.data.masks import check_masks
from pictolex.data.sides import (
    Folders,
    check_class_names,
    check_structure,
    class_depth,
    find_sides,
    unwrapped,
)
from pictolex.data.table import TABLE_EXTENSIONS, read_table
from pictolex.data.walk import selector, walk


def find_images(
    source: Path,
    *,
    classes: Sequence[str] = (),
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    label_from: str | None = None,
    skip: Sequence[Path] = (),
) -> list[Entry]:
    """The labelled images of `source`, sorted by path.

    `source` is a folder of class folders, a folder with train/ and test/ that hold class folders,
    a folder whose files' names give their labels through the group of the pattern `label_from`,
    or a table. `classes` keeps only those, at whatever depth their folders are. `include` and
    `exclude` are globs, and the folders in `skip` are not entered.
    """
    wanted = selector(include, exclude)
    classes = [canonical(name) for name in classes]
    if source.is_dir():
        paths = [path for path in walk(source, skip) if wanted(path)]
        entries = _label_paths(source, paths, label_from, classes)
    elif not source.exists():
        raise InputError(
            f"There is no folder or table at {source.absolute()}. Check `images`, which is "
            "relative to the working folder."
        )
    elif source.suffix.lower() not in TABLE_EXTENSIONS:
        raise InputError(
            f"{source} is neither a folder nor a table. Give a folder of class folders, or a "
            "table saved as .csv, .tsv or .parquet."
        )
    elif label_from:
        raise InputError(f"{source} is a table and has its own labels. Remove `label_from`.")
    else:
        entries = read_table(source, wanted, classes)
    if not entries:
        remedy = "Put the images of each class in a folder of their own, or list them in a table."
        if include or exclude:
            remedy = "Check `include` and `exclude`."
        raise InputError(f"Found no images in {source}. {remedy}")
    entries = sorted(_keep_classes(entries, classes))
    check_masks(entries)
    _check_sides(entries)
    if source.is_dir():
        _check_links(entries)
    return entries


def walk_images(
    paths: Sequence[Path], *, include: Sequence[str] = (), exclude: Sequence[str] = ()
) -> Iterator[Path]:
    """The images under each folder in `paths`. Any other path counts, even if missing."""
    wanted = selector(include, exclude)
    for path in paths:
        if path.is_dir():
            yield from (path / found for found in walk(path) if wanted(found))
        else:
            yield path


def _label_paths(
    root: Path, paths: list[str], label_from: str | None, classes: Sequence[str]
) -> list[Entry]:
    pattern = _compile(label_from) if label_from else None
    shown = [printable(path) for path in paths]
    spelt = [canonical(path).split("/") for path in shown]
    counts = Counter(tuple(names[:-1]) for names in spelt)
    meanings = _meanings(counts, classes, needs_class=not pattern)
    prefix = f"{root.absolute()}{os.sep}"
    entries, loose = [], []
    for path, own, (*folders, name) in zip(paths, shown, spelt, strict=True):
        if meaning := meanings.get(tuple(folders)):
            label = _label_in_name(pattern, name) if pattern else meaning[0]
            entries.append(Entry(own, prefix + path, label, meaning[1]))
        else:
            loose.append(own)
    if len(loose) > len(entries):
        raise InputError(
            f"Most images in {root} lie outside any class folder: {format_list(loose, 3)}. Put "
            "each class "
            r"in a folder, take labels from the names with `label_from: '(.+)_\d+\.jpg'`, or leave "
            "these out with `exclude`."
        )
    if loose:
        logging.getLogger(__name__).warning(
            "Left out, as in no class folder: %s", format_list(loose)
        )
    return entries


def _meanings(
    counts: Counter[Folders], classes: Sequence[str], needs_class: bool
) -> dict[Folders, tuple[str, str]]:
    """The class and the side of the images in each folder. Those that lack one are left out."""
    places = unwrapped(counts)
    tops = {place[0] for place in counts if place}
    tops_are_classes = needs_class and len(classes) > 1 and tops.issuperset(classes)
    sides = {} if tops_are_classes else find_sides(set(places.values()))
    below = {place: own[bool(sides) :] for place, own in places.items() if own or not sides}
    if needs_class and not classes:
        check_class_names(set(below.values()))
        if not sides:
            check_structure({places[place]: count for place, count in counts.items()})
    depth = class_depth(below.values(), classes)
    return {
        place: (own[depth] if own[depth:] else "", sides[place[0]] if sides else "")
        for place, own in below.items()
        if own[depth:] or not needs_class
    }


def _compile(label_from: str) -> re.Pattern[str]:
    example = r"as in '(.+)_\d+\.jpg'"
    try:
        pattern = re.compile(canonical(label_from))
    except re.error as error:
        raise InputError(
            f"`label_from` must be a regular expression, {example}: {error}."
        ) from None
    if pattern.groups != 1:
        raise InputError(f"`label_from` needs one group in brackets round the label, {example}.")
    return pattern


def _label_in_name(pattern: re.Pattern[str], name: str) -> str:
    stem, dot, extension = name.rpartition(".")
    match = pattern.search(name) or pattern.search(stem + dot + extension.lower())
    if not match or not match[1]:
        raise InputError(
            f"`label_from` ({pattern.pattern}) finds no label in the name {name}. Change the "
            "pattern, or leave the file out with `exclude`."
        )
    return match[1]


def _keep_classes(entries: list[Entry], classes: Sequence[str]) -> list[Entry]:
    labels = {entry.label for entry in entries}
    for name in classes:
        if name not in labels:
            raise InputError(f"No image has the class {name!r}. {suggest(name, sorted(labels))}")
    kept = set(classes) or labels
    return [entry for entry in entries if entry.label in kept]


def _check_sides(entries: list[Entry]) -> None:
    groups: dict[str, set[str]] = defaultdict(set)
    for entry in entries:
        groups[entry.split].add(entry.group)
    if groups["train"] and not groups["test"]:
        raise InputError("No image is on the test side. Add some, or drop the ready-made split.")
    if straddling := sorted((groups["train"] & groups["test"]) - {""}):
        raise InputError(
            f"These groups have images on both sides of the split: {format_list(straddling)}. Move "
            "each group to one side, or remove the `split` column to have a split drawn."
        )


def _check_links(entries: list[Entry]) -> None:
    if broken := [entry.path for entry in entries if not os.access(entry.file, os.F_OK)]:
        raise InputError(
            f"These links lead to no file: {format_list(broken)}. Mend them, or leave them out "
            "with `exclude`."
        )
