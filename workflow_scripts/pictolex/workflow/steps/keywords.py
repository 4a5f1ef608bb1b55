"""The steps that only images with keywords have."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from pictolex.core.task import Task
from pictolex.models.chain import Reader
from pictolex.models.fitting import training_side
from pictolex.models.locator import fit_locator
from pictolex.models.method import Method
from pictolex.models.stored import Output, loaded
from pictolex.report.results import on_side
from pictolex.workflow.jobs import Step
from pictolex.workflow.sources import Listing

if TYPE_CHECKING:
    from pictolex.workflow.context import Context


@dataclass(frozen=True)
class LearnLocator(Step):
    """Which of a network's patches show each keyword."""

    task: Task
    split: Output
    listing: Listing
    patches: Reader

    def run(self, context: "Context") -> None:
        read = self.patches.open(self.listing.open(context.root).load)
        context.write(fit_locator(replace(training_side(self.split, self.task), read=read)))


@dataclass(frozen=True)
class DivideImages(Step):
    """For the report: pictures of some test images, each divided among its keywords."""

    task: Task
    method: Method
    split: Output
    listing: Listing
    tables: dict[str, Output]
    decodes = True

    def run(self, context: "Context") -> None:
        from pictolex.models.model import Model
        from pictolex.report.division import division_table

        split, load = self.split.load(), self.listing.open(context.root).load
        model = Model(self.method, self.task, split.notes["classes"], loaded(self.tables))
        context.write(division_table(model, on_side(split, "test"), load))
