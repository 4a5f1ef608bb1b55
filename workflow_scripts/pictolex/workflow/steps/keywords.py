"""The steps that only images with keywords have."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from pictolex.core.task import Task
from pictolex.models.chain import Reader
from pictolex.models.fitting import training_side
from pictolex.models.locator import fit_locator
from pictolex.models.stored import Output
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
