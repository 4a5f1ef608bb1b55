"""From a study to its steps. Methods, repeats and sweep points share equal steps by their keys."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

from pictolex.images.levels import PixelRange
from pictolex.images.split import check_counts
from pictolex.pipeline.inventory import Inventory
from pictolex.pipeline.runs import Run, RunPlanner
from pictolex.pipeline.steps import Step, Steps, with_ancestors
from pictolex.study import Study, Variant


class Plan:
    """A study's steps, made as they are asked for."""

    def __init__(self, study: Study, inventory: Inventory, steps: Steps) -> None:
        self.study, self.inventory, self._add = study, inventory, steps.add
        self._planner = RunPlanner(inventory, steps, study.near_copies)
        self.images = self._planner.images
        self.pixel_range: PixelRange | None = None
        """The range of the deep images, once a method has needed it."""

    @cached_property
    def runs(self) -> list[Run]:
        """Every variant on every one of its splits."""
        _, _, labels, sides, _ = zip(*self.inventory.entries, strict=True)
        for split in dict.fromkeys(variant.split for variant in self.study.variants):
            check_counts(labels, sides, train=split.train, folds=split.folds)
        return [
            self._planner.tested(self._ranged(variant), repeat, self.study.training_accuracy)
            for variant in self.study.variants
            for repeat in range(variant.split.runs)
        ]

    def models(self, only: str | None) -> list[Run]:
        """The methods that `train` fits, each on all the training images."""
        return [self._planner.trained(self._ranged(own)) for own in self.study.trained(only)]

    def _ranged(self, variant: Variant) -> Variant:
        def measure() -> PixelRange | None:
            self.pixel_range = self.inventory.pixel_range
            return self.pixel_range

        return replace(variant, method=variant.method.with_pixel_range(measure))

    @cached_property
    def results(self) -> dict[str, Step]:
        """The result tables and the report, by their published names."""
        variants = list(map(self._ranged, self.study.variants))
        methods = {"methods": {v.folder: v.method.model_dump(mode="json") for v in variants}}
        splits = {"splits": [own.model_dump() for own in dict.fromkeys(v.split for v in variants)]}
        runs, predictions = [run.summary() for run in self.runs], [run.last for run in self.runs]
        draws = list({str(draw): draw for draw in map(Run.draw, self.runs)}.values())
        drawn = (run.split for run in self.runs)
        scores = self._gathered("scores", methods | splits, predictions, runs)
        return {
            "images.parquet": self.images,
            "splits.parquet": self._gathered("all_splits", splits, drawn, draws),
            "predictions.parquet": self._gathered("all_predictions", methods, predictions, runs),
            "scores.parquet": scores,
            "report.html": self._report(scores),
        }

    def _gathered(
        self, rule: str, settings: dict[str, Any], inputs: Iterable[Step], runs: list[Any]
    ) -> Step:
        size: dict[str, Any] = {"details": {"runs": runs}, "images": self.images.images * len(runs)}
        return self._add(rule, f"scores:{rule}", settings, inputs, runs, **size)

    def _report(self, scores: Step) -> Step:
        by_variant = defaultdict(list)
        for run in self.runs:
            by_variant[run.variant.folder].append(run)
        details = {
            "variants": [_for_report(runs) for runs in by_variant.values()],
            "images": self.images.output,
            "scores": scores.output,
            "listing": self.inventory.listing,
        }
        inputs = with_ancestors([scores])
        return self._add(
            "report", "report:report", {}, inputs, details=details, images=scores.images
        )


def _for_report(runs: list[Run]) -> dict[str, Any]:
    """What the report may read about one variant."""
    variant, chain = runs[0].variant, runs[0].chains[""]
    # It shows patches of the first repeat's words, so it needs any column of that chain.
    columns = (name for link in chain.links for name in link.wiring.gives)
    sources = chain.sources(len(chain.links), columns, chain.links[-1].wiring.tables)
    return {
        "settings": {"split": variant.split.model_dump(), **variant.method.model_dump(mode="json")},
        "runs": [run.summary() | {"training": run.classifier["training"].output} for run in runs],
        "steps": [step.output for step in with_ancestors(run.last for run in runs)],
        "chain": sources.details,
    }
