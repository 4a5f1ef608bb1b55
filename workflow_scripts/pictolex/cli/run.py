"""`run`, `train` and `audit`: launchers of the Snakefile."""

import argparse
import os
import sys
from pathlib import Path

import platformdirs

from pictolex import snakefile
from pictolex.core.files import write_json
from pictolex.core.user_cache import is_writable
from pictolex.workflow import lock, warm

_TARGETS = {"run": "all", "train": "models", "audit": "audit"}
_OPTIONS = (
    *("--scheduler", "greedy"),
    # Snakemake's lock and metadata are not needed: we have a lock of our own, write files
    # atomically, and name them by their inputs.
    *("--nolock", "--ignore-incomplete", "--drop-metadata"),
)


def main(options: argparse.Namespace) -> None:
    """Check the study, then let Snakemake work inside the results folder."""
    has_cache = is_writable(platformdirs.user_cache_path("snakemake"))
    if has_cache and not options.profile:
        warm.start()  # It imports its libraries while this process imports Snakemake.
    from pictolex.compute.threads import available_cores
    from pictolex.workflow.inventory import NAMED_SETS
    from pictolex.workflow.launching import LAUNCH, Launch
    from pictolex.workflow.study import parse_study
    from pictolex.workflow.study_file import given_study, overlaid

    given = given_study(
        [options.config] if options.config else [], {"images": options.images, "out": options.out}
    )
    study = parse_study(given)
    only = getattr(options, "method", None)
    if only:
        study.named(only)
    out = Path(study.out).expanduser().resolve()
    images = (
        study.images if study.images in NAMED_SETS else Path(study.images).expanduser().absolute()
    )
    if isinstance(images, Path) and not images.exists():
        from pictolex.data.find import find_images

        find_images(images)  # Says what is wrong, before a results folder is made for nothing.
    lock.claim(out)
    if not has_cache:
        _move_user_cache(out / "cache/user")
    launch = Launch.of(options.config, options.images, options.out, only)
    frozen = out / "cache/study.json"
    write_json(frozen, overlaid([given, {"images": str(images), "out": str(out), LAUNCH: launch}]))

    arguments = [_TARGETS[options.command]]
    arguments += ["labels"] * bool(options.command == "train" and study.predict)
    arguments += ["--snakefile", snakefile(), "--directory", str(out), "--configfile", str(frozen)]
    if options.profile:
        packaged = Path(snakefile()).parent / "profiles" / options.profile
        arguments += ["--profile", str(packaged) if packaged.is_dir() else options.profile]
    if options.cores or not options.profile:
        arguments += ["--cores", str(options.cores or available_cores())]
    from snakemake import cli

    # A cluster's job scripts call the programs that were installed with this one.
    os.environ["PATH"] += os.pathsep + str(Path(sys.executable).parent)
    cli.main([*arguments, *_OPTIONS, *options.for_snakemake])


def _move_user_cache(folder: Path) -> None:
    """Snakemake stops unless it can write to the user's cache. Kernels and downloads follow it."""
    if os.path.isdir(weights := platformdirs.user_cache_path("huggingface")):  # noqa: PTH112
        os.environ.setdefault("HF_HOME", str(weights))  # What it holds can still be read.
    os.environ["XDG_CACHE_HOME"] = str(folder)
