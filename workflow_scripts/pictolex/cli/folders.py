"""The folders that `predict` fills. Nothing of the user's is ever moved or replaced."""

import filecmp
import re
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

import numpy as np

from pictolex.cli.output import is_our_picture, save_picture
from pictolex.core.files import replacing
from pictolex.core.provenance import digest
from pictolex.core.records import Record
from pictolex.core.task import Task
from pictolex.features.extractor import Picture
from pictolex.models.model import Model

UNSURE, NO_CLASS = "_unsure", "_none"
_LONGEST_NAME = 200  # Bytes. File systems allow 255.


class SortedFolder:
    """Copies of the images, in a folder for each class."""

    def __init__(self, path: Path, task: Task, classes: Sequence[str]) -> None:
        self._path, self._task, self._added = path, task, 0
        self._spellings = Counter(name.casefold() for name in (*classes, UNSURE, NO_CLASS))

    def add(self, file: Path, predicted: str, is_unsure: bool) -> None:
        """Copy a file, unless an earlier run has. A name that is taken gets a number."""
        names = [self._folder(own) for own in self._task.classes([predicted])] or [NO_CLASS]
        for folder in (self._path / name for name in ([UNSURE] if is_unsure else names)):
            for target in _numbered(folder, file.stem, file.suffix):
                if not target.exists() and not target.is_symlink():
                    with replacing(target) as temporary:
                        shutil.copy2(file, temporary)
                    self._added += 1
                if target.is_file() and filecmp.cmp(file, target, shallow=False):
                    break

    def summary(self) -> str:
        """A line for the screen."""
        return f"Made {self._added:,} new copies in {self._path}."

    def _folder(self, name: str) -> str:
        """A class's name, with a digest if it had to change, or if letter case alone marks it."""
        safe = _shortened(re.sub(r'[\x00-\x1f/\\:*?"<>|]|^\.|[. ]$', "_", name))
        is_own = safe == name and self._spellings[name.casefold()] < 2
        return name if is_own else f"{safe}-{digest(name)[:6]}"


class MapsFolder:
    """For each image, NAME.png with the map of its prediction, and NAME.npy with all its maps."""

    def __init__(self, path: Path, model: Model, files: Sequence[Path]) -> None:
        self._path, self._model, self._targets = path, model, {}
        untried: dict[str, Iterator[Path]] = {}
        taken: set[str] = set()
        for file in dict.fromkeys(files):
            names = untried.setdefault(file.stem.casefold(), _numbered(path, file.stem, ".png"))
            free = (own for own in names if own.name.casefold() not in taken and _is_free(own))
            self._targets[file] = target = next(free)
            taken.add(target.name.casefold())
        self._written: list[Path] = []

    def write(self, file: Path, prediction: Record) -> Path:
        """Write one image's two files, and return the picture's."""
        from pictolex.report.explain import draw_map

        picture, target = Picture(file), self._targets[file]
        maps = self._model.maps(picture)
        save_picture(draw_map(self._model, picture, prediction, maps), target)
        with replacing(target.with_suffix(".npy")) as temporary, temporary.open("wb") as stream:
            np.save(stream, maps)
        self._written.append(target)
        return target

    def summary(self) -> str:
        """A line for the screen."""
        return f"Wrote the maps of {len(self._written):,} images to {self._path}."


def _is_free(picture: Path) -> bool:
    """Whether both files are new, or the results of an earlier run."""
    return is_our_picture(picture) if picture.exists() else not picture.with_suffix(".npy").exists()


def _numbered(folder: Path, stem: str, suffix: str) -> Iterator[Path]:
    yield folder / f"{stem}{suffix}"
    yield from (folder / f"{_shortened(stem)}-{number}{suffix}" for number in count(2))


def _shortened(name: str) -> str:
    return name.encode(errors="replace")[:_LONGEST_NAME].decode(errors="ignore")
