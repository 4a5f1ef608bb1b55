"""Keywords as tables spell them: lists in a cell, a row for each, or a column of 0 and 1."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable

from pictolex.data.keywords import SEPARATOR

KEYWORDS_NAME = re.compile(r".*(label|keyword)s|(image|photo)?tags")
"""A column of keywords, by its name without letter case, spaces and underscores."""
FLAGS = dict.fromkeys(("1", "true", "t", "yes", "y", "x", "✓", "✔"), True) | dict.fromkeys(
    ("0", "-1", "false", "f", "no", "n", "-", ""), False
)
"""What a cell in a keyword's own column may say."""
_NOTHING = ("-", "\N{EN DASH}", "\N{EM DASH}", "na", "n/a", "#n/a", "nan", "none", "null")
_ITEM = re.compile(r""""([^"]*)"|'([^']*)'|([^,;|\s][^,;|]*)""")
_SURE_SEPARATORS = re.compile(r"[;|\N{FULLWIDTH SEMICOLON}]")
_COMMAS = re.compile(r"[,\N{FULLWIDTH COMMA}\N{IDEOGRAPHIC COMMA}]")
_FEW_IMAGES, _FEW_SHARE = 5, 0.1


def flag_spelling(cell: str) -> str:
    """A cell as `FLAGS` would spell it."""
    return re.sub(r"(?<=\d)[.,]0+$", "", cell.casefold())


def is_list(cell: str) -> bool:
    """Whether a cell holds a list as Python or JSON prints it."""
    return cell[:1] + cell[-1:] in ("[]", "{}")


def split_cells(cells: Collection[str], by_spaces: bool) -> dict[str, list[str]]:
    """The keywords in each of a column's cells. With `by_spaces`, spaces may separate them."""
    parts = {cell: _parts(cell) for cell in set(cells)}
    plain = [cell for cell in parts if not is_list(cell)]
    has_sure = any(map(_SURE_SEPARATORS.search, plain))
    known = {part for own in parts.values() for part in own}

    def at_commas(part: str) -> list[str]:
        """Beside semicolons a comma may be part of a name, as in `oak, red; pine`."""
        pieces = _trimmed(_COMMAS.split(part))
        return pieces if not has_sure or known.issuperset(pieces) else [part]

    parts |= {cell: [own for part in parts[cell] for own in at_commas(part)] for cell in plain}
    if by_spaces and all(len(own) < 2 for own in parts.values()):
        words = {cell: " ".join(parts[cell]).split() for cell in plain}
        # Names of several words have more words than names. Keywords have more combinations.
        if len({word for own in words.values() for word in own}) < sum(map(bool, words.values())):
            parts |= words
    return parts


def look_like_keywords(labels: Collection[str]) -> bool:
    """Whether some labels are lists of other labels, as `cat;dog` is beside `cat` and `dog`."""
    parts = split_cells(labels, by_spaces=False).values()
    counts = Counter(keyword for own in parts for keyword in own)
    return any(own[1:] and all(counts[keyword] > 1 for keyword in own) for own in parts)


def are_many(several: int, images: int) -> bool:
    """Whether so many images have several labels that this is meant, and is no slip."""
    return several > min(max(_FEW_IMAGES, _FEW_SHARE * images), max(images / 2, 2))


def as_keyword(name: str) -> str:
    """A column's or a class's name, without the character that separates keywords."""
    return name.replace(SEPARATOR, ",")


def _parts(cell: str) -> list[str]:
    if is_list(cell):
        try:
            items = [str(item) for item in json.loads(cell) if item is not None]
        except ValueError:  # Python's and NumPy's lists have other quotes, or no commas.
            items = list(map("".join, _ITEM.findall(cell[1:-1])))
        return _trimmed(map(as_keyword, items))
    return [] if cell.casefold() in _NOTHING else _trimmed(_SURE_SEPARATORS.split(cell))


def _trimmed(parts: Iterable[str]) -> list[str]:
    return list(filter(None, map(str.strip, parts)))
