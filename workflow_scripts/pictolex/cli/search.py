"""`search`: find the training images most like one image."""

import argparse

import pyarrow as pa

from pictolex.cli.opening import about, naming, open_model
from pictolex.cli.output import TABLES, check_target, write_rows

_MATCHES = {"rank": pa.int64(), "path": pa.string(), "label": pa.string(), "score": pa.float64()}


def main(options: argparse.Namespace) -> None:
    """The likest training images, best first."""
    check_target(options.out, TABLES, options.force, list(_MATCHES))
    model = open_model(options)
    with naming(options.image):
        found = model.search(options.image, options.top)
    rows = zip(*(found[name].tolist() for name in _MATCHES), strict=True)
    write_rows(rows, pa.schema(_MATCHES), options.out, about(model))
