"""All that pictolex knows of Snakemake beyond its documented interface.

A Snakefile has no directive for any of this. tests/test_snakemake_api.py exercises each member, and
so names whatever an upgrade of Snakemake has broken.
"""

import logging
import os
from pathlib import Path
from typing import Any

from snakemake.logging import logger

from pictolex.workflow.screen import Progress

LOGS_ARE_SHOWN = "PICTOLEX_LOGS_ARE_SHOWN"
"""Set when the scheduling process prints a failed job's log, so that the job need not."""
SCREEN_HANDLER = "DefaultStreamHandler"
NOISE = (
    "Assuming unrestricted",
    "Using profile",
    "At least one job did not complete",
    "Exiting because a job execution failed",
    "Shutting down",
    "RuleException",
    "Removing output files of failed job",
    "SLURM",
)
"""Parts of the messages that only repeat what we say of a run."""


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
        """Drop two of the scheduler's defaults.

        It starts a solver for each decision, which takes longer than most of our jobs. And its
        limit on jobs a second, which spares a cluster's queue, leaves a timer that delays the exit.
        """
        scheduler = self._workflow.scheduler
        if self.is_local:
            scheduler.job_rate_limiter = None
        if self._workflow.scheduling_settings.scheduler == "ilp":
            scheduler._job_selector = scheduler.job_selector_greedy

    def take_over_screen(self, progress: Progress) -> None:
        """Show `progress` in place of Snakemake's messages. Its log file still gets them all."""
        if not (self.is_main and self._workflow.is_main_process):
            return
        settings = self._workflow.output_settings
        chatty = settings.verbose or settings.printshellcmds or settings.dryrun
        for handler in logger.handlers:
            if handler.name == SCREEN_HANDLER:
                handler.filters.insert(0, lambda record: self._shows(record, progress, chatty))
                os.environ[LOGS_ARE_SHOWN] = "1"

    def _shows(self, record: logging.LogRecord, progress: Progress, chatty: bool) -> bool:
        event, fields = str(getattr(record, "event", "")).lower(), vars(record)
        is_noise = any(part in record.getMessage() for part in NOISE)
        if not self.schedules:
            return chatty or not (event == "workflow_started" or is_noise)
        if event in ("job_error", "group_error"):
            for job in fields.get("job_error_info", [fields]):
                logs = list(map(Path, job.get("log", ())))
                progress.failed(job.get("rule_name", ""), logs, in_group=event == "group_error")
        elif event == "progress" and not chatty:
            progress.advanced(fields["done"], fields["total"])
        elif record.levelno >= logging.WARNING and not is_noise:
            return event != "run_info" or chatty
        return chatty
