"""Why a job failed, and whether another attempt could succeed."""

from pathlib import Path
from typing import NamedTuple

WROTE = "Wrote "
"""The start of the log of a step that succeeded."""
MAY_PASS = "(This may not happen again.)"
"""The last line of the log of a step that the machine failed, and not its input."""
_MOST_CHARACTERS = 4000


class FailedJob(NamedTuple):
    """One step or a group of them, as the executor reports it."""

    rule: str
    """That of its first step without a result."""
    logs: list[Path]
    """Those of the steps without a result."""
    minutes: int
    memory_mb: int
    message: str = ""
    """The executor's account."""
    cluster_id: str | None = None
    """None if the job ran here, or the cluster never took it."""
    cluster_log: Path | None = None


class Cause(NamedTuple):
    """What to tell the user."""

    reason: str
    remedy: str = ""
    may_pass: bool = False
    """Whether the job is worth another attempt, which gets more memory and time."""


def logged_cause(job: FailedJob) -> Cause | None:
    """What the steps themselves wrote. One that was killed or never began has written nothing."""
    texts = [text for text in map(read_log, job.logs) if text and not text.startswith(WROTE)]
    causes = dict.fromkeys(text.removesuffix(MAY_PASS).strip() for text in texts)
    may_pass = all(text.endswith(MAY_PASS) for text in texts)
    return Cause("\n".join(causes)[-_MOST_CHARACTERS:], may_pass=may_pass) if texts else None


def unknown_cause(job: FailedJob) -> Cause:
    """For a job that was killed, with whatever its executor says of it."""
    reason = (
        f"A job of the rule {job.rule} was stopped: interrupted, or out of memory, time or disk. "
        f"{job.message}"
    )
    return Cause(reason.strip(), "Run the same command again to go on from there.", may_pass=True)


def read_log(log: Path) -> str:
    """A log's text, or nothing if there is none."""
    return log.read_text("utf-8", "replace").strip() if log.is_file() else ""
