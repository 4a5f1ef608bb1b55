"""What a run shows on screen, in place of Snakemake's account of every job."""

import sys
import textwrap
import time
from collections.abc import Sequence
from pathlib import Path

from pictolex.core.errors import visible

_QUIET_SECONDS = 10
_MOST_CLASSES = 200


def say(text: str) -> None:
    """Print a line, over the progress line if there is one."""
    print(("\r\x1b[K" if sys.stderr.isatty() else "") + visible(text), file=sys.stderr, flush=True)


def show_classes(images: int, counts: dict[str, int]) -> None:
    """The classes and their numbers of files."""
    names = [f"{name}\u00a0({count:,})" for name, count in list(counts.items())[:_MOST_CLASSES]]
    listed = ", ".join(names + ["..."] * (len(counts) > _MOST_CLASSES))
    lines = textwrap.wrap(listed, 98, break_on_hyphens=False)
    say(f"{images:,} images in {len(counts):,} classes:")
    say("\n".join(f"  {line}" for line in lines).replace("\u00a0", " "))


class Progress:
    """Shows how many jobs are done, and why one failed."""

    def __init__(self) -> None:
        self._told, self._last = {""}, time.monotonic()

    def advanced(self, done: int, total: int) -> None:
        """A terminal gets one line that is rewritten, and a file gets a line now and then."""
        line = f"  {done:,} of {total:,} steps done" if done < total else ""
        if sys.stderr.isatty():
            print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)
        elif line and time.monotonic() > self._last + _QUIET_SECONDS:
            self._last = time.monotonic()
            say(line)

    def failed(self, rule: str, logs: Sequence[Path], in_group: bool) -> None:
        """Show a failed job's log, each cause once. In a group, a job with none never began."""
        texts = [log.read_text("utf-8", "replace").strip() for log in logs if log.is_file()]
        cause = "\n".join(text for text in texts if not text.startswith("Wrote "))[-4000:]
        if not cause and not in_group:
            cause = (
                f"A job of the rule {rule} was stopped: interrupted, or out of memory, time or "
                "disk. Run the same command again to go on from there."
            )
        if cause not in self._told:
            self._told.add(cause)
            say(f"pictolex: {cause}")
