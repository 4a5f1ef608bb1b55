"""The results folder: its marker, and what in it is ours to replace."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from pictolex.core.errors import DamagedFile, InputError, format_list
from pictolex.core.files import read_json, write_json
from pictolex.data.walk import RESULTS_MARKER

TABLES = ("images.parquet", "splits.parquet", "predictions.parquet", "scores.parquet")
RESULTS = (*TABLES, "report.html")
_OURS = (*RESULTS, "methods", "models", "cache")
_REMEMBERED = 200
_LAST_BYTES = {".parquet": b"PAR1", ".html": b"</html>", ".json": b"}"}
_TARGET = re.compile(r"(\.\./)+cache/(?P<rule>\w+)/[0-9a-f]{20}\.parquet")
_LINK_NAME = r"/repeat-\d+/{rule}(-[\w-]+)?\.parquet(/part-\d+\.parquet)?$"


def check_ours(out: Path) -> None:
    """Refuse a folder in which we would replace something of the user's."""
    if out.exists() and not out.is_dir():
        raise InputError(f"The results folder {out} is a file. Choose another with `out` or --out.")
    if not (out / RESULTS_MARKER).exists() and (
        taken := [n for n in _OURS if os.path.lexists(out / n)]
    ):
        raise InputError(
            f"{out.absolute()} already holds {format_list(taken)}, which pictolex did not write "
            "and would replace. Choose another folder with `out` or --out."
        )


def check_replaceable(files: Iterable[Path]) -> None:
    """Refuse to replace a file of the user's, such as one of our tables with their notes added."""
    for file in files:
        if file.exists() and not _is_ours(file):
            raise InputError(f"pictolex did not write {file}, and would replace it. Rename it.")


def _is_ours(file: Path) -> bool:
    if file.suffix == ".html":
        return b'<meta name="generator" content="pictolex">' in file.read_bytes()
    from pictolex.parquet import read_notes

    try:
        return bool(read_notes(file))
    except DamagedFile:
        return False


def signature(source: str, hashes: Sequence[str]) -> dict[str, Any]:
    """A sample of a data set's sorted hashes, by which it is recognised even after a move."""
    return {"images": source, "sample": list(hashes[:_REMEMBERED])}


def check_same_images(out: Path, source: str, hashes: Sequence[str]) -> None:
    """Refuse to replace the results of other images. The demo's may be replaced."""
    marker = out / RESULTS_MARKER
    old = read_json(marker) if marker.is_file() and marker.stat().st_size else {"images": source}
    if old["images"] in (source, "demo", "demo-keywords", "demo-faults") or not any(
        (out / n).exists() for n in (*RESULTS, "models")
    ):
        return
    if 2 * len(set(old["sample"]).intersection(hashes)) < len(old["sample"]):
        raise InputError(
            f"{out.absolute()} holds the results of other images, {old['images']}. Choose another "
            "folder with `out` or --out, or delete this one."
        )


def sign(out: Path, images: dict[str, Any]) -> None:
    """Record which images the folder's results are of."""
    write_json(out / RESULTS_MARKER, images)


def is_whole(path: Path) -> bool:
    """Whether a cached result is there, and ends as it should. Raises if it cannot be read."""
    if not path.suffix:
        return path.is_dir()
    try:
        with path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - 8))
            return file.read().rstrip().endswith(_LAST_BYTES[path.suffix])
    except FileNotFoundError:
        return False


def our_links(out: Path) -> list[Path]:
    """The links from `methods/` into the cache that a run made. Any others are the user's."""
    links = []
    for folder, _, names in os.walk(out / "methods"):
        for link in filter(Path.is_symlink, (Path(folder, name) for name in names)):
            target = _TARGET.fullmatch(str(link.readlink()))
            if target and re.search(_LINK_NAME.format(rule=target["rule"]), str(link)):
                links.append(link)
    return links


def remove_links(out: Path, links: Sequence[Path]) -> None:
    """Remove some links, and the folders that this leaves empty."""
    for link in links:
        link.unlink()
    folders = {folder for link in links for folder in link.relative_to(out).parents[:-1]}
    for folder in sorted(folders, reverse=True):
        if not any((out / folder).iterdir()):
            (out / folder).rmdir()
