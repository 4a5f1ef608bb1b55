"""The multilabel task: its mathematics against peers, and its commands on drawn slides."""

import shlex

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import average_precision_score, f1_score, precision_recall_curve

import pictolex
from pictolex.classifiers import svm
from pictolex.classifiers.ngram import Ngram
from pictolex.core.errors import InputError, MissingWeights
from pictolex.core.records import Block, Table
from pictolex.core.task import HeldOut
from pictolex.core.training import Training
from pictolex.data.demo_keywords import KEYWORDS, draw_keyword_demo, draw_slide
from pictolex.data.keywords import join_keywords, keyword_matrix
from pictolex.encoding.peaks import Peaks
from pictolex.features.networks.weights import network_files
from pictolex.models.search import asked_keywords
from pictolex.tasks.keywords import patches
from pictolex.tasks.keywords.division import divide
from pictolex.tasks.keywords.precision import average_precision, chance_precision, precision_at
from pictolex.tasks.multilabel import Multilabel
from tests.support import call, run, table
from tests.test_docs import blocks

TASK, NAMES = Multilabel(), ["a", "b", "c"]


def labels_of(truth):
    return np.array([join_keywords(np.array(NAMES)[own]) for own in truth], object)


def training_with(truth, records, **more):
    rows = np.arange(len(truth))

    def read(images):
        return (records[row] for row in images)

    return Training(TASK, NAMES, rows, labels_of(truth), rows, read=read, **more)


def test_the_metrics_are_scikit_learn_s():
    rng = np.random.default_rng(0)
    truth = rng.random((60, 3)) < [0.5, 0.1, 0]
    scores = np.round(truth + rng.normal(0, 0.7, truth.shape), 1)  # With ties.
    given = scores > 0.6
    columns = {f"score:{name}": own for name, own in zip(NAMES, scores.T, strict=True)}
    columns |= {"label": labels_of(truth), "predicted": labels_of(given)}
    assert TASK.evaluate(columns, NAMES).metrics == pytest.approx(
        {
            "mean_average_precision": average_precision_score(truth[:, :2], scores[:, :2]),
            "micro_f1": f1_score(truth, given, average="micro"),
            "macro_f1": f1_score(truth[:, :2], given[:, :2], average="macro"),
        }
    )
    has, own, weights = truth[:, 0], scores[:, 0], rng.integers(0, 4, (5, 60))
    expected = [average_precision_score(has, own, sample_weight=row) for row in weights]
    np.testing.assert_allclose(average_precision(has, own, weights), expected)
    precisions, recalls, _ = precision_recall_curve(has, own)
    highest = dict(zip(recalls[:-1], precisions, strict=False))
    np.testing.assert_allclose(precision_at(np.array([*highest]), has, own), [*highest.values()])


def test_chance_is_the_mean_of_random_orders():
    rng, has = np.random.default_rng(0), np.arange(20) < 3
    drawn = np.mean([average_precision(has, rng.random(20)) for _ in range(3000)])
    assert chance_precision(np.array(3), 20) == pytest.approx(drawn, abs=0.008)


def scored(count, seed, separation=2.5):
    """Gaussian scores on three scales, and the probabilities that Bayes's rule gives them."""
    rng, rates = np.random.default_rng(seed), np.array([0.5, 0.1, 0.03])
    truth = rng.random((count, 3)) < rates
    plain = separation * truth + rng.normal(size=truth.shape)
    odds = rates / (1 - rates) * np.exp(separation * plain - separation**2 / 2)
    return plain * [1, 1.5, 0.7] + [0, 3, -1], truth, odds / (1 + odds)


def test_probabilities_are_bayes_s_and_thresholds_give_the_best_f1():
    scores, truth, _ = scored(3000, 0)
    calibration = TASK.calibrate(HeldOut(scores, truth, np.arange(3000)), np.zeros(0))
    scores, truth, exact = scored(20_000, 1)
    assert np.abs(TASK.probabilities(scores, calibration) - exact).mean(0).max() < 0.01
    decided = TASK.decide(scores, NAMES, calibration)
    reached = f1_score(truth, keyword_matrix(decided["predicted"], NAMES), average=None)
    for has, own, f1 in zip(truth.T, scores.T, reached, strict=True):
        precision, recall, _ = precision_recall_curve(has, own)
        assert f1 > np.max(2 * precision * recall / (precision + recall + 1e-9)) - 0.015
    right = np.mean(decided["predicted"] == labels_of(truth))
    assert decided["probability"].mean() == pytest.approx(right, abs=0.015)


def test_a_sample_that_favours_rare_keywords_does_not_make_them_likelier():
    scores, truth, exact = scored(30_000, 0)
    whole = training_with(truth, ())
    rows = whole.balanced_rows(3000)
    sample = HeldOut(scores[rows], truth[rows], rows, whole.strata[rows])
    probabilities = TASK.probabilities(scores, TASK.calibrate(sample, whole.class_sizes))
    np.testing.assert_allclose(probabilities.mean(0), exact.mean(0), rtol=0.15)


def test_scores_that_say_nothing_give_each_keyword_s_rate():
    scores, truth, exact = scored(2000, 0, separation=0)
    calibration = TASK.calibrate(HeldOut(scores, truth, np.arange(2000)), np.zeros(0))
    assert np.abs(TASK.probabilities(scores, calibration) - exact).mean() < 0.02
    assert set(TASK.decide(scores, NAMES, calibration)["predicted"]) == {"a"}


@pytest.mark.parametrize("in_passes", [False, True])
@pytest.mark.parametrize("machine", [svm.Svm(), svm.Ridge()], ids=["svm", "ridge"])
def test_kernel_machines_learn_keywords(machine, in_passes, monkeypatch):
    monkeypatch.setattr(svm, "MOST_AT_ONCE", 50 if in_passes else 5000)
    rng, own = np.random.default_rng(0), [Block("x", "floats")]
    truth = rng.random((500, 3)) < [0.5, 0.3, 0.1]
    vectors = np.float32(truth @ np.eye(3, 8) + rng.normal(0, 0.2, (500, 8)))
    records = [{"x": vector} for vector in vectors]
    fitted = machine.fit("training", training_with(truth[:300], records), own)
    scores = machine.prepare({"training": fitted}, own)(records[300:])
    decided = TASK.decide(scores, NAMES, TASK.calibrate(fitted.held_out, np.zeros(0)))
    assert np.mean(decided["predicted"] == labels_of(truth[300:])) > 0.9


def test_a_language_model_s_score_is_the_likelihood_ratio_of_with_and_without():
    rng, own = np.random.default_rng(0), [Block("sentences", "sentences")]
    truth = rng.random((40, 3)) < 0.4
    sentences = [rng.choice([3, 4, 5, *np.flatnonzero(has)], 30).astype(np.int32) for has in truth]
    records = [{"sentences": [sentence]} for sentence in sentences]
    training = training_with(truth, records, fitted={"vocabulary": Table({}, {"size": 6})})
    ngram, query = Ngram(smoothing="witten-bell"), np.int32([0, 3, 0, 4, 2, 5])
    fitted = {"training": ngram.fit("training", training, own)}

    def log_prob(rows):
        model = pictolex.NgramModel(2, "witten-bell", 6).fit(np.array(sentences)[rows])
        return model.log_prob([query])[0]

    expected = [(log_prob(has) - log_prob(~has)) / len(query) for has in truth.T]
    np.testing.assert_allclose(
        ngram.prepare(fitted, own)([{"sentences": [query]}])[0], expected, 1e-4
    )
    assert expected[0] > 0 > expected[1]


def test_peaks_are_the_mean_cosines_of_each_word_s_closest_regions():
    rng = np.random.default_rng(0)
    centres, points = np.float32(rng.normal(size=(600, 8))), np.float32(rng.normal(size=(30, 8)))
    fitted = {"vocabulary": Table({"centre": centres}, {"byte_scale": None})}
    fitted["scaling"] = Table({"mean": np.full(600, 0.5, np.float32)})
    encoded = Peaks(share=0.1).prepare(fitted)({"descriptors": points})
    cosines = [[c @ p / np.sqrt(c @ c * (p @ p)) for p in points] for c in centres]
    expected = np.array([np.mean(sorted(own)[-3:]) - 0.5 for own in cosines])
    expected /= np.linalg.norm(expected)
    np.testing.assert_allclose(encoded["peaks"] * encoded["peaks_step"], expected, atol=1e-3)
    factors = rng.normal(size=(2, 600))
    shares = Peaks(share=0.1).attribution(fitted)(
        {"descriptors": points}, lambda _: factors, np.arange(30)
    )
    np.testing.assert_allclose(shares.sum(0), factors @ expected, rtol=1e-3)


def test_patches_get_their_own_keyword_though_it_never_occurs_alone():
    """Keyword 2 is small and always beside keyword 0, as a boat is on water. 3 is background."""
    rng = np.random.default_rng(0)
    truth = rng.random((120, 3)) < [0.6, 0.5, 0.4]
    truth[:, 2] &= truth[:, 0]
    odds = np.column_stack([truth * [4, 3, 1.5], np.full(120, 3)])
    kinds = np.array([rng.choice(4, 64, p=own / own.sum()) for own in odds])
    descriptors = np.float32(np.eye(4, 24)[kinds] + rng.normal(0, 0.12, (120, 64, 24)))
    vectors = np.array(list(map(patches.patch_vectors, descriptors - descriptors.mean((0, 1)))))
    weights = patches.fit_patch_weights(vectors[:90], truth[:90])
    scores = np.array([patches.with_neighbours(own) @ weights for own in vectors[90:]])
    found = np.where(scores.max(2) > 0, scores.argmax(2), 3)
    assert min(np.mean(found[kinds[90:] == kind] == kind) for kind in range(4)) > 0.9


def test_borders_move_to_the_image_s_edge_and_unlikely_keywords_are_held_back():
    pixels = np.zeros((64, 128, 3), np.uint8)
    pixels[:, 70:] = 200, 50, 50
    left = np.tile([4.0] * 4 + [-4.0] * 4, (4, 1))  # Its border is at 64.
    maps = divide(np.array([left, -left, left + 2]), np.array([0.9, 0.9, 1e-4]), pixels)
    assert (maps.argmax(0) == (np.arange(128) >= 70)).all()
    assert 0 <= maps.min() <= maps.sum(0).max() <= 1.001


def slides(seeds):
    pictures, centres = zip(*map(draw_slide, seeds), strict=True)
    return (
        list(pictures),
        np.array([[name in own for name in KEYWORDS] for own in centres]),
        centres,
    )


@pytest.mark.parametrize(
    "estimator",
    [
        pictolex.ImageClassifier("bow", vocabulary=200),
        pictolex.ImageClassifier("phrases", vocabulary=200, join=False),
    ],
    ids=["svm", "calibrated language models"],
)
def test_the_estimator_takes_a_matrix_and_its_maps_find_the_keywords(estimator):
    (images, truth, _), (new, expected, centres) = slides(range(70)), slides(range(200, 230))
    estimator = clone(estimator).fit(images, np.insert(truth, 1, False, axis=1))
    predicted, probabilities = estimator.predict(new), estimator.predict_proba(new)
    assert not predicted[:, 1].any()
    assert f1_score(expected, np.delete(predicted, 1, axis=1), average="micro") > 0.7
    assert (
        average_precision_score(expected, np.delete(probabilities, 1, axis=1)) > 0.75
    )  # Chance: 0.4
    right = []
    for image, own in zip(new[:10], centres, strict=False):
        strongest = estimator.model_.maps(image).argmax(0)
        for name, (x, y) in own.items():
            right.append(KEYWORDS[strongest[round(y / 1.5), round(x / 1.5)]] == name)
    assert np.mean(right) > 0.75
    with pytest.raises(InputError, match="only 0 and 1"):
        estimator.fit(images, truth * 2)


def test_a_query_is_a_file_or_some_keywords(tmp_path):
    (tmp_path / "cow").touch()
    assert asked_keywords("Grass; cow", ["cow", "sky", "grass"]) == [0, 2]
    assert not asked_keywords(tmp_path / "cow", ["cow"])
    with pytest.raises(InputError, match=r"neither a file nor a keyword.*'cow'"):
        asked_keywords("cows", ["cow", "sky"])


def test_the_demo_runs_a_sweep_of_language_models(tmp_path):
    ratios = {"preset": "phrases", "vocabulary": 60, "join": False, "classifier.calibrate": False}
    methods = {"ratios": ratios | {"sweep": {"classifier.order": [1, 2]}}, "bow": {"vocabulary": 8}}
    printed = run(tmp_path, images="demo-keywords", methods=methods)
    assert "The task is multilabel" in printed
    scores, predictions = table(tmp_path, "scores"), table(tmp_path, "predictions")
    assert scores.mean_average_precision[1] > max(scores.mean_average_precision[0], 0.8)
    own = predictions[predictions.method == "bow"]
    truth, given = (keyword_matrix(own[name], KEYWORDS) for name in ("label", "predicted"))
    assert scores.micro_f1[2] == pytest.approx(f1_score(truth, given, average="micro"))
    keywords = pd.read_csv(tmp_path / "results/report/bow-keywords.csv").sort_values("keyword")
    np.testing.assert_allclose(keywords.recall, (truth & given).sum(0) / truth.sum(0))
    assert (tmp_path / "results/report.html").read_text().count("Where the keywords are") == 2


def test_the_walk_through(tmp_path):
    try:
        network_files("facebook/dinov2-small", None, tmp_path)
    except MissingWeights:
        pytest.skip("DINOv2's weights cannot be had")
    draw_keyword_demo(tmp_path, 48)
    rows = pd.read_csv(tmp_path / "labels.csv").fillna("")
    slip = rows.index[rows.labels == "algae;rods"][0]
    rows.assign(labels=rows.labels.mask(rows.index == slip, "algae")).to_csv(
        tmp_path / "labels.csv"
    )
    new, truth, centres = slides(range(200, 208))
    (tmp_path / "new-slides").mkdir()
    for number, image in enumerate(new):
        image.save(tmp_path / f"new-slides/{number}.png")
    for language, text in blocks("docs/keywords.md"):
        if language == "yaml":
            (tmp_path / "study.yaml").write_text(text)
        elif language == "sh":
            printed = [call(*shlex.split(line), cwd=tmp_path) for line in text.splitlines()]
        elif language == "python":
            call("python", "-c", text, cwd=tmp_path)

    suspect = table(tmp_path, "suspects").iloc[0]
    assert (suspect.path, suspect.suggested) == (rows.path[slip], "algae;rods")
    predicted = pd.read_csv(tmp_path / "keywords.csv", keep_default_na=False)
    assert np.mean(keyword_matrix(predicted.predicted, KEYWORDS) == truth) > 0.9
    model = pictolex.load_model(tmp_path / "results/models/deep")
    np.testing.assert_allclose(predicted.filter(like="probability:"), model.predict_proba(new))
    assert "algae" in printed[-1].splitlines()[1]
    assert all("sand" in label for label in model.search("sand", 5)["label"])
    for image, own in zip(new[:3], centres, strict=False):
        maps = model.maps(image)
        for name, (x, y) in own.items():
            assert KEYWORDS[maps[:, round(y / 1.5), round(x / 1.5)].argmax()] == name
        assert np.mean(maps.sum(0) < 0.5) > 0.3  # Clear water has no keyword.
