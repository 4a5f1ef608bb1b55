"""The error that users see without a traceback."""

import difflib
import errno
import re
from collections.abc import Iterable
from pathlib import Path


class InputError(ValueError):
    """A mistake in the input. The message names the cause and the remedy."""


class DamagedFile(InputError):
    """One of our own files cannot be read."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is damaged. Copy it again from where it was made, or remake it.")
        self.path = path


class ChangedCode(InputError):
    """A job did not run the code or libraries that its key was made of."""


class MissingWeights(InputError):
    """A network is not on this machine, and cannot be downloaded."""


class MixedModel(InputError):
    """Fitted tables that do not belong together."""

    def __init__(self, problem: str) -> None:
        super().__init__(
            f"{problem}, so the model's files are mixed up or changed. Copy its whole folder "
            "again, or train it again."
        )


def require(condition: bool, problem: str) -> None:
    """Refuse a combination of settings."""
    if not condition:
        raise InputError(problem)


def describe(error: InputError | OSError) -> str:
    """The message for a mistake in the input, or for a file that the system refuses."""
    if isinstance(error, InputError):
        return str(error)
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return (
            "The disk is full. Free space (see `pictolex clean`), and run the same command again."
        )
    return f"{error}. Mend that, and run the same command again."


def suggest(given: str, valid: Iterable[str]) -> str:
    """A sentence that offers the valid name nearest to `given`, or else lists some."""
    names = {name.casefold(): name for name in valid}
    if close := difflib.get_close_matches(given.casefold(), names, n=1):
        return f"Did you mean {names[close[0]]!r}?"
    return f"Choose from: {format_list(names.values(), most=15)}."


def visible(text: str) -> str:
    """Text with its control characters spelt out, so that a name cannot steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: ascii(found[0])[1:-1], text)


def format_list(names: Iterable[object], most: int = 5) -> str:
    """The first few names, for a message."""
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest
