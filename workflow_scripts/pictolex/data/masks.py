"""The check for segmentation masks that lie among their photos."""

import re
from pathlib import Path

from pictolex.core.errors import InputError
from pictolex.data.entry import Entry

_MASK_WORD = r"(?:mask|seg|segmentation|gt|label|annotation|matte|trimap)s?"
_MASK_IN_NAME = re.compile(rf"[-_. ]?(?<![a-z]){_MASK_WORD}$|^{_MASK_WORD}[-_. ]", re.I)
_MASK_FOLDER = re.compile(_MASK_WORD, re.I)
_PHOTO_WORD = re.compile(r"(?<![a-z])(?:image|img|photo)s?(?![a-z])|[-_. /]", re.I)


def check_masks(entries: list[Entry]) -> None:
    """Stop if most files pair up, as x.jpg does with x.png, x_mask.png or masks/x.png."""
    pairs = _marked_pairs(entries)
    if 4 * len(pairs) <= len(entries):
        pairs = _same_stem_pairs(entries)
    if 4 * len(pairs) > len(entries):
        photo, mask, glob = pairs[0]
        raise InputError(
            f"Most files pair up by name, like {photo} and {mask}, so they look like photos with "
            f'their masks. Leave one kind out, for example with `exclude: ["{glob}"]`.'
        )


def _marked_pairs(entries: list[Entry]) -> list[tuple[str, str, str]]:
    """(photo, mask, a glob for such masks) where a word in the mask's path marks it."""
    anywhere = re.compile(_MASK_WORD)
    if 4 * sum(bool(anywhere.search(entry.path.lower())) for entry in entries) <= len(entries):
        return []
    photos, masks = {}, []
    for entry in entries:
        *folders, stem = _stem(entry.path).split("/")
        glob = ""
        if mark := _MASK_IN_NAME.search(stem):
            glob = f"*{mark[0]}.*" if mark.start() else f"{mark[0]}*"
            stem = stem[: mark.start()] + stem[mark.end() :]
        for folder in [f for f in folders if f != entry.label and _MASK_FOLDER.fullmatch(f)]:
            glob = folder
            folders.remove(folder)
        key = entry.label, _PHOTO_WORD.sub("", "/".join([*folders, stem]))
        if glob:
            masks.append((key, entry.path, glob))
        else:
            photos[key] = entry.path
    return [(photos[key], mask, glob) for key, mask, glob in masks if key in photos]


def _same_stem_pairs(entries: list[Entry]) -> list[tuple[str, str, str]]:
    first: dict[str, str] = {}
    pairs = []
    for entry in entries:
        if (other := first.setdefault(_stem(entry.path), entry.path)) != entry.path:
            photo, mask = sorted((other, entry.path), key=lambda p: p.lower().endswith(".png"))
            pairs.append((photo, mask, f"*{Path(mask).suffix}"))
    return pairs


def _stem(path: str) -> str:
    stem, dot, extension = path.rpartition(".")
    return stem if dot and extension[:1].isalpha() and "/" not in extension else path
