"""Labelling a study's new images, in shards."""

import shutil
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pictolex.core.files import replacing
from pictolex.core.task import Task
from pictolex.data.limits import UnreadableImage
from pictolex.features.extractor import Picture
from pictolex.models.method import Method
from pictolex.models.stored import Output, loaded
from pictolex.workflow.jobs import Step
from pictolex.workflow.results import check_replaceable, sign
from pictolex.workflow.sources import Listing, Shard
from pictolex.workflow.steps.publish import finish

if TYPE_CHECKING:
    from pictolex.workflow.context import Context


@dataclass(frozen=True)
class Label(Step):
    """A model's answers for one shard, with `sha256` in place of `path`."""

    task: Task
    method: Method
    split: Output
    tables: dict[str, Output]
    shard: Shard
    decodes = True

    @property
    def settings(self) -> dict[str, Any]:
        return self.method.model_dump(mode="json")

    def run(self, context: "Context") -> None:
        import pyarrow as pa

        from pictolex.compute.threads import current_threads
        from pictolex.models.answer_table import AnswerTable
        from pictolex.models.model import Answer, Model

        model = Model(self.method, self.task, self.split.notes()["classes"], loaded(self.tables))
        table, files = AnswerTable(model), self.shard.listing.open(context.root)

        rows, images, opened = {}, self.shard.images, deque[str]()

        def pictures() -> Iterator[Picture]:
            for image in context.progress(images, len(images)):
                try:
                    picture = files.load(image)
                except UnreadableImage as error:
                    rows[image] = table.row(image, Answer(image, "unreadable", str(error), {}))
                else:
                    opened.append(image)
                    yield picture

        for answer in model.answers(pictures(), current_threads(), model.has_novelty):
            image = opened.popleft()
            rows[image] = table.row(image, answer)
        part = pa.Table.from_pylist([rows[image] for image in images], table.schema)
        context.write_parts([part.rename_columns({"path": "sha256"})])


@dataclass(frozen=True)
class JoinLabels(Step):
    """A row for each file, in the order of `pictolex predict`."""

    parts: tuple[Output, ...]
    identity: str
    """A digest of the files' contents and names."""
    listing: Listing
    recorded: dict[str, Any]

    @property
    def settings(self) -> dict[str, Any]:
        return self.recorded

    def run(self, context: "Context") -> None:
        import pyarrow as pa
        import pyarrow.compute as pc

        from pictolex import parquet

        entries, hashes = self.listing.open(context.root).rows()
        table = pa.concat_tables(parquet.read_parts(part.path for part in self.parts))
        table = table.take(pc.index_in(pa.array(hashes), table["sha256"].combine_chunks()))
        table = table.set_column(0, "path", pa.array([entry.path for entry in entries]))
        tally = Counter(table["status"].to_pylist())
        context.write_parts([table], lambda: {"tally": tally})


@dataclass(frozen=True)
class PublishLabels(Step):
    """Copy each method's table to its name in the results folder."""

    tables: dict[str, Output]
    ancestors: tuple[Output, ...]
    """Named as inputs, so that Snakemake rebuilds any that were lost."""
    signature: dict[str, Any]
    suffix = ""

    def run(self, context: "Context") -> None:
        check_replaceable(context.root / name for name in self.tables)
        sign(context.root, self.signature)
        lines = []
        for name, output in self.tables.items():
            with replacing(context.root / name) as temporary:
                shutil.copyfile(output.path, temporary)
            tally = output.notes()["tally"]
            lines.append(f"Labelled {sum(tally.values()):,} files: {context.root.resolve() / name}")
            lines += [f"{n:,} of them were {own}." for own, n in tally.items() if own != "ok"]
        finish(context, lines)
