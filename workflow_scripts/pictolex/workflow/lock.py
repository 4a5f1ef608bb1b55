"""The lock that keeps two runs out of one results folder."""

import atexit
import fcntl
import os
import socket
from pathlib import Path
from typing import IO

from pictolex.core.errors import InputError
from pictolex.data.walk import RESULTS_MARKER
from pictolex.workflow.results import check_ours

_locks: dict[Path, IO[str]] = {}


def claim(out: Path) -> None:
    """Mark the folder as a results folder, and lock it until this process ends."""
    out = out.resolve()
    if out in _locks:
        return
    check_ours(out)
    try:
        out.mkdir(parents=True, exist_ok=True)
        (out / RESULTS_MARKER).touch()
        (out / "cache").mkdir(exist_ok=True)
        lock = (out / "cache/lock").open("a+")
    except OSError as error:
        raise InputError(
            f"Cannot write to {out}: {error.strerror}. Free space, or choose another `out`."
        ) from None
    lock.seek(0)
    host, _, process = lock.read().partition(" ")
    try:
        # The system drops this lock when its owner dies, but may not show it to other hosts.
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        raise InputError(
            f"Another run (process {process or '?'} on {host or 'this host'}) is using {out}. Wait "
            "for it to end, or choose another folder with `out` or --out."
        ) from None
    if host not in ("", socket.gethostname()):
        lock.close()
        raise InputError(
            f"{out} is locked by process {process} on {host}, which cannot be checked from here. "
            f"If that run has surely ended, delete {lock.name} and run again."
        )
    lock.truncate(0)
    lock.write(f"{socket.gethostname()} {os.getpid()}")
    lock.flush()
    _locks[out] = lock
    atexit.register(lock.truncate, 0)
