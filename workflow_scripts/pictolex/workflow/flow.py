"""The Snakefile's view of a study: what each rule asks about a job's key.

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
from pathlib import Path
from typing import Any

from snakemake.io import ancient

from pictolex.core.errors import InputError
from pictolex.core.files import read_json, write_json
from pictolex.core.provenance import digest
from pictolex.models.stored import Output
from pictolex.workflow import lock, resources, results, slurm, warm
from pictolex.workflow.failures import Cause, FailedJob, logged_cause, unknown_cause
from pictolex.workflow.inventory import NAMED_SETS, take_inventory
from pictolex.workflow.jobs import Job, Jobs, jobs_ahead, output_name, spec_name
from pictolex.workflow.launching import LAUNCH, Launch
from pictolex.workflow.plan import Plan, add_dataset, add_libraries
from pictolex.workflow.screen import Progress, say, show_classes
from pictolex.workflow.snakemake_api import STEP_SECONDS, Snakemake
from pictolex.workflow.specs import Encoder
from pictolex.workflow.steps.setup import conda_environment
from pictolex.workflow.study import parse_study
from pictolex.workflow.study_file import given_study
from pictolex.workflow.targets import publication
from pictolex.workflow.worker import explain_failure

InputFunction = Callable[[Any], list[str]]


@contextmanager
def without_traceback() -> Iterator[None]:
    """End the run with just the message. Snakemake would wrap it in a traceback."""
    try:
        yield
    except (InputError, OSError) as error:
        say(f"pictolex: {explain_failure(error)}")
        raise SystemExit(1) from None


def diagnose(job: FailedJob) -> Cause:
    """Why a job failed, from whoever knows best."""
    return logged_cause(job) or slurm.cause(job) or unknown_cause(job)


class Flow:
    """One run of the workflow."""

    def __init__(self, workflow: Any, config: Mapping[str, Any]) -> None:
        self.snakemake = snakemake = Snakemake(workflow)
        with without_traceback():
            # The study files are read again, since Snakemake turns the class 01 into the number 1.
            files, typed = snakemake.given_config if snakemake.is_main else ([], dict(config))
            given = given_study(files, typed) if snakemake.is_main else dict(config)
            launch = Launch.of(files and files[-1], typed.get("images"), typed.get("out"))
            self._launch = Launch(*given.pop(LAUNCH, launch))
            self.study = parse_study(given)
            self.out = Path(self.study.out).expanduser().absolute()
            # Another workflow names our outputs as it spelt `out`.
            self._root = os.path.relpath(self.out) if snakemake.is_main else self.study.out
            if "{" in self._root or "}" in self._root:
                raise InputError(
                    "Snakemake cannot have braces in `out`. Use `pictolex run`, which can."
                )
        self.environment = conda_environment()
        self.log = self.path("cache/logs/{key}.log")
        self._specs: dict[str, dict[str, Any]] = {}
        self._targets: dict[str, list[str]] = {}
        self._made: Plan | None = None
        self._run = uuid.uuid4().hex[:12]
        self._progress = Progress()
        snakemake.take_over_screen(self._progress)
        snakemake.skip_finished_steps()
        snakemake.time_groups(resources.minutes)

    def start(self) -> None:
        """Set the scheduler up, once Snakemake has made it. In a module, this is not called."""
        snakemake = self.snakemake
        snakemake.suit_short_jobs()
        snakemake.explain_failures(diagnose, self._progress)
        snakemake.keep_finished_steps()
        if name := snakemake.slurm_name:
            slurm.watch_queue(name)
            if not slurm.keeps_accounts():
                snakemake.follow_jobs_with_squeue()

    def path(self, name: str) -> str:
        """A path in the results folder, as rules name it."""
        return os.path.normpath(Path(self._root, name))

    def reads(self, *rules: str) -> InputFunction:
        """A rule's inputs, which come from these rules or, if none is named, from any."""

        def inputs(wildcards: Any) -> list[str]:
            spec = self._spec(wildcards.key)
            undeclared = {Path(name).parent.name for name in spec["inputs"]} - set(rules)
            if rules and undeclared:
                raise LookupError(f"Add {undeclared} to what the rule {spec['rule']} reads.")
            # An input's key says all about it, so its date must not count.
            return [ancient(self.path(name)) for name in spec["inputs"]]

        return inputs

    def writes(self, rule: str, suffix: str = ".parquet") -> str:
        """The pattern of a rule's output."""
        return self.path(output_name(rule, "{key}", suffix))

    def stamp(self, rule: str) -> str:
        """An output that no earlier run has made, so that a publishing rule runs every time."""
        return self.path(output_name("published", f"{rule}-{self._run}", ""))

    def table(self, wildcards: Any) -> str:
        """The table of images that another workflow's rule makes."""
        return self.study.images

    def launcher(self, wildcards: Any, output: Any) -> str:
        """The start of every command.

        Snakemake does not track params that depend on `output`, so a moved Python reruns no job.
        """
        python = "python" if "conda" in self.snakemake.deployment else sys.executable
        return shlex.join([python, "-P", str(warm.LAUNCHER)])

    def threads(self, alone_above: float = float("inf")) -> Callable[[Any], int]:
        """A rule's threads. On more than `alone_above` images, its job takes all the cores."""
        return lambda wildcards: resources.threads(self._spec(wildcards.key), alone_above)

    def priority(self, wildcards: Any) -> int:
        """Jobs with the longest way ahead go first, so that no core idles at the end."""
        return self._spec(wildcards.key)["priority"]

    def group(self, name: str | None) -> Callable[[Any], str | None]:
        """A rule's group, or `part-N` for a job that is the Nth spread step on its way.

        What follows such a step gets a group of its own, as a group cannot wait for itself.
        """

        def by_key(wildcards: Any) -> str | None:
            spec = self._spec(wildcards.key)
            if spec["is_part"]:
                return f"part-{spec['parts']}"
            return f"{name}-{spec['parts']}" if name and spec["parts"] else name

        return by_key

    def needs(self, **sizes: float) -> dict[str, Callable[[Any, int, int], int]]:
        """A rule's `resources`, from the fields of `resources.Needs`."""
        own = resources.Needs(**sizes)

        def by_key(estimate: Callable[[Any, int, int], int]) -> Callable[[Any, int, int], int]:
            return lambda wildcards, threads, attempt: estimate(
                self._spec(wildcards.key), threads, attempt
            )

        estimates = {"mem_mb": own.memory_mb, "runtime": own.minutes, STEP_SECONDS: own.seconds}
        return {name: by_key(estimate) for name, estimate in estimates.items()}

    def target(self, rule: str, checkpoints: Any) -> InputFunction:
        """The input function of a publishing rule, which is what sets planning off."""

        def inputs(wildcards: Any) -> list[str]:
            if rule not in self._targets:
                with without_traceback():
                    names = [job.output.name for job in self._plan(rule, checkpoints).inputs]
                    dated = [self._dated_plan(rule, names)] if self.snakemake.executes else []
                self._targets[rule] = [*names, *dated]
                self.snakemake.forget_files()
            return list(map(self.path, self._targets[rule]))

        return inputs

    def _plan(self, rule: str, checkpoints: Any) -> Job:
        """The publishing job, once all that it needs is known to the rules."""
        plan = self._made = self._made or self._new_plan(checkpoints)
        if awaited := plan.awaited(rule):
            checkpoints.used_images.get(key=self._prepare(plan, awaited).key)
        target = plan.jobs.add("published", publication(plan, rule), key=f"{rule}-{self._run}")
        return self._prepare(plan, target)

    def _new_plan(self, checkpoints: Any) -> Plan:
        executes = self.snakemake.executes
        (lock.claim if executes else results.check_ours)(self.out)
        jobs = self._jobs(checkpoints)
        inventory = take_inventory(self.study, self._source(jobs, checkpoints), self.out, executes)
        results.check_same_images(self.out, inventory.name, inventory.images)
        if self.snakemake.schedules:
            for remark in inventory.remarks:
                say(remark)
            show_classes(len(inventory.entries), inventory.counts, inventory.task.has_keywords)
        return Plan(self.study, inventory, jobs, self._launch)

    def _prepare(self, plan: Plan, last: Output) -> Job:
        """Make a job known to the rules, with all that it needs."""
        while plan.remarks and self.snakemake.schedules:
            say(plan.remarks.pop(0))
        needed = [plan.jobs[own] for own in plan.jobs.with_ancestors([last])]
        pending = self._freeze(needed, resources.mean_file_mb(plan.inventory.examples))
        if pending > 1 and self.snakemake.executes:
            plan.write_listings()
        return plan.jobs[last]

    def _jobs(self, checkpoints: Any) -> Jobs:
        """Under conda, keys need the versions that the environment really has."""
        jobs = Jobs(self.out)
        if "conda" not in self.snakemake.deployment:
            return jobs
        self._freeze([job := jobs[add_libraries(jobs)]])
        checkpoints.libraries.get(key=job.key)
        return Jobs(self.out, read_json(job.output.path))

    def _source(self, jobs: Jobs, checkpoints: Any) -> Path:
        """The folder or table of images, once whatever makes it has run."""
        if self.study.images in NAMED_SETS:
            self._freeze([job := jobs[add_dataset(jobs, self.study.images)]])
            return Path(checkpoints.dataset.get(key=job.key).output[0])
        source = Path(self.study.images).expanduser()
        if not self.snakemake.is_main and not source.is_dir():
            checkpoints.image_table.get()
        return source

    def _dated_plan(self, rule: str, inputs: list[str]) -> str:
        """A file that is rewritten when the plan changes.

        Another workflow asks for our tables by name, not for the stamp. This tells Snakemake that
        they are out of date, even if every job's result is in the cache.
        """
        file, keys = self.out / f"cache/{rule}.txt", digest(inputs)
        if not file.exists() or file.read_text() != keys:
            file.write_text(keys)
        return f"cache/{file.name}"

    def _freeze(self, jobs: list[Job], file_mb: float = 0) -> int:
        """Make the jobs known to the rules, leave specs for those still to do, and count those."""
        snakemake, ahead = self.snakemake, jobs_ahead(jobs)
        pending = {job for job in jobs if not results.is_whole(job.output.path)}
        alike = Counter(job.output.rule for job in pending if snakemake.is_local)
        for job in jobs:
            self._specs[job.key] = {
                "rule": job.output.rule,
                "inputs": [earlier.output.name for earlier in job.inputs],
                "priority": ahead[job],
                "parts": job.parts,
                "is_part": job.step.is_part,
                **resources.workload(job, snakemake.cores, alike[job.output.rule], file_mb),
            }
        if not snakemake.executes:
            return len(pending)
        warm.use(snakemake.is_local and not snakemake.deployment)
        for job in pending:
            job.output.path.unlink(missing_ok=True)  # It may be there, but cut off.
            Path(self.log.format(key=job.key)).unlink(missing_ok=True)  # It may hold an old cause.
        encoder = Encoder(with_locations=True)
        for job in jobs:
            # A finished job runs again if one of its inputs has to.
            if snakemake.forces or job in pending or pending.intersection(job.inputs):
                pending.add(job)
                work = {"step": encoder(job.step)[0], "settings": job.step.settings}
                code = {"modules": job.modules, "code": job.code}
                write_json(self.out / spec_name(job.key), self._specs[job.key] | work | code)
        return len(pending)

    def _spec(self, key: str) -> dict[str, Any]:
        if key not in self._specs:
            self._specs[key] = read_json(self.out / spec_name(key))
        return self._specs[key]
