"""What a job asks the scheduler for. Estimates are generous, and double on each retry."""

import math
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

from pictolex.workflow.jobs import Job

_MOST_THREADS, _WITHOUT_LIMIT = 16, 2
_DECODER_MB = 250  # One thread's worth of a very large photo.
_DECODING_SECONDS = 1


def workload(job: Job, cores: int | None, alike: int) -> dict[str, Any]:
    """The part of a job's spec that its estimates need. `alike` jobs of its rule run beside it."""
    if not cores or cores == sys.maxsize:  # A cluster run that names no cores.
        cores = _WITHOUT_LIMIT
    # Decoding spreads well over threads, so such a job takes all the cores unless it is a shard.
    rivals = 1 if job.step.decodes and not job.is_shard else max(alike, 1)
    return {"images": job.images, "decodes": job.step.decodes, "cores": cores, "rivals": rivals}


def threads(spec: Mapping[str, Any], alone_above: float) -> int:
    """A job's share of the cores."""
    rivals = 1 if spec["images"] > alone_above else spec["rivals"]
    return max(1, min(spec["cores"] // rivals, _MOST_THREADS))


class Needs(NamedTuple):
    """How the memory and time of a rule's jobs grow with their images."""

    mb: float = 1500
    mb_an_image: float = 0.005
    most_mb: float = 16_000
    seconds_an_image: float = 0.01

    def memory_mb(self, spec: Mapping[str, Any], threads: int, attempt: int) -> int:
        """The memory to ask for."""
        held = min(self.mb + self.mb_an_image * spec["images"], self.most_mb)
        return round(held + _DECODER_MB * threads * spec["decodes"]) * 2 ** (attempt - 1)

    def minutes(self, spec: Mapping[str, Any], threads: int, attempt: int) -> int:
        """The time to ask for."""
        each = _DECODING_SECONDS if spec["decodes"] else self.seconds_an_image
        return math.ceil(10 + each * spec["images"] / threads / 60) * 2 ** (attempt - 1)
