"""Making a named set of images."""

import shutil
import tempfile
from pathlib import Path

from pictolex.core.files import PARTIAL
from pictolex.workflow.context import Job


def dataset(job: Job) -> None:
    """Draw the demo or fetch Caltech-101. The folder appears whole or not at all."""
    job.output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(PARTIAL, ".", job.output.parent) as scratch:
        folder = Path(scratch, "images")
        if job.settings["name"] == "demo":
            from pictolex.data.demo import draw_demo

            draw_demo(folder)
        else:
            from pictolex.data.download import fetch_caltech101

            fetch_caltech101(folder)
        job.check_code()
        shutil.rmtree(job.output, ignore_errors=True)
        folder.rename(job.output)
