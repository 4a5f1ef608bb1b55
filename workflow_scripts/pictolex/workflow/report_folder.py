"""The folder `report/`: the report's charts and tables, among any files of the user's.

A hidden list gives the hash of each file that we wrote. Any other file is the user's, and so is
one of ours that they have edited.
"""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

from pictolex.core.errors import format_list
from pictolex.core.files import read_json, replacing, write_json
from pictolex.data.hashes import hash_file

_LIST = ".pictolex-files.json"


def remove_saved(folder: Path) -> None:
    """Delete an earlier study's files."""
    try:
        written = dict(read_json(folder / _LIST))
    except (OSError, ValueError, TypeError):
        return
    for file in folder.iterdir() if _is_usable(folder) else ():
        is_listed = file.name in written and file.is_file() and not file.is_symlink()
        if is_listed and hash_file(file) == written[file.name]:
            file.unlink()


def save_files(folder: Path, texts: Mapping[str, str]) -> list[str]:
    """Write those whose names are free. Returns what the user should know of the others."""
    if os.path.lexists(folder) and not _is_usable(folder):
        return [
            f"The report's charts and tables were not saved, as {folder.parent.resolve()} has "
            f"a `{folder.name}` of yours. Rename it, and run the same command again."
        ]
    free = {n: text.encode() for n, text in texts.items() if not os.path.lexists(folder / n)}
    # The list comes first, so that no crash leaves a file that would pass for the user's.
    write_json(folder / _LIST, {n: hashlib.sha256(own).hexdigest() for n, own in free.items()})
    for name, content in free.items():
        with replacing(folder / name) as temporary:
            temporary.write_bytes(content)
    if taken := [name for name in texts if name not in free]:
        return [
            f"In {folder.resolve()}, your own {format_list(taken)} stayed as it was. For this "
            "study's, rename yours and run the same command again."
        ]
    return []


def _is_usable(folder: Path) -> bool:
    return folder.is_dir() and not folder.is_symlink() and os.access(folder, os.R_OK | os.W_OK)
