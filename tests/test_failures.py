"""What a run asks of Slurm and says of a failed job, with stand-ins for Slurm's programs."""

import re
from pathlib import Path

import pytest
import snakemake_executor_plugin_slurm

from pictolex.workflow.failures import FailedJob
from pictolex.workflow.flow import diagnose
from pictolex.workflow.worker import run_job
from tests.support import call, write_study

NO_ACCOUNT = "sbatch: error: Batch job submission failed: Invalid account or account/partition"
BUSY = "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation"


def refused(project, answer, *options):
    """A run whose every job is refused: what it shows, and the minutes that the jobs ask for."""
    (programs := project / "bin").mkdir()
    scripts = dict.fromkeys(["sinfo", "sacct", "squeue", "scontrol", "scancel", "which"], "")
    scripts["sbatch"] = f'echo "$@" >> "{project}/sent"; echo "{answer}" >&2; exit 1'
    for name, script in scripts.items():
        (programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (programs / name).chmod(0o755)
    shown = call(
        *("pictolex", "run", "--config", write_study(project), "--profile", "slurm", "--"),
        *("--slurm-init-seconds-before-status-checks", 1, "--keep-going", *options),
        cwd=project,
        fails=True,
        env={"PATH": f"{programs}:/usr/bin:/bin"},
    )
    return shown, sorted(map(int, re.findall(r" -t (\d+) ", (project / "sent").read_text())))


def test_a_wrong_account_is_named_and_each_job_is_sent_once(project):
    shown, minutes = refused(project, NO_ACCOUNT, "--set-resources", "examine:runtime=7")
    assert NO_ACCOUNT in shown and "slurm_account=NAME" in shown and "out of memory" not in shown
    assert minutes == [11, 4 * 7]  # Four shards each, of `features` and of `examine`.


def test_a_busy_controller_is_asked_again(project):
    shown, minutes = refused(project, BUSY)
    assert BUSY in shown and "Trying again" in shown and "when `sinfo` answers" in shown
    assert minutes == [11, 11, 22, 22, 44, 44]


@pytest.mark.parametrize(
    ("state", "log", "said", "may_pass"),
    [
        ("TIMEOUT", "", "limit of 20 minutes.*words:runtime=40", True),
        ("OUT_OF_MEMORY", "", "its 1,500 MB.*words:mem_mb=3000", True),
        ("CANCELLED", "", "job 7 ended as CANCELLED", False),
        ("FAILED", "a\nsrun: error: task 0: Killed\nb", "log:\nsrun: error: task 0: Killed ", True),
        ("NODE_FAIL", "", "NODE_FAIL.*left no log", True),
    ],
)
def test_each_of_slurms_states_has_its_cause(tmp_path, state, log, said, may_pass):
    assert "SLURM status is: " in Path(snakemake_executor_plugin_slurm.__file__).read_text()
    (tmp_path / "7.log").write_text(log)
    message = f"SLURM-job '7' failed, SLURM status is: '{state}'. Reason: Unknown."
    cause = diagnose(FailedJob("words", [], 20, 1500, message, "7", tmp_path / "7.log"))
    assert re.search(said, f"{cause.reason} {cause.remedy}") and cause.may_pass == may_pass


@pytest.mark.parametrize(("spec", "may_pass"), [(None, True), ("{}", False)])
def test_a_step_is_retried_after_a_fault_of_the_machine_alone(
    tmp_path, monkeypatch, spec, may_pass
):
    monkeypatch.setattr("pictolex.parquet.keep_pandas_out", lambda: None)
    (tmp_path / "cache/specs").mkdir(parents=True)
    if spec:
        (tmp_path / "cache/specs/key.json").write_text(spec)
    assert run_job(f"{tmp_path}/cache/words/key.parquet", f"{tmp_path}/log", "1") == 1
    cause = diagnose(FailedJob("words", [tmp_path / "log"], 20, 1500))
    assert cause.may_pass == may_pass
    assert cause.reason.endswith("KeyError: 'step'" if spec else "run the same command again.")
