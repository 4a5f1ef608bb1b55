"""An image's identity: the hash of its bytes."""

import contextlib
import hashlib
import os
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pictolex.core.errors import InputError
from pictolex.core.files import replacing

# A file written this recently could change again without its times changing.
_SETTLED_NS = 2 * 10**9
_REMEMBERED = np.dtype([("stamp", "S16"), ("sha256", "S64")])


def hash_file(file: str | os.PathLike[str]) -> str:
    """The SHA-256 of a file's bytes."""
    with Path(file).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def hash_files(files: Sequence[str], memory: Path, remember: bool = True) -> list[str]:
    """Each file's hash. The file `memory` caches them by name, size and time of change."""
    known = np.zeros(0, _REMEMBERED)
    with contextlib.suppress(OSError, ValueError, EOFError):
        known = np.load(memory)
    current, settled = np.zeros(len(files), _REMEMBERED), time.time_ns() - _SETTLED_NS
    current["stamp"] = np.fromiter((_stamp(file, settled) for file in files), "S16", len(files))
    if len(known):
        places = np.searchsorted(known["stamp"], current["stamp"]).clip(max=len(known) - 1)
        is_known = known["stamp"][places] == current["stamp"]
        current["sha256"][is_known] = known["sha256"][places[is_known]]
    for row in np.flatnonzero(current["sha256"] == b"").tolist():
        try:
            current["sha256"][row] = hash_file(files[row])
        except OSError:
            current[row] = b"", _stand_in(files[row])
    kept = current[np.argsort(current["stamp"])[np.sum(current["stamp"] == b"") :]]
    if remember and not np.array_equal(kept, known):
        with replacing(memory) as temporary, temporary.open("wb") as stream:
            np.save(stream, kept)
    return [digest.decode() for digest in current["sha256"]]


def _stamp(file: str, settled: int) -> bytes:
    """A digest that changes whenever the file does. It is empty if that cannot be relied on."""
    try:
        status = os.stat(file)  # noqa: PTH116  A Path would triple the time of a rerun.
    except OSError:
        return b""
    facts = os.fsencode(f"{file} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}")
    return hashlib.sha256(facts).digest()[:16] if status.st_ctime_ns < settled else b""


def read_verified(file: str, digest: str) -> bytes:
    """A file's bytes, provided that they still have this hash."""
    from pictolex.data.read import UnreadableImage

    try:
        data = Path(file).read_bytes()
    except OSError as error:
        if digest == _stand_in(file):
            raise UnreadableImage(f"cannot be opened: {error.strerror}") from None
        data = b""
    if hashlib.sha256(data).hexdigest() != digest:
        raise InputError(f"{file} changed or vanished during the run. Run the same command again.")
    return data


def _stand_in(file: str) -> str:
    """The identity of a file that cannot be opened, so that it can be listed with its reason."""
    return hashlib.sha256(b"unopened " + os.fsencode(file)).hexdigest()
