"""What a run shows on screen, in place of Snakemake's account of every job."""

import logging
import os
import sys
import textwrap
import time
from collections.abc import Callable
from pathlib import Path

from pictolex.core.errors import visible

LOGS_ARE_SHOWN = "PICTOLEX_LOGS_ARE_SHOWN"
"""Set when the scheduling process prints a failed job's log, so that the job need not."""
_QUIET_SECONDS = 10
_NOISE = (
    "Assuming unrestricted",
    "Using profile",
    "At least one job did not complete",
    "Exiting because a job execution failed",
    "Shutting down",
    "RuleException",
    "Removing output files of failed job",
    "SLURM",
)


def say(text: str) -> None:
    """Print a line, over the progress line if there is one."""
    print(("\r\x1b[K" if sys.stderr.isatty() else "") + visible(text), file=sys.stderr, flush=True)


def show_classes(counts: dict[str, int]) -> None:
    """The classes and their numbers of files."""
    listed = ", ".join(f"{name}\u00a0({count:,})" for name, count in list(counts.items())[:200])
    lines = textwrap.fill(listed + ", ..." * (len(counts) > 200), 100, initial_indent="  ",
                          subsequent_indent="  ", break_on_hyphens=False)  # fmt: skip
    say(f"{sum(counts.values()):,} images in {len(counts):,} classes:")
    say(lines.replace("\u00a0", " "))


def _is_noise(record: logging.LogRecord) -> bool:
    return any(part in record.getMessage() for part in _NOISE)


class Console(logging.Filter):
    """A filter on Snakemake's log that shows progress, and the causes of failures."""

    def __init__(self, chatty: bool, is_running: Callable[[], bool]) -> None:
        super().__init__()
        self._is_running = is_running
        self._chatty, self._told, self._last = chatty, {""}, time.monotonic()

    def install(self, logger: logging.Logger) -> None:
        """Take over the screen. Snakemake's log file still gets everything."""
        for handler in logger.handlers:
            if handler.name == "DefaultStreamHandler":
                handler.filters.insert(0, self)
                os.environ[LOGS_ARE_SHOWN] = "1"

    def filter(self, record: logging.LogRecord) -> bool:
        event, fields = str(getattr(record, "event", "")).lower(), vars(record)
        if not self._is_running():
            # Snakemake's other modes, such as --lint, speak for themselves.
            return self._chatty or not (event == "workflow_started" or _is_noise(record))
        if event in ("job_error", "group_error"):
            for job in fields.get("job_error_info", [fields]):
                self._explain(job, alone=event == "job_error")
        elif event == "progress" and not self._chatty:
            self._progress(fields["done"], fields["total"])
        elif record.levelno >= logging.WARNING and not _is_noise(record):
            return event != "run_info" or self._chatty
        return self._chatty

    def _progress(self, done: int, total: int) -> None:
        if sys.stderr.isatty():
            line = f"  {done:,} of {total:,} steps done" if done < total else ""
            print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)
        elif time.monotonic() > self._last + _QUIET_SECONDS and done < total:
            self._last = time.monotonic()
            say(f"  {done:,} of {total:,} steps done")

    def _explain(self, job: dict, alone: bool) -> None:
        logs = [Path(path) for path in job.get("log", ()) if Path(path).is_file()]
        texts = [log.read_text("utf-8", "replace").strip() for log in logs]
        cause = "\n".join(text for text in texts if not text.startswith("Wrote "))[-4000:]
        if not cause and alone:
            cause = (
                f"A job of the rule {job.get('rule_name')} was stopped: interrupted, or out of "
                "memory, time or disk. Run the same command again to go on from there."
            )
        if cause not in self._told:
            self._told.add(cause)
            say(f"pictolex: {cause}")
