"""Example patches of each class's most telling words, pouches and phrases."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby, islice
from typing import Any

import numpy as np

from pictolex.core.training import Training
from pictolex.models.chain import Chain, Load
from pictolex.report.distinctive import distinctive_phrases, distinctive_words
from pictolex.report.pictures import strip
from pictolex.report.results import with_words
from pictolex.report.survey import Entry, Example, Survey

_FEW_CLASSES = 20
_SPARE = 8  # Candidates that can take the place of blank ones.


def gallery(
    chain: Chain, training: Training, load: Load, pixels: float
) -> dict[str, dict[str, list[Any]]]:
    """For `words`, `pouches` and `phrases`, each class's best as a name and a picture."""
    if not with_words({"": chain}) or len(set(training.strata)) < 2:
        return {}
    survey = Survey(chain, training, load, pixels)
    sections: dict[str, dict[str, list[Any]]] = {kind: defaultdict(list) for kind in survey.found}
    for entry, examples in most_telling(survey, survey.found):
        picture = strip([example.patches for example in examples])
        sections[entry.kind][entry.label].append((" ".join(map(str, entry.name)), picture))
    return sections


def most_telling(survey: Survey, kinds: Iterable[str]) -> Iterator[tuple[Entry, list[Example]]]:
    """Each class's best of each kind, with examples from its own images.

    Background can be typical of a class too, but shows nothing. So what looks blank comes last.
    """
    most, patches = (3, 6) if len(set(survey.labels)) <= _FEW_CLASSES else (1, 4)
    entries = [own for kind in kinds for own in _candidates(survey, kind, most + _SPARE, patches)]
    pairs = zip(entries, survey.cut(entries), strict=True)
    for _, own in groupby(pairs, lambda pair: (pair[0].kind, pair[0].label)):
        yield from sorted(own, key=lambda pair: np.mean([e.is_blank for e in pair[1]]) >= 0.5)[
            :most
        ]


def _candidates(survey: Survey, kind: str, most: int, patches: int) -> Iterator[Entry]:
    """Each class's best entries, of those that occur in the images that we can afford to decode."""
    found, labels = survey.found[kind], survey.labels
    ranked: Mapping[int, Sequence[Any]] = (
        distinctive_phrases([own.names for own in found], labels, 3 * most)
        if kind == "phrases"
        else distinctive_words([own.names[own.kept, 0] for own in found], labels, 3 * most)
    )

    def places(label: int, name: np.ndarray) -> Iterator[tuple[int, int]]:
        for row in survey.decodable[labels[survey.decodable] == label].tolist():
            if matches := np.flatnonzero((found[row].names == name).all(1)).tolist():
                yield row, matches[len(matches) // 2]

    def entry(label: int, name: np.ndarray) -> Entry:
        first = islice(places(label, name), patches // len(name))
        return Entry(kind, survey.classes[label], name, list(first))

    for label, names in ranked.items():
        entries = (entry(label, np.atleast_1d(name)) for name in names)
        yield from islice((own for own in entries if own.places), most)
