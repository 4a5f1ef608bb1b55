"""Kills, full disks, damage and rivals. PICTOLEX_KILLS sets the number of random kills."""

import contextlib
import errno
import os
import random
import resource
import shutil
import signal
import socket
import subprocess
import sys
import time

import pandas as pd
import pytest

from pictolex.core.errors import InputError
from pictolex.data.hashes import hash_files, read_verified
from pictolex.workflow import lock
from tests.support import BIN, QUICK, cached, call, picture, rebuilt, run, table, write_study

RUN = (BIN / "pictolex", "run", "--config", "study.yaml")


def start(folder, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return subprocess.Popen(RUN, cwd=folder, start_new_session=True, **quiet | options)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_a_killed_run_finishes_with_the_same_predictions(project):
    split, rng = {"repeats": 3}, random.Random(0)
    run(project, split=split)
    expected, steps = table(project, "predictions"), len(cached(project))
    kills = [(os.killpg, signal.SIGKILL), (os.kill, signal.SIGKILL), (os.killpg, signal.SIGINT)]
    for number in range(int(os.environ.get("PICTOLEX_KILLS", 3))):
        shutil.rmtree(project / "results")
        process, done = start(project), rng.randrange(steps)
        wait_for(lambda done=done: len(cached(project)) >= done)
        time.sleep(rng.uniform(0, 0.05))
        kill, how = kills[number % 3]
        with contextlib.suppress(ProcessLookupError):
            kill(process.pid, how)
        process.wait()
        finished = cached(project)
        run(project, split=split)
        pd.testing.assert_frame_equal(table(project, "predictions"), expected, check_exact=True)
        assert len(finished - cached(project)) <= 2  # Only jobs that were still running.


def test_a_full_disk_is_named_and_leaves_the_old_tables(project):
    run(project)
    before = table(project, "scores")
    write_study(project, methods={"quick": QUICK | {"features": {"stride": 7}}})
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (150_000,) * 2)}
    process = start(project, stderr=subprocess.PIPE, text=True, **limit)
    shown = process.communicate()[1]
    assert process.returncode and "The disk is full" in shown and "Traceback" not in shown
    pd.testing.assert_frame_equal(table(project, "scores"), before)
    assert not list(project.glob("results/**/*.partial"))
    call("pictolex", *RUN[1:], cwd=project)
    assert table(project, "scores").attrs != before.attrs


def test_a_second_run_is_turned_away_and_another_hosts_lock_stays(project):
    write_study(project)
    first, file = start(project), project / "results/cache/lock"
    wait_for(lambda: file.exists() and file.stat().st_size)
    os.killpg(first.pid, signal.SIGSTOP)
    try:
        assert f"Another run (process {first.pid}" in call(
            "pictolex", *RUN[1:], cwd=project, fails=True
        )
    finally:
        os.killpg(first.pid, signal.SIGCONT)
    assert first.wait() == 0
    file.write_text("elsewhere 1")
    assert "process 1 on elsewhere" in run(project, fails=True)
    assert file.read_text() == "elsewhere 1"


def refuse_flock(monkeypatch, code):
    def flock(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(lock.fcntl, "flock", flock)


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_without_flock_a_run_is_kept_out_for_as_long_as_its_rival_lives(
    tmp_path, monkeypatch, code
):
    refuse_flock(monkeypatch, code)
    lock.claim(tmp_path / "free")
    file = shutil.copytree(tmp_path / "free", tmp_path / "taken") / "cache/lock"
    assert file.read_text().split() == [socket.gethostname(), str(os.getpid())]

    file.write_text("elsewhere 1")
    with pytest.raises(InputError, match=r"process 1 on elsewhere.*delete .*cache/lock"):
        lock.claim(tmp_path / "taken")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as rival:
        file.write_text(f"{socket.gethostname()} {rival.pid}")
        with pytest.raises(InputError, match=f"locked by process {rival.pid} "):
            lock.claim(tmp_path / "taken")
    lock.claim(tmp_path / "taken")
    assert f"{socket.gethostname()} {os.getpid()}" in file.read_text().splitlines()


def test_without_flock_one_of_several_runs_that_start_at_once_wins(tmp_path):
    code = """
import fcntl, pathlib, sys
from pictolex.workflow.lock import InputError, claim

def flock(*_):
    print(flush=True)
    sys.stdin.readline()
    raise OSError(38, "Function not implemented")

fcntl.flock = flock
try:
    print(claim(pathlib.Path("out")) or "won", flush=True)
except InputError:
    print("lost", flush=True)
sys.stdin.read()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0, "cwd": tmp_path}
    with contextlib.ExitStack() as stack:
        rivals = [
            stack.enter_context(subprocess.Popen([sys.executable, "-c", code], **pipes))
            for _ in range(3)
        ]
        for rival in rivals:
            rival.stdout.readline()
        for rival in rivals:
            rival.stdin.write(b"\n")
        assert sorted(own.stdout.readline() for own in rivals) == [b"lost\n", b"lost\n", b"won\n"]


def test_a_lock_that_fails_for_another_reason_stops_the_run(tmp_path, monkeypatch):
    refuse_flock(monkeypatch, errno.EIO)
    with pytest.raises(OSError, match="Input/output error"):
        lock.claim(tmp_path / "out")


def test_damaged_files_are_rebuilt_or_named(project):
    run(project)
    expected = table(project, "predictions")
    (words,) = project.glob("results/cache/words/*.parquet")
    whole = words.read_bytes()
    words.write_bytes(whole[:1000])
    (project / "results/cache/hashes.npy").write_text("{")
    assert "words" in rebuilt(project, lambda: run(project))
    pd.testing.assert_frame_equal(table(project, "predictions"), expected)

    middle = len(whole) // 2
    words.write_bytes(whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :])
    other = {"quick": QUICK | {"pouches": {"size": 9}}}
    assert f"{words.name} was damaged" in run(project, fails=True, methods=other)
    assert "words" in rebuilt(project, lambda: run(project, methods=other))


def test_an_image_that_changes_is_never_read_under_its_old_hash(project):
    file = str(project / "photos/bars/0.png")
    (digest,) = hash_files([file], project / "hashes.npy")
    assert read_verified(file, digest)
    picture("bars", 77).save(file)
    with pytest.raises(InputError, match="changed or vanished during the run"):
        read_verified(file, digest)
