"""The results folder: its marker, its lock, and what in it is ours to replace."""

import atexit
import fcntl
import os
import re
import socket
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

from pictolex.core.errors import InputError, format_list
from pictolex.core.files import read_json, write_json
from pictolex.data.walk import RESULTS_MARKER

TABLES = ("images.parquet", "splits.parquet", "predictions.parquet", "scores.parquet")
RESULTS = (*TABLES, "report.html")
_OURS = (*RESULTS, "methods", "models", "cache")
_REMEMBERED = 200
_LAST_BYTES = {".parquet": b"PAR1", ".html": b"</html>", ".json": b"}"}
_TARGET = re.compile(r"(\.\./)+cache/(?P<rule>\w+)/[0-9a-f]{20}\.parquet")
_LINK_NAME = r"/repeat-\d+/{rule}(-[\w-]+)?\.parquet(/part-\d+\.parquet)?$"
_locks: dict[Path, IO[str]] = {}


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


def claim(out: Path) -> None:
    """Mark the folder as a results folder, and lock it until this process ends."""
    out = out.resolve()
    if out in _locks:
        return
    check_ours(out)
    try:
        out.mkdir(parents=True, exist_ok=True)
        (out / RESULTS_MARKER).touch()
        (out / "cache").mkdir(exist_ok=True)
        lock = (out / "cache/lock").open("a+")
    except OSError as error:
        raise InputError(
            f"Cannot write to {out}: {error.strerror}. Free space, or choose another `out`."
        ) from None
    lock.seek(0)
    host, _, process = lock.read().partition(" ")
    try:
        # The system drops this lock when its owner dies, but may not show it to other hosts.
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        raise InputError(
            f"Another run (process {process or '?'} on {host or 'this host'}) is using {out}. Wait "
            "for it to end, or choose another folder with `out` or --out."
        ) from None
    if host not in ("", socket.gethostname()):
        lock.close()
        raise InputError(
            f"{out} is locked by process {process} on {host}, which cannot be checked from here. "
            f"If that run has surely ended, delete {lock.name} and run again."
        )
    lock.truncate(0)
    lock.write(f"{socket.gethostname()} {os.getpid()}")
    lock.flush()
    _locks[out] = lock
    atexit.register(lock.truncate, 0)


def signature(source: str, hashes: Sequence[str]) -> dict[str, Any]:
    """A sample of a data set's sorted hashes, by which it is recognised even after a move."""
    return {"images": source, "sample": list(hashes[:_REMEMBERED])}


def check_same_images(out: Path, source: str, hashes: Sequence[str]) -> None:
    """Refuse to replace the results of other images. The demo's may be replaced."""
    marker = out / RESULTS_MARKER
    old = read_json(marker) if marker.is_file() and marker.stat().st_size else {"images": source}
    if old["images"] in (source, "demo", "demo-keywords") or not any(
        (out / n).exists() for n in (*RESULTS, "models")
    ):
        return
    if 2 * len(set(old["sample"]) & set(hashes)) < len(old["sample"]):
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
