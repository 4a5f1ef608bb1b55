"""What `workflow/snakemake_api.py` assumes of Snakemake. A failure names what an upgrade broke."""

import json
from pathlib import Path

import pytest
import snakemake
import snakemake_executor_plugin_slurm

from pictolex.workflow.snakemake_api import NOISE, SKIPS_FINISHED
from tests.support import call

SNAKEFILE = """
import json, os
from pictolex.workflow.failures import Cause
from pictolex.workflow.snakemake_api import LOGS_ARE_SHOWN, Snakemake

api, seen = Snakemake(workflow), {}

def note(name, probe):
    try:
        seen[name] = probe()
    except Exception as error:
        seen[name] = repr(error)
    with open("seen.json", "w") as file:
        json.dump(seen, file, default=str)

class Progress:
    def advanced(self, done, total):
        note("advanced", lambda: [done, total])
    def failed(self, cause, is_retried):
        note("retried", lambda: [*seen.get("retried", []), is_retried])

def diagnose(job):
    note("failed", lambda: [job.rule, job.logs, job.minutes, job.memory_mb])
    return Cause("", may_pass="retried" not in seen)

api.take_over_screen(Progress())
api.skip_finished_steps()

def planning(wildcards):
    for name in "is_main given_config schedules executes is_local cores forces".split():
        note(name, lambda: getattr(api, name))
    note("deployment", lambda: list(api.deployment))
    note("forget_files", lambda: api.forget_files() or not workflow.iocache.active)
    return "made"

def scheduler_is_simple():
    own = workflow.scheduler
    had = own.job_rate_limiter is not None and hasattr(own, "_job_selector") and not own.subsample
    api.suit_short_jobs()
    return had and own.job_rate_limiter is None and own.subsample > 0

onstart:
    note("suit_short_jobs", scheduler_is_simple)
    note("slurm_name", lambda: api.slurm_name)
    note("keep_finished_steps", api.keep_finished_steps)
    note(
        "explain_failures",
        lambda: api.explain_failures(diagnose, Progress()) or LOGS_ARE_SHOWN in os.environ,
    )

rule failing:
    input: planning
    log: "failing.log"
    retries: 5
    resources: runtime=7, mem_mb=8
    shell: "false"

rule working:
    output: "made"
    shell: "touch made"
"""
REAL = {
    "is_main": True,
    "deployment": [],
    "schedules": True,
    "executes": True,
    "is_local": True,
    "cores": 2,
    "forces": False,
    "forget_files": True,
    "suit_short_jobs": True,
    "slurm_name": None,
    "keep_finished_steps": None,
    "explain_failures": True,
    "advanced": [1, 2],
    "failed": ["failing", ["failing.log"], 7, 8],
    "retried": [True, False],
}


def observe(folder, *options, fails=False):
    (folder / "Snakefile").write_text(SNAKEFILE)
    shown = call("snakemake", "--cores", 2, *options, cwd=folder, fails=fails)
    return json.loads((folder / "seen.json").read_text()) | {"shown": shown}


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    return observe(tmp_path_factory.mktemp("real"), fails=True)


@pytest.mark.parametrize("name", REAL)
def test_each_member_in_a_real_run(real, name):
    assert real[name] == REAL[name]


def test_snakemakes_own_account_stays_off_the_screen(real):
    assert real["shown"].strip() == ""


def test_other_modes_are_told_apart(tmp_path):
    (tmp_path / "a.yaml").write_text("a: 1")
    options = "--configfile", "a.yaml", "--config", "size=2", "--sdm", "env-modules"
    seen = observe(tmp_path, "--dry-run", "--forceall", *options)
    assert [seen[name] for name in ("schedules", "executes", "forces")] == [True, False, True]
    assert seen["given_config"] == [[str(tmp_path / "a.yaml")], {"size": 2}]
    assert seen["deployment"] == ["env_modules"]
    assert not observe(tmp_path, "--dag")["schedules"]


@pytest.mark.parametrize("skips", ["", "1"])
def test_a_job_on_a_node_skips_a_finished_step_when_told_to(tmp_path, monkeypatch, skips):
    monkeypatch.setenv(SKIPS_FINISHED, skips)
    (tmp_path / "made").write_text("before")
    (tmp_path / "Snakefile").write_text(SNAKEFILE)
    as_on_a_node = "--target-jobs", "working:", "--mode", "remote", "--force"
    call("snakemake", "--cores", 1, *as_on_a_node, cwd=tmp_path)
    assert (tmp_path / "made").read_text() == ("before" if skips else "")


@pytest.mark.parametrize("message", NOISE)
def test_snakemake_still_has_the_messages_that_we_hide(message):
    folders = (Path(own.__file__).parent for own in (snakemake, snakemake_executor_plugin_slurm))
    assert any(message in file.read_text() for own in folders for file in own.rglob("*.py"))
