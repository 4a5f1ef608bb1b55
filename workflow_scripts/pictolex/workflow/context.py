"""What a running step is given: the results folder, and the means to write its result."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from pictolex import parquet
from pictolex.core.errors import ChangedCode
from pictolex.core.files import replacing
from pictolex.core.provenance import code_digest, edited_files
from pictolex.core.records import Table
from pictolex.workflow.screen import say

Item = TypeVar("Item")
_PROGRESS_SECONDS = 10


class Context:
    """One job, as it runs."""

    def __init__(self, output: Path, spec: Mapping[str, Any]) -> None:
        self.root, self.output, self._spec = output.parents[2], output, spec
        self._start = time.perf_counter()

    def check_code(self) -> None:
        """Stop unless this process runs the code and libraries that the key was made of."""
        modules = self._spec["modules"]
        # Digest first: the check that follows then covers the files as the digest read them.
        if self._spec["code"] != code_digest(modules) or edited_files(modules):
            raise ChangedCode(
                "The code or libraries of a job are not those that the run began with, so its "
                "result was not kept. Run the same command again. All nodes need one installation."
            )

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """A temporary file, which becomes the result if the code that made it is the key's."""
        with replacing(self.output) as temporary:
            yield temporary
            self.check_code()

    def write(self, table: Table) -> None:
        """Store the result."""
        self.write_parts([table.columns], lambda: table.notes)

    def write_parts(
        self, parts: Iterable[Mapping[str, Any]], notes: Callable[[], Mapping[str, Any]] = dict
    ) -> None:
        """Store the result as it comes, with what made it and how long that took."""

        def timed_notes() -> dict[str, Any]:
            return {**notes(), "seconds": time.perf_counter() - self._start}

        origin = {name: self._spec[name] for name in ("rule", "settings", "inputs")}
        with self.writing() as temporary:
            parquet.write_parts(temporary, parts, timed_notes, origin)

    def progress(self, items: Iterable[Item], total: int) -> Iterator[Item]:
        """The items, with a line on screen now and then if they take long."""
        due = time.monotonic() + _PROGRESS_SECONDS
        for done, item in enumerate(items):
            if time.monotonic() > due:
                due = time.monotonic() + _PROGRESS_SECONDS
                say(f"  {self._spec['rule']}: {done:,} of {total:,} images")
            yield item
