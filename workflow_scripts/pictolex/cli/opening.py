"""What the commands that use a saved model share."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pictolex.core.errors import InputError
from pictolex.data.read import UnreadableImage
from pictolex.models.model import Model, load_model
from pictolex.parquet import keep_pandas_out


def open_model(options: argparse.Namespace) -> Model:
    """The model, in a process that will not need pandas."""
    given = {name: getattr(options, name) for name in ("trust_code", "features") if name in options}
    keep_pandas_out()
    return load_model(options.model, **given)


@contextmanager
def naming(image: Path) -> Iterator[None]:
    """Put the image's name into the error, if it cannot be read."""
    try:
        yield
    except UnreadableImage as error:
        raise InputError(f"{image} cannot be read: {error}. Choose another image.") from None
