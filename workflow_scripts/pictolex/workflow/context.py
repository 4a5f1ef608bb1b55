"""What a task is given: its step's spec, the results folder, and a way to write its result."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from pictolex import parquet
from pictolex.core.errors import InputError
from pictolex.core.files import read_json, replacing
from pictolex.data.hashes import read_verified
from pictolex.workflow.jobs import libraries_step
from pictolex.core.provenance import code_digest, edited_files
from pictolex.core.stage import Table

Item = TypeVar("Item")
_PROGRESS_SECONDS = 10


class Job:
    """One step being run."""

    def __init__(self, root: Path, output: Path, spec: dict[str, Any]) -> None:
        self.root, self.output, self.rule = root, output, spec["rule"]
        self.settings, self.details, self.inputs = spec["settings"], spec["details"], spec["inputs"]
        self._origin = {"rule": self.rule, "settings": self.settings, "inputs": self.inputs}
        self._start, self._spec = time.perf_counter(), spec

    def check_code(self) -> None:
        """Stop unless this process runs the code and libraries that the step's key was made of."""
        modules = self._spec["modules"]
        if not modules:
            return
        # In this order, so that the digest is of files that are then seen to be untouched.
        if self._spec["code"] != code_digest(modules) or edited_files(modules):
            # An upgraded conda environment must be listed again.
            (self.root / libraries_step().output).unlink(missing_ok=True)
            raise InputError(
                "The code or libraries of a job are not those that the run began with, so its "
                "result was not kept. Run the same command again. All nodes need one installation."
            )

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """A temporary file, which becomes the result if the code that made it is the key's."""
        with replacing(self.output) as temporary:
            yield temporary
            self.check_code()

    def read(self, path: str, columns: list[str] | None = None) -> Table:
        """An earlier step's table."""
        return parquet.read_table(self.root / path, columns)

    def notes(self, path: str) -> dict[str, Any]:
        """An earlier step's notes."""
        return parquet.read_notes(self.root / path)

    def write(self, table: Table) -> None:
        """Store the result."""
        self.write_parts([table.columns], lambda: table.notes)

    def write_parts(
        self, parts: Iterable[Mapping[str, Any]], notes: Callable[[], Mapping[str, Any]] = dict
    ) -> None:
        """Store the result as it comes, with what made it and how long that took."""

        def timed_notes() -> dict[str, Any]:
            return {**notes(), "seconds": time.perf_counter() - self._start}

        with self.writing() as temporary:
            parquet.write_parts(temporary, parts, timed_notes, self._origin)

    @cached_property
    def listing(self) -> dict[str, Any]:
        """The study's `entries` and their `hashes`."""
        return read_json(self.root / self.details["listing"])

    @cached_property
    def _files(self) -> dict[str, str]:
        if "files" in self.details:
            return self.details["files"]
        return dict(
            zip(self.listing["hashes"], (e[1] for e in self.listing["entries"]), strict=True)
        )

    def image(self, digest: str) -> bytes:
        """An image file's bytes."""
        return read_verified(self._files[digest], digest)

    def progress(self, items: Iterable[Item], total: int) -> Iterator[Item]:
        """The items, with a line on screen now and then if they take long."""
        due = time.monotonic() + _PROGRESS_SECONDS
        for done, item in enumerate(items):
            if time.monotonic() > due:
                due = time.monotonic() + _PROGRESS_SECONDS
                clear_line = "\r\x1b[K" if sys.stderr.isatty() else ""
                print(f"{clear_line}  {self.rule}: {done:,} of {total:,} images", file=sys.stderr)
            yield item
