"""All that pictolex knows of Snakemake beyond its documented interface.

A Snakefile has no directive for any of this. tests/test_snakemake_api.py exercises each member, and
so names whatever an upgrade of Snakemake has broken.
"""

import logging
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from snakemake.logging import logger
from snakemake.resources import GroupResources

from pictolex.workflow.failures import Cause, FailedJob
from pictolex.workflow.screen import Progress

LOGS_ARE_SHOWN = "PICTOLEX_LOGS_ARE_SHOWN"
"""Set when the scheduling process prints a failed job's log, so that the job need not."""
SKIPS_FINISHED = "PICTOLEX_SKIPS_FINISHED"
"""Set when a cluster's job is to skip those of its steps that have a result."""
STEP_SECONDS = "step_seconds"
"""The resource that holds a step's own time, without what any job needs to start."""
SCREEN_HANDLER = "DefaultStreamHandler"
NOISE = (
    "Assuming unrestricted",
    "Using profile",
    "At least one job did not complete",
    "Exiting because a job execution failed",
    "Shutting down",
    "RuleException",
    "Removing output files of failed job",
    "--keep-incomplete mode is set",
    "Exception in run_job",
    "Proceeding without account validation",
    "No SLURM account given",
    "not able to get a SLURM account",
    "Unable to guess SLURM account",
    "should work reliably for status queries",
)
"""Parts of the messages that only repeat what we say of a run."""
_JOBS_WEIGHED = 100
_add_up_resources = GroupResources.basic_layered


class Snakemake:
    """The `workflow` object of a Snakefile."""

    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        self.is_main: bool = workflow.modifier.is_main_snakefile()
        """False when another workflow uses ours as a module."""

    @property
    def given_config(self) -> tuple[list[Path], dict[str, Any]]:
        """The paths of --configfile, and the values of --config."""
        settings = self._workflow.config_settings
        return list(settings.configfiles), dict(settings.config)

    @property
    def deployment(self) -> set[str]:
        """The methods of --sdm, such as `conda`."""
        return {own.name.lower() for own in self._workflow.deployment_settings.deployment_method}

    @property
    def schedules(self) -> bool:
        """Whether jobs are being scheduled, if only in a dry run. Not so for --lint or --dag."""
        return self._workflow.executor_plugin is not None

    @property
    def executes(self) -> bool:
        """Whether jobs will really run."""
        return self.schedules and not self._workflow.dryrun

    @property
    def is_local(self) -> bool:
        """Whether jobs run on this machine."""
        return self._workflow.local_exec

    @property
    def cores(self) -> int | None:
        """The number of --cores, if there is one."""
        return self._workflow._cores

    @property
    def forces(self) -> bool:
        """Whether finished jobs may be run again, as with --forceall."""
        settings = self._workflow.dag_settings
        return bool(settings.forceall or settings.forcerun)

    def forget_files(self) -> None:
        """Drop Snakemake's memory of which files exist, as planning makes and removes some."""
        self._workflow.iocache.deactivate()

    def suit_short_jobs(self) -> None:
        """Drop three of the scheduler's defaults.

        For each decision it starts a solver, which takes longer than most of our jobs, and weighs
        every job that is ready, of which there may be thousands. And its limit on jobs a second,
        which spares a cluster's queue, leaves a timer that delays the exit.
        """
        scheduler = self._workflow.scheduler
        if self.is_local:
            scheduler.job_rate_limiter = None
            scheduler.subsample = scheduler.subsample or max(_JOBS_WEIGHED, 2 * (self.cores or 1))
        if self._workflow.scheduling_settings.scheduler == "ilp":
            scheduler._job_selector = scheduler.job_selector_greedy

    @property
    def slurm_name(self) -> str | None:
        """The name that all of this run's Slurm jobs have, if Slurm runs them."""
        is_slurm = self._workflow.executor_plugin.name == "slurm"
        return self._workflow.scheduler._executor.run_uuid if is_slurm else None

    def follow_jobs_with_squeue(self) -> None:
        """As --slurm-status-command squeue does."""
        self._workflow.executor_settings.status_command = "squeue"

    def keep_finished_steps(self) -> None:
        """Do not delete the results of a group that failed. Each is whole, or is not there."""
        self._workflow.execution_settings.keep_incomplete = True
        os.environ[SKIPS_FINISHED] = "" if self.forces else "1"

    def skip_finished_steps(self) -> None:
        """On a node, go on from an earlier attempt. Snakemake would force each step of the job."""
        if self._workflow.is_main_process or not (self.is_main and os.environ.get(SKIPS_FINISHED)):
            return
        from snakemake.dag import DAG  # It cannot be the first of Snakemake's modules to load.

        find_jobs_to_run = DAG.update_needrun

        async def without_force(dag: Any, *arguments: Any, **options: Any) -> None:
            dag.forcefiles.clear()
            await find_jobs_to_run(dag, *arguments, **options)

        DAG.update_needrun = without_force

    def time_groups(self, minutes: Callable[[float, int], int]) -> None:
        """Give a group the `minutes` of its steps' seconds together, and of its attempt.

        Snakemake adds up the steps' `runtime`, and with it each one's allowance for starting.
        """
        overrides = self._workflow.resource_settings.overwrite_resources

        def add_up(toposorted_jobs: list[list[Any]], **options: Any) -> dict[str, Any]:
            total = dict(_add_up_resources(toposorted_jobs, **options))
            steps = [step for level in toposorted_jobs for step in level]
            if all(step.resources.get(STEP_SECONDS) for step in steps):
                given = {step for step in steps if "runtime" in overrides.get(step.rule.name, ())}
                seconds = sum(step.resources[STEP_SECONDS] for step in steps if step not in given)
                if given:  # A time from --set-resources is taken to allow for the start.
                    total["runtime"] = sum(own.resources.runtime for own in given) + seconds // 60
                else:
                    total["runtime"] = minutes(seconds, steps[0].attempt)
            return total

        GroupResources.basic_layered = add_up

    def explain_failures(self, diagnose: Callable[[FailedJob], Cause], progress: Progress) -> None:
        """Show each failed job's cause, and retry the job only if the cause may pass.

        Snakemake's log is not enough for that: it drops the executor's message about a group.
        """

        def report(log_error: Any, sent: Any, msg: str | None = None, **details: Any) -> None:
            job = sent.job
            cause = diagnose(_failed_job(sent, msg or ""))
            progress.failed(cause, is_retried=cause.may_pass and job.attempt <= job.restart_times)
            if not cause.may_pass:
                job._attempt = job.restart_times + 1
            log_error(sent, msg, **details)

        scheduler = self._workflow.scheduler
        for executor in filter(None, (scheduler._executor, scheduler._local_executor)):
            executor.print_job_error = partial(report, executor.print_job_error)
        os.environ[LOGS_ARE_SHOWN] = "1"

    def take_over_screen(self, progress: Progress) -> None:
        """Show `progress` in place of Snakemake's messages. Its log file still gets them all."""
        if not (self.is_main and self._workflow.is_main_process):
            return
        settings = self._workflow.output_settings
        chatty = settings.verbose or settings.printshellcmds or settings.dryrun
        for handler in logger.handlers:
            if handler.name == SCREEN_HANDLER:
                handler.filters.insert(0, lambda record: self._shows(record, progress, chatty))

    def _shows(self, record: logging.LogRecord, progress: Progress, chatty: bool) -> bool:
        event, fields = str(getattr(record, "event", "")).lower(), vars(record)
        is_noise = any(part in record.getMessage() for part in NOISE)
        if not self.schedules:
            return chatty or not (event == "workflow_started" or is_noise)
        if event == "progress" and not chatty:
            progress.advanced(fields["done"], fields["total"])
        elif record.levelno >= logging.WARNING and not is_noise:
            return event not in ("run_info", "job_error", "group_error") or chatty
        return chatty


def _failed_job(sent: Any, message: str) -> FailedJob:
    job, log = sent.job, (sent.aux or {}).get("slurm_logfile")
    steps = list(job) if job.is_group() else [job]
    unfinished = [step for step in steps if not all(Path(own).exists() for own in step.output)]
    return FailedJob(
        (unfinished or steps)[0].rule.name,
        [Path(own) for step in unfinished or steps for own in step.log],
        job.resources.get("runtime", 0),
        job.resources.get("mem_mb", 0),
        message,
        sent.external_jobid,
        log,
    )
