"""Putting measured tables into the manual, between `<!-- NAME -->` and `<!-- end -->`."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def markdown(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """A table."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def fill(name: str, text: str) -> None:
    """Replace the table called `name`, on whichever page has it."""
    pattern = re.compile(rf"(?<=<!-- {re.escape(name)} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    pages = [page for page in DOCS.glob("*.md") if pattern.search(page.read_text("utf-8"))]
    if len(pages) != 1:
        raise LookupError(f"{len(pages)} pages have a table called {name}, and one should.")
    filled = pattern.sub(lambda _: text + "\n", pages[0].read_text("utf-8"), count=1)
    pages[0].write_text(filled, "utf-8")
