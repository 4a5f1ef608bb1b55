"""The command that every rule runs: launch.py OUTPUT LOG THREADS.

It hands the step to the warm process if the run has one, and otherwise runs it here. It is started
by its path and imports the package beside it, so jobs always run the code that planned them.
"""

import os
import sys


def import_package() -> None:
    """Import this copy of pictolex, without adding its parent folder to `sys.path`."""
    from importlib.util import module_from_spec, spec_from_file_location
    from pathlib import Path

    spec = spec_from_file_location("pictolex", Path(__file__).parents[1] / "__init__.py")
    assert spec and spec.loader
    sys.modules["pictolex"] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules["pictolex"])
    __import__("pictolex.core.provenance")  # It notes the files' state before more are imported.


def hand_over(address: str, arguments: list[str]) -> int | None:
    """The job's exit code, or None if no warm process listens."""
    import _socket  # A fifth of the start-up time of `socket`.

    connection = _socket.socket(_socket.AF_UNIX)
    try:
        connection.connect(address)
    except OSError:
        return None
    connection.sendall(os.fsencode("\0".join([os.getcwd(), *arguments])))  # noqa: PTH109
    answer = connection.recv(1)
    return answer[0] if answer else 137  # No answer means that the job was killed.


def main(arguments: list[str]) -> int:
    """Run one job, or with `--serve`, be the warm process."""
    address = os.environ.get("PICTOLEX_WARM")
    arguments = [*arguments, os.environ.get("PICTOLEX_LOGS_ARE_SHOWN", "")]
    if (
        address
        and arguments[0] != "--serve"
        and (code := hand_over(address, arguments)) is not None
    ):
        return code
    # BLAS would start a thread for each core on import, only to have them idle.
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OPENCV_FOR_THREADS_NUM"] = "1"
    import_package()
    if arguments[0] == "--serve":
        from pictolex.workflow.warm import serve

        return serve(int(arguments[1]))
    from pictolex.workflow.worker import run_job

    return run_job(*arguments)


if __name__ == "__main__":
    try:
        os._exit(main(sys.argv[1:]))  # A normal exit would spend long unloading LLVM.
    except KeyboardInterrupt:
        os._exit(130)
