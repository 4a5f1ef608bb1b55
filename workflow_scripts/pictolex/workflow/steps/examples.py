"""The step that gives a model example patches of its words."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from pictolex.core.task import Task
from pictolex.models.chain import Chain
from pictolex.models.fitting import training_side
from pictolex.models.stored import Output
from pictolex.report.results import mean_pixels
from pictolex.workflow.jobs import Step
from pictolex.workflow.sources import Listing

if TYPE_CHECKING:
    from pictolex.workflow.context import Context


@dataclass(frozen=True)
class WordExamples(Step):
    """Patches of a sample of the training images, for `pictolex words`."""

    task: Task
    split: Output
    images: Output
    listing: Listing
    chains: dict[str, Chain]
    """The branches that have words."""
    decodes = True

    def run(self, context: "Context") -> None:
        from pictolex.report.word_examples import word_examples

        training, files = training_side(self.split, self.task), self.listing.open(context.root)
        pixels = mean_pixels(self.images.load(["status", "width", "height"]).columns)
        context.write(word_examples(self.chains, training, files.load, pixels))
