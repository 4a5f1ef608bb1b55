"""Model folders: those of every release open, and mixed-up ones are refused."""

import itertools
import json
import shutil

import numpy as np
import pandas as pd
import pytest

from pictolex import InputError, load_model, parquet
from tests.support import HOME, QUICK, SMALL, call, make_images, write_study

SAVED = HOME / "tests/saved"


def train(folder, **settings):
    call("pictolex", "train", "--config", write_study(folder, **settings), cwd=folder)
    return folder / "results/models"


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Two models with tables of equal shapes."""
    folder = tmp_path_factory.mktemp("models")
    make_images(folder / "photos", each=5)
    return train(folder, methods={"plain": QUICK, "root": QUICK | {"features": {"root": True}}})


@pytest.mark.parametrize(
    "folder", sorted(SAVED.glob("format-*/*/")), ids=lambda f: f"{f.parent.name}-{f.name}"
)
def test_saved_models_keep_their_scores(folder):
    """The scores beside each folder are those that its own release gave."""
    model, expected = load_model(folder), np.loadtxt(folder.with_suffix(".txt"), ndmin=2)
    scores = model.decision_function(sorted(SAVED.glob("images/*.png")))
    # Format 2's models compute in floats, whose rounding to bytes varies with the processor.
    tolerance = 1e-4 if folder.parent.name == "format-1" else 0.01 * np.abs(expected).max()
    np.testing.assert_allclose(scores, expected, atol=tolerance)
    assert model.search(SAVED / "query.png", 1)["path"][0] == "bars/0.png"


def test_a_model_that_cannot_be_read_says_why(models, tmp_path):
    folder = shutil.copytree(models / "plain", tmp_path / "bow")
    with pytest.raises(InputError, match=r"Did you mean .*bow"):
        load_model(tmp_path)
    manifest = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(manifest | {"classes": ["a", "b"]}))
    with pytest.raises(InputError, match="lists 2 of 3 classes"):
        load_model(folder)
    (folder / "vocabulary.parquet").write_text("x")
    with pytest.raises(InputError, match=r"vocabulary\.parquet is damaged"):
        load_model(folder)
    (folder / "model.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match=r"version 99.*Upgrade"):
        load_model(folder)


@pytest.mark.parametrize("name", ["vocabulary", "pouch_vocabulary", "training", "search_index"])
def test_another_models_table_is_refused(models, tmp_path, name):
    folder = shutil.copytree(models / "plain", tmp_path / "model")
    shutil.copy(models / f"root/{name}.parquet", folder)
    with pytest.raises(InputError, match=f"{name}.parquet is not the table"):
        load_model(folder).search(SAVED / "query.png")


@pytest.mark.parametrize("name", ["fisher", "phrases", "pouches", "sentences", "tfidf"])
def test_format_1_refuses_every_table_that_would_change_its_scores(tmp_path, name):
    folder, image = shutil.copytree(SAVED / "format-1" / name, tmp_path / name), np.eye(99) * 255
    expected, refused = load_model(folder).decision_function([image]), 0
    for own, other in itertools.product(
        folder.glob("*.parquet"), SAVED.glob("format-1/*/*.parquet")
    ):
        original = own.read_bytes()
        shutil.copyfile(other, own)
        try:
            np.testing.assert_array_equal(load_model(folder).decision_function([image]), expected)
        except InputError as error:
            refused += "train it again" in str(error)
        own.write_bytes(original)
    assert refused > 40


CHANGES = {
    "narrower": lambda values: values[:, :-4],
    "shorter": lambda values: values[:-1],
    "floats": lambda values: values.astype(np.float32),
    "too large": lambda values: values + 10_000,
    "looping": lambda values: 0 * values,
}


@pytest.mark.parametrize(
    ("name", "column", "change"),
    [
        ("pouches/vocabulary", "centre", "narrower"),
        ("pouches/vocabulary", "centre", "floats"),
        ("pouches/pouch_vocabulary", "word_counts", "narrower"),
        ("pouches/training", "words_1x1", "narrower"),
        ("sentences/vocabulary", "first_child", "too large"),
        ("sentences/vocabulary", "first_child", "looping"),
        ("sentences/vocabulary", "centre", "narrower"),
        ("sentences/topics", "telling", "shorter"),
        ("fisher/pca", "axis", "narrower"),
        ("fisher/pca", "axis", "shorter"),
        ("fisher/vocabulary", "variance", "narrower"),
        ("fisher/training", "fisher_1x1_symmetric", "narrower"),
        ("phrases/calibration", "profile", "narrower"),
    ],
)
def test_no_kernel_sees_a_table_of_the_wrong_shape(tmp_path, name, column, change):
    shutil.copytree(SAVED / "format-1", tmp_path, dirs_exist_ok=True)
    table = parquet.read_table(file := tmp_path / f"{name}.parquet")
    columns = table.columns | {column: CHANGES[change](table.columns[column])}
    columns = {key: values[: len(columns[column])] for key, values in columns.items()}
    parquet.write_parts(file, [columns], lambda: table.notes)
    with pytest.raises(InputError, match="do not fit its settings"):
        load_model(file.parent)


def test_retraining_leaves_no_old_table_and_keeps_the_users_files(project):
    folder = train(project, methods={"own": SMALL["tfidf"] | {"preset": "tfidf"}}) / "own"
    pd.DataFrame({"mine": [1]}).to_parquet(folder / "topics-mine.parquet")
    shutil.copy(folder / "idf.parquet", folder / "old-idf.parquet")
    train(project, methods={"own": QUICK})
    assert {file.stem for file in folder.iterdir()} == {
        *("model", "vocabulary", "pouch_vocabulary", "training", "search_index", "novelty"),
        *("word_examples", "topics-mine", "old-idf"),
    }
