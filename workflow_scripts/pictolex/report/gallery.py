"""Example patches of each class's most telling words, pouches and phrases."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from pictolex.core.training import Training
from pictolex.models.chain import Chain, Load
from pictolex.report.distinctive import distinctive_phrases, distinctive_words
from pictolex.report.pictures import strip
from pictolex.report.results import with_words
from pictolex.report.survey import Entry, Example, Survey

Shown = tuple[Entry, list[Example]]
_FEW_CLASSES, _RANKED = 20, 30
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


def most_telling(survey: Survey, kinds: Iterable[str]) -> Iterator[Shown]:
    """Each class's best of each kind, with examples from its own images.

    Background can be typical of a class too, but shows nothing. So what looks blank comes last.
    """
    most, patches = (3, 6) if len(set(survey.labels)) <= _FEW_CLASSES else (1, 4)
    ranked = [own for kind in kinds for own in _candidates(survey, kind, patches)]
    shown = _with_examples(survey, [islice(own, most) for own in ranked])
    # Spares are cut out only for the classes that need them.
    wanted = [_SPARE * any(map(_looks_blank, own)) for own in shown]
    spares = _with_examples(survey, list(map(islice, ranked, wanted)))
    for own, more in zip(shown, spares, strict=True):
        yield from sorted(own + more, key=_looks_blank)[:most]


def _with_examples(survey: Survey, groups: Sequence[Iterable[Entry]]) -> list[list[Shown]]:
    listed = list(map(list, groups))
    examples = iter(survey.cut([entry for own in listed for entry in own]))
    return [[(entry, next(examples)) for entry in own] for own in listed]


def _looks_blank(shown: Shown) -> bool:
    return 2 * sum(example.is_blank for example in shown[1]) >= len(shown[1])


def _candidates(survey: Survey, kind: str, patches: int) -> list[Iterator[Entry]]:
    """Each class's entries, best first, if they occur in images that we can afford to decode."""
    found, labels = survey.found[kind], survey.labels
    ranked: Mapping[int, Sequence[Any]] = (
        distinctive_phrases([own.names for own in found], labels, _RANKED)
        if kind == "phrases"
        else distinctive_words([own.names[own.kept, 0] for own in found], labels, _RANKED)
    )

    def places(label: int, name: np.ndarray) -> Iterator[tuple[int, int]]:
        for row in survey.decodable[labels[survey.decodable] == label].tolist():
            if matches := np.flatnonzero((found[row].names == name).all(1)).tolist():
                yield row, matches[len(matches) // 2]

    def entries(label: int) -> Iterator[Entry]:
        for name in map(np.atleast_1d, ranked[label]):
            if first := list(islice(places(label, name), patches // len(name))):
                yield Entry(kind, survey.classes[label], name, first)

    return list(map(entries, ranked))
