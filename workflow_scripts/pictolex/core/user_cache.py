"""Where a user's caches lie when the home folder cannot be written, as on many clusters."""

import os
import stat
import tempfile
from pathlib import Path


def is_writable(folder: Path) -> bool:
    """Whether a file can be made in a folder, which is itself made if need be."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


def private_temporary_folder() -> Path:
    """This user's lasting folder among the temporary files. Raises OSError if it is not safe.

    Its name can be guessed, so another user could have made it, and filled it with code.
    """
    folder = Path(tempfile.gettempdir(), f"pictolex-cache-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise PermissionError(f"{folder} is not private")
    return folder
