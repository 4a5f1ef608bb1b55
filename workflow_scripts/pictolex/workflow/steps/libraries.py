"""Listing the libraries that jobs compute with, when the planner has other ones."""

from pictolex.core.files import write_json
from pictolex.core.provenance import LIBRARIES, library_version
from pictolex.workflow.context import Job


def libraries(job: Job) -> None:
    """Each library's version."""
    write_json(job.output, {name: library_version(name) for name in LIBRARIES})
