"""`pictolex words`, on images whose colours say where each patch came from."""

import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw

from pictolex import parquet
from pictolex.cli import main
from pictolex.report.word_sheet import Card, draw_cards
from tests.support import HOME, call, write_study

INKS = {"red": (200, 0, 0), "синий": (0, 0, 200)}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Red bars and blue discs on white, most of all round the bars. The images are then deleted."""
    folder, rng = tmp_path_factory.mktemp("words"), np.random.default_rng(0)
    for (name, ink), count in zip(INKS.items(), (2, 40), strict=True):
        (folder / "photos" / name).mkdir(parents=True)
        for number in range(6):
            pen = ImageDraw.Draw(image := Image.new("RGB", (160, 128), "white"))
            for x, y in rng.integers(20, 108, (count, 2)).tolist():
                if name == "red":
                    pen.line([x - 15, y - 15, x + 15, y + 15], ink, 6)
                else:
                    pen.ellipse([x - 5, y - 5, x + 5, y + 5], ink)
            image.save(folder / f"photos/{name}/{number}.png")
    colour = {"features": {"kind": "colour"}, "vocabulary": {"size": 4}}
    methods = {
        "bow": {"vocabulary": {"size": 12}, "join": {"colour": colour}},
        "plain": {"preset": "embedding", "features": {"kind": "dense"}},
    }
    study = write_study(folder, methods=methods, near_copies=False)
    call("pictolex", "train", "--config", study, cwd=folder)
    moved = shutil.move(folder / "results/models", folder / "moved")
    for name in "photos", "results":
        shutil.rmtree(folder / name)
    return moved


def share_of(picture, ink):
    return np.mean(np.abs(np.asarray(picture, int) - ink).max(2) < 70)


def test_a_top_word_shows_the_shapes_of_its_class_and_not_the_background(models):
    rows = parquet.read_table(models / "bow/word_examples.parquet").columns
    for name, other in (INKS, reversed(INKS)):
        top = np.flatnonzero((rows["label"] == name) & (rows["branch"] == ""))[0]
        picture = draw_cards([Card("", [(0, rows["patches"][top])])])
        assert share_of(picture, INKS[name]) > 0.02 and share_of(picture, INKS[other]) == 0


def test_a_moved_model_shows_its_words(models, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def drawn(*options):
        assert main(["words", str(models / "bow"), *options]) == 0
        with Image.open("words.png") as picture:
            return np.asarray(picture)

    overview = drawn()
    shown = capsys.readouterr()
    assert "синий: " in shown.out and "0 to 11" in shown.err and "colour" in shown.err
    assert all(share_of(overview, ink) > 0.01 for ink in INKS.values())
    assert len({drawn(str(word)).tobytes() for word in range(12)}) == 12
    assert not np.array_equal(drawn("1"), drawn("1", "--branch", "colour"))
    assert drawn("1", "2", "3").size > 2 * drawn("1").size


def test_mistakes_get_their_cause(models, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Image.new("L", (1, 1)).save("mine.png")
    for options, message in (
        ([models / "bow", 3, 12, -1], "no word 12, -1. Choose from 0 to 11"),
        ([models / "bow", 4, "--branch", "colour"], "Choose from 0 to 3"),
        ([models / "bow", "--branch", "color"], "Did you mean 'colour'"),
        ([models / "bow", "--out", "mine.png"], "exists already"),
        ([models / "plain"], "has no visual words"),
        ([HOME / "tests/saved/format-1/pouches"], "Train it again"),
    ):
        assert main(["words", *map(str, options)]) == 1
        assert message in capsys.readouterr().err
    assert [file.name for file in tmp_path.iterdir()] == ["mine.png"]
