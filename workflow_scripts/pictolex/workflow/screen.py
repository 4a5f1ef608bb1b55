"""What a run shows on screen, in place of Snakemake's account of every job."""

import sys
import textwrap
import time

from pictolex.core.errors import visible
from pictolex.workflow.failures import Cause

_QUIET_SECONDS = 10
_MOST_CLASSES = 200


def say(text: str) -> None:
    """Print a line, over the progress line if there is one."""
    print(("\r\x1b[K" if sys.stderr.isatty() else "") + visible(text), file=sys.stderr, flush=True)


def show_classes(images: int, counts: dict[str, int], has_keywords: bool) -> None:
    """The classes and their numbers of files."""
    names = [f"{name}\u00a0({count:,})" for name, count in list(counts.items())[:_MOST_CLASSES]]
    listed = ", ".join(names + ["..."] * (len(counts) > _MOST_CLASSES))
    lines = textwrap.wrap(listed, 98, break_on_hyphens=False)
    one, many = ("keyword", "keywords") if has_keywords else ("class", "classes")
    named = f"{len(counts):,} {one if len(counts) == 1 else many}"
    say(f"{images:,} images {'with' if has_keywords else 'in'} {named}:")
    say("\n".join(f"  {line}" for line in lines).replace("\u00a0", " "))


class Progress:
    """Shows how many jobs are done, and why one failed."""

    def __init__(self) -> None:
        self._told, self._last = set[str](), time.monotonic()

    def advanced(self, done: int, total: int) -> None:
        """A terminal gets one line that is rewritten, and a file gets a line now and then."""
        line = f"  {done:,} of {total:,} steps done" if done < total else ""
        if sys.stderr.isatty():
            print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)
        elif line and time.monotonic() > self._last + _QUIET_SECONDS:
            self._last = time.monotonic()
            say(line)

    def failed(self, cause: Cause, is_retried: bool) -> None:
        """Show why a job failed, each cause once. The remedy waits for the last attempt."""
        outlook = "Trying again." if is_retried else cause.remedy
        text = ("\n" if "\n" in cause.reason else " ").join([cause.reason, outlook]).strip()
        if text not in self._told:
            self._told.add(text)
            say(f"pictolex: {text}")
