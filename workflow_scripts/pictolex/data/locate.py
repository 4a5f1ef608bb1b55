"""The files that the cells of a table name."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path

from pictolex.core.errors import InputError, format_list
from pictolex.data.entry import Entry, canonical, folder_of, printable
from pictolex.data.masks import is_mask_folder
from pictolex.data.sides import role_of
from pictolex.data.walk import EXTENSIONS, RESULTS_MARKER, is_clutter

_DEEPEST = 3


class Locator:
    """Finds files as a table spells them, or else by their names in the folders beside it."""

    def __init__(self, table: Path, image_folder: str | None = None) -> None:
        self._table = table
        self.folder = str(table.absolute().parent / Path(image_folder or "").expanduser())
        if not Path(self.folder).is_dir():
            raise InputError(
                f"There is no folder {self.folder}. Check `image_folder`, which is relative to "
                "the table."
            )

    def as_written(self, path: str) -> str:
        """The file that a path means, even if written on another system, or "" if there is none."""
        # os.path is several times as fast as pathlib, which tells at 100,000 rows.
        for spelling in _spellings(path):
            if os.path.isfile(file := os.path.join(self.folder, spelling)):  # noqa: PTH113, PTH118
                return file
        return ""

    def matches(self, cell: str) -> list[str]:
        """The relative paths that end as `cell` does, with or without their extension."""
        *folders, name = canonical(cell.replace("\\", "/")).removeprefix("./").split("/")
        found = self._by_name.get(name) or self._by_name.get(_as_number(name), [])
        if folders:
            return [p for p in found if canonical(p).split("/")[-len(folders) - 1 : -1] == folders]
        return found

    def search(self, entries: Sequence[Entry], wanted: Callable[[str], bool]) -> list[Entry | None]:
        """Each entry with the path and file that it matches, if any. None if it is not wanted."""
        rows, is_wanted = [], []
        for entry in entries:
            found = self.matches(entry.path)
            rows.append((entry, list(filter(wanted, found))))
            is_wanted.append(bool(rows[-1][1]) if found else wanted(entry.path))
        for fits in self._clues():
            # A folder that loses once is doubted for every row. Otherwise test/7.jpg would stand
            # in for a missing train/7.jpg.
            losers = {
                folder_of(path)
                for entry, own in rows
                if own[1:] and any(fits(entry, path) for path in own)
                for path in own
                if not fits(entry, path)
            }
            rows = [
                (entry, [p for p in own if folder_of(p) not in losers or fits(entry, p)])
                for entry, own in rows
            ]
        return [
            self._with_file(*row) if keep else None
            for row, keep in zip(rows, is_wanted, strict=True)
        ]

    def _clues(self) -> list[Callable[[Entry, str], bool]]:
        """Tests that choose among files of one name: no mask, the row's side, and its class."""
        side = role_of(self._table.stem) or "train"
        role = cache(role_of)

        def above(path: str) -> list[str]:
            return canonical(path).split("/")[:-1]

        return [
            lambda entry, path: not any(is_mask_folder(n) for n in above(path) if n != entry.label),
            lambda entry, path: (entry.split or side) in map(role, above(path)),
            lambda entry, path: entry.label in above(path),
        ]

    def _with_file(self, entry: Entry, paths: list[str]) -> Entry:
        if len(paths) > 1:
            folders = sorted(set(map(folder_of, paths)))
            remedy = f"Name the right folder, as in `image_folder: {folders[-1]}`"
            if len(folders) == 1:
                remedy = f'Leave one kind out, as in `exclude: ["*{Path(paths[-1]).suffix}"]`'
            raise InputError(
                f"{self._table}: {entry.path} could be any of {format_list(paths)}. {remedy}."
            )
        if not paths:
            return entry
        return entry._replace(path=printable(paths[0]), file=f"{self.folder}{os.sep}{paths[0]}")

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        """The nearby images, by their names with and without the extension."""
        index = defaultdict(list)
        for folder, inner, names in os.walk(self.folder, followlinks=True):
            parts = Path(folder).relative_to(self.folder).parts
            if parts and RESULTS_MARKER in names:
                inner[:] = names = []
            inner[:] = sorted(n for n in inner if len(parts) < _DEEPEST and not is_clutter(n))
            for name in sorted(names):
                if name.lower().endswith(EXTENSIONS) and not is_clutter(name):
                    stem = canonical(name).rpartition(".")[0]
                    for key in {canonical(name), stem, _as_number(stem)}:
                        index[key].append("/".join([*parts, name]))
        return index


def _as_number(name: str) -> str:
    """A key that 007 and 7 share, since spreadsheets drop leading zeros. No file has this name."""
    return f"/{name.lstrip('0')}" if name.isdigit() else name


def _spellings(path: str) -> Iterator[str]:
    yield path
    for form in ("NFC", "NFD"):
        yield unicodedata.normalize(form, path.replace("\\", "/"))
