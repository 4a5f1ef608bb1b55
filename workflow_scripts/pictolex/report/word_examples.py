"""A table of example patches for every word, which a model carries for `pictolex words`.

A row holds one word's patches, side by side, as a JPEG file. Rows with a `label` are that class's
most telling words, best first, as they look in its images. The others draw on all the classes.
"""

import io
from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from pictolex.core.records import Table
from pictolex.core.training import Training
from pictolex.models.chain import Chain, Load
from pictolex.report.gallery import most_telling
from pictolex.report.pictures import side_by_side
from pictolex.report.survey import Entry, Survey

_MOST_PATCHES = 24_000  # In all the branches together. A patch takes under a kilobyte.
_FEWEST_EACH, _MOST_EACH = 2, 8


def word_examples(
    chains: Mapping[str, Chain], training: Training, load: Load, pixels: float
) -> Table:
    """From the branches that have words. `pixels` is the mean size of an image file."""
    rows, sizes = [], {}
    for branch, chain in chains.items():
        survey = Survey(chain, training, load, pixels)
        sizes[branch] = chain.tables["vocabulary"].load().notes["size"]
        entries = list(_every_word(survey, _MOST_PATCHES // len(chains)))
        pairs = zip(entries, survey.cut(entries), strict=True)
        for entry, examples in (*most_telling(survey, ["words"]), *pairs):
            strip = side_by_side([example.patches for example in examples])
            strip.save(file := io.BytesIO(), "JPEG", quality=80, optimize=True)
            picture = np.frombuffer(file.getvalue(), np.uint8)
            rows.append((branch, int(entry.name[0]), entry.label, picture))
    names = ("branch", "word", "label", "patches")
    return Table({name: [row[n] for row in rows] for n, name in enumerate(names)}, {"sizes": sizes})


def _every_word(survey: Survey, budget: int) -> Iterator[Entry]:
    """Each word, from the images that use it most. Words that more images have come first."""
    uses = defaultdict(list)
    for row in survey.decodable.tolist():
        names = survey.found["words"][row].names[:, 0]
        order = np.argsort(names, kind="stable")
        words, starts, counts = np.unique(names[order], return_index=True, return_counts=True)
        shares, middles = counts / max(len(names), 1), order[starts + counts // 2]
        for word, share, at in zip(words.tolist(), shares.tolist(), middles.tolist(), strict=True):
            uses[word].append((-share, row, at))
    each = int(np.clip(budget // max(len(uses), 1), _FEWEST_EACH, _MOST_EACH))
    for word in sorted(uses, key=lambda word: (-len(uses[word]), word))[: budget // each]:
        places = [(row, at) for _, row, at in sorted(uses[word])[:each]]
        yield Entry("words", "", np.array([word]), places)
