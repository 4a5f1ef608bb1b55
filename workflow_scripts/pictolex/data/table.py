"""Tables of images, as spreadsheets and scripts save them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path

from pictolex.core.errors import InputError, format_list
from pictolex.data.cells import read_grids
from pictolex.data.columns import ROLES, Given, Layout, find_layout, is_image_name
from pictolex.data.entry import Entry, Found, canonical, folder_of
from pictolex.data.keyword_cells import (
    FLAGS,
    are_many,
    as_keyword,
    flag_spelling,
    is_list,
    look_like_keywords,
    split_cells,
)
from pictolex.data.keywords import SEPARATOR, join_keywords, keywords_of
from pictolex.data.locate import Locator
from pictolex.data.sides import SIDES, lacking_labels, role_of

NO_KEYWORD = SEPARATOR
"""Stands for an empty set of keywords until the sides are settled, where "" means unlabelled."""
_Rows = list[tuple[int, Entry]]


def read_table(
    table: Path,
    wanted: Callable[[str], bool],
    classes: Sequence[str] = (),
    columns: Given | None = None,
    image_folder: str | None = None,
    keywords: bool | None = None,
) -> Found:
    """The entries of a table whose paths are `wanted`. Their sides are not yet settled.

    Repeated rows count once. If `classes` are given, the files of other classes need not exist.
    `keywords` says whether the labels are keywords. By default the table's form does.
    """
    locator = Locator(table, image_folder)
    layout = find_layout(table, read_grids(table), locator, columns or {}, bool(keywords))
    rows = list(_rows(table, layout, bool(keywords or layout.has_lists)))
    listed = [entry for _, entry in rows]
    if is_literal := any(locator.as_written(entry.path) for entry in listed):
        located = [
            Entry(path, locator.as_written(path), label, split, group)
            if wanted(path.replace("\\", "/"))
            else None
            for path, _, label, split, group, _ in listed
        ]
    else:
        located = locator.search(listed, wanted)
    kept = [(number, entry) for (number, _), entry in zip(rows, located, strict=True) if entry]
    kept, has_keywords, on_keywords = _settle_keywords(table, layout, kept, keywords)
    needed = () if has_keywords else classes
    entries = list(dict.fromkeys(_checked(table, kept, needed, locator.folder)))

    sheet = f" (sheet {layout.grid.sheet})" * bool(layout.grid.sheet)
    remark = f"Read {table.name}{sheet}{', which has no header,' * (not layout.header)}"
    remark += f" with {layout.setting()}"
    if not is_literal:
        folders = sorted({folder_of(entry.path) for entry in entries if entry.file})
        shown = (Path(image_folder or "", own) for own in folders)
        remark += f", and found its files by name in {format_list((f'{own}/' for own in shown), 3)}"
    return Found(entries, [f"{remark}.", *on_keywords], has_keywords)


def _settle_keywords(
    table: Path, layout: Layout, rows: _Rows, keywords: bool | None
) -> tuple[_Rows, bool, list[str]]:
    """The rows with their final labels, whether those are keywords, and any remark on that."""
    by_image = defaultdict(list)
    for number, entry in rows:
        by_image[entry.file or entry.path].append((number, entry))
    several = sum(len({e.label for _, e in own} - {""}) > 1 for own in by_image.values() if own[1:])
    is_long = are_many(several, len(by_image))
    if keywords or (keywords is None and (layout.flags or layout.has_lists or is_long)):
        rows = _with_keywords(table, list(by_image.values()), _splitter(layout, rows, is_long))
        return rows, True, [_keyword_form(layout, [entry for _, entry in rows], is_long)]
    if layout.has_lists:
        split = _splitter(layout, rows, is_long=True)
        rows = [(n, entry._replace(label=join_keywords(split(entry.label)))) for n, entry in rows]
    if keywords is None and (several or look_like_keywords({entry.label for _, entry in rows})):
        sign = "Some images are listed under several labels" if several else "Some labels are lists"
        return rows, False, [f"{sign}. If the labels are keywords, set `task: multilabel`."]
    return rows, False, []


def _keyword_form(layout: Layout, entries: list[Entry], is_long: bool) -> str:
    """How the table gave its keywords, and how many that made."""
    form = "a row for each image and keyword" if is_long else "a list of keywords for each image"
    form = "a column for each keyword" if layout.flags else form
    counts = [len(keywords_of(entry.label)) for entry in entries if entry.label]
    if set(counts) == {1}:
        return (
            f"It has {form}, but every image has exactly one. If they are classes, set "
            "`task: classification`."
        )
    none = f", and none for {counts.count(0):,}" * (0 in counts)
    return f"It has {form}: up to {max(counts, default=0)} for one image{none}."


def _splitter(layout: Layout, rows: _Rows, is_long: bool) -> Callable[[str], list[str]]:
    """The function from a row's label to its keywords."""
    if layout.flags or (is_long and not layout.has_lists):
        return keywords_of  # A comma here is part of a name.
    parts = split_cells([entry.label for _, entry in rows], by_spaces=not is_long)
    return cache(lambda cell: list(map(_name, parts[cell])))


def _with_keywords(table: Path, images: list[_Rows], split: Callable[[str], list[str]]) -> _Rows:
    """One row for each image, with the keywords of all its rows."""
    merged = []
    for (first, entry), *others in images:
        keywords = set(split(entry.label))
        for number, other in others:
            if other.split != entry.split or len({other.group, entry.group} - {""}) > 1:
                problem = f"{other.path} has another split or group in row {first}. Make them agree"
                raise _row_error(table, number, problem)
            entry = entry._replace(group=entry.group or other.group)
            keywords.update(split(other.label))
        merged.append((first, entry._replace(label=join_keywords(keywords))))
    # An image may have no keyword, but a test side with none at all was never labelled.
    bare = set(lacking_labels([entry for _, entry in merged]))
    return [(n, e._replace(label=NO_KEYWORD) if e in bare else e) for n, e in merged]


def _flag_reader(table: Path, layout: Layout) -> Callable[[int, list[str]], str]:
    """The function from a row's number and cells to the label that its 0 and 1 columns spell."""
    names, spelling = layout.names, cache(flag_spelling)
    keywords = {place: as_keyword(_name(names[place])) for place in layout.flags}
    seen: set[str] = set()

    def label(number: int, cells: list[str]) -> str:
        flags = {place: spelling(cells[place]) for place in keywords}
        seen.update(flags.values())
        if not seen <= FLAGS.keys() or seen >= {"0", "-1"}:
            # Beside 0, -1 commonly means unsure.
            odd = max(
                flags, key=lambda n: (flags[n] not in FLAGS, flags[n] == "-1", flags[n] == "0")
            )
            problem = (
                f"the column {names[odd]} holds {cells[odd]!r}. Use only 1 and 0 in the keywords' "
                "columns, or list those in `columns: {labels: [...]}`"
            )
            raise _row_error(table, number, problem)
        return join_keywords(keywords[place] for place, flag in flags.items() if FLAGS[flag])

    return label


def _rows(table: Path, layout: Layout, has_lists: bool) -> Iterator[tuple[int, Entry]]:
    """Each row's number and entry. It has no file yet, and an unknown `split` stays as written."""
    width, name = len(layout.names), cache(_name)
    places = [layout.places.get(role, width) for role in ROLES]
    side = cache(lambda cell: role_of(cell) or cell or "empty")
    flagged = _flag_reader(table, layout)
    for number, cells in layout.grid.filled():
        # Joined tables repeat their header.
        if number < layout.body[0][0] or cells == layout.header:
            continue
        if any(cells[width:]):
            problem = f"it has more cells than the {'header' if layout.header else 'first row'}"
            raise _row_error(table, number, f"{problem}. Put quotes round text with a separator")
        padded = cells + [""] * (width + 1 - len(cells))
        path, label, split, group = (padded[place] for place in places)
        if layout.flags:
            label = flagged(number, padded)
        elif (
            has_lists and "\n" in label and not any(map(is_image_name, re.split(r"[\s,;|]", label)))
        ):
            # A cell may have a keyword on each line. One that swallowed rows has an open quote.
            label = label.replace("\n", " " if is_list(label) else SEPARATOR)
        if "\n" in path + label + split + group:
            problem = "a cell runs over several lines. Remove the break, or close an open quote"
            raise _row_error(table, number, problem)
        if path:
            split = side(split) if "split" in layout.places else ""
            yield number, Entry(path, "", name(label), split, name(group))
        elif label:
            raise _row_error(table, number, "the path is empty. Fill it in or remove the row")


def _checked(table: Path, rows: _Rows, classes: Sequence[str], folder: str) -> Iterator[Entry]:
    unlabelled = next(lacking_labels([entry for _, entry in rows]), None)
    for number, entry in rows:
        is_used = entry.label and (not classes or entry.label in classes)
        if not entry.file and (is_used or entry is unlabelled):
            problem = (
                f"there is no file {entry.path}. Correct the path, which is relative to {folder}, "
                "or name the files' folder in `image_folder`"
            )
        elif entry is unlabelled:
            problem = f"{entry.path} has an empty label. Fill it in or remove the row"
        elif entry.split and entry.split not in SIDES:
            problem = f"the split is {entry.split!r}. Make it train, val or test"
        else:
            yield entry
            continue
        raise _row_error(table, number, problem)


def _name(cell: str) -> str:
    """Without the differences that a spreadsheet hides, such as no-break or doubled spaces."""
    return canonical(" ".join(cell.split()))


def _row_error(table: Path, number: int, problem: str) -> InputError:
    return InputError(f"{table}, row {number}: {problem}.")
