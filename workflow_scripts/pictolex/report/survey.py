"""A bounded sample of the training images: where their words are, and how those look."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from pictolex.compute.threads import in_parallel
from pictolex.core.folds import rank_in_class
from pictolex.core.records import MASKS, PLACES, Record, kept
from pictolex.core.training import Training
from pictolex.features.network import Network
from pictolex.models.chain import Chain, Load, Reader
from pictolex.models.stored import loaded
from pictolex.report.pictures import PATCH_SIDE, patch

MOST_CLASSES = 120
_VIEWED = {*PLACES, *MASKS, "turns", "grids", "shapes", "words", "pouches", "pouch_regions"}
_PIXEL_BUDGET = 300_000_000  # What may be decoded for one branch.
_CONTEXT = 3  # A network's patch is tiny, and its token depends on what lies round it.
_BLANK_CONTRAST = 0.3


class Occurrences(NamedTuple):
    """In one image: (n, length) words, pouches or phrases, and the regions that they are at."""

    names: np.ndarray
    regions: np.ndarray
    window: float | None = None
    kept: np.ndarray | slice = slice(None)
    """An index for those that no filter dropped."""


class Entry(NamedTuple):
    """A word, pouch or phrase, the class that it is shown for, and where to find it."""

    kind: str
    label: str
    name: np.ndarray
    places: list[tuple[int, int]]
    """Each is an image's row in the survey, and a row of its `Occurrences`."""


class Example(NamedTuple):
    """One occurrence: a patch for each of its words, and whether it is only background."""

    patches: list[Image.Image]
    is_blank: bool


def viewer(chain: Chain) -> Reader:
    """How to read the columns that say what lies where."""
    return chain.reader(sorted(_VIEWED & {name for link in chain.links for name in link.gives}))


class Survey:
    """Some images of each class, as a branch with words sees them.

    `pixels` is the mean size of an image file, which bounds how many are decoded.
    """

    def __init__(self, chain: Chain, training: Training, load: Load, pixels: float) -> None:
        self._features, self._load, self.classes = chain.extractor, load, training.classes
        shown = np.intersect1d(training.strata, range(len(self.classes)))[:MOST_CLASSES]
        decodable = max(1, int(_PIXEL_BUDGET / pixels / len(shown)))
        each = min(1200 // len(shown), 100)
        if self._features.streamed:  # Its words are not stored, so each image costs a pass.
            each = min(decodable, max(3, 60 // len(shown)))
        ranks = rank_in_class(training.strata)
        rows = np.flatnonzero((ranks < each) & np.isin(training.strata, shown))
        self._records = list(viewer(chain).open(load)(list(training.images[rows])))
        self.labels = training.strata[rows]
        self.decodable = np.flatnonzero(ranks[rows] < decodable)
        """The rows from which patches may be cut."""
        self.found = {
            kind: list(map(find, self._records)) for kind, find in _finders(chain).items()
        }
        """For `words`, and any `pouches` and `phrases`, each image's occurrences."""

    def cut(self, entries: Sequence[Entry]) -> list[list[Example]]:
        """Each entry's examples. An image is decoded once, however many it gives."""
        wanted: dict[int, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for entry in entries:
            for row, occurrence in entry.places:
                wanted[row][entry.kind].append(occurrence)
        cut = dict(zip(wanted, in_parallel(self._cut_image, wanted.items()), strict=True))
        return [[cut[row][entry.kind, at] for row, at in entry.places] for entry in entries]

    def _cut_image(self, wanted: tuple[int, dict[str, list[int]]]) -> dict[Any, Example]:
        row, by_kind = wanted
        record, examples = self._records[row], {}
        image = Image.fromarray(self._features.pixels(self._load(record["sha256"]), True))
        is_blank = _blank_test(image)
        for kind, occurrences in by_kind.items():
            found = self.found[kind][row]
            regions = found.regions[occurrences]
            places = self._features.outlines(record, regions.ravel(), image.size, found.window)
            patches = [patch(image, *place) for place in zip(*places, strict=True)]
            blank: Any = np.reshape(list(map(is_blank, patches)), regions.shape).all(1)
            if isinstance(self._features, Network) and not found.window:
                patches = [_in_context(image, *place) for place in zip(*places, strict=True)]
            length = regions.shape[1]
            for n, at in enumerate(occurrences):
                examples[kind, at] = Example(patches[n * length : (n + 1) * length], blank[n])
        return examples


def _blank_test(image: Image.Image) -> Callable[[Image.Image], bool]:
    """A patch is blank if it strays far less from the image's median colour than the image does."""

    def sampled(picture: Image.Image, side: int) -> np.ndarray:
        small = picture.resize((side, side), Image.Resampling.NEAREST)
        return np.asarray(small, np.float32).reshape(-1, 3)

    background = np.median(whole := sampled(image, 48), axis=0)
    limit = _BLANK_CONTRAST**2 * np.square(whole - background).mean()
    return lambda own: np.square(sampled(own, 10) - background).mean() <= limit


def _in_context(image: Image.Image, centre: Any, shape: np.ndarray) -> Image.Image:
    """A region's surroundings, with a frame round the region itself."""
    picture = patch(image, centre, _CONTEXT * shape)
    low, high = ((PATCH_SIDE + side * PATCH_SIDE // _CONTEXT) // 2 for side in (-1, 1))
    ImageDraw.Draw(picture).rectangle((low - 1, low - 1, high, high), outline="#ffb000")
    return picture


def _finders(chain: Chain) -> dict[str, Callable[[Record], Occurrences]]:
    """How to find each kind of thing that the chain has."""
    stages: dict[str, Any] = {
        wiring.rule or wiring.fit_rule: stage for stage, wiring in chain.links
    }

    tables = loaded(chain.select(chain.links[-1].wiring.tables))

    def words(record: Record) -> Occurrences:
        regions = np.arange(len(record["words"]))[:, None]
        return Occurrences(record["words"][regions], regions, kept=kept(record))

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
