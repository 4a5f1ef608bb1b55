"""Running one job, and leaving the cause in its log if it fails."""

import contextlib
import sys
import traceback
from pathlib import Path

from pictolex.core.errors import ChangedCode, DamagedFile, InputError, describe
from pictolex.core.files import read_json
from pictolex.workflow.failures import MAY_PASS, WROTE
from pictolex.workflow.jobs import spec_name
from pictolex.workflow.specs import decode


def run_job(output: str, log: str, threads: str, log_is_shown: str = "") -> int:
    """Make one step's output, and return the exit code."""
    path = Path(output)
    root = path.parents[2]
    try:
        from pictolex.compute.threads import using_threads
        from pictolex.parquet import keep_pandas_out
        from pictolex.workflow.context import Context

        keep_pandas_out()
        spec = read_json(root / spec_name(path.stem))
        with using_threads(int(threads)):
            decode(spec["step"], root).run(Context(path, spec))
        done = f"{WROTE}{output} with {sys.executable}\n{spec['settings']}\n"
        Path(log).write_text(done, "utf-8")
    except Exception as error:
        cause = explain_failure(error)
        if isinstance(error, ChangedCode):  # An upgraded conda environment must be listed again.
            for listed in root.glob("cache/libraries/*.json"):
                listed.unlink(missing_ok=True)
        outlook = f"{MAY_PASS}\n" * isinstance(error, OSError | MemoryError)
        with contextlib.suppress(OSError):
            Path(log).write_text(f"{cause}\n{outlook}", "utf-8", "backslashreplace")
        if not (log_is_shown and Path(log).is_file() and Path(log).stat().st_size):
            print(f"pictolex: {cause}", file=sys.stderr, flush=True)
        return 1
    return 0


def explain_failure(error: Exception) -> str:
    """The cause and the remedy. Only a fault of our own gets a traceback."""
    if isinstance(error, DamagedFile):
        return _remove_if_damaged(error.path.absolute())
    if isinstance(error, InputError | OSError):
        return describe(error)
    if isinstance(error, MemoryError):
        return "A step ran out of memory. Use fewer --cores, or a smaller vocabulary or layout."
    return "".join(traceback.format_exception(error))


def _remove_if_damaged(path: Path) -> str:
    """A network file system can give one bad read of a good file, so read it again first."""
    from pictolex.parquet import is_damaged

    with contextlib.suppress(OSError):
        if is_damaged(path):
            path.unlink()
            return f"{path} was damaged and is now removed. Run the same command again."
    return f"Reading {path} failed, and the file is kept. Run the same command again."
