"""The planner's side of the fitting loop: it makes jobs of steps, and runs none."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from pictolex.core.records import Span
from pictolex.core.stage import Asset, Whereabouts
from pictolex.models.chain import Encodings
from pictolex.models.fitting import FitClassifier, FitStage, StoreColumns
from pictolex.models.stored import Output, Shards
from pictolex.workflow.coverage import Coverage
from pictolex.workflow.inventory import Inventory
from pictolex.workflow.jobs import Jobs, Step
from pictolex.workflow.sharding import narrowed, narrowed_encodings, spans_for
from pictolex.workflow.sources import Shard
from pictolex.workflow.steps.stages import Apply, Extract, Join, Learn, LoadAsset


@dataclass(frozen=True)
class JobMaker:
    """Makes the jobs of one split. `base` is the folder that paths in settings are relative to."""

    jobs: Jobs
    inventory: Inventory
    coverage: Coverage
    base: Path
    split: Output
    with_test_side: bool

    def load(self, asset: Asset) -> Output:
        """The job that loads an asset."""
        source = Path(self.inventory.name)
        folder = source.parent if source.is_file() else source
        where = Whereabouts(str(self.base), str(folder), self.inventory.examples)
        identity = self.inventory.identity if asset.depends_on_images else ""
        return self.jobs.add(asset.rule, LoadAsset(asset, identity, where))

    def fit(self, step: FitStage | FitClassifier) -> Output:
        """The job that learns a table."""
        learn = Learn(self.inventory.task, self.split, self.inventory.listing, step)
        return self.jobs.add(step.rule, learn, self.coverage.size(self.split))

    def store(self, step: StoreColumns, is_fitted: bool) -> Shards:
        """The jobs that compute a stage's columns."""

        def extract(shard: Shard) -> Output:
            return self.jobs.add(step.rule, Extract(shard, step), len(shard.images), is_shard=True)

        def apply(span: Span) -> Step:
            own = replace(step, reader=narrowed(step.reader, span))
            return Apply(split, self.inventory.listing, own, span)

        if not (is_fitted or step.reader.stored):
            return self.coverage.features(self.split, self.with_test_side, extract)
        # Splits that have the same features also share what follows from those alone.
        split = self.split if is_fitted or self.coverage.is_partial(self.split) else None
        return Shards((self._spread(step.rule, apply, step.reader.needs_image),))

    def table(
        self, rule: str, encodings: Encodings, step: Callable[[Encodings, Span], Step]
    ) -> Output:
        """One table with a row for each image, from a step that reads the images' encodings."""

        def part(span: Span) -> Step:
            return step(narrowed_encodings(encodings, span), span)

        first, *rest = self._spread(rule, part, encodings.needs_image).values()
        if not rest:
            return first
        join = Join((first, *rest), self.jobs[first].step.settings)
        return self.jobs.add(rule, join, self.coverage.size(self.split))

    def _spread(self, rule: str, step: Callable[[Span], Step], decodes: bool) -> dict[str, Output]:
        spans = spans_for(images := self.coverage.size(self.split), decodes)
        return {span.low: self.jobs.add(rule, step(span), images // len(spans)) for span in spans}
