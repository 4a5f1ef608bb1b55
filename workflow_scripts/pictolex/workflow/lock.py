"""The lock that keeps two runs out of one results folder.

The lock file lists its claimants, a line each, as `HOST PROCESS`, and is emptied when its run ends.
`flock` decides between the processes of one host, since the system drops it when its owner dies.
Where a file system has none, as Lustre often does not, the first claimant that still lives wins.
A claimant on another host cannot be checked, and so is never passed over.
"""

import atexit
import errno
import fcntl
import os
import socket
from contextlib import ExitStack
from pathlib import Path
from typing import IO, NamedTuple

from pictolex.core.errors import InputError
from pictolex.data.walk import RESULTS_MARKER
from pictolex.workflow.results import check_ours

_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP)
_locks: dict[Path, IO[str]] = {}


class _Claimant(NamedTuple):
    host: str
    process: str

    @property
    def is_elsewhere(self) -> bool:
        return self.host != socket.gethostname()

    @property
    def may_be_running(self) -> bool:
        if self.is_elsewhere:
            return True
        try:
            os.kill(int(self.process), 0)  # Signal 0 only asks whether the process exists.
        except (ProcessLookupError, ValueError):
            return False
        except PermissionError:  # It is another user's.
            pass
        return True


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
    with ExitStack() as if_refused:
        if_refused.enter_context(lock)
        _take(lock, out)
        if_refused.pop_all()
    _locks[out] = lock
    atexit.register(lock.truncate, 0)


def _take(lock: IO[str], out: Path) -> None:
    if _flock(lock, out) and not any(own.is_elsewhere for own in _claimants(lock)):
        lock.truncate(0)  # Whoever is listed has died.
    me = _Claimant(socket.gethostname(), str(os.getpid()))
    if not _first_running(lock):
        lock.write(f"\n{me.host} {me.process}")
        lock.flush()
    # Two runs that start at once may both have added a line. They read the same first one.
    if (owner := _first_running(lock) or me) != me:
        raise InputError(
            f"{out} is locked by process {owner.process} on {owner.host}, which may be another "
            f"run. If that run has surely ended, delete {lock.name} and run again."
        )


def _flock(lock: IO[str], out: Path) -> bool:
    """Take the system's lock. False if the file system has none."""
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        host, process = next(iter(_claimants(lock)), ("this host", "?"))
        raise InputError(
            f"Another run (process {process} on {host}) is using {out}. Wait for it to end, or "
            "choose another folder with `out` or --out."
        ) from None
    except OSError as error:
        if error.errno not in _NO_FLOCK:
            raise
        return False
    return True


def _claimants(lock: IO[str]) -> list[_Claimant]:
    lock.seek(0)
    return [_Claimant(*words) for words in map(str.split, lock) if len(words) == 2]


def _first_running(lock: IO[str]) -> _Claimant | None:
    return next((own for own in _claimants(lock) if own.may_be_running), None)
