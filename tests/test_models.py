"""`train`, `predict`, `explain`, `search` and the estimator."""

import pickle
import shutil

import kenlm
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score

from pictolex import ImageClassifier, InputError, load_model, read_image
from tests.support import KINDS, SMALL, call, make_images, picture, run, table


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Every preset, run and trained on one ready-made split, with the models moved elsewhere."""
    folder = tmp_path_factory.mktemp("trained")
    make_images(folder / "photos/train")
    make_images(folder / "photos/test", each=4, first=100)
    run(folder, methods=SMALL)
    call("pictolex", "train", "--config", "study.yaml", cwd=folder)
    shutil.move(folder / "results/models", folder / "models")
    return folder


def labelled(folder):
    files = sorted(folder.glob("*/*.png"))
    return files, [file.parent.name for file in files]


def small(name):
    return ImageClassifier(**{"preset": name} | SMALL[name])


@pytest.mark.parametrize("name", SMALL)
def test_model_and_estimator_score_exactly_as_the_pipeline(trained, name):
    expected = table(trained, f"methods/{name}/repeat-0/prediction")
    files, scores = [trained / "photos" / p for p in expected.path], expected.filter(like="score:")
    model = load_model(trained / "models" / name)
    np.testing.assert_array_equal(model.decision_function(files), scores)
    np.testing.assert_array_equal(model.decision_function(files[5:6]), scores[5:6])
    assert model.predict(files).tolist() == expected.predicted.tolist()
    estimator = small(name).fit(*labelled(trained / "photos/train"))
    np.testing.assert_array_equal(estimator.decision_function(files), scores)
    assert estimator.transform(files).shape[0] == len(files)
    assert {file.suffix for file in model.folder.iterdir()} == {".json", ".parquet"}


@pytest.mark.parametrize("name", SMALL)
def test_search_finds_the_image_itself_and_then_its_class(trained, name):
    found = load_model(trained / "models" / name).search(trained / "photos/train/discs/3.png", 5)
    assert found["path"][0] == "train/discs/3.png"
    assert list(found["label"]).count("discs") >= 4
    assert (np.diff(found["score"]) <= 0).all()


def test_predict_gives_every_file_a_row_and_keeps_names_text(trained, tmp_path):
    picture("discs", 50).save(tmp_path / "=1+1.png")
    picture("bars", 50).save(tmp_path / "left-out.png")
    (tmp_path / "broken.jpg").write_text("no image")
    command = ("pictolex", "predict", trained / "models/pouches", ".", "--exclude", "left*")
    assert "discs" in call(*command, cwd=tmp_path)
    for name in ("labels.csv", "labels.parquet"):
        call(*command, "--out", name, cwd=tmp_path)
    assert pd.read_csv(tmp_path / "labels.csv").path.tolist() == ["'=1+1.png", "broken.jpg"]
    rows = pd.read_parquet(tmp_path / "labels.parquet")
    assert rows.path.tolist() == ["=1+1.png", "broken.jpg"]
    assert rows.status.tolist() == ["ok", "unreadable"]
    assert rows.predicted[0] == "discs" and rows.score.isna().tolist() == [False, True]

    call(*command, "--out", "labels.csv", cwd=tmp_path)  # Our own output may be replaced.
    (tmp_path / "labels.csv").write_text("path,label\n")
    assert "exists already" in call(*command, "--out", "labels.csv", cwd=tmp_path, fails=True)
    assert (tmp_path / "labels.csv").read_text() == "path,label\n"


def test_search_and_explain_commands(trained, tmp_path):
    image = trained / "photos/test/bars/100.png"
    call(
        "pictolex",
        "search",
        trained / "models/sentences",
        image,
        "--top",
        3,
        "--out",
        "a.csv",
        cwd=tmp_path,
    )
    assert pd.read_csv(tmp_path / "a.csv")[["rank", "label"]].values.tolist() == [
        [n, "bars"] for n in (1, 2, 3)
    ]
    assert "bars, ahead of" in call(
        "pictolex", "explain", trained / "models/pouches", image, cwd=tmp_path
    )
    assert Image.open(tmp_path / "100-explained.png").width > 1000
    assert "cannot be read" in call(
        "pictolex", "explain", trained / "models/bow", "no.png", cwd=tmp_path, fails=True
    )


@pytest.mark.parametrize("name", SMALL)
def test_words_shows_each_class_for_any_preset(trained, tmp_path, name):
    shown = call("pictolex", "words", trained / "models" / name, cwd=tmp_path)
    assert all(f"{kind}: " in shown for kind in KINDS)
    assert np.asarray(Image.open(tmp_path / "words.png")).std() > 20


@pytest.mark.parametrize("name", SMALL)
def test_explain_draws_any_image_for_any_preset(trained, tmp_path, name):
    from pictolex.report.explain import draw_explanation

    model = load_model(trained / "models" / name)
    for image in picture("discs", 60), Image.new("L", (1, 1)), Image.new("L", (900, 3)):
        image.save(tmp_path / "image.png")
        _, verdict = draw_explanation(model, tmp_path / "image.png")
        assert verdict.startswith(model.predict([tmp_path / "image.png"])[0])


def test_exported_models_give_kenlm_our_scores(trained, tmp_path):
    call("pictolex", "arpa", trained / "models/sentences", "lm", cwd=tmp_path)
    model, image = load_model(trained / "models/sentences"), trained / "photos/test/discs/100.png"
    words = np.loadtxt(tmp_path / "lm/sentences-words.txt", int)
    sentence = np.searchsorted(words, model.encode(image)["sentences"][0])
    theirs = kenlm.Model(str(tmp_path / "lm/sentences-1-discs.arpa"))
    score = theirs.score(" ".join(map(str, sentence)), bos=False, eos=False) * np.log(10)
    assert score / len(sentence) == pytest.approx(model.decision_function([image])[0, 1], rel=1e-4)


def test_the_estimator_works_in_scikit_learn(trained):
    files, labels = labelled(trained / "photos/train")
    assert cross_val_score(small("pouches"), files, labels, cv=2).min() > 0.8
    search = GridSearchCV(
        small("pouches"), {"classifier__C": [0.5, 7], "vocabulary__size": [9]}, cv=2
    )
    best = search.fit(pd.Series(files), labels).best_estimator_
    assert best.model_.method.vocabulary.size == 9
    assert clone(best).get_params()["classifier__C"] == search.best_params_["classifier__C"]
    assert best.transform(files[:2]).sum(1) == pytest.approx([2, 2])
    assert pickle.loads(pickle.dumps(best)).predict(files).tolist() == best.predict(files).tolist()
    with pytest.raises(InputError, match="Did you mean 'C'"):
        small("bow").set_params(classifier__CC=1).fit(files, labels)


def test_the_estimator_takes_arrays_and_numbers(trained):
    arrays = np.array([read_image(file) for file in labelled(trained / "photos/train")[0][:24]])
    labels = np.repeat([10, 9], 12)
    estimator = small("bow").fit(arrays[::2], labels[::2])
    assert estimator.classes_.tolist() == [9, 10]
    assert estimator.predict(arrays[1::2]).tolist() == labels[1::2].tolist()
    assert (estimator.decision_function(arrays[1::2]) > 0).tolist() == (labels[1::2] == 10).tolist()


@pytest.mark.parametrize(
    ("preset", "changes"),
    [
        ("pouches", {"features": "hessian-affine", "pouches": {"size": 8, "root": True}}),
        ("pouches", {"noisy_words": True, "pouches": 8, "encoding": {"layout": ["1x1", "2x1"]}}),
        ("bow", {"features": "dog", "classifier": {"kernel": "chi2", "C": "auto"}}),
        (
            "bow",
            {"pca": 16, "encoding": "vlad", "mirror": True, "classifier": {"kernel": "linear"}},
        ),
        (
            "sentences",
            {"features": "dense", "redundant_regions": False, "encoding": {"axis": "ten"}},
        ),
        ("sentences", {"features": {"upright": False}, "encoding": {"axis": "random"}}),
        ("tfidf", {"encoding": {"normalise": False}, "classifier": "ridge"}),
    ],
)
def test_stages_combine_freely(trained, preset, changes):
    estimator = ImageClassifier(preset, vocabulary={"size": 27}, **changes)
    estimator.fit(*labelled(trained / "photos/train"))
    assert estimator.score(*labelled(trained / "photos/test")) > 0.6


def test_coarse_scales_still_describe_narrow_images():
    strips = [
        np.hstack([picture(kind, 5 * n + k) for k in range(5)])[:60]
        for kind in KINDS
        for n in range(4)
    ]
    estimator = ImageClassifier("fisher", vocabulary={"size": 8}, join={"medium": False})
    assert (
        estimator.fit(strips[::2], np.repeat(KINDS, 2)).score(strips[1::2], np.repeat(KINDS, 2))
        > 0.8
    )


@pytest.mark.parametrize("name", ["pyramid", "fisher"])
def test_a_flip_keeps_the_symmetric_part_and_negates_the_rest(trained, name):
    # At this width the grid is itself symmetric.
    changes = {"features": {"scales": [1], "min_side": 0}, "join": False}
    model = small(name).set_params(**changes).fit(*labelled(trained / "photos/train")).model_
    # A blank patch is its own mirror image, and so ties between two words. Noise leaves none.
    noise = np.random.default_rng(0).integers(30, size=(128, 141, 1))
    image = np.uint8(0.85 * np.asarray(picture("bars", 70))[:, :141] + noise)
    own, flipped = model.encode(image), model.encode(image[:, ::-1].copy())
    for block in (block for block in model.blocks if "1x1" in block.name):
        first, second = np.float64(own[block.name]), np.float64(flipped[block.name])
        cosine = first @ second / np.linalg.norm(first) / np.linalg.norm(second)
        assert cosine * (-1 if "asymmetry" in block.tags else 1) > 0.8, block.name


def test_a_pipeline_gets_out_of_fold_scores_from_sentences():
    images = [np.asarray(picture("discs", seed)) for seed in range(60)]
    labels, estimator = np.arange(60) % 2, small("sentences").set_params(vocabulary__size=729)
    assert np.mean(estimator.fit_transform(images, labels).argmax(1) == labels) < 0.7
    assert estimator.score(images, labels) > 0.95  # It does know them by heart.
    images[::2] = [np.asarray(picture("bars", seed)) for seed in range(30)]
    assert np.mean(estimator.fit_transform(images, labels).argmax(1) == labels) > 0.8


def test_an_image_that_is_given_twice_counts_twice(trained):
    files, labels = labelled(trained / "photos/train")
    estimator = small("sentences").set_params(noisy_words=False, classifier__order=1)
    counts = []
    for times in 1, 3:
        fitted = estimator.fit(files[:12] * times + files[12:], labels[:12] * times + labels[12:])
        columns = fitted.model_.tables["training"].columns
        counts.append(np.bincount(columns["class_index"], columns["count"]))
    assert (counts[1] / counts[0]).tolist() == [3, 1, 1]
