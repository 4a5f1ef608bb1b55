"""Segmentation masks, which are kept with their photos and are no images of a class."""

import os
import re
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path

from pictolex.core.errors import InputError, format_list
from pictolex.data.entry import Entry, Found, printable
from pictolex.data.sides import Folders, is_container, role_of
from pictolex.data.walk import is_clutter

_TRUTH = r"ground[-_ ]?truths?"
_MASK_WORD = rf"(?:{_TRUTH}|(?:mask|seg|segmentation|gt|label|annotation|matte|trimap)s?)"
_MASK_IN_NAME = re.compile(
    rf"^{_MASK_WORD}[-_. ]|[-_. ]?(?<![a-z]){_MASK_WORD}(?:[-_]\d\d?)?$", re.I
)
_PHOTO_WORD = re.compile(r"(?<![a-z])(?:image|img|photo)s?(?![a-z])|[-_. /]", re.I)
_MASK_FORMATS = (".png", ".bmp", ".gif")


@cache
def is_mask_folder(name: str) -> bool:
    """Whether a folder is named as those of masks are."""
    return bool(re.fullmatch(_MASK_WORD, name, re.I))


def mask_places(places: Collection[Folders], classes: Sequence[str]) -> set[Folders]:
    """The places in a tree of masks: ground_truth, or masks beside images or beside the sides."""
    beside: dict[Folders, set[str]] = {}
    for place in places:
        for depth, name in enumerate(place):
            if not is_mask_folder(name):
                beside.setdefault(place[:depth], set()).add(name)
    # Beside any other folder, such as no_mask, a folder called mask is a class.
    parts = {above for above, names in beside.items() if all(map(is_container, names))}
    return {
        place
        for place in places
        for depth, name in enumerate(place)
        if name not in classes
        and (re.fullmatch(_TRUTH, name, re.I) or (is_mask_folder(name) and place[:depth] in parts))
    }


def with_mask_tree(entries: list[Entry], masks: Sequence[str], prefix: str) -> Found:
    """Give each photo its mask from a tree of masks, whose paths are relative to `prefix`."""
    if not masks:
        return Found(entries, [])
    is_telling = cache(lambda name: not is_container(name) and not is_mask_folder(name))

    def key(path: str) -> tuple[str, ...]:
        *folders, stem = _stem(path).split("/")
        return *filter(is_telling, folders), _PHOTO_WORD.sub("", _MASK_IN_NAME.sub("", stem))

    # Both sides may number their files from 0. Masks are then the test side's.
    photos = {key(e.path): e.path for e in sorted(entries, key=lambda e: e.split != "train")}
    files = {}
    for mask in reversed(masks):
        own = key(printable(mask))
        # The masks of one photo may be in a folder that has its name.
        files[photos.get(own) or photos.get(own[:-1])] = prefix + mask
    entries = [entry._replace(mask=files.get(entry.path, "")) for entry in entries]
    return Found(entries, [_remark(list(map(printable, masks)))])


def set_masks_aside(entries: list[Entry], is_table: bool) -> Found:
    """Take out the masks beside their photos: x_mask.png, masks/x.png, or x.png beside x.jpg.

    The last kind, and any in a table, count only if they are common: over a quarter of the files.
    """
    pairs = _marked_pairs(entries)
    if is_table and 4 * len(pairs) <= len(entries):
        pairs = []
    if not pairs and 4 * len(twins := _same_stem_pairs(entries)) > len(entries):
        pairs = list(twins)
        for photo, mask in twins:
            if _may_be_mask(photo) or not _may_be_mask(mask):
                raise InputError(
                    f"Most files pair up by name, like {photo.path} and {mask.path}, as masks or "
                    "second versions would. Leave one kind out, for example with `exclude: "
                    f'["*.{mask.path.rpartition(".")[2]}"]`.'
                )
    if not pairs:
        return Found(_with_ground_truth(entries) if is_table else entries, [])
    files, masks = {photo: mask.file for photo, mask in pairs[::-1]}, {mask for _, mask in pairs}
    kept = [e._replace(mask=files.get(e, e.mask)) for e in entries if e not in masks]
    return Found(kept, [_remark([mask.path for _, mask in pairs])])


def mask_files(entry: Entry) -> list[str]:
    """All of a photo's masks. Those in a folder that has its name belong together."""
    if not entry.mask:
        return []
    folder = Path(entry.mask).parent
    if folder.name != Path(entry.file).stem:
        return [entry.mask]
    return [str(folder / name) for name in _mask_names(folder)] or [entry.mask]


def _with_ground_truth(entries: list[Entry]) -> list[Entry]:
    """A table may list test/KIND/x.jpg of MVTec's layout, whose mask is in ground_truth/KIND."""

    @cache
    def masks_of(folder: str) -> dict[str, str]:
        photos = Path(os.path.normpath(folder))
        truths = photos.parent.parent / "ground_truth" / photos.name
        if role_of(photos.parent.name) != "test" or not truths.is_dir():
            return {}
        masks = {_MASK_IN_NAME.sub("", _stem(name)): truths / name for name in _mask_names(truths)}
        for inner in filter(Path.is_dir, truths.iterdir()):
            if names := _mask_names(inner):
                masks[inner.name] = inner / names[0]
        return {stem: str(file) for stem, file in masks.items()}

    def completed(entry: Entry) -> Entry:
        folder, _, name = entry.file.rpartition(os.sep)
        mask = masks_of(folder).get(_stem(name))
        return entry._replace(mask=mask) if mask and not entry.mask else entry

    return list(map(completed, entries))


def _mask_names(folder: Path) -> list[str]:
    names = (file.name for file in folder.iterdir())
    return sorted(n for n in names if n.lower().endswith(_MASK_FORMATS) and not is_clutter(n))


def _remark(masks: list[str]) -> str:
    return f"{len(masks):,} files are taken for masks, and set aside: {format_list(masks, 3)}."


def _marked_pairs(entries: list[Entry]) -> list[tuple[Entry | None, Entry]]:
    """(photo, mask) where a word in the mask's path marks it.

    A file whose photo is missing is a mask too, if most files with its mark have their photos.
    """
    if not re.search(_MASK_WORD, "\n".join(entry.path for entry in entries).lower()):
        return []
    photos = {}
    marked: dict[str, list[tuple[tuple[str, str], Entry]]] = {}
    for entry in entries:
        *folders, stem = _stem(entry.path).split("/")
        mark = ""
        if found := _MASK_IN_NAME.search(stem):
            mark, stem = found[0], stem[: found.start()] + stem[found.end() :]
        for folder in [f for f in folders if f != entry.label and is_mask_folder(f)]:
            mark = folder
            folders.remove(folder)
        key = entry.label, _PHOTO_WORD.sub("", "/".join([*folders, stem]))
        if mark:
            marked.setdefault(mark, []).append((key, entry))
        else:
            photos[key] = entry
    return [
        (photos.get(key), mask)
        for _, masks in sorted(marked.items())
        if 2 * sum(key in photos for key, _ in masks) > len(masks)
        for key, mask in masks
    ]


def _same_stem_pairs(entries: list[Entry]) -> list[tuple[Entry, Entry]]:
    first: dict[str, Entry] = {}
    pairs = []
    for entry in entries:
        other = first.setdefault(_stem(entry.path), entry)
        if other.path != entry.path and other.label == entry.label:
            pairs.append((entry, other) if _may_be_mask(other) else (other, entry))
    return pairs


def _may_be_mask(entry: Entry) -> bool:
    return entry.path.lower().endswith(_MASK_FORMATS)


def _stem(path: str) -> str:
    stem, dot, extension = path.rpartition(".")
    return stem if dot and extension[:1].isalpha() and "/" not in extension else path
