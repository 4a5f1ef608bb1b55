"""Giving results their readable names."""

import os
import shlex
import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from pictolex.core.errors import DamagedFile, visible
from pictolex.core.files import PARTIAL
from pictolex.core.task import Task
from pictolex.models.stored import Output
from pictolex.report.results import PAGE, VariantResults, stage_remarks
from pictolex.workflow.jobs import Step, spec_name
from pictolex.workflow.report_folder import remove_saved, save_files
from pictolex.workflow.results import our_links, remove_links, sign

if TYPE_CHECKING:
    from pictolex.workflow.context import Context

_PRIVATE = ("search_index", "word_examples", "novelty")
"""The tables that reveal training images, and that prediction can do without."""


@dataclass(frozen=True)
class Publish(Step):
    """Copy the tables and the report, link each run's files, and sum the study up on screen."""

    task: Task
    copies: dict[str, Output]
    links: dict[str, Output]
    variants: tuple[VariantResults, ...]
    signature: dict[str, Any]
    train_command: str
    suffix = ""

    def run(self, context: "Context") -> None:
        from pictolex.parquet import is_damaged
        from pictolex.report.summary import study_lines

        root = context.root
        report = self.copies[PAGE].load().columns
        texts = dict(zip(report["name"], report["text"], strict=True))
        with tempfile.TemporaryDirectory(PARTIAL, ".", root / "cache") as scratch:
            for name, output in self.copies.items():
                if name == PAGE:
                    Path(scratch, name).write_text(texts.pop(name), "utf-8")
                elif is_damaged(shutil.copyfile(output.path, Path(scratch, name))):
                    raise DamagedFile(output.path)
            # All the old go before any new one comes, so that a crash cannot leave a mixture.
            for name in self.copies:
                (root / name).unlink(missing_ok=True)
            remove_saved(root / "report")
            sign(root, self.signature)
            self._relink(root)
            remarks = save_files(root / "report", texts)
            for name in self.copies:
                Path(scratch, name).rename(root / name)
        images, scores = self.copies["images.parquet"], self.copies["scores.parquet"]
        lines = [*study_lines(self.task, self.variants, images, scores), *remarks]
        winner = shlex.quote(max(scores.notes()["summary"], key=lambda own: own["mean"])["method"])
        where = f"Results are in {root.resolve()}: open report.html."
        finish(
            context, [*lines, where, f"Train the best with: {self.train_command} --method {winner}"]
        )

    def _relink(self, root: Path) -> None:
        remove_links(root, our_links(root))
        for name, target in self.links.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            if not os.path.lexists(root / name):
                (root / name).symlink_to("../" * name.count("/") + target.name)


class SavedModel(NamedTuple):
    """What goes into one folder under `models/`."""

    folder: str
    settings: dict[str, Any]
    split: Output
    tables: dict[str, Output]


@dataclass(frozen=True)
class PublishModels(Step):
    """Make each model a folder that stands on its own."""

    task: Task
    models: tuple[SavedModel, ...]
    images: Output
    ancestors: tuple[Output, ...]
    """Named as inputs, so that Snakemake rebuilds any that were lost."""
    signature: dict[str, Any]
    suffix = ""

    def run(self, context: "Context") -> None:
        from pictolex.models.folder import save_model
        from pictolex.report.summary import image_lines

        sign(context.root, self.signature)
        lines = []
        for model in self.models:
            folder, split = context.root / "models" / model.folder, model.split.load(["split"])
            tables = {name: output.path for name, output in model.tables.items()}
            save_model(folder, tables, self.task, split.notes["classes"], model.settings)
            count = (split.columns["split"] == "train").sum()
            lines.append(f"Trained on {count:,} images: {folder.resolve()}")
            lines += stage_remarks([model.tables["training"]])
            if blank := model.tables["search_index"].notes()["tally"]["blank"]:
                lines.append(f"{blank:,} of them were blank: too small or plain to give features.")
        if private := [n for n in _PRIVATE if any(n in own.tables for own in self.models)]:
            files = ", ".join(f"{name}.parquet" for name in private)
            lines.append(f"If the images are private, delete these before you share it: {files}.")
        lines += image_lines(self.images, str(self.images.path.resolve()))
        finish(context, [*lines, "Label new images with: pictolex predict MODEL PATH..."])


def finish(context: "Context", lines: Iterable[str]) -> None:
    """End a publishing step with some lines on screen."""
    print(visible("\n".join(lines)), flush=True)
    (context.root / spec_name(context.output.name)).unlink()
    context.output.touch()
