"""One folder that holds nothing but good images."""

import os
from collections.abc import Sequence
from pathlib import Path

from pictolex.data.cells import TABLE_EXTENSIONS
from pictolex.data.entry import Entry, Found, printable
from pictolex.data.masks import set_masks_aside
from pictolex.data.walk import selector, walk


def find_good_images(
    source: Path, label: str, include: Sequence[str], exclude: Sequence[str], skip: Sequence[Path]
) -> Found | None:
    """Its images, all with `label`. None if it has subfolders or a table, which may hold labels."""
    if not source.is_dir():
        return None
    entries, prefix = [], f"{source.absolute()}{os.sep}"
    for path in filter(selector(include, exclude), walk(source, skip)):
        if "/" in path:
            return None
        entries.append(Entry(printable(path), prefix + path, label))
    tables = (own for own in source.iterdir() if own.suffix.lower() in TABLE_EXTENSIONS)
    if not entries or any(own.suffix.lower() != ".txt" for own in tables):
        return None
    return set_masks_aside(sorted(entries), is_table=False)
