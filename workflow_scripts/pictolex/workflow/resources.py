"""What a job asks the scheduler for. Memory and time double on each retry.

Times are in seconds of one core, about twice what a recent processor takes. A long request waits
long in a queue, while a short one costs only the step that was under way.
"""

import math
import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from pictolex.workflow.jobs import Job

_MOST_THREADS, _WITHOUT_LIMIT = 16, 2
_DECODER_MB = 250  # One thread's worth of a very large photo.
_SECONDS_A_MEGABYTE = 0.03  # To read and decode an image file.
_STEP_SECONDS = 4  # To import the libraries.
_JOB_MINUTES = 10  # To compile kernels, and to wait for a slow file system.


def mean_file_mb(files: Iterable[str]) -> float:
    """The mean size of those of some files that can be found."""
    return fmean([Path(file).stat().st_size / 1e6 for file in filter(os.path.isfile, files)] or [0])


def workload(job: Job, cores: int | None, alike: int, file_mb: float) -> dict[str, Any]:
    """The part of a job's spec that its estimates need.

    `alike` jobs of its rule run beside it, and `file_mb` is the mean size of an image file.
    """
    if not cores or cores == sys.maxsize:  # A cluster run that names no cores.
        cores = _WITHOUT_LIMIT
    # Decoding spreads well over threads, so such a job takes all the cores unless it is a shard.
    rivals = 1 if job.step.decodes and not job.is_shard else max(alike, 1)
    work = {"images": job.images, "decodes": job.step.decodes, "file_mb": file_mb}
    return work | {"blocks": job.step.blocks, "cores": cores, "rivals": rivals}


def threads(spec: Mapping[str, Any], alone_above: float) -> int:
    """A job's share of the cores."""
    rivals = 1 if spec["images"] > alone_above else spec["rivals"]
    return max(1, min(spec["cores"] // rivals, _MOST_THREADS))


def minutes(seconds: float, attempt: int) -> int:
    """The time to ask for a cluster's job, whose steps together take so many seconds."""
    return math.ceil(_JOB_MINUTES + seconds / 60) * 2 ** (attempt - 1)


class Needs(NamedTuple):
    """How the memory and time of a rule's jobs grow with their images."""

    mb: float = 1500
    mb_an_image: float = 0.005
    most_mb: float = 16_000
    seconds_an_image: float = 0.0005
    """To pass over one stored record, or for a classifier, one of its blocks."""
    pixel_seconds: float = 0.015
    """To describe one image, if the step works from pixels."""
    fitting_seconds: float = 0
    """To learn from one image."""
    most_images: float = math.inf
    """The last two stop growing here, as the step draws a sample or changes its solver."""

    def memory_mb(self, spec: Mapping[str, Any], threads: int, attempt: int) -> int:
        """The memory to ask for."""
        held = min(self.mb + self.mb_an_image * spec["images"], self.most_mb)
        return round(held + _DECODER_MB * threads * spec["decodes"]) * 2 ** (attempt - 1)

    def seconds(self, spec: Mapping[str, Any], threads: int, attempt: int) -> int:
        """The step's own time, which is the same in every attempt."""
        pixels = self.pixel_seconds + _SECONDS_A_MEGABYTE * spec["file_mb"]
        each = self.fitting_seconds + pixels * spec["decodes"]
        passing = self.seconds_an_image * spec["blocks"] * spec["images"]
        work = passing + each * min(spec["images"], self.most_images)
        return math.ceil(_STEP_SECONDS + work / threads)

    def minutes(self, spec: Mapping[str, Any], threads: int, attempt: int) -> int:
        """The time to ask for, if the step is a job by itself."""
        return minutes(self.seconds(spec, threads, attempt), attempt)
