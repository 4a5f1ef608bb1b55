"""The `pictolex` command."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from pictolex import __version__
from pictolex.core.errors import InputError, describe

_WORKFLOWS = ("run", "train", "audit")


def _positive(text: str) -> int:
    if not text.isdigit() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _probability(text: str) -> float:
    try:
        value = float(text.removesuffix("%").replace(",", ".")) / (100 if "%" in text else 1)
    except ValueError:
        value = -1
    if not 0 <= value <= 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a probability, such as 0.9 or 90%")
    return value


def _cores(text: str) -> int | None:
    return None if text == "all" else _positive(text)


def build_parser() -> argparse.ArgumentParser:
    """Every command's options. A command's own module is imported only if it is called."""
    parser = argparse.ArgumentParser(
        "pictolex", description="Classify images by their visual words and their arrangement."
    )
    parser.add_argument("--version", action="version", version=f"pictolex {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND", dest="command")

    def command(name: str, summary: str, **more: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, **more)  # type: ignore[arg-type]

    epilog = "Options after -- go to Snakemake: -n plans only, -p shows every job."
    run = command("run", "compare methods on labelled images", epilog=epilog)
    train = command("train", "fit a model on labelled images", epilog=epilog)
    audit = command("audit", "find the labels that are likeliest to be wrong", epilog=epilog)
    for own in run, train, audit:
        own.add_argument(
            "images",
            nargs="?",
            help="class folders, a table, demo, demo-keywords, demo-faults or caltech101",
        )
        own.add_argument("--config", type=Path, metavar="FILE", help="a study file")
        own.add_argument("--out", metavar="DIR", help="the results folder (default: results)")
        own.add_argument("--profile", metavar="NAME", help="slurm, local, or a Snakemake profile")
    for own in train, audit:
        own.add_argument("--method", metavar="NAME", help="a method of the study, or a preset")

    predict = command("predict", "label images with a model")
    explain = command("explain", "draw what a model sees in one image")
    search = command("search", "find the training images most like one image")
    for own in predict, explain, search:
        own.add_argument("model", type=Path, help="a folder such as results/models/fisher")
        own.add_argument("--trust-code", action="store_true", help="run the model's own function")
        own.add_argument("--features", metavar="FILE", help="the images' rows, for features: file")
    predict.add_argument("paths", type=Path, nargs="+", metavar="path", help="images or folders")
    for name, verb in ("include", "use only"), ("exclude", "leave out"):
        summary = f"{verb} the folders' files that match"
        predict.add_argument(f"--{name}", action="append", default=[], metavar="GLOB", help=summary)
    for name, kind, value, summary in (
        ("top", _positive, "K", "list each image's K likeliest classes"),
        ("min-probability", _probability, "P", "mark less likely predictions as unsure"),
        ("sort-into", Path, "DIR", "copy each image into a folder named after its class"),
        ("maps", Path, "DIR", "write each image's maps, as a picture and as an array"),
    ):
        predict.add_argument(f"--{name}", type=kind, metavar=value, help=summary)
    explain.add_argument("image", type=Path)
    search.add_argument("image", type=Path, help="an image, or one of the model's keywords")
    search.add_argument("--among", type=Path, metavar="DIR", help="new images to find a keyword in")
    search.add_argument(
        "--top", type=_positive, default=10, metavar="K", help="how many (default: 10)"
    )
    for own in predict, search:
        own.add_argument("--out", type=Path, metavar="FILE", help="a .csv or .parquet file")
    explain.add_argument("--out", type=Path, metavar="FILE.png", help="default: NAME-explained.png")
    for own in predict, explain, search:
        own.add_argument("--force", action="store_true", help="replace --out, whatever it holds")
    for own in run, train, audit, predict:
        own.add_argument("--cores", type=_cores, metavar="N", help="default: all")

    words = command("words", "show what a model's visual words look like")
    words.add_argument("model", type=Path, help="a folder such as results/models/fisher")
    summary = "their numbers (default: each class's most telling)"
    words.add_argument("words", type=int, nargs="*", metavar="word", help=summary)
    words.add_argument("--branch", metavar="NAME", help="a joined branch (default: the main one)")
    words.add_argument("--out", type=Path, metavar="FILE.png", help="default: words.png")
    words.add_argument("--force", action="store_true", help="replace --out, whatever it holds")

    clean = command("clean", "show the cache's size, and free what is not needed")
    clean.add_argument("studies", type=Path, nargs="*", metavar="study", help="studies to keep")
    clean.add_argument("--config", type=Path, action="append", default=[], help="a study to keep")
    clean.add_argument("--out", metavar="DIR", help="the results folder (default: results)")
    clean.add_argument("-n", "--dry-run", action="store_true", help="only say what would be freed")

    arpa = command("arpa", "export a model's language models as ARPA files")
    arpa.add_argument("model", type=Path, help="a folder such as results/models/sentences")
    arpa.add_argument("--trust-code", action="store_true", help="run the model's own function")
    arpa.add_argument("folder", type=Path, help="a new folder for the files")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. A mistake in the input ends with its message alone."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    cut = words.index("--") if "--" in words and words[0] in _WORKFLOWS else len(words)
    options = build_parser().parse_args(words[:cut] or ["--help"])
    options.for_snakemake = words[cut + 1 :]
    logging.getLogger("pictolex").addHandler(logging.StreamHandler())
    module = "run" if options.command in _WORKFLOWS else options.command
    try:
        return import_module(f"pictolex.cli.{module}").main(options) or 0
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (InputError, OSError) as error:
        print(f"pictolex: {describe(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
