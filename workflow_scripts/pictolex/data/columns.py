"""Where a table's data begin, and which of its columns hold the paths and the labels."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pictolex.core.errors import InputError, format_list, suggest
from pictolex.core.settings import normalise_key
from pictolex.data.cells import Grid, Row
from pictolex.data.keyword_cells import FLAGS, KEYWORDS_NAME, flag_spelling, is_list
from pictolex.data.locate import Locator
from pictolex.data.masks import is_mask_folder
from pictolex.data.sides import role_of
from pictolex.data.walk import EXTENSIONS

ROLES = ("path", "label", "split", "group")
# These match a name without its letter case, spaces and underscores.
_PATH_NAME = re.compile(r"(?=..)(image|img|photo|picture)?(file)?(path|name|id)?s?")
_LABEL_NAME = re.compile(r"(label|class|category|target)(name|id)?")
_NOTE_NAME = re.compile(r"(note|remark|comment|description)s?")
_INDEX_NAME = re.compile(r"|index|unnamed:\d+|indexlevel\d+|#|no\.?|row")
_MOSTLY = 0.8  # A column of 0 and 1 with a slip in it must be reported, not passed over.

Given = Mapping[str, Any]
"""A study's `columns`: a name for some of `ROLES`, and perhaps several for `labels`."""


class Layout(NamedTuple):
    """How to read a table."""

    grid: Grid
    header: list[str]
    """Empty if the table has none."""
    body: list[Row]
    """The first rows of data."""
    places: Mapping[str, int] = {}
    """The column of each of `ROLES` that the table has."""
    flags: tuple[int, ...] = ()
    """In place of `label`: the columns of 0 and 1, one for each keyword."""
    has_lists: bool = False
    """Whether each cell of the `label` column lists keywords."""

    @property
    def names(self) -> list[str]:
        """Each column's name, or its number from 1 if it has none."""
        header = self.header or [""] * len(self.body[0][1])
        return [name or str(number) for number, name in enumerate(header, 1)]

    def column(self, place: int) -> list[str]:
        """A column's first values, without the empty ones."""
        rows = (cells for _, cells in self.body if cells != self.header)
        return [cells[place] for cells in rows if any(cells[place : place + 1])]

    @property
    def keys(self) -> list[str]:
        """Each column's name without letter case and separators, or "" if it has none."""
        return [normalise_key(name) for name in self.header] or [""] * len(self.names)

    def unused(self) -> list[int]:
        """The columns that have no role yet."""
        return sorted({*range(len(self.names))} - {*self.places.values(), *self.flags})

    def free(self) -> list[int]:
        """Those of them that are not empty."""
        return list(filter(self.column, self.unused()))

    def with_place(self, role: str, place: int) -> "Layout":
        """The layout with a role given to one more column."""
        return self._replace(places={**self.places, role: place})

    def setting(self) -> str:
        """The line of a study file that asks for these columns."""
        names = [_quoted(name) for name in self.names]
        parts = [
            f"{role}{'s' * (role == 'label' and self.has_lists)}: {names[self.places[role]]}"
            for role in ROLES
            if role in self.places
        ]
        if self.flags:
            parts.insert(1, f"labels: [{format_list((names[n] for n in self.flags), 30)}]")
        return f"`columns: {{{', '.join(parts)}}}`"


def find_layout(
    table: Path, grids: Sequence[Grid], locator: Locator, given: Given, wants_keywords: bool
) -> Layout:
    """By the columns that are `given`, else by their usual names, else by what the cells hold."""
    names = [*(given[role] for role in ROLES if role in given), *given.get("labels", ())]
    named = {normalise_key(name) for name in names if not name.isdigit()}

    def names_file(cell: str) -> bool:
        return bool(cell and (locator.as_written(cell) or locator.matches(cell)))

    def has_usual_names(keys: list[str]) -> bool:
        has_labels = _like(_LABEL_NAME, keys) or _like(KEYWORDS_NAME, keys)
        return bool(_like(_PATH_NAME, keys) and has_labels)

    searches: list[Callable[[Grid], Layout | None]] = [
        lambda grid: _below(grid, named.issubset) if len(named) > 1 else None,
        lambda grid: _below(grid, {"path", "label"}.issubset),
        lambda grid: _below(grid, has_usual_names),
        lambda grid: _by_content(grid, lambda cell: bool(locator.as_written(cell))),
        lambda grid: _by_content(grid, names_file),
        # No file is found. The last two let the error name a row.
        lambda grid: _by_content(grid, is_image_name),
        lambda grid: _below(grid, lambda keys: len(keys) > 1 and bool(_like(_PATH_NAME, keys))),
    ]
    for search in searches:
        found = filter(None, map(search, grids))
        if layout := next(found, None):
            if layout.grid.sheet and (other := next(found, None)):
                raise InputError(
                    f"{table} lists images on several sheets, {layout.grid.sheet} and "
                    f"{other.grid.sheet}. Put them on one, or hide the sheets that do not count."
                )
            if not layout.body:
                raise InputError(f"{table} has no rows below its header. List the images there.")
            layout = _with_named_places(table, layout, given, wants_keywords)
            layout = _with_paths_and_sides(table, layout, names_file)
            if not layout.flags and "label" not in layout.places:
                layout = _with_labels(table, layout, wants_keywords)
            if layout.flags or given.keys() & {"label", "labels"}:
                return layout
            return layout._replace(has_lists=_holds_lists(layout, layout.places["label"]))
    first = [cells for grid in grids[:1] for _, cells in grid.head()[:1]]
    if not first:
        raise InputError(f"{table} is empty. List each image's path and label in it.")
    raise InputError(
        f"{table} has no row with both an image's file and a label. It begins "
        f"{format_list(first[0], 10)[:100]!r}. Give it the columns path and label, or if its "
        "files lie elsewhere, name their folder in `image_folder`."
    )


def _like(pattern: re.Pattern[str], keys: Sequence[str]) -> list[int]:
    return [place for place, key in enumerate(keys) if pattern.fullmatch(key)]


def is_image_name(cell: str) -> bool:
    """Whether a cell ends as an image's file does."""
    return cell.lower().endswith(EXTENSIONS)


def _below(grid: Grid, is_header: Callable[[list[str]], bool]) -> Layout | None:
    head = grid.head()
    for at, (_, cells) in enumerate(head):
        if is_header([normalise_key(cell) for cell in cells]):
            return Layout(grid, cells, head[at + 1 :])
    return None


def _by_content(grid: Grid, is_file: Callable[[str], bool]) -> Layout | None:
    """The data begin at the first row with a file and more. A row above may be their header."""
    head = grid.head()
    starts = (
        at for at, (_, row) in enumerate(head) if sum(map(bool, row)) > 1 and any(map(is_file, row))
    )
    if (start := next(starts, None)) is None:
        return None
    values = {pair for _, cells in head[start:] for pair in enumerate(cells) if pair[1]}

    def is_data(cells: list[str]) -> bool:
        """A row that lacks its file or label must be reported, not taken for a header."""
        is_repeated = any(cells == own for _, own in head[start:])
        shares_a_value = not is_repeated and not values.isdisjoint(enumerate(cells))
        is_named = bool(_like(_PATH_NAME, [normalise_key(cell) for cell in cells]))
        return any(is_file(cell) or is_image_name(cell) for cell in cells) or (
            shares_a_value and not is_named
        )

    while start and is_data(head[start - 1][1]):
        start -= 1
    above = head[start - 1][1] if start else []
    # pandas numbers unnamed columns from 0, which a label may equal.
    if head[start][1] == [str(n) for n in range(len(head[start][1]))]:
        above, start = head[start][1], start + 1
    return Layout(grid, above if sum(map(bool, above)) > 1 else [], head[start:])


def _with_named_places(table: Path, layout: Layout, given: Given, wants_keywords: bool) -> Layout:
    """With the columns that are `given`, and those that have a role's own name."""
    places = {role: _given_place(table, layout, given[role]) for role in ROLES if role in given}
    listed = tuple(_given_place(table, layout, name) for name in given.get("labels", ()))
    if len({*places.values(), *listed}) < len(places) + len(listed):
        raise InputError("`columns` names one column twice. Give each a column of its own.")
    if listed and "label" in places:
        raise InputError("`columns` has both `label` and `labels`. Keep one.")
    layout, keys = layout._replace(places=places, flags=listed), layout.keys
    if len(listed) == 1 and not (layout.column(listed[0]) and _are_flags(layout, listed[0])):
        layout = layout._replace(flags=(), has_lists=True).with_place("label", listed[0])
    labels = ["labels", "label"] if wants_keywords else ["label", "labels"]
    for name in ("path", "split", "group", *([] if listed else labels)):
        role = name.removesuffix("s")
        if role not in layout.places and name in keys and keys.index(name) in layout.unused():
            if keys.count(name) > 1:
                raise InputError(f"{table} has more than one column named {name}. Keep one.")
            layout = layout.with_place(role, keys.index(name))
    return layout


def _with_paths_and_sides(table: Path, layout: Layout, names_file: Callable[[str], bool]) -> Layout:
    if layout.places.keys() >= {"path", "label"} and layout.keys[layout.places["path"]] == "path":
        return layout
    if "path" not in layout.places:
        layout = _choose(table, layout, "path", _path_options(layout, names_file))
    sides = [n for n in layout.free() if all(map(role_of, set(layout.column(n))))]
    if "split" not in layout.places and len(sides) == 1:
        layout = layout.with_place("split", sides[0])
    return layout


def _with_labels(table: Path, layout: Layout, wants_keywords: bool) -> Layout:
    """By the usual names, else as a column for each keyword, else as the only column left."""
    keys, free = layout.keys, layout.free()
    classes = [n for n in _like(_LABEL_NAME, keys) if n in free]
    # The first rows may all be images with no keyword.
    lists = [n for n in _like(KEYWORDS_NAME, keys) if n in (free or layout.unused())]
    if usual := (lists or classes) if wants_keywords else (classes or lists):
        return _choose(table, layout, "label", usual)
    others = [n for n in free if not _is_index(layout, keys[n], n)]
    likely = [n for n in others if n not in _like(_NOTE_NAME, keys)]
    wide = layout._replace(flags=tuple(n for n in layout.unused() if _are_flags(layout, n)))
    filled, rivals = len({*likely} & {*wide.flags}), len({*likely} - {*wide.flags})
    if filled > (0 if wants_keywords else 1 + rivals):
        return wide
    otherwise = f", or for a keyword in each column, {wide.setting()}" if filled > 1 else ""
    return _choose(table, layout, "label", likely or others, otherwise)


def _choose(
    table: Path, layout: Layout, role: str, options: list[int], otherwise: str = ""
) -> Layout:
    """With the only one of the `options` in a role."""
    if len(options) > 1:
        raise InputError(
            f"{table}: the {role}s could be in any of the columns "
            f"{format_list((layout.names[n] for n in options), 10)}. Say which in a study "
            f"file, as in {layout.with_place(role, options[0]).setting()}{otherwise}."
        )
    if not options:
        raise InputError(
            f"{table} has no column with {role}s. Its columns are "
            f"{format_list(layout.names, 10)}. Add one, or fill it in."
        )
    return layout.with_place(role, options[0])


def _holds_lists(layout: Layout, place: int) -> bool:
    """A column named `label` means one class, whatever it holds."""
    key, cells = layout.keys[place], layout.column(place)
    are_lists = bool(cells) and all(map(is_list, cells))
    return bool(KEYWORDS_NAME.fullmatch(key)) or (are_lists and key != "label")


def _are_flags(layout: Layout, place: int) -> bool:
    """Whether a column says, with 0 and 1 or the like, which images have the keyword above it."""
    names = (_INDEX_NAME, _NOTE_NAME, _LABEL_NAME, KEYWORDS_NAME)
    is_flag = [flag_spelling(cell) in FLAGS for cell in layout.column(place)]
    key = normalise_key(layout.header[place]) if layout.header else ""
    return not any(own.fullmatch(key) for own in names) and sum(is_flag) >= _MOSTLY * len(is_flag)


def _given_place(table: Path, layout: Layout, name: str) -> int:
    keys = [normalise_key(own) for own in layout.names]
    if name in layout.names:
        return layout.names.index(name)
    if normalise_key(name) in keys:
        return keys.index(normalise_key(name))
    if name.isdecimal() and 0 < int(name) <= len(keys):
        return int(name) - 1
    raise InputError(f"{table} has no column {name!r}. {suggest(name, layout.names)}")


def _path_options(layout: Layout, names_file: Callable[[str], bool]) -> list[int]:
    """Each test narrows the choice, unless no column passes it."""
    keys, options = layout.keys, layout.free()
    tests: list[Callable[[int], bool]] = [
        lambda n: any(map(is_image_name, layout.column(n))),
        lambda n: any(map(names_file, layout.column(n))),
        lambda n: not is_mask_folder(re.sub(r"(file)?(path|name)?$", "", keys[n])),
        lambda n: bool(_PATH_NAME.fullmatch(keys[n])),
        lambda n: len(set(layout.column(n))) == len(layout.column(n)),
    ]
    for test in tests:
        if len(options) > 1:
            options = list(filter(test, options)) or options
    return options


def _is_index(layout: Layout, key: str, place: int) -> bool:
    """Whether a column only numbers the rows."""
    values = layout.column(place)
    is_numbering = len(set(values)) == len(values) and all(map(str.isdigit, values))
    is_first = place == 0 and len(layout.names) > 2
    is_named = bool(key and (_INDEX_NAME.fullmatch(key) or _PATH_NAME.fullmatch(key)))
    return is_numbering and (is_first or is_named)


def _quoted(name: str) -> str:
    return name if re.fullmatch(r"\w[\w .-]*", name) else json.dumps(name, ensure_ascii=False)
