"""The error that users see without a traceback."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A mistake in the input. The message names the cause and the remedy."""


def suggest(given: str, valid: Iterable[str]) -> str:
    """A sentence that offers the valid name nearest to `given`, or else lists some."""
    names = {name.casefold(): name for name in valid}
    if close := difflib.get_close_matches(given.casefold(), names, n=1):
        return f"Did you mean {names[close[0]]!r}?"
    return f"Choose from: {some(names.values(), most=15)}."


def some(names: Iterable[object], most: int = 5) -> str:
    """The first few names, for a message."""
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest
