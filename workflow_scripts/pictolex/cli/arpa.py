"""`arpa`: export a model's language models."""

import argparse
import re
from pathlib import Path

from pictolex.classifiers.ngram import Ngram
from pictolex.cli.opening import open_model
from pictolex.core.errors import InputError


def main(options: argparse.Namespace) -> None:
    """One ARPA file for each class and block, and a second for the images without a keyword."""
    model = open_model(options)
    if not isinstance(classifier := model.method.classifier, Ngram):
        raise InputError(f"{options.model} has no language models. Train `sentences` or `phrases`.")
    if options.folder.exists():
        raise InputError(f"{options.folder} exists already. Name a new folder.")
    options.folder.mkdir(parents=True)
    fitted = classifier.scorers(model.tables["training"], model.blocks)
    for block, scorer in zip(model.blocks, fitted, strict=True):
        stem = options.folder / block.name.replace("/", "-")
        Path(f"{stem}-words.txt").write_text("".join(f"{word}\n" for word in scorer.words))
        names = [f"{n}-{re.sub(r'[^0-9A-Za-z_]', '_', own)}" for n, own in enumerate(model.classes)]
        names += [f"{name}-without" for name in names if scorer.ratios]
        for index, name in enumerate(names):
            scorer.models.to_arpa(f"{stem}-{name}.arpa", index)
    print(f"Wrote {options.folder}")
