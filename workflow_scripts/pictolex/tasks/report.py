"""The report."""

from pictolex.tasks.job import Job


def report(job: Job) -> None:
    job.output.write_text("<html></html>")
