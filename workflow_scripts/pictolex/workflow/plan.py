"""From a study to its jobs. Methods, repeats and sweep points share equal jobs by their keys."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from pictolex.core.errors import MissingWeights
from pictolex.core.provenance import digest
from pictolex.core.records import Span
from pictolex.data.levels import PixelRange
from pictolex.data.shared_range import spell_range
from pictolex.models.chain import Encodings, table_name
from pictolex.models.fitting import Fit, fit_method
from pictolex.models.locator import LOCATOR, patch_reader
from pictolex.models.stored import Output
from pictolex.report.results import RunResults, VariantResults, with_words
from pictolex.workflow import results
from pictolex.workflow.coverage import Coverage
from pictolex.workflow.executor import JobMaker
from pictolex.workflow.inventory import Inventory
from pictolex.workflow.jobs import Jobs, Step
from pictolex.workflow.launching import Launch
from pictolex.workflow.steps.images import Catalogue, Examine
from pictolex.workflow.steps.keywords import DivideImages, LearnLocator
from pictolex.workflow.steps.publish import Publish
from pictolex.workflow.steps.report import Report
from pictolex.workflow.steps.scores import AllPredictions, AllSplits, Scores
from pictolex.workflow.steps.setup import ListLibraries, MakeDataset, conda_environment
from pictolex.workflow.steps.splits import DrawSplit, ListUsed, UseAll
from pictolex.workflow.steps.stages import Predict
from pictolex.workflow.study import Study, Variant


def add_libraries(jobs: Jobs) -> Output:
    """The job that lists the versions in the conda environment."""
    return jobs.add("libraries", ListLibraries(), key=digest(conda_environment().read_text()))


def add_dataset(jobs: Jobs, name: str) -> Output:
    """The job that makes a named set of images."""
    return jobs.add("dataset", MakeDataset(name))


@dataclass(frozen=True)
class Run:
    """One variant on one split."""

    variant: Variant
    repeat: int
    split: Output
    fit: Any
    """A `Fit` whose tables are all outputs of jobs."""
    last: Output
    """The prediction."""

    @property
    def results(self) -> RunResults:
        """What the result tables and the report need to know of it."""
        name, point, training = (
            self.variant.name,
            self.variant.point,
            self.fit.classifier["training"],
        )
        return RunResults(name, point, self.repeat, self.split, training, self.last)


class Plan:
    """A study's jobs, made as they are asked for."""

    def __init__(
        self, study: Study, inventory: Inventory, jobs: Jobs, launch: Launch | None = None
    ) -> None:
        self.launch = launch or Launch()
        self.remarks: list[str] = []
        """What planning has to tell the user."""
        self.study, self.inventory, self.jobs, self.task = study, inventory, jobs, inventory.task
        examined = {
            low: jobs.add("examine", Examine(shard), len(shard.images), is_shard=True)
            for low, shard in inventory.shards.items()
        }
        self.listings = [partial(inventory.write_listing, examined)]
        """For each listing that is still to be written, what writes it."""
        self.images = self.add(
            "images",
            Catalogue(
                tuple(examined.values()),
                inventory.identity,
                inventory.listing,
                study.near_copies,
                self.task.has_keywords,
            ),
        )

    def add(self, rule: str, step: Step, runs: int = 1) -> Output:
        """A job that works on all the images, once for each of some runs."""
        return self.jobs.add(rule, step, len(self.inventory.images) * runs)

    def write_listings(self) -> None:
        """Tell the jobs where their files are, unless that is done."""
        while self.listings:
            self.listings.pop()()

    def awaited(self, rule: str) -> Output | None:
        """A job that must have run before a publishing rule can be planned."""
        if rule != "publish" or not self.used or results.is_whole(self.used.path):
            return None
        return self.used if self._runnable else None  # Which finds mistakes before the wait.

    @cached_property
    def used(self) -> Output | None:
        """The job that lists the images of the splits that leave some out, if there are any."""
        splits = self._partial_splits
        return self.add("used_images", ListUsed(splits)) if splits else None

    @cached_property
    def _partial_splits(self) -> tuple[Output, ...]:
        is_ready_made = "test" in self.inventory.sides
        splits = (
            self.split(own, repeat)
            for own in self.compared
            if own.split.test or (is_ready_made and own.split.train)
            for repeat in range(own.split.runs)
        )
        return tuple(dict.fromkeys(splits))

    @cached_property
    def _coverage(self) -> Coverage:
        return Coverage(self.inventory, self._partial_splits, self.used)

    def comparison(self, signature: dict[str, Any]) -> Publish:
        """The last step of the target `all`."""
        links = {name: output for run in self.runs for name, output in self._links(run).items()}
        command = self.launch.command
        return Publish(self.task, self.results, links, self._variants, signature, command)

    @cached_property
    def runs(self) -> list[Run]:
        """Every variant on every one of its splits."""
        return [self._tested(own, n) for own in self._runnable for n in range(own.split.runs)]

    @cached_property
    def _runnable(self) -> list[Variant]:
        for split in dict.fromkeys(variant.split for variant in self.compared):
            self.task.check_split(self.inventory.labels, self.inventory.sides, split)
        return self.completed(self.compared, optional=not self.study.methods)

    @cached_property
    def results(self) -> dict[str, Output]:
        """The result tables and the report, by their published names."""
        variants = {run.variant.folder: run.variant for run in self.runs}
        methods = {
            "methods": {name: v.method.model_dump(mode="json") for name, v in variants.items()}
        }
        distinct = dict.fromkeys(variant.split for variant in variants.values())
        splits = {"splits": [split.model_dump() for split in distinct]}
        runs, count = tuple(run.results for run in self.runs), len(self.runs)
        scores = self.add("scores", Scores(self.task, runs, methods | splits), count)
        report = Report(self.task, self._variants, self.images, scores, self.inventory.listing)
        return {
            "images.parquet": self.images,
            "splits.parquet": self.add("all_splits", AllSplits.of(runs, splits), count),
            "predictions.parquet": self.add(
                "all_predictions", AllPredictions(runs, methods), count
            ),
            "scores.parquet": scores,
            "report.html": self.add("report", report, count),
        }

    @cached_property
    def compared(self) -> list[Variant]:
        """What `run` compares, as the study gives it."""
        return self.study.compared(self.task)

    @cached_property
    def _variants(self) -> tuple[VariantResults, ...]:
        by_variant, divided = defaultdict(list), {}
        for run in self.runs:
            by_variant[run.variant.folder].append(run)
            if self.task.has_keywords and run.variant.name not in divided:
                divided[run.variant.name] = self._divided(run)
        return tuple(
            VariantResults(
                {"split": variant.split.model_dump(), **variant.method.model_dump(mode="json")},
                tuple(run.results for run in runs),
                self.jobs.with_ancestors(run.last for run in runs),
                runs[0].fit.chains[""],
                divided.get(variant.name),
            )
            for runs in by_variant.values()
            for variant in [runs[0].variant]
        )

    def _divided(self, run: Run) -> Output | None:
        """Without words, a map takes dozens of passes, so the report shows none."""
        if not with_words(run.fit.chains):
            return None
        method, listing = run.variant.method, self.inventory.listing
        tables: Any = method.model_tables_of(run.fit) | self.locator(run.fit, run.split)
        return self.add("divided", DivideImages(self.task, method, run.split, listing, tables))

    def locator(self, fit: Fit, split: Output) -> dict[str, Output]:
        """The table that places keywords, by its name, if the fit can have one."""
        if not (patches := patch_reader(self.task, fit.chains[""])):
            return {}
        step = LearnLocator(self.task, split, self.inventory.listing, patches)
        return {LOCATOR: self.add(LOCATOR, step)}

    def _tested(self, variant: Variant, repeat: int) -> Run:
        split = self.split(variant, repeat)
        fit: Any = self.fit(variant, split)

        def predict(encodings: Encodings, span: Span) -> Step:
            return Predict(
                self.task,
                split,
                self.inventory.listing,
                encodings,
                variant.method.classifier,
                fit.classifier,
                self.study.training_accuracy,
                self.inventory.masks,
                span,
            )

        last = self.maker(split).table("prediction", Encodings.of(fit.chains), predict)
        return Run(variant, repeat, split, fit, last)

    def split(self, variant: Variant, repeat: int) -> Output:
        """The job that draws one of a variant's splits."""
        settings = variant.split.model_dump(exclude={"repeats"}) | {"repeat": repeat}
        return self.add("split", DrawSplit(self.task, self.images, settings))

    def fit(self, variant: Variant, split: Output) -> Fit:
        """The jobs that fit a variant on a split."""
        return fit_method(variant.method.chains(), variant.method.classifier, self.maker(split))

    def maker(self, split: Output) -> JobMaker:
        """What makes the jobs of a split."""
        step = self.jobs[split].step
        with_test_side = step.with_test_side if isinstance(step, UseAll) else True
        return JobMaker(self.jobs, self.inventory, self._coverage, self.base, split, with_test_side)

    def completed(self, variants: Sequence[Variant], optional: bool = False) -> list[Variant]:
        """With their files' digests. `optional` ones are left out if their network is missing."""
        # The study's own methods count even in `train --method`, so that it reuses their features.
        every = (*self.compared, *variants)
        extractors = list({own for variant in every for own in variant.method.extractors})
        completed = []
        for variant in variants:
            variant.method.check_task(self.task)
            try:
                method = variant.method.completed(extractors, self.base, lambda: self._pixel_range)
                completed.append(replace(variant, method=method))
            except MissingWeights as error:
                if not optional:
                    raise
                self.remarks.append(f"Going on without {variant.name}. {error}")
        return completed

    @property
    def base(self) -> Path:
        """The folder that paths in settings are relative to."""
        return Path(self.launch.folder).absolute()

    @cached_property
    def _pixel_range(self) -> PixelRange | None:
        if found := self.inventory.pixel_range:
            self.remarks.append(f"Images of over 8 bits share the range {spell_range(found)}.")
        return found

    def _links(self, run: Run) -> dict[str, Output]:
        """A run's files by their readable paths. Shards become the parts of a folder."""
        named = {own.rule: [own] for own in (run.split, *run.fit.classifier.values(), run.last)}
        for branch, chain in run.fit.chains.items():
            named |= {table_name(rule, branch): [own] for rule, own in chain.tables.items()}
            named |= {table_name(rule, branch): own.parts for rule, own in chain.stores.items()}
        folder = f"methods/{run.variant.folder}/repeat-{run.repeat}"
        return {
            f"{folder}/{name}.parquet"
            + f"/part-{number:05}.parquet" * self.jobs[part].is_shard: part
            for name, parts in named.items()
            for number, part in enumerate(parts)
        }
