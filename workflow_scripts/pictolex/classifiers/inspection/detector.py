"""The checks of an inspection together: fitting them, and what they find in one image.

Every check gives a map, and its score is the mean of the map's highest hundredth. `patches` has one
check for each branch that keeps its patches. `layout` and `counts` read all the branches at once.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from pictolex.classifiers.inspection.joining import Joint
from pictolex.classifiers.inspection.patches import PatchScorer, fit_patches
from pictolex.classifiers.inspection.places import fit_places, score_places
from pictolex.core.records import Block, Columns, Record, Table
from pictolex.encoding.algorithms.cells import resample
from pictolex.encoding.cells import grid_of

# Any odd patch changes the counts a little, so they alone must be far off to raise an alarm.
_HANDICAPS = {"counts": 1.0}
_PEAK_SHARE, _PEAK_LEAST = 0.01, 3


class Finding(NamedTuple):
    """What the checks say of one image."""

    score: float
    votes: dict[str, float]
    """What each check alone would score."""
    map: np.ndarray
    """1 is as unusual as the worst spot of a typical good image."""


class Reader(NamedTuple):
    """Reads what `layout` and `counts` compare from an image's blocks."""

    blocks: Sequence[Block]
    shape: tuple[int, int]
    """The rows and columns of cells that all images are brought to."""

    @classmethod
    def suiting(cls, records: Sequence[Record], blocks: Sequence[Block]) -> "Reader":
        """For the commonest grid among some images."""
        shapes, counts = np.unique([own["cells_shape"] for own in records], False, False, True, 0)
        return cls(blocks, tuple(shapes[counts.argmax()].tolist()))

    def __call__(self, check: str, record: Record) -> np.ndarray:
        """(rows, columns, numbers)."""
        parts = []
        for branch in dict.fromkeys(block.branch for block in self.blocks):
            if check == "layout":
                own = resample(grid_of(record, f"{branch}cells"), self.shape)
            else:
                own = np.sqrt(record[f"{branch}counts"])[None, None]
            parts.append(own)
        return np.concatenate(parts, axis=2)

    def places(self, check: str, records: Sequence[Record]) -> np.ndarray:
        """(images, places, numbers)."""
        grids = np.array([self(check, record) for record in records])
        return grids.reshape(len(records), -1, grids.shape[3])


@dataclass(frozen=True)
class Fitter:
    """Fits checks on some of the good images, given by their rows."""

    checks: Sequence[str]
    read: Reader
    records: Sequence[Record]
    groups: np.ndarray
    memory: int
    """How many patches to remember."""
    rng: np.random.Generator

    def __call__(self, rows: np.ndarray) -> tuple[Table, np.ndarray]:
        """The table, and the rows' held-out (images, checks) scores. They need two groups."""
        records, groups = [self.records[row] for row in rows], self.groups[rows]
        columns: Columns = {}
        peaks = []
        for check in self.checks:
            if check.endswith("patches"):
                grid = partial(_grid_at, records, check)
                arrays, maps = fit_patches(grid, groups, self.memory, self.rng)
            else:
                arrays, scores = fit_places(self.read.places(check, records), groups)
                maps = list(scores)
            columns |= {f"{check}:{name}": own[None] for name, own in arrays.items()}
            peaks.append(list(map(peak, maps)))
        held_out = np.transpose(peaks)
        notes = {name: own.tolist() for name, own in self.joint(held_out)._asdict().items()}
        return Table(columns, {"checks": self.checks, "cells": self.read.shape, **notes}), held_out

    def joint(self, held_out: np.ndarray) -> Joint:
        """How to join the checks, given good images' scores."""
        return Joint.fit(held_out, self.handicaps)

    @property
    def handicaps(self) -> np.ndarray:
        """Those that the checks have whatever the images."""
        return np.array([_HANDICAPS.get(check, 0.0) for check in self.checks])


class Detector:
    """Fitted checks."""

    def __init__(self, table: Table, blocks: Sequence[Block]) -> None:
        self._checks: list[str] = table.notes["checks"]
        self._joint = Joint(*(np.array(table.notes[name]) for name in Joint._fields))
        read = Reader(blocks, tuple(table.notes["cells"]))
        self._mappers = [_mapper(check, _arrays_of(check, table), read) for check in self._checks]

    def __call__(self, record: Record) -> Finding:
        maps = [mapper(record) for mapper in self._mappers]
        peaks = np.array(list(map(peak, maps)))
        votes = dict(zip(self._checks, self._joint.votes(peaks).tolist(), strict=True))
        return Finding(float(self._joint(peaks)), votes, self._joined(maps))

    def peaks(self, record: Record) -> list[float]:
        """Each check's own score."""
        return [peak(mapper(record)) for mapper in self._mappers]

    def _joined(self, maps: Sequence[np.ndarray]) -> np.ndarray:
        """The first check's map, raised wherever another's is unusual and outvotes it."""
        joint, shape = self._joint, max((own.shape for own in maps), key=np.prod)
        joined = resample(maps[0], shape) / np.exp(joint.median[0])
        for check, own in enumerate(maps):
            if check and own.size > 1:  # The counts belong to no one place.
                votes = joint.votes(resample(own, shape)[..., None])[..., check]
                joined = np.maximum(joined, np.exp(votes * joint.spread[0]) * (votes > 0))
        return joined.astype(np.float32)


def _mapper(check: str, arrays: Columns, read: Reader) -> Callable[[Record], np.ndarray]:
    if check.endswith("patches"):
        score = PatchScorer(arrays)
        return lambda record: score(grid_of(record, check))

    def of_places(record: Record) -> np.ndarray:
        grid = read(check, record)
        return score_places(arrays, grid.reshape(-1, grid.shape[2])).reshape(grid.shape[:2])

    return of_places


def _arrays_of(check: str, table: Table) -> Columns:
    owned = (name for name in table.columns if name.startswith(f"{check}:"))
    return {name.partition(":")[2]: table.columns[name][0] for name in owned}


def _grid_at(records: Sequence[Record], name: str, row: int) -> np.ndarray:
    return grid_of(records[row], name)


def peak(scores: np.ndarray) -> float:
    """A check's score, from its map."""
    count = max(_PEAK_LEAST, round(_PEAK_SHARE * scores.size))
    return float(np.sort(scores, axis=None)[-count:].mean())
