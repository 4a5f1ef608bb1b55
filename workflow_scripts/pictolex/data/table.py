"""Tables of images, as spreadsheets and scripts save them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from pictolex.core.errors import InputError, format_list
from pictolex.data.cells import read_grids
from pictolex.data.columns import ROLES, Layout, find_layout
from pictolex.data.entry import Entry, Found, canonical, folder_of
from pictolex.data.locate import Locator
from pictolex.data.sides import SIDES, lacking_labels, role_of


def read_table(
    table: Path,
    wanted: Callable[[str], bool],
    classes: Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    image_folder: str | None = None,
) -> Found:
    """The entries of a table whose paths are `wanted`. Their sides are not yet settled.

    Repeated rows count once. If `classes` are given, the files of other classes need not exist.
    """
    locator = Locator(table, image_folder)
    layout = find_layout(table, read_grids(table), locator, columns or {})
    rows = list(_rows(table, layout))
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
    entries = list(dict.fromkeys(_checked(table, kept, classes, locator.folder)))

    sheet = f" (sheet {layout.grid.sheet})" * bool(layout.grid.sheet)
    remark = f"Read {table.name}{sheet}{', which has no header,' * (not layout.header)}"
    remark += f" with {layout.setting()}"
    if not is_literal:
        folders = sorted({folder_of(entry.path) for entry in entries if entry.file})
        shown = (Path(image_folder or "", own) for own in folders)
        remark += f", and found its files by name in {format_list((f'{own}/' for own in shown), 3)}"
    return Found(entries, [f"{remark}."])


def _rows(table: Path, layout: Layout) -> Iterator[tuple[int, Entry]]:
    """Each row's number and entry. It has no file yet, and an unknown `split` stays as written."""
    width, name = len(layout.names), cache(_name)
    places = [layout.places.get(role, width) for role in ROLES]
    side = cache(lambda cell: role_of(cell) or cell or "empty")
    for number, cells in layout.grid.filled():
        # Joined tables repeat their header.
        if number < layout.body[0][0] or cells == layout.header:
            continue
        if any(cells[width:]):
            problem = f"it has more cells than the {'header' if layout.header else 'first row'}"
            raise _row_error(table, number, f"{problem}. Put quotes round text with a separator")
        padded = cells + [""] * (width + 1 - len(cells))
        path, label, split, group = values = [padded[place] for place in places]
        if "\n" in "".join(values):
            problem = "a cell runs over several lines. Remove the break, or close an open quote"
            raise _row_error(table, number, problem)
        if path:
            split = side(split) if "split" in layout.places else ""
            yield number, Entry(path, "", name(label), split, name(group))
        elif label:
            raise _row_error(table, number, "the path is empty. Fill it in or remove the row")


def _checked(
    table: Path, rows: list[tuple[int, Entry]], classes: Sequence[str], folder: str
) -> Iterator[Entry]:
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
