"""Against a real Slurm and a real conda. `make test-cluster` starts the cluster."""

import shutil
import subprocess

import pandas as pd
import pytest

from benchmarks.derived import CALTECH10
from tests.support import SMALL, run, table

pytestmark = pytest.mark.cluster


@pytest.fixture
def slurm():
    """The options for the test cluster, which keeps no accounts."""
    if not shutil.which("sinfo"):
        pytest.skip("Slurm is not installed")
    return (
        "--profile",
        "slurm",
        "--",
        "--slurm-status-command",
        "squeue",
        "--seconds-between-status-checks",
        "1",
    )


def finished_jobs():
    return len(subprocess.check_output(["squeue", "--noheader", "--states=CD"]).splitlines())


def test_caltech10_gives_the_same_predictions_under_slurm(data, slurm, tmp_path):
    study = {
        "images": str(data / "caltech101"),
        "classes": list(CALTECH10),
        "split": {"train": 30, "repeats": 2},
        "methods": ["bow", "pouches"],
    }
    before = finished_jobs()
    run(tmp_path, *slurm, out="slurm", **study)
    assert 3 <= finished_jobs() - before <= 10  # Grouped: the study has about fifty steps.
    run(tmp_path, out="local", **study)
    local, remote = (table(tmp_path, "predictions", out) for out in ("local", "slurm"))
    pd.testing.assert_frame_equal(local, remote, check_exact=True)


def test_a_job_that_fails_on_the_cluster_shows_its_cause(project, slurm):
    methods = {"bow": {"vocabulary": {"size": 90_000}}}
    assert "too few for 90,000 words" in run(
        project, *slurm, "--retries", 0, fails=True, methods=methods
    )


def test_jobs_run_in_the_conda_environment(project):
    if not shutil.which("conda"):
        pytest.skip("conda is not installed")
    run(project, "--", "--sdm", "conda", methods=SMALL)
    logs = [log.read_text() for log in project.glob("results/cache/logs/*.log")]
    assert logs and all("/.snakemake/conda/" in log for log in logs)
    assert table(project, "scores").mean_class_accuracy.min() > 0.6
