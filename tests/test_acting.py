"""What people do with a model: the options of `predict`, `audit`, and `train` after `run`."""

import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from pictolex import InputError, load_model
from tests.support import HOME, call, make_images, picture, rebuilt, run, table, write_study

NAMES = ("../up", "Cat", "cat")
MODEL = "results/models/quick"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A model with awkward class names, and new images whose file names clash."""
    folder = tmp_path_factory.mktemp("acting")
    files = sorted(make_images(folder / "photos").glob("*/*"))
    rows = {"path": files, "label": np.repeat(NAMES, 12)}
    pd.DataFrame(rows).to_csv(folder / "labels.csv", index=False)
    study = write_study(folder, images="labels.csv", classes=list(NAMES))
    call("pictolex", "train", "--config", study, cwd=folder)
    make_images(folder / "new", each=2, first=50)
    noise = np.random.default_rng(0).integers(256, size=(128, 144), dtype=np.uint8)
    Image.fromarray(noise).save(folder / "new/noise.png")
    (folder / "new/broken.png").write_text("no image")
    return folder


def predict(folder, *options, model=MODEL):
    said = call("pictolex", "predict", model, "new", "--out", "p.csv", *options, cwd=folder)
    return pd.read_csv(folder / "p.csv", index_col="path"), said


def test_top_classes_doubt_and_novelty(trained):
    plain, _ = predict(trained)
    assert list(plain)[:4] == ["predicted", "score", "status", "reason"]
    limit = plain.probability.median()
    rows, said = predict(trained, "--top", 9, "--min-probability", limit)
    assert rows.loc["new/broken.png"].drop(["status", "reason"]).isna().all()
    rows, model = rows.drop("new/broken.png"), load_model(trained / MODEL)
    expected = model.predict_proba(files := [trained / path for path in rows.index])
    ranks = ("", "_2", "_3")
    np.testing.assert_allclose(rows[[f"probability{n}" for n in ranks]], -np.sort(-expected))
    assert (rows[[f"predicted{n}" for n in ranks]] == np.take(NAMES, np.argsort(-expected))).all(
        axis=None
    )
    assert rows.unsure.tolist() == (rows.probability < limit).tolist()
    assert f"{rows.unsure.sum()} of 8 files were unsure" in said
    assert rows.novelty.idxmax() == "new/noise.png" and rows.unfamiliar["new/noise.png"]
    np.testing.assert_allclose(model.novelty(files), rows.novelty, atol=1e-5)


def test_a_table_with_the_users_own_column_is_not_replaced(trained):
    predict(trained)[0].assign(checked=True).to_csv(trained / "mine.csv")
    command = ("pictolex", "predict", MODEL, "new", "--out", "mine.csv")
    assert "exists already" in call(*command, cwd=trained, fails=True)


def test_sorting_copies_and_never_replaces(trained, tmp_path):
    new, model = shutil.copytree(trained / "new", tmp_path / "new"), trained / MODEL
    originals = {file: file.read_bytes() for file in new.rglob("*.png")}
    (new / "sorted/_unsure").mkdir(parents=True)
    (new / "sorted/_unsure/50.png").write_text("mine")
    for added in 7, 0:
        said = predict(
            tmp_path, "--sort-into", "new/sorted", "--min-probability", "100%", model=model
        )[1]
        assert f"Made {added} new copies" in said
    copies = [file.read_bytes() for file in new.glob("sorted/_unsure/*")]
    assert sorted(copies) == sorted({b"mine", *originals.values()} - {b"no image"})
    assert all(file.read_bytes() == data for file, data in originals.items())

    shutil.rmtree(new / "sorted")
    rows = predict(tmp_path, "--sort-into", "by-class", model=model)[0]
    folders = {own.name.casefold(): len(list(own.iterdir())) for own in tmp_path.glob("by-class/*")}
    assert sorted(folders.values()) == sorted(rows.predicted.value_counts()) and len(folders) == 3


def test_maps_for_many_images(trained):
    (trained / "maps").mkdir()
    picture("bars", 0).save(mine := trained / "maps/50.png")
    before = mine.read_bytes()
    first, again = (predict(trained, "--maps", "maps")[0]["map"].dropna() for _ in range(2))
    assert first.equals(again) and first.nunique() == 7 and mine.read_bytes() == before
    for image, drawn in first.items():
        stored = np.load((trained / drawn).with_suffix(".npy"))
        np.testing.assert_allclose(
            stored, load_model(trained / MODEL).maps(trained / image), atol=1e-7
        )


def test_a_format_1_model_predicts_as_it_did_and_asks_for_retraining(trained):
    old = HOME / "tests/saved/format-1/pouches"
    rows, said = predict(trained, model=old)
    assert list(rows) == ["predicted", "score", "status", "reason"] and "Train it again" in said
    assert "Train it again" in call(
        "pictolex", "predict", old, "new", "--top", 2, cwd=trained, fails=True
    )
    with pytest.raises(InputError, match="Train it again"):
        load_model(old).predict_proba([picture("bars", 0)])
    assert load_model(old).maps(picture("bars", 0)).any()


def test_an_audit_ranks_every_file(project):
    photos = project / "photos"
    (photos / "bars/0.png").rename(photos / "discs/<b>swapped.png")
    shutil.copy(photos / "bars/1.png", photos / "bars/copy.png")
    shutil.copy(photos / "bars/2.png", photos / "squares/conflict.png")
    (photos / "bars/broken.png").write_text("no image")
    command = ("pictolex", "audit", "--config", write_study(project))
    assert "discs/<b>swapped.png" in call(*command, cwd=project)
    suspects = table(project, "suspects").set_index("path")
    assert len(suspects) == 39 and suspects.index[-1] == "bars/broken.png"
    assert list(suspects.index[:3]) == [
        "bars/2.png",
        "squares/conflict.png",
        "discs/<b>swapped.png",
    ]
    assert (
        suspects.suggested.iloc[2] == "bars"
        and suspects.probability.dropna().is_monotonic_increasing
    )
    assert suspects.probability["bars/copy.png"] == suspects.probability["bars/1.png"]
    assert "discs/&lt;b&gt;swapped.png" in (project / "results/suspects.html").read_text()

    call("pictolex", "clean", "study.yaml", cwd=project)
    assert rebuilt(project, lambda: call(*command, cwd=project)) == []
    suspects.assign(checked=True).to_parquet(project / "results/suspects.parquet")
    assert "Rename it" in call(*command, cwd=project, fails=True)


def test_train_reuses_what_run_fitted_on_a_ready_made_split(tmp_path):
    make_images(tmp_path / "photos/train", each=6)
    make_images(tmp_path / "photos/test", each=2, first=50)
    run(tmp_path)
    assert table(tmp_path, "predictions").probability.between(1 / 3, 1).all()
    train = ("pictolex", "train", "--config", "study.yaml")
    made = rebuilt(tmp_path, lambda: call(*train, cwd=tmp_path))
    assert "search_index" in made and not {"vocabulary", "encoding", "training"} & set(made)
    assert "Trained on 18 images" in call(*train, "--out", "alone", cwd=tmp_path)
    tested = sorted(tmp_path.glob("photos/test/*/*"))
    reused, alone = (load_model(tmp_path / out / "models/quick") for out in ("results", "alone"))
    np.testing.assert_array_equal(reused.predict_proba(tested), alone.predict_proba(tested))
    assert len(reused.search(tested[0], 99)["path"]) == 18
