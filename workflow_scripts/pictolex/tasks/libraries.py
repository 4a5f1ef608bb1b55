"""Listing the libraries that jobs compute with, when the planner has other ones."""

from pictolex.files import write_json
from pictolex.provenance import LIBRARIES, library_version
from pictolex.tasks.job import Job


def libraries(job: Job) -> None:
    """Each library's version."""
    write_json(job.output, {name: library_version(name) for name in LIBRARIES})
