"""`words`: show what a model's visual words look like."""

import argparse
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pictolex.cli.output import check_target, write_picture
from pictolex.core.errors import InputError, format_list, require, suggest, visible
from pictolex.core.records import Table
from pictolex.models.folder import ModelFolder
from pictolex.parquet import keep_pandas_out
from pictolex.report.results import with_words
from pictolex.report.word_sheet import Card, draw_cards

_MAIN = "main"
_MOST_WORDS, _COMMONEST = 500, 60


def main(options: argparse.Namespace) -> None:
    """The words that are named, or else each class's most telling. No code of the model's runs."""
    keep_pandas_out()
    out = options.out or Path("words.png")
    check_target(out, (".png",), options.force)
    require(len(options.words) <= _MOST_WORDS, f"Name at most {_MOST_WORDS} words at a time.")
    table = _examples(ModelFolder(options.model))
    branch = _branch(table.notes["sizes"], options.branch)
    size, own = table.notes["sizes"][branch], table.columns["branch"] == branch
    require(own.any(), "The training images gave no words to show. Train on larger images.")
    rows = {
        name: [values[n] for n in np.flatnonzero(own)] for name, values in table.columns.items()
    }
    cards = _named(rows, options.words, size) if options.words else _overview(rows)
    if not options.words:
        others = [name or _MAIN for name in table.notes["sizes"] if name != branch]
        also = f" --branch shows those of {format_list(others, most=15)}." * bool(others)
        print(f"The words go from 0 to {size - 1}.{also}", file=sys.stderr)
    write_picture(draw_cards(cards), out)


def _examples(folder: ModelFolder) -> Table:
    if not with_words(folder.method.chains()):
        raise InputError(
            f"{folder.path} has no visual words: it takes one vector for each image. Train a "
            "method with words, such as deep or fisher."
        )
    if not folder.has("word_examples"):
        raise InputError(
            f"{folder.path} has no word_examples.parquet: the file was deleted, or an earlier "
            "version of pictolex made the model. Train it again to see its words."
        )
    return folder.read("word_examples")


def _branch(sizes: dict[str, int], given: str | None) -> str:
    """The main branch has no name, so here it is called `main`, unless another one is."""
    names = {name or _MAIN: name for name in sizes}
    if given and given not in names:
        raise InputError(f"The model has no branch {given!r} with words. {suggest(given, names)}")
    return names[given] if given else next(iter(sizes))


def _named(rows: dict[str, list], words: Sequence[int], size: int) -> list[Card]:
    if wrong := [word for word in words if not 0 <= word < size]:
        raise InputError(f"There is no word {format_list(wrong)}. Choose from 0 to {size - 1}.")
    pictures = _of_all_classes(rows)
    if rare := [word for word in words if word not in pictures]:
        problem = (
            f"The model keeps no patch of {format_list(rare)}: too rare in its training images."
        )
        require(len(rare) < len(words), f"{problem} Choose other words.")
        print(problem, file=sys.stderr)
    return [Card("", [(word, pictures[word])]) for word in words if word in pictures]


def _overview(rows: dict[str, list]) -> list[Card]:
    """Each class's most telling words. If none stands out, as with one class, the commonest."""
    by_class = defaultdict(list)
    for word, label, picture in zip(rows["word"], rows["label"], rows["patches"], strict=True):
        if label:
            by_class[label].append((word, picture))
    for label, own in by_class.items():
        print(visible(f"{label}: {' '.join(str(word) for word, _ in own)}"))
    cards = [Card(label, own) for label, own in by_class.items()]
    return cards or [Card("", [own]) for own in _of_all_classes(rows).items()][:_COMMONEST]


def _of_all_classes(rows: dict[str, list]) -> dict[int, np.ndarray]:
    columns = zip(rows["word"], rows["label"], rows["patches"], strict=True)
    return {word: picture for word, label, picture in columns if not label}
