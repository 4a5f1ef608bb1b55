"""What a job asks the scheduler for. Estimates are generous, and double on each retry."""

import math
import sys
from typing import Any

_MOST_THREADS, _WITHOUT_LIMIT = 16, 2
_MANY_IMAGES = 5000
_SERIAL = {"dataset", "split", "all_splits", "all_predictions", "scores", "search_index"}
# Megabytes: to start with, for each thousand images, and at most.
_MEMORY = {
    "images": (1000, 15, math.inf),
    "training": (1500, 1000, 8000),
    "calibration": (1500, 1000, 8000),
    "topics": (1500, 200, 4000),
    "vocabulary": (2500, 0, 2500),
}
_USUAL_MEMORY = (1500, 5, 16_000)
_DECODER_MB = 250  # One thread's worth of a very large photo.


def threads(spec: dict[str, Any], cores: int | None, alike: int) -> int:
    """Heavy jobs take all the cores. Light ones share them with the `alike` jobs of their rule."""
    if spec["rule"] in _SERIAL:
        return 1
    if not cores or cores == sys.maxsize:  # A cluster run that names no cores.
        cores = _WITHOUT_LIMIT
    # A large training job has the machine to itself because of its memory.
    large = spec["rule"] in ("training", "calibration") and spec["images"] > _MANY_IMAGES
    heavy = large or (spec["decodes"] and "files" not in spec["details"])
    return max(1, min(cores if heavy else cores // max(alike, 1), _MOST_THREADS))


def memory_mb(spec: dict[str, Any], threads: int, attempt: int) -> int:
    """The memory to ask for."""
    base, growth, most = _MEMORY.get(spec["rule"], _USUAL_MEMORY)
    decoding = _DECODER_MB * threads * spec["decodes"]
    return round(min(base + growth * spec["images"] / 1000, most) + decoding) * 2 ** (attempt - 1)


def minutes(spec: dict[str, Any], threads: int, attempt: int) -> int:
    """The time to ask for."""
    seconds_an_image = 1 if spec["decodes"] else 0.1 if spec["rule"] in _MEMORY else 0.01
    return math.ceil(10 + seconds_an_image * spec["images"] / threads / 60) * 2 ** (attempt - 1)
