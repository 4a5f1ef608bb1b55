"""An image's identity: the hash of its bytes."""

import contextlib
import hashlib
import os
import time
from collections.abc import Sequence
from pathlib import Path

from pictolex.core.errors import InputError
from pictolex.core.files import read_json, write_json

# A file written this recently could change again without its times changing.
_SETTLED_NS = 2 * 10**9


def hash_file(file: str | os.PathLike[str]) -> str:
    """The SHA-256 of a file's bytes."""
    with Path(file).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def hash_files(files: Sequence[str], memory: Path, remember: bool = True) -> list[str]:
    """Each file's hash. The file `memory` caches them by size, and by time of change."""
    known: dict[str, list[str]] = {}
    with contextlib.suppress(OSError, ValueError):
        known = read_json(memory)
    settled, hashes, current = time.time_ns() - _SETTLED_NS, [], {}
    for file in files:
        try:
            status = os.stat(file)  # noqa: PTH116  A Path would triple the time of a rerun.
            stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
            old_stamp, digest = known.get(file, ("", ""))
            digest = digest if old_stamp == stamp else hash_file(file)
            if status.st_ctime_ns < settled:
                current[file] = [stamp, digest]
        except OSError:
            digest = _stand_in(file)
        hashes.append(digest)
    if remember and current != known:
        write_json(memory, current)
    return hashes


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
