"""Which files under a folder are images."""

import fnmatch
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from pictolex.core.errors import InputError
from pictolex.data.entry import canonical

RESULTS_MARKER = ".pictolex"
EXTENSIONS = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".jp2", ".png", ".tif", ".tiff", ".bmp", ".gif"),
    *(".webp", ".avif", ".heic", ".heif", ".hif", ".pbm", ".pgm", ".ppm", ".pnm"),
)
_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}
_SIGNATURE = re.compile(
    rb"\xff\xd8\xff|\x89PNG|II[*+]\0|MM\0[*+]|GIF8[79]a|BM.{4}\0{4}|RIFF.{4}WEBP|P[1-6]\s+[\d#]"
    rb"|.{4}ftyp(hei[cx]|mif1|avif)",
    re.DOTALL,
)


def selector(include: Sequence[str], exclude: Sequence[str]) -> Callable[[str], bool]:
    """A test of a path. A glob matches its name, a folder, or any run of those, in any case."""
    included, excluded = _matcher(include), _matcher(exclude)
    return lambda path: (not include or included(path)) and not (exclude and excluded(path))


def _matcher(globs: Sequence[str]) -> Callable[[str], bool]:
    cores = (canonical(glob).removeprefix("./").removeprefix("**/").strip("/") for glob in globs)
    pattern = re.compile("|".join(fnmatch.translate(f"*/{core}/*") for core in cores), re.I)
    return lambda path: bool(pattern.match(f"/{canonical(path)}/"))


def walk(root: Path, skip: Sequence[Path] = ()) -> Iterator[str]:
    """The images under `root` as relative paths, folder by folder in order of name.

    Hidden files, results folders and the folders in `skip` are left out. Links are followed,
    unless they lead back up.
    """
    return _walk("", (root.resolve(),), {folder.resolve() for folder in skip})


def _walk(prefix: str, trail: tuple[Path, ...], skip: set[Path]) -> Iterator[str]:
    """`trail` has the real path of each folder from the root down to this one."""
    try:
        with os.scandir(trail[-1]) as listing:
            items = {item.name: item for item in listing}
    except OSError as error:
        raise InputError(
            f"Cannot list the folder {trail[-1]}: {error.strerror}. Make it readable or move it."
        ) from error
    if prefix and RESULTS_MARKER in items:
        return
    for name in sorted(items):
        item = items[name]
        if is_clutter(name):
            continue
        # Unlike the entry's own tests, those of os.path take a link to itself as a broken one.
        is_link = item.is_symlink()
        if os.path.isdir(item) if is_link else item.is_dir():  # noqa: PTH112
            real = Path(item).resolve() if is_link else Path(item)
            leads_up = is_link and any(above.is_relative_to(real) for above in trail)
            if real not in skip and not leads_up:
                yield from _walk(f"{prefix}{name}/", (*trail, real), skip)
        elif (is_link or item.is_file()) and _is_image(item):
            yield prefix + name


def is_clutter(name: str) -> bool:
    """Whether a file or folder is hidden, or belongs to the system."""
    return name.startswith(".") or name in _SYSTEM_FOLDERS


def _is_image(item: os.DirEntry[str]) -> bool:
    if item.name.lower().endswith(EXTENSIONS):
        return True
    # In a name like scan.0012, what follows the dot is no extension.
    if Path(item.name).suffix[1:2].isalpha():
        return False
    try:
        with Path(item).open("rb") as file:
            return bool(_SIGNATURE.match(file.read(16)))
    except OSError:
        return False
