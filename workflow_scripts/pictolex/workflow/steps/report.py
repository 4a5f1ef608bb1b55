"""The report's step."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from pictolex.core.task import Task
from pictolex.models.stored import Output
from pictolex.report.results import VariantResults
from pictolex.workflow.jobs import Step
from pictolex.workflow.sources import Listing

if TYPE_CHECKING:
    from pictolex.workflow.context import Context


@dataclass(frozen=True)
class Report(Step):
    """One page on the whole study."""

    task: Task
    variants: tuple[VariantResults, ...]
    images: Output
    scores: Output
    listing: Listing
    suffix = ".html"

    def run(self, context: "Context") -> None:
        from pictolex.report.study import study_page

        summaries, files = self.scores.notes()["summary"], self.listing.open(context.root)
        page = study_page(
            self.task, self.variants, summaries, self.images.load().columns, files.load
        )
        with context.writing() as temporary:
            temporary.write_text(page, "utf-8")
