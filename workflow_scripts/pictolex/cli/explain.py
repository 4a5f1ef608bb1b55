"""`explain`: draw what a model sees in one image."""

import argparse
from pathlib import Path

from pictolex.cli.opening import naming, open_model
from pictolex.cli.output import check_target, write_picture


def main(options: argparse.Namespace) -> None:
    """One picture of what the model sees."""
    from pictolex.report.explain import draw_explanation

    out = options.out or Path(f"{options.image.stem}-explained.png")
    check_target(out, (".png",), options.force)
    with naming(options.image):
        picture, verdict = draw_explanation(open_model(options), options.image)
    print(verdict)
    write_picture(picture, out)
