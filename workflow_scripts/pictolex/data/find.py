"""A data set's images and labels, with every check that needs only their names."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from pathlib import Path

from pictolex.core.errors import InputError, format_list, suggest
from pictolex.data.cells import TABLE_EXTENSIONS
from pictolex.data.columns import Given
from pictolex.data.entry import Entry, Found, canonical, printable
from pictolex.data.keywords import all_keywords, join_keywords, keywords_of
from pictolex.data.masks import mask_places, set_masks_aside, with_mask_tree
from pictolex.data.sides import (
    Folders,
    check_class_names,
    check_structure,
    class_depth,
    classes_setting,
    find_sides,
    is_container,
    lacking_labels,
    settle_sides,
    unlabelled_sides,
    unwrapped,
    wrapper_depth,
)
from pictolex.data.table import read_table
from pictolex.data.walk import selector, walk


def find_images(
    source: Path,
    *,
    classes: Sequence[str] = (),
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    label_from: str | None = None,
    columns: Given | None = None,
    image_folder: str | None = None,
    skip: Sequence[Path] = (),
    task: str | None = None,
) -> Found:
    """The labelled images of `source`, sorted by path, and remarks on how they were found.

    `source` is a folder of class folders, a folder with sides such as train/ and test/ that hold
    class folders, a folder whose files' names give their labels through the group of the pattern
    `label_from`, or a table, to which `columns` and `image_folder` apply. `classes` keeps only
    those, at whatever depth their folders are. `include` and `exclude` are globs, and the folders
    in `skip` are not entered. A study's `task` overrules the table's form on whether the labels
    are keywords.
    """
    keywords = task == "multilabel" if task else None
    wanted = selector(include, exclude)
    classes = [canonical(name) for name in classes]
    if source.is_dir():
        if columns or image_folder:
            raise InputError(
                f"`columns` and `image_folder` are for a table, but {source} is a folder. Remove "
                "them, or give the table as `images`."
            )
        paths = [path for path in walk(source, skip) if wanted(path)]
        entries, remarks, _ = _label_paths(source, paths, label_from, classes)
    elif not source.exists():
        raise InputError(
            f"There is no folder or table at {source.absolute()}. Check `images`, which is "
            "relative to the working folder."
        )
    elif source.suffix.lower() not in TABLE_EXTENSIONS:
        raise InputError(
            f"{source} is neither a folder nor a table. Give a folder of class folders, or a "
            "table saved as .csv, .tsv, .txt, .xlsx or .parquet."
        )
    elif label_from:
        raise InputError(f"{source} is a table and has its own labels. Remove `label_from`.")
    else:
        entries, remarks, keywords = read_table(
            source, wanted, classes, columns, image_folder, keywords
        )
    entries, on_sides, _ = settle_sides(entries)
    if not entries:
        remedy = "Put the images of each class in a folder of their own, or list them in a table."
        if include or exclude:
            remedy = "Check `include` and `exclude`."
        raise InputError(f"Found no images in {source}. {remedy}")
    labels, kept = {entry.label for entry in entries}, set(classes)
    _check_names(set(all_keywords(labels)) if keywords else labels, classes)
    if keywords:
        entries = _keep_keywords(entries, kept)
    elif classes:
        entries = [entry for entry in entries if entry.label in kept]
    entries, on_masks, _ = set_masks_aside(sorted(entries), source.is_file())
    _check_sides(entries)
    if source.is_dir():
        _check_links(entries)
    return Found(entries, [*remarks, *on_sides, *on_masks], bool(keywords))


def walk_images(
    paths: Sequence[Path],
    *,
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    skip: Sequence[Path] = (),
) -> Iterator[Path]:
    """The images under each folder in `paths`. Any other path counts, even if missing."""
    wanted = selector(include, exclude)
    for path in paths:
        if path.is_dir():
            yield from (path / found for found in walk(path, skip) if wanted(found))
        else:
            yield path


def _label_paths(
    root: Path, paths: list[str], label_from: str | None, classes: Sequence[str]
) -> Found:
    """The images of an unlabelled side have the label ""."""
    pattern = _compile(label_from) if label_from else None
    shown = [printable(path) for path in paths]
    place_of = cache(lambda folder: tuple(canonical(folder).split("/")) if folder else ())
    places = [place_of(path.rpartition("/")[0]) for path in shown]
    of_masks = mask_places(set(places), classes)
    counts = Counter(place for place in places if place not in of_masks)
    if not pattern and not classes:
        _check_for_table(root, counts)
    meanings = _meanings(counts, classes, needs_class=not pattern)
    prefix = f"{root.absolute()}{os.sep}"
    entries, masks, loose = [], [], []
    for path, own, place in zip(paths, shown, places, strict=True):
        if place in of_masks:
            masks.append(path)
        elif place in meanings:
            entries.append(Entry(own, prefix + path, *meanings[place]))
        else:
            loose.append(own)
    if pattern:
        entries = _labelled_by_name(entries, pattern)
    if len(loose) > sum(bool(entry.label) for entry in entries):
        raise InputError(
            f"Most images in {root} lie outside any class folder: {format_list(loose, 3)}. Put "
            "each class in a folder, take labels from the names with "
            r"`label_from: '(.+)_\d+\.jpg'`, or leave these out with `exclude`. If their folders "
            "are the classes, list those under `classes`."
        )
    entries, remarks, _ = with_mask_tree(entries, masks, prefix)
    if loose:
        remarks.append(f"Left out, as in no class folder: {format_list(loose)}.")
    return Found(entries, remarks)


def _check_for_table(root: Path, places: Collection[Folders]) -> None:
    """Stop if no folder can be a class, and a table lies beside them."""
    if places and all(is_container(name) for place in places for name in place):
        tables = sorted(
            own.name for own in root.iterdir() if own.suffix.lower() in TABLE_EXTENSIONS
        )
        if tables:
            raise InputError(
                f"{root} has no class folders. If the labels are in {format_list(tables)}, give "
                "that file as `images`. Otherwise use `label_from`, or list the `classes`."
            )


def _meanings(
    counts: Counter[Folders], classes: Sequence[str], needs_class: bool
) -> dict[Folders, tuple[str, str]]:
    """The class and the side of the images in each folder. Those that lack one are left out."""
    outer = wrapper_depth(counts)
    if any(name in classes for place in counts for name in place[:outer]):
        outer = 0
    shortened = unwrapped({place[outer:] for place in counts})
    places = {place: shortened[place[outer:]] for place in counts}
    tops = {own[0] for own in places.values() if own}
    tops_are_classes = needs_class and len(classes) > 1 and tops.issuperset(classes)
    sides = {} if tops_are_classes else find_sides(set(places.values()))
    bare = unlabelled_sides(set(places.values()), sides) if sides and needs_class else set()
    unlabelled = {p: ("", sides[own[0]]) for p, own in places.items() if own and own[0] in bare}
    below = {
        place: own[bool(sides) :]
        for place, own in places.items()
        if (own or not sides) and place not in unlabelled
    }
    if needs_class and not classes:
        check_class_names(set(below.values()))
        if not sides:
            check_structure({places[place]: count for place, count in counts.items()})
    depth = class_depth(below.values(), classes)
    return unlabelled | {
        place: (own[depth] if own[depth:] else "", sides[places[place][0]] if sides else "")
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


def _labelled_by_name(entries: list[Entry], pattern: re.Pattern[str]) -> list[Entry]:
    entries = [entry._replace(label=_label_in_name(pattern, entry.path)) for entry in entries]
    if lost := next(lacking_labels(entries), None):
        raise InputError(
            f"`label_from` ({pattern.pattern}) finds no label in the name {Path(lost.path).name}. "
            "Change the pattern, or leave the file out with `exclude`."
        )
    return entries


def _label_in_name(pattern: re.Pattern[str], path: str) -> str:
    name = canonical(path.rpartition("/")[2])
    stem, dot, extension = name.rpartition(".")
    match = pattern.search(name) or pattern.search(stem + dot + extension.lower())
    return match[1] or "" if match else ""


def _check_spellings(labels: set[str]) -> None:
    alike = defaultdict(list)
    for label in sorted(labels):
        alike[label.casefold().rstrip(".")].append(label)
    if doubts := [" and ".join(map(repr, own)) for own in alike.values() if len(own) > 1]:
        raise InputError(
            f"These labels differ only in letter case or a full stop: {format_list(doubts)}. If "
            "they are one class, spell them alike. To keep both, list all the classes in a study "
            f"file: {classes_setting(sorted(labels))}."
        )


def _check_names(labels: set[str], classes: Sequence[str]) -> None:
    if not classes:
        _check_spellings(labels)
    for name in classes:
        if name not in labels:
            raise InputError(f"No image has the class {name!r}. {suggest(name, sorted(labels))}")


def _keep_keywords(entries: list[Entry], kept: set[str]) -> list[Entry]:
    """An image that has none of the `kept` keywords stays, as an example of their absence."""
    return [
        e._replace(label=join_keywords(k for k in keywords_of(e.label) if k in kept or not kept))
        for e in entries
    ]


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
