"""The Snakefile's view of a study: what each rule asks about a key.

Only the process that schedules plans, and only once a target asks for its inputs. A job on a
cluster parses the Snakefile too, but reads the specs that planning left and never looks at the
images.
"""

import os
import shlex
import sys
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from snakemake.io import ancient
from snakemake.logging import logger

from pictolex.core.errors import InputError
from pictolex.core.files import read_json, write_json
from pictolex.data.shared_range import spell_range
from pictolex.pipeline import resources, results, warm
from pictolex.workflow.console import Console, say, show_classes
from pictolex.workflow.inventory import NAMED_SETS, take_inventory
from pictolex.workflow.plan import Plan
from pictolex.workflow.publishing import publish_models, publish_results
from pictolex.workflow.jobs import (
    Step,
    Steps,
    conda_environment,
    dataset_step,
    libraries_step,
    output_of,
    spec_of,
    steps_ahead,
    with_ancestors,
)
from pictolex.workflow.worker import explain_failure
from pictolex.core.provenance import digest
from pictolex.workflow.study import ONLY_METHOD, parse_study
from pictolex.workflow.study_file import given_study


@contextmanager
def without_traceback() -> Iterator[None]:
    """End the run with just the message. Snakemake would wrap it in a traceback."""
    try:
        yield
    except (InputError, OSError) as error:
        say(f"pictolex: {explain_failure(error)}")
        raise SystemExit(1) from None


class Flow:
    """One run of the workflow."""

    def __init__(self, workflow: Any, config: Mapping[str, Any]) -> None:
        self._workflow = workflow
        self.is_main = workflow.modifier.is_main_snakefile()
        with without_traceback():
            given = self._given() if self.is_main else dict(config)
            self._only = given.pop(ONLY_METHOD, None)
            self.study = parse_study(given)
            self.out = Path(self.study.out).expanduser().absolute()
            # Another workflow names our outputs as it spelt `out`.
            self._root = os.path.relpath(self.out) if self.is_main else self.study.out
            if "{" in self._root or "}" in self._root:
                raise InputError(
                    "Snakemake cannot have braces in `out`. Use `pictolex run`, which can."
                )
        self.environment = conda_environment()
        self._uses_conda = any(
            m.name == "CONDA" for m in workflow.deployment_settings.deployment_method
        )
        self._steps = Steps()
        self._specs: dict[str, dict[str, Any]] = {}
        self._targets: dict[str, list[str]] = {}
        self._run = uuid.uuid4().hex[:12]
        settings = workflow.output_settings
        if self.is_main and workflow.is_main_process:
            chatty = settings.verbose or settings.printshellcmds or settings.dryrun
            Console(chatty, lambda: workflow.executor_plugin is not None).install(logger)

    def _given(self) -> dict[str, Any]:
        """Reads the study files again, as Snakemake turns the class 01 into the number 1."""
        settings = self._workflow.config_settings
        return given_study(settings.configfiles, settings.config)

    def launcher(self, wildcards: Any, output: Any) -> str:
        """The start of every command. As it takes `output`, a change to it reruns nothing."""
        return shlex.join(
            ["python" if self._uses_conda else sys.executable, "-P", str(warm.LAUNCHER)]
        )

    def path(self, name: str) -> str:
        """A path in the results folder, as rules name it."""
        return os.path.normpath(Path(self._root, name))

    def output(self, rule: str) -> str:
        """The pattern of a rule's output."""
        return self.path(output_of(rule, "{key}"))

    def log(self, rule: str) -> str:
        """The pattern of a rule's log."""
        return self.path(f"cache/logs/{rule}/{{key}}.log")

    def stamp(self, rule: str) -> str:
        """An output that no earlier run has made, so that a publishing rule runs every time."""
        return self.path(f"cache/published/{rule}-{self._run}")

    def inputs(self, wildcards: Any) -> list[str]:
        """A step's inputs. Their keys say all about them, so their dates must not count."""
        return [ancient(self.path(path)) for path in self._spec(wildcards.key)["inputs"]]

    def table(self, wildcards: Any) -> str:
        """The table of images that another workflow's rule makes."""
        return self.study.images

    def threads(self, wildcards: Any) -> int:
        """A step's threads."""
        return self._spec(wildcards.key)["threads"]

    def priority(self, wildcards: Any) -> int:
        """Steps with the longest way ahead go first, so that no core idles at the end."""
        return self._spec(wildcards.key)["priority"]

    def memory_mb(self, wildcards: Any, threads: int, attempt: int) -> int:
        """A step's memory."""
        return resources.memory_mb(self._spec(wildcards.key), threads, attempt)

    def minutes(self, wildcards: Any, threads: int, attempt: int) -> int:
        """A step's time."""
        return resources.minutes(self._spec(wildcards.key), threads, attempt)

    def target(self, rule: str, checkpoints: Any) -> Callable[[Any], list[str]]:
        """The input function of a publishing rule, which is what sets planning off."""

        def inputs(wildcards: Any) -> list[str]:
            if rule not in self._targets:
                with without_traceback():
                    target = self._plan_target(rule, self._source(checkpoints))
                    dated = [self._dated_plan(target)] if self._executes else []
                self._targets[rule] = [*(step.output for step in target.inputs), *dated]
                # Planning makes and removes files, of which Snakemake may remember otherwise.
                self._workflow.iocache.deactivate()
            return list(map(self.path, self._targets[rule]))

        return inputs

    def suit_short_jobs(self) -> None:
        """Drop two of the scheduler's defaults, which a Snakefile has no directive for.

        It starts a solver for each decision, which takes longer than most of our jobs. And its
        limit on jobs a second, which spares a cluster's queue, leaves a timer that delays every
        exit.
        """
        scheduler = self._workflow.scheduler
        if self._workflow.local_exec:
            scheduler.job_rate_limiter = None
        if self._workflow.scheduling_settings.scheduler == "ilp":
            scheduler._job_selector = scheduler.job_selector_greedy

    @cached_property
    def _executes(self) -> bool:
        return self._workflow.executor_plugin is not None and not self._workflow.dryrun

    def _source(self, checkpoints: Any) -> Path:
        """The folder or table of images, once whatever makes it has run."""
        (results.claim if self._executes else results.check_ours)(self.out)
        if self._uses_conda:
            self._freeze([step := libraries_step()])
            listed = Path(checkpoints.libraries.get(key=step.key).output[0])
            self._steps = Steps(read_json(listed))
        if self.study.images in NAMED_SETS:
            step = dataset_step(self._steps, self.study.images)
            self._freeze([step])
            return Path(checkpoints.dataset.get(key=step.key).output[0])
        source = Path(self.study.images).expanduser()
        if not self.is_main and not source.is_dir():
            checkpoints.image_table.get()
        return source

    def _plan_target(self, rule: str, source: Path) -> Step:
        name = self.study.images if self.study.images in NAMED_SETS else str(source.resolve())
        inventory = take_inventory(self.study, source, self.out, remember=self._executes)
        results.check_same_images(self.out, name, list(inventory.files))
        plan, key = Plan(self.study, inventory, self._steps), f"{rule}-{self._run}"
        if rule == "publish":
            target = publish_results(plan, key, name)
        else:
            target = publish_models(plan, key, name, self._only)
        if self._workflow.executor_plugin is not None:
            show_classes(inventory.counts)
            if plan.pixel_range:
                say(f"Images of over 8 bits share the range {spell_range(plan.pixel_range)}.")
        pending = self._freeze(with_ancestors([target]))
        if self._executes and pending > 1:
            listing = {"entries": inventory.entries, "hashes": inventory.hashes}
            write_json(self.out / inventory.listing, listing)
        return target

    def _dated_plan(self, target: Step) -> str:
        """A file that is rewritten when the plan changes.

        Another workflow asks for our tables by name, not for the stamp. This tells Snakemake that
        they are out of date, even if every step is in the cache.
        """
        name, keys = f"cache/{target.rule}.txt", digest([step.key for step in target.inputs])
        if not (self.out / name).exists() or (self.out / name).read_text() != keys:
            (self.out / name).write_text(keys)
        return name

    def _freeze(self, steps: list[Step]) -> int:
        """Make the steps known to the rules, leave specs for those still to do, and count those."""
        pending = [step for step in steps if not results.is_whole(self.out / step.output)]
        alike = Counter(step.rule for step in pending)
        local, cores = self._workflow.local_exec, self._workflow._cores
        ahead = steps_ahead(steps)
        for step in steps:
            spec = self._specs[step.key] = step.spec() | {"priority": ahead[step]}
            spec["threads"] = resources.threads(spec, cores, alike[step.rule] if local else 1)
        if not self._executes:
            return len(pending)
        forced = self._workflow.dag_settings.forceall or self._workflow.dag_settings.forcerun
        warm.use(local and not self._workflow.deployment_settings.deployment_method)
        for step in pending:
            (self.out / step.output).unlink(missing_ok=True)  # It may be there, but cut off.
        # A finished step runs again if one of its inputs has to.
        again = set(pending)
        for step in steps:
            if forced or step in again or again.intersection(step.inputs):
                again.add(step)
                write_json(self.out / spec_of(step.key), self._specs[step.key])
        return len(again)

    def _spec(self, key: str) -> dict[str, Any]:
        if key not in self._specs:
            self._specs[key] = read_json(self.out / spec_of(key))
        return self._specs[key]
