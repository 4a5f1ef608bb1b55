"""Example patches of each class's most distinctive words, pouches and phrases."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from pictolex.compute.threads import in_parallel
from pictolex.core.records import MASKS, PLACES, Record, kept
from pictolex.core.training import Training
from pictolex.models.chain import Chain, Load, Reader
from pictolex.models.stored import loaded
from pictolex.report.distinctive import distinctive_phrases, distinctive_words
from pictolex.report.pictures import patch, strip

MOST_CLASSES = 120
_VIEWED = {*PLACES, *MASKS, "turns", "grids", "shapes", "words", "pouches", "pouch_regions"}
_PIXEL_BUDGET = 300_000_000  # What may be decoded for one method.
_FEW_CLASSES = 20


class Occurrences(NamedTuple):
    """In one image: (n, length) words, pouches or phrases, and the regions that they are at."""

    names: np.ndarray
    regions: np.ndarray
    window: float | None = None


class Entry(NamedTuple):
    """One word, pouch or phrase of a class, and the rows of the images that show it."""

    kind: str
    label: int
    name: np.ndarray
    rows: list[int]


def viewer(chain: Chain) -> Reader:
    """How to read the columns that say what lies where."""
    return chain.reader(sorted(_VIEWED & {name for link in chain.links for name in link.gives}))


def gallery(
    chain: Chain, training: Training, load: Load, pixels: float
) -> dict[str, dict[str, list[Any]]]:
    """For `words`, `pouches` and `phrases`, each class's best as a name and a picture.

    `pixels` is the mean size of an image file, which bounds how many are looked at.
    """
    features, finders = chain.extractor, _finders(chain)
    if not finders:
        return {}
    classes = min(len(training.classes), MOST_CLASSES)
    decodable = max(1, int(_PIXEL_BUDGET / pixels / classes))
    each = min(decodable, max(3, 60 // classes)) if features.streamed else min(1200 // classes, 100)
    rows = np.sort(
        np.concatenate([np.flatnonzero(training.strata == c)[:each] for c in range(classes)])
    )
    records, labels = (
        list(viewer(chain).open(load)(list(training.images[rows]))),
        training.strata[rows],
    )
    found = {kind: list(map(find, records)) for kind, find in finders.items()}
    entries = [e for kind in found for e in _best(kind, found[kind], labels, decodable)]

    wanted = defaultdict(list)
    for number, entry in enumerate(entries):
        for row in entry.rows:
            wanted[row].append(number)

    def cut_out(row: int) -> dict[int, list[Image.Image]]:
        record, patches = records[row], {}
        image = Image.fromarray(features.pixels(load(record["sha256"]), True))
        for number in wanted[row]:
            own = found[entries[number].kind][row]
            matches = _matches(own, entries[number].name)
            regions = own.regions[matches[len(matches) // 2]]
            places, shapes = features.outlines(record, regions, image.size, own.window)
            patches[number] = [patch(image, *region) for region in zip(places, shapes, strict=True)]
        return patches

    cut = dict(zip(wanted, in_parallel(cut_out, wanted), strict=True))
    sections: dict[str, dict[str, list[Any]]] = {kind: defaultdict(list) for kind in found}
    for number, (kind, label, name, shown) in enumerate(entries):
        picture = strip([cut[row][number] for row in shown])
        sections[kind][training.classes[label]].append((" ".join(map(str, name)), picture))
    return sections


def _best(
    kind: str, found: Sequence[Occurrences], labels: np.ndarray, decodable: int
) -> Iterator[Entry]:
    """Each class's best entries, of those that occur in the images that we can afford to decode."""
    most, patches = (3, 6) if labels.max() < _FEW_CLASSES else (1, 4)
    ranked: Mapping[int, Sequence[Any]] = (
        distinctive_phrases([own.names for own in found], labels, 10 * most)
        if kind == "phrases"
        else distinctive_words([own.names.ravel() for own in found], labels, 10 * most)
    )
    for label, names in ranked.items():
        pool = np.flatnonzero(labels == label)[:decodable].tolist()

        def entry(name: np.ndarray, label: int = label, pool: list[int] = pool) -> Entry:
            rows = (row for row in pool if len(_matches(found[row], name)))
            return Entry(kind, label, name, list(islice(rows, patches // len(name))))

        yield from islice((e for e in map(entry, map(np.atleast_1d, names)) if e.rows), most)


def _matches(found: Occurrences, name: np.ndarray) -> np.ndarray:
    return np.flatnonzero((found.names == name).all(1))


def _finders(chain: Chain) -> dict[str, Callable[[Record], Occurrences]]:
    """How to find each kind of thing that the chain has."""
    stages: dict[str, Any] = {
        wiring.rule or wiring.fit_rule: stage for stage, wiring in chain.links
    }

    tables = loaded(chain.select(chain.links[-1].wiring.tables))

    def words(record: Record) -> Occurrences:
        regions = np.arange(len(record["words"]))[kept(record), None]
        return Occurrences(record["words"][regions], regions)

    def pouches(record: Record) -> Occurrences:
        window = stages["pouch_vocabulary"].window
        return Occurrences(record["pouches"][:, None], record["pouch_regions"][:, None], window)

    def phrases(record: Record) -> Occurrences:
        lines = next(iter(stages["sentences"].reading_order(record, tables).values()))
        pairs = [np.column_stack([line[:-1], line[1:]]) for line in lines]
        regions = np.concatenate([*pairs, np.empty((0, 2), int)])
        return Occurrences(record["words"][regions], regions)

    by_rule = {"words": words, "pouch_vocabulary": pouches, "sentences": phrases}
    return {find.__name__: find for rule, find in by_rule.items() if rule in stages}
