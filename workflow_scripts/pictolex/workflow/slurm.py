"""What Slurm says of our jobs, put so that a user can act on it.

Snakemake's plugin gives Slurm's answers only as sentences. tests/test_cluster.py holds the patterns
below to a real Slurm.
"""

import re
import shutil
import subprocess
import threading
import time

from pictolex.workflow.failures import Cause, FailedJob, read_log
from pictolex.workflow.screen import say

_REFUSAL = re.compile(
    r"The error message was '(.*?)'\.\n +sbatch call:|failed with exception: (.*)", re.DOTALL
)
_STATE = re.compile(r"SLURM status is: '(\w+)'")
_BUSY = re.compile(r"timed out|temporarily|unable to contact", re.IGNORECASE)
_BEYOND_LIMITS = re.compile(r"Partition|PerJob|BadConstraints|Invalid|NotAllowed")
"""Among squeue's reasons for waiting, those that no other job's end will change."""
_GO_ON = "Finished steps are kept: run the same command again"
_LOG_LINES, _FIRST_LOOK_SECONDS, _MOST_SECONDS_BETWEEN_LOOKS = 8, 10, 300


def cause(job: FailedJob) -> Cause | None:
    """Why Slurm refused or ended a job. None if the message is not its plugin's."""
    if refusal := _REFUSAL.search(job.message):
        return _refused(job, (refusal[1] or refusal[2] or "").strip())
    if state := _STATE.search(job.message):
        return _ended(job, state[1])
    return None


def _refused(job: FailedJob, answer: str) -> Cause:
    if not shutil.which("sbatch"):
        remedy = "Run this on the cluster's login node, or leave out --profile."
        return Cause("This machine has no Slurm: sbatch is not on the path.", remedy)
    reason = f"Slurm refused a job of {job.minutes:,} minutes and {job.memory_mb:,} MB:\n{answer}"
    if _BUSY.search(answer):
        return Cause(reason, f"{_GO_ON} when `sinfo` answers.", may_pass=True)
    return Cause(
        reason,
        f"{_GO_ON} with an account and a partition that admit the job. `sinfo` lists the "
        "partitions. Add: -- --default-resources slurm_account=NAME slurm_partition=NAME",
    )


def _ended(job: FailedJob, state: str) -> Cause:
    ended = f"Slurm job {job.cluster_id} ended as {state} at the rule {job.rule}"
    more = f"{_GO_ON}. To ask for more, add: -- --set-resources {job.rule}"
    if state == "TIMEOUT":
        reason = f"{ended}: it reached its time limit of {job.minutes:,} minutes."
        return Cause(reason, f"{more}:runtime={2 * job.minutes}", may_pass=True)
    if state == "OUT_OF_MEMORY":
        reason = f"{ended}: it needed more memory than its {job.memory_mb:,} MB."
        return Cause(reason, f"{more}:mem_mb={2 * job.memory_mb}", may_pass=True)
    if state == "CANCELLED":
        return Cause(f"{ended}.", f"{_GO_ON}.")
    if job.cluster_log and (lines := read_log(job.cluster_log).splitlines()):
        # Snakemake on the node ends with a long account of the job, so look for what led to it.
        errors = [line for line in lines if re.search(r"(?<!Workflow)Error:|error:|Killed", line)]
        shown = "\n".join(list(dict.fromkeys(errors or lines))[-_LOG_LINES:])
        return Cause(f"{ended}. From {job.cluster_log}:\n{shown}", f"{_GO_ON}.", may_pass=True)
    remedy = f"Check that the nodes can write to the results folder. {_GO_ON}."
    return Cause(f"{ended}, and left no log.", remedy, may_pass=True)


def keeps_accounts() -> bool:
    """Whether `sacct` can know of jobs. If not, the plugin would ask it for ever."""
    return "accounting_storage/none" not in _ask("scontrol", "show", "config")


def watch_queue(name: str) -> None:
    """Tell of jobs of this name that can never start, which Slurm queues without a word."""

    def watch() -> None:
        told, seconds = set(), _FIRST_LOOK_SECONDS
        while True:
            time.sleep(seconds)
            seconds = min(2 * seconds, _MOST_SECONDS_BETWEEN_LOOKS)
            waiting = _ask("squeue", "--noheader", "--states=PD", "--name", name, "-o", "%i %l %r")
            for job, limit, reason in (line.split(maxsplit=2) for line in waiting.splitlines()):
                if _BEYOND_LIMITS.search(reason) and reason not in told:
                    told.add(reason)
                    say(
                        f"pictolex: Slurm job {job}, of {limit}, cannot start: {reason}. Press "
                        "Ctrl-C, and run again with a partition that admits it: "
                        "-- --default-resources slurm_partition=NAME"
                    )

    threading.Thread(target=watch, daemon=True).start()


def _ask(*command: str) -> str:
    """What a Slurm program prints. If it fails, sending a job will too, and show why."""
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=60).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""
