"""Against a real Slurm and a real conda. `make test-cluster` starts the cluster."""

import hashlib
import os
import shutil
import signal
import subprocess
import threading
import time
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pandas as pd
import pytest

from tests.networks import make_dinov2
from tests.support import BIN, MANY, SMALL, cached, call, make_specks, run, table, write_study

pytestmark = pytest.mark.cluster

SLURM = ("--profile", "slurm", "--", "--slurm-init-seconds-before-status-checks", "1")
NETWORK = {"features": {"kind": "network", "model": "tests/tiny"}}
BOW = {"bow": SMALL["bow"]}
# For each task, a study and the commands to compare.
STUDIES = {
    "classification": ({"methods": BOW | {"deep": NETWORK}}, ["run", "train", "audit"]),
    "multilabel": ({"images": "demo-keywords", "methods": BOW}, ["run"]),
    "anomaly": ({"images": "demo-faults", "methods": ["anomaly-classic"]}, ["run"]),
}
# After a few shards' worth of calls, it waits for as long as the file `hold` exists.
HELD_UP = """
import pathlib, time
import numpy as np

HERE = pathlib.Path({folder!r})

def describe(rgb):
    with (HERE / "calls").open("a") as calls:
        calls.write(".")
    while (HERE / "calls").stat().st_size > 25 and (HERE / "hold").exists():
        (HERE / "waiting").touch()
        time.sleep(0.2)
    y, x = np.mgrid[: rgb.shape[0] : 4, : rgb.shape[1] : 4].reshape(2, -1)
    return np.c_[x, y], rgb[y, x]
"""
Sent = namedtuple("Sent", "id state limit")


@pytest.fixture
def jobs(tmp_path):
    """A function that lists the test's own Slurm jobs."""
    if not os.environ.get("PICTOLEX_TEST_CLUSTER"):
        pytest.skip("tests/slurm.sh has started no Slurm")

    def listed():
        command = "squeue", "--noheader", "--states=all", "--sort=i", "--format=%i %T %l %Z"
        rows = (line.split(maxsplit=3) for line in check(*command).splitlines())
        return [Sent(*row[:3]) for row in rows if row[3].startswith(str(tmp_path))]

    return listed


@pytest.fixture
def hub(tmp_path, monkeypatch, jobs):
    """A model hub with one tiny network. Gives the number of Slurm jobs at each request to it."""
    folder, requests = make_dinov2(tmp_path / "hub"), []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append(len(jobs()))
            content = (folder / self.path.rpartition("/")[2]).read_bytes()
            self.send_response(200)
            self.send_header("X-Repo-Commit", "0" * 40)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", len(content))
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "weights"))
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        yield requests
        server.shutdown()


def check(*command):
    return subprocess.check_output(command, text=True)


def wait_for(condition, running):
    deadline = time.monotonic() + 400
    while not condition():
        assert not running.done(), running.result()
        assert time.monotonic() < deadline
        time.sleep(0.2)


def results(folder):
    """Each result's hash. A file holds the time that it took, so it changes if made again."""
    return {(file, hashlib.sha256(file.read_bytes()).hexdigest()) for file, *_ in cached(folder)}


@pytest.mark.parametrize("task", STUDIES)
def test_nodes_without_internet_give_the_local_results(project, jobs, hub, task):
    settings, commands = STUDIES[task]
    study = "--config", write_study(project, **settings)
    there, here = project / "on slurm", project / "here"
    for out, options in (there, SLURM), (here, ()):
        for command in commands:
            call("pictolex", command, *study, "--out", out, *options, cwd=project)

    sent = jobs()
    assert {job.state for job in sent} == {"COMPLETED"}
    assert 5 <= len(sent) <= 7 + 3 * len(commands)  # Grouped: there are several times more steps.
    assert all(int(job.limit.removesuffix(":00")) <= 30 for job in sent)
    assert set(hub) == ({0} if "tests/tiny" in str(settings) else set())

    tables = {file.relative_to(here) for file in here.glob("[!c]*/**/*.parquet")}
    tables |= {file.relative_to(here) for file in here.glob("*.parquet")}
    assert {"predictions.parquet", "scores.parquet"} <= set(map(str, tables))
    for name in tables:
        local, remote = (
            pd.read_parquet(out / name).filter(regex="^(?!.*seconds)") for out in (here, there)
        )
        pd.testing.assert_frame_equal(local, remote, check_exact=True, obj=str(name))


def test_a_study_in_parts_and_its_labels_are_those_of_a_local_run(project, jobs):
    make_specks(project)
    settings = MANY | {"predict": "photos", "split": {"test": 1380, "repeats": 1}}
    study = "--config", write_study(project, **settings)
    for out, options in ("there", SLURM), ("here", ()):
        for command in "run", "train":
            call("pictolex", command, *study, "--out", out, *options, cwd=project)
    assert {job.state for job in jobs()} == {"COMPLETED"}
    assert len(list(project.glob("there/methods/streamed/*/encoding.parquet/*"))) > 1
    for name in "predictions", "labels/stored", "labels/streamed":
        local, remote = (table(project, name, out) for out in ("here", "there"))
        pd.testing.assert_frame_equal(local, remote, check_exact=True)


def test_a_time_out_is_named_and_the_next_attempt_goes_on_from_the_finished_steps(project, jobs):
    (project / "mine.py").write_text(HELD_UP.format(folder=str(project)))
    (project / "hold").touch()
    methods = {"bow": {"features": {"kind": "function", "function": "mine.py:describe"}}}
    run(project, "--", "--until", "function", methods=methods)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run, project, *SLURM, "--until", "features", methods=methods)
        try:
            wait_for((project / "waiting").exists, running)
            (held,) = jobs()
            finished = results(project)
            check("scontrol", "update", f"JobId={held.id}", "EndTime=now+2")
            wait_for(lambda: jobs()[0].state == "TIMEOUT", running)
        finally:
            (project / "hold").unlink()
    shown = running.result()
    assert f"job {held.id} ended as TIMEOUT at the rule features" in shown
    assert "time limit of 11 minutes. Trying again." in shown
    assert [(job.state, job.limit) for job in jobs()[1:]] == [("COMPLETED", "22:00")]
    assert any(file.parent.name == "features" for file, _ in finished)
    assert finished < results(project)


def test_a_wrong_partition_is_named_and_costs_no_finished_step(project, jobs):
    run(project, "--", "--until", "images", methods=BOW)
    finished = results(project)
    options = *SLURM, "--default-resources", "slurm_partition=nowhere"
    shown = run(project, *options, fails=True, methods=BOW)
    assert shown.count("invalid partition specified: nowhere") == 1
    assert "slurm_partition=NAME" in shown and "Trying again" not in shown
    assert finished and results(project) == finished and not jobs()


def test_a_steps_own_failure_is_shown_and_not_retried_and_its_group_keeps_the_rest(project, jobs):
    methods = {"bow": {"vocabulary": {"size": 90_000}}}
    run(project, "--", "--until", "images", "features", methods=methods)
    shown = run(project, *SLURM, fails=True, methods=methods)
    assert shown.count("too few for 90,000 words") == 1
    assert [job.state for job in jobs()] == ["FAILED"]
    assert {"split", "sample"} <= {file.parent.name for file, _ in results(project)}


def test_a_job_that_its_partition_can_never_start_is_named(project, jobs):
    study = "--config", write_study(project, methods=BOW)
    command = (
        BIN / "pictolex",
        "run",
        *study,
        *SLURM,
        "--default-resources",
        "slurm_partition=brief",
    )
    with subprocess.Popen(command, cwd=project, stderr=subprocess.PIPE, text=True) as process:
        (give_up := threading.Timer(200, process.kill)).start()
        found = any("cannot start: PartitionTimeLimit" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        process.communicate()
        give_up.cancel()
    assert found


def test_jobs_run_in_the_conda_environment(project):
    if not shutil.which("conda"):
        pytest.skip("conda is not installed")
    run(project, "--", "--sdm", "conda", methods=SMALL)
    logs = [log.read_text() for log in project.glob("results/cache/logs/*.log")]
    assert logs and all("/.snakemake/conda/" in log for log in logs)
    assert table(project, "scores").mean_class_accuracy.min() > 0.6
