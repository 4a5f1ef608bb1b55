"""The report's step."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from pictolex.core.records import Table
from pictolex.core.task import Task
from pictolex.models.stored import Output
from pictolex.report.results import VariantResults, section_module
from pictolex.workflow.jobs import Step
from pictolex.workflow.sources import Listing

if TYPE_CHECKING:
    from pictolex.workflow.context import Context


@dataclass(frozen=True)
class Report(Step):
    """The page on the whole study, and its charts and tables: a row for each file."""

    task: Task
    variants: tuple[VariantResults, ...]
    images: Output
    scores: Output
    listing: Listing

    @property
    def modules(self) -> tuple[str, ...]:
        return (section_module(self.task),)

    def run(self, context: "Context") -> None:
        from pictolex.report.study import study_files

        summaries, files = self.scores.notes()["summary"], self.listing.open(context.root)
        images = self.images.load().columns
        texts = study_files(self.task, self.variants, summaries, images, files.load)
        context.write(Table({"name": list(texts), "text": list(texts.values())}))
