"""A process that has imported the libraries, and forks for each local job.

Importing NumPy, Arrow and Numba takes longer than most jobs do. This process imports them once.
Snakemake still schedules each job, whose command asks for a fork and waits for its exit code. If
the command is killed, so is the fork, and this process ends with the run.
"""

import atexit
import gc
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from importlib import import_module
from pathlib import Path

ADDRESS = "PICTOLEX_WARM"
LAUNCHER = Path(__file__).with_name("launch.py")
_addresses: list[str] = []


def start() -> None:
    """Start the warm process for this run, where forking is safe. Jobs may connect at once."""
    if sys.platform != "linux" or _addresses:
        return
    # Only this user can enter the folder. A socket's path must be short, so it is not in `out`.
    folder = tempfile.TemporaryDirectory(prefix="pictolex-", ignore_cleanup_errors=True)
    address = f"{folder.name}/socket"
    if len(os.fsencode(address)) > 100:
        return
    with socket.create_server(address, family=socket.AF_UNIX, backlog=4096) as listener:
        command = [sys.executable, "-P", str(LAUNCHER), "--serve", str(listener.fileno())]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()])
    _addresses.append(address)
    for action in folder.cleanup, process.wait, process.kill:  # They run in reverse order.
        atexit.register(action)


def use(wanted: bool) -> None:
    """Say whether this run's jobs go to the warm process. A cluster's or conda's must not."""
    os.environ.pop(ADDRESS, None)
    if wanted:
        start()
        os.environ[ADDRESS] = _addresses[0] if _addresses else ""


def serve(descriptor: int) -> int:
    """Fork for each job, and import ahead while none is waiting. End when the run does."""
    from pictolex.parquet import keep_pandas_out

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    listener = socket.socket(fileno=descriptor)
    # Forks end without tidying up, so their temporary files go where the run will remove them.
    tempfile.tempdir = str(Path(listener.getsockname()).parent)
    gc.disable()  # Imports make many objects and no garbage.
    keep_pandas_out()
    _load("pictolex.workflow.context", "pictolex.workflow.steps.images", "pictolex.data.copies")
    _load("pictolex.workflow.worker", "pictolex.compute.threads", "PIL.JpegImagePlugin")
    ahead = [_load_stages, lambda: _load("pictolex.report.study", "pictolex.report.summary")]
    while True:
        ready = select.select([listener, sys.stdin], [], [], 0 if ahead else None)[0]
        if sys.stdin in ready:
            return 0
        if not ready:
            ahead.pop(0)()
            continue
        with listener.accept()[0] as connection:
            gc.freeze()  # Otherwise each fork's collector would touch, and so copy, every page.
            if not os.fork():
                listener.close()
                _run(connection)


def _load(*modules: str) -> None:
    for module in modules:
        import_module(module)


def _load_stages() -> None:
    import numpy as np

    from pictolex.core.provenance import code_digest
    from pictolex.encoding.algorithms.normalise import quantise
    from pictolex.models.changes import build_method

    _load(
        "pictolex.workflow.targets",
        "pictolex.classifiers.machines.machine",
        "pictolex.vocabulary.algorithms.kmeans",
    )
    build_method("pouches")
    code_digest(["pictolex.workflow.targets"])  # Spares each job reading the source.
    quantise(np.zeros(1, np.float32))  # Numba sets itself up on the first call of any kernel.


def _run(connection: socket.socket) -> None:
    from pictolex.workflow.worker import run_job

    def end_with_the_command() -> None:
        connection.recv(1)
        os._exit(1)

    try:
        gc.enable()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        folder, *arguments = os.fsdecode(connection.recv(65_536)).split("\0")
        os.chdir(folder)
        threading.Thread(target=end_with_the_command, daemon=True).start()
        connection.sendall(bytes([run_job(*arguments)]))
    finally:
        os._exit(0)
