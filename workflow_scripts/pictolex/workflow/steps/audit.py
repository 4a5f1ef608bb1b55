"""Ranking all the images by how likely their labels are to be wrong."""

import shutil
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from pictolex.core.files import replacing
from pictolex.core.records import Columns, Table
from pictolex.core.task import Task
from pictolex.models.fitting import FitClassifier, training_side
from pictolex.models.held_out import every_score
from pictolex.models.stored import Output
from pictolex.workflow.jobs import Step
from pictolex.workflow.results import check_replaceable, sign
from pictolex.workflow.sources import Listing
from pictolex.workflow.steps.publish import finish

if TYPE_CHECKING:
    from pictolex.workflow.context import Context

TABLE, PAGE = "suspects.parquet", "suspects.html"


@dataclass(frozen=True)
class Suspects(Step):
    """A row for every file, the likeliest mistake first."""

    task: Task
    images: Output
    split: Output
    listing: Listing
    step: FitClassifier

    @property
    def settings(self) -> dict[str, Any]:
        return self.step.stage.model_dump(mode="json")

    def run(self, context: "Context") -> None:
        files, step = self.listing.open(context.root), self.step
        training = step.equipped(training_side(self.split, self.task), files.load, context.progress)
        judged = self.task.audit(every_score(step.stage, training, step.reader.blocks), training)
        context.write(Table(_for_every_file(self.images.load().columns, training.images, judged)))


def _for_every_file(images: Columns, judged_images: np.ndarray, judged: Columns) -> Columns:
    """A copy gets the verdict on the image that stands for it, if their labels agree.

    Copies under different labels were not scored, but one of them is surely wrong, so they come
    first. Unreadable files come last.
    """
    place = {image: row for row, image in enumerate(judged_images)}
    usable = np.flatnonzero(images["status"] == "ok").tolist()

    def keys(row: int) -> list[tuple[str, str]]:
        names = (images[name][row] for name in ("sha256", "near_copy_of"))
        return [(name, images["label"][row]) for name in names if name]

    stands_for = {key: place.get(images["sha256"][row], -1) for row in usable for key in keys(row)}
    rows = [
        next((stands_for[key] for key in keys(row) if key in stands_for), -1)
        for row in range(len(images["path"]))
    ]
    columns = {name: images[name] for name in ("path", "label")}
    columns["suggested"] = np.append(judged["suggested"], "")[rows]
    columns["probability"] = probability = np.append(judged["probability"], np.nan)[rows]
    columns |= {name: images[name] for name in ("status", "reason", "sha256")}
    unscored = np.where(images["conflict"], -np.inf, np.inf)
    order = np.argsort(np.where(np.isnan(probability), unscored, probability), kind="stable")
    return {name: values[order] for name, values in columns.items()}


@dataclass(frozen=True)
class SuspectsPage(Step):
    """The likeliest mistakes, with their pictures."""

    method: str
    suspects: Output
    listing: Listing
    suffix = ".html"

    def run(self, context: "Context") -> None:
        from pictolex.report.audit import audit_page

        load = self.listing.open(context.root).load
        with context.writing() as temporary:
            temporary.write_text(
                audit_page(self.method, self.suspects.load().columns, load), "utf-8"
            )


@dataclass(frozen=True)
class PublishAudit(Step):
    """Copy the table and the page, and show the first rows on screen."""

    suspects: Output
    page: Output
    images: Output
    ancestors: tuple[Output, ...]
    """Named as inputs, so that Snakemake rebuilds any that were lost."""
    signature: dict[str, Any]
    suffix = ""

    def run(self, context: "Context") -> None:
        from pictolex.report.audit import audit_lines
        from pictolex.report.summary import image_lines

        lines = list(audit_lines(self.suspects.load().columns))
        check_replaceable(context.root / name for name in (TABLE, PAGE))
        sign(context.root, self.signature)
        for name, output in (TABLE, self.suspects), (PAGE, self.page):
            with replacing(context.root / name) as temporary:
                shutil.copyfile(output.path, temporary)
        where = f"All are in {context.root.resolve() / TABLE}. Open {PAGE} beside it to see them."
        finish(context, [*image_lines(self.images, TABLE), *lines, where])
