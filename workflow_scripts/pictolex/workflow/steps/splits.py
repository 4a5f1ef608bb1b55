"""Who trains and who tests."""

import numpy as np

from pictolex.core.errors import InputError, format_list
from pictolex.data.split import draw_split
from pictolex.core.stage import Table
from pictolex.workflow.context import Job


def draw(job: Job) -> None:
    """One repeat or fold."""
    images = job.read(job.inputs[0]).columns
    _write(job, images, draw_split(images, **job.settings))


def everything(job: Job) -> None:
    """For a model: every usable image, or the training side of a ready-made split."""
    images = job.read(job.inputs[0]).columns
    usable = (images["status"] == "ok") & (images["given_split"] != "test")
    if lost := set(images["label"]) - set(images["label"][usable]):
        raise InputError(
            f"No usable image is left in {format_list(sorted(lost))}: all are unreadable or have copies "
            "under other labels. Replace them, or choose the other classes with `classes`."
        )
    _write(job, images, np.where(usable, "train", "").astype(object))


def _write(job: Job, images: dict[str, np.ndarray], sides: np.ndarray) -> None:
    rows = np.flatnonzero(sides != "")
    rows = rows[np.argsort(images["sha256"][rows].astype("S64"))]
    columns = {name: images[name][rows] for name in ("sha256", "path", "label", "group")}
    notes = {
        "classes": sorted(set(columns["label"])),
        "seed": [job.settings["seed"], job.settings["repeat"]],
    }
    job.write(Table(columns | {"split": sides[rows]}, notes))
