"""Small sets of drawn images, and running the real commands on them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from PIL import Image, ImageDraw

HOME = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
KINDS = ("bars", "discs", "squares")
QUICK = {"preset": "pouches", "vocabulary": {"size": 24}, "pouches": {"size": 12}}
SMALL = {
    "bow": {"vocabulary": {"size": 24}},
    "pouches": QUICK,
    "sentences": {"vocabulary": {"size": 27}},
    "tfidf": {"vocabulary": {"size": 27}},
    "phrases": {"vocabulary": {"size": 16}, "join": {"coarse": False}},
    "pyramid": {
        "vocabulary": {"size": 32, "sample": 4000},
        "pouches": {"size": 8, "sample": 2000},
        "join": {"medium": False, "colour": {"vocabulary": {"size": 8}}},
    },
    "fisher": {
        "vocabulary": {"size": 8, "sample": 4000},
        "join": {"coarse": False, "outline": False, "medium": {"vocabulary": {"size": 8}}},
    },
}
_TINY = {"features": {"min_side": 0, "patch": 8, "stride": 8}, "vocabulary": {"size": 12}}
_DENSER = _TINY["features"] | {"stride": 4}
# A study of `make_specks`, with too many images for one job. One method stores its features.
MANY = {
    "images": "specks.csv",
    "near_copies": False,
    "methods": {
        "stored": _TINY | {"preset": "bow", "noisy_words": True, "classifier": "ridge"},
        "streamed": _TINY | {"preset": "bow", "features": _DENSER, "classifier": "ridge"},
    },
}


def picture(kind, seed):
    """Scattered shapes of one kind, in colour."""
    rng = np.random.default_rng([KINDS.index(kind), seed])
    image = Image.new("RGB", (144, 128), tuple(rng.integers(170, 255, 3).tolist()))
    pen = ImageDraw.Draw(image)
    for x, y, size in rng.uniform((8, 8, 4), (136, 120, 9), (22, 3)):
        colour = tuple(rng.integers(0, 110, 3).tolist())
        if kind == "bars":
            pen.line([x - 2 * size, y - 2 * size, x + 2 * size, y + 2 * size], colour, 4)
        else:
            draw = pen.ellipse if kind == "discs" else pen.rectangle
            draw([x - size, y - size, x + size, y + size], colour)
    return image


def make_images(folder, each=12, names=KINDS, first=0):
    """Class folders, under any names."""
    for kind, name in zip(KINDS, names, strict=False):
        (folder / name).mkdir(parents=True, exist_ok=True)
        for seed in range(first, first + each):
            picture(kind, seed).save(folder / name / f"{seed}.png")
    return folder


def make_specks(folder):
    """4,200 tiny images of stripes in three directions, of which few train. Gives their table."""
    rng, (y, x) = np.random.default_rng(0), np.indices((24, 24))
    files = pd.DataFrame({"path": [f"specks/{n}.pgm" for n in range(4200)]})
    files["label"] = np.array(["across", "down", "slanted"])[files.index % 3]
    files["split"] = np.where(files.index < 90, "train", "test")
    (folder / "specks").mkdir()
    for number, path in enumerate(files.path):
        stripes = 60 * np.sin((y, x, x + y)[number % 3] + rng.uniform(0, 7))
        Image.fromarray(np.uint8(stripes + rng.uniform(90, 160, x.shape))).save(folder / path)
    files.to_csv(folder / "specks.csv", index=False)
    return files


def call(*command, cwd, fails=False, env=None):
    """Run an installed program, and return all that it printed."""
    done = subprocess.run(
        [BIN / command[0], *map(str, command[1:])],
        cwd=cwd,
        env=os.environ | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=550,
    )
    assert bool(done.returncode) == fails, done.stdout
    assert "Traceback" not in done.stdout, done.stdout
    return done.stdout


def write_study(folder, **settings):
    study = {"images": "photos", "split": {"repeats": 1}, "methods": {"quick": QUICK}} | settings
    (folder / "study.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
    return "study.yaml"


def run(folder, *options, fails=False, **settings):
    """`pictolex run` on a study."""
    study = write_study(folder, **settings)
    return call("pictolex", "run", "--config", study, *options, cwd=folder, fails=fails)


def snakemake(folder, *options, home=HOME, fails=False, **settings):
    """Plain `snakemake` on a study."""
    given = ["--configfile", write_study(folder, **settings), "--snakefile", home / "Snakefile"]
    return call("snakemake", *given, "--cores", 2, *options, cwd=folder, fails=fails)


def copy_checkout(home):
    """A checkout that a test may edit or build."""
    for name in ("rules", "envs", "profiles", "workflow_scripts"):
        shutil.copytree(HOME / name, home / name)
    for name in (
        "Snakefile",
        "config.yaml",
        "pyproject.toml",
        "README.md",
        "LICENSE",
        ".gitignore",
    ):
        shutil.copy(HOME / name, home)
    return home


def table(folder, name, out="results"):
    return pd.read_parquet(folder / out / f"{name}.parquet")


def cached(folder):
    """Each cached result, with what changes when it is written again."""
    files = (folder / "results/cache").glob("*/[!.]*")
    kept = (file for file in files if file.suffix in (".parquet", ".html"))
    return {(file, file.stat().st_ino, file.stat().st_mtime_ns) for file in kept}


def rebuilt(folder, action):
    """The rule of each result that `action` writes."""
    before = cached(folder)
    action()
    return sorted(file.parent.name for file, *_ in cached(folder) - before)


def training_of(labels, records=(), groups=None, fitted=None):
    """Images that are known by their row, with numbered labels and ready-made records."""
    from pictolex.core.training import Training
    from pictolex.tasks.classification import Classification

    rows = np.arange(len(labels))
    return Training(
        Classification(),
        sorted(set(labels.tolist())),
        rows,
        labels,
        rows if groups is None else groups,
        fitted=fitted or {},
        read=lambda images: (records[row] for row in images),
    )
