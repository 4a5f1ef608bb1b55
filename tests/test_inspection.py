"""The inspector's mathematics against plain versions, and the estimator on drawn trays."""

import pickle

import numpy as np
import pytest
from PIL import Image, ImageDraw
from sklearn.base import clone, is_outlier_detector
from sklearn.metrics import roc_auc_score, roc_curve

import pictolex
from pictolex.classifiers import inspector
from pictolex.classifiers.inspection import places
from pictolex.classifiers.inspection.joining import Joint
from pictolex.classifiers.inspection.patches import Banks, PatchScorer, fit_patches
from pictolex.core.errors import InputError
from pictolex.core.task import HeldOut
from pictolex.data.demo_faults import draw_tray
from pictolex.encoding.algorithms.cells import resample
from pictolex.features.extractor import Picture
from pictolex.tasks.anomaly import Anomaly
from pictolex.tasks.roc import auroc, counts_by_score, recall_at
from tests.networks import CHANNELS, make_dinov2

QUICK = {
    "features": {"min_side": 128, "max_side": 128, "patch": 16},
    "pca": 32,
    "vocabulary": {"size": 16, "sample": 3000},
    "encoding": {"side": 6, "components": 16},
    "classifier": {"memory": 3000},
    "join.colour.features.patch": 8,
}
pytestmark = pytest.mark.filterwarnings("ignore:Good training images left out")


def trays(kind, count, seed=0):
    return [draw_tray(kind, np.random.default_rng([seed, n]))[0] for n in range(count)]


def detector(**options):
    return pictolex.AnomalyDetector("anomaly-classic", settings=QUICK, n_jobs=1, **options)


@pytest.fixture(scope="module")
def fitted():
    return detector().fit(trays("good", 40))


def test_roc_figures_equal_scikit_learns():
    rng = np.random.default_rng(0)
    is_faulty = rng.random(300) < 0.3
    scores = np.round(rng.normal(is_faulty), 1)
    counts, rates = counts_by_score(scores, is_faulty), np.array([0, 0.01, 0.05, 0.1, 1])
    assert auroc(counts) == pytest.approx(roc_auc_score(is_faulty, scores))
    alarms, recalls, _ = roc_curve(is_faulty, scores, drop_intermediate=False)
    expected = [recalls[alarms <= rate].max() for rate in rates]
    np.testing.assert_allclose(recall_at(counts, rates), expected)


@pytest.mark.parametrize(("count", "rate"), [(19, 0.05), (59, 0.05), (99, 0.1)])
def test_the_threshold_rejects_the_stated_share_on_average(count, rate):
    task, draws = Anomaly(false_alarms=rate), np.random.default_rng(0).random((2000, count, 1))
    found = [task.calibrate(HeldOut(own, own, np.arange(count)), None) for own in draws]
    # A uniform score passes a threshold t with the probability 1 - t.
    assert np.mean([1 - own["threshold"] for own in found]) == pytest.approx(rate, rel=0.06)
    assert "said" not in found[0]


def test_too_few_images_or_groups_cannot_promise_the_rate():
    def said(count, groups):
        scores = np.arange(count)[:, None]
        return Anomaly().calibrate(HeldOut(scores, scores, scores, groups=groups), None)["said"]

    assert said(9, np.arange(9)).startswith("9 good images are too few to promise 5%")
    assert said(9, np.arange(9)).endswith("that takes 19. Expect up to about 10%.")
    assert said(100, np.arange(100) % 4).startswith("4 groups")


def test_a_places_held_out_scores_are_those_of_refitting_without_the_group():
    rng = np.random.default_rng(0)
    vectors, groups = rng.normal(size=(12, 1, 5)).astype(np.float32), np.arange(12) // 2 % 5
    rows = vectors[:, 0] - vectors.mean((0, 1))
    rows = np.column_stack([rows / np.sqrt(np.square(rows).sum(1).mean()), np.full(12, 3)])
    plain = np.empty(12)
    for row, group in enumerate(groups):
        rest = rows[groups != group]
        plain[row] = rows[row] @ np.linalg.solve(rest.T @ rest + 0.05 * np.eye(6), rows[row])
    expected = plain / [plain[groups != group].mean() for group in groups]
    np.testing.assert_allclose(places.fit_places(vectors, groups)[1][:, 0], expected, rtol=1e-4)


def test_context_tells_a_right_part_in_the_wrong_kind_of_image():
    rng = np.random.default_rng(0)
    kinds = rng.normal(size=(2, 20, 6))
    vectors = np.float32(kinds[np.arange(80) % 2] + rng.normal(0, 0.05, (80, 20, 6)))
    arrays, held_out = places.fit_places(vectors, np.arange(80))
    mixed = np.float32(kinds[0])
    mixed[7] = kinds[1, 7]
    scores = places.score_places(arrays, mixed)
    assert scores.argmax() == 7
    assert scores[7] > 5 * held_out.max()


def test_banks_find_the_nearest_patch_of_each_other_bank():
    rng = np.random.default_rng(0)
    patches, queries = (rng.integers(-127, 128, (n, 10)).astype(np.int8) for n in (120, 9))
    distances = np.square(queries[:, None].astype(int) - patches).sum(2).reshape(9, 6, 20)
    nearest = (distances.argmin(2) + 20 * np.arange(6))[:, 1:]
    expected = np.take_along_axis(nearest, distances.min(2)[:, 1:].argsort(1), 1)
    found = Banks(patches, np.arange(120) // 20).neighbours(queries, without=0)
    np.testing.assert_array_equal(found, expected)


def test_held_out_patches_score_as_new_ones_do_even_if_their_group_has_twins():
    rng = np.random.default_rng(0)
    grids = rng.normal(size=(24, 8, 8, 12)).astype(np.float32)
    twice = np.repeat(grids[:12], 2, axis=0)
    arrays, maps = fit_patches(twice.__getitem__, np.arange(24) // 2, 2000, rng)
    new = list(map(PatchScorer(arrays), grids[12:]))
    assert np.mean(maps) == pytest.approx(np.mean(new), rel=0.1)


def test_a_scattered_blind_check_does_not_drown_one_that_sees():
    rng = np.random.default_rng(0)
    good, new, faulty = np.exp(rng.normal(0, [0.15, 0.5], (3, 2000, 2)))
    faulty[:, 0] *= 1.35
    joint, scores = Joint.fit(good, np.zeros(2)), np.vstack([new, faulty])
    truth, z = np.arange(4000) >= 2000, np.log(scores) / [0.15, 0.5]
    alone = roc_auc_score(truth, scores[:, 0])
    assert roc_auc_score(truth, joint(scores)) > alone - 0.005
    assert roc_auc_score(truth, z.max(1)) < alone - 0.03
    assert joint(np.array([1, 100])) > joint(good).max()


@pytest.mark.parametrize("shape", [(3, 4), (20, 33)])
def test_resampling_equals_pillows(shape):
    grid = np.random.default_rng(0).random((9, 11), np.float32)
    expected = Image.fromarray(grid).resize(shape[::-1], Image.Resampling.BILINEAR)
    np.testing.assert_allclose(resample(grid, shape), expected, atol=1e-5)


def test_a_network_can_keep_the_shape_and_stop_early(tmp_path):
    from pictolex.core.stage import Whereabouts
    from pictolex.features.network import Network

    def described(**settings):
        network = Network(model=str(make_dinov2(tmp_path)), side=56, precision="float", **settings)
        graph, shared, patches = network.completed([], tmp_path).stages()
        fitted = {"network": graph.load(Whereabouts(".", "."))}
        record = shared.extractor(fitted)(Picture(np.asarray(trays("good", 1)[0])[:64]))
        return record | patches.prepare({})(record)

    early, whole = (described(keep_shape=True, **own) for own in ({"depth": 3}, {"blocks": [2]}))
    assert early["grids"][0, :2].tolist() == [2, 8]
    assert early["width"] == 4 * early["height"]
    assert early["descriptors"].shape == (16, CHANNELS)
    np.testing.assert_allclose(early["descriptors"], whole["descriptors"], atol=1e-5)


def test_it_finds_wrong_arrangements_and_says_where(fitted):
    assert np.mean(fitted.predict(trays("good", 30, seed=1)) == -1) < 0.2
    for kind in "swapped", "moved":
        for seed in range(5):
            picture, mask = draw_tray(kind, np.random.default_rng([2, seed]))
            assert fitted.predict([picture]) == [-1]
            (found,) = fitted.model_.maps(np.asarray(picture))
            assert roc_auc_score(np.ravel(mask.resize((64, 64))) > 127, found.ravel()) > 0.85


def test_it_tells_a_strange_part_from_a_wrong_arrangement(fitted):
    model, (stained,) = fitted.model_, trays("good", 1, seed=3)
    ImageDraw.Draw(stained).line([44, 44, 60, 60], "white", 2)
    find = model.method.classifier.finder(model.tables, model.blocks)
    for picture, cause in (stained, "patches"), (trays("swapped", 1)[0], "layout"):
        votes = find(model.encode(np.asarray(picture))).votes
        assert max(votes, key=votes.get).endswith(cause)


def test_it_keeps_scikit_learns_contract(fitted):
    images = trays("good", 2, seed=4) + trays("moved", 2)
    assert is_outlier_detector(fitted)
    assert clone(fitted).get_params() == fitted.get_params()
    again = pickle.loads(pickle.dumps(fitted))
    margins = again.score_samples(images) - again.offset_
    np.testing.assert_array_equal(fitted.decision_function(images), margins)
    np.testing.assert_array_equal(fitted.predict(images), np.sign(margins))


def test_maps_and_scores_suit_images_of_any_shape(fitted):
    for size, shape in {(1, 1): (64, 64), (128, 2): (1, 64), (90, 180): (64, 32)}.items():
        image = np.asarray(Image.new("L", size, 9))
        assert (maps := fitted.model_.maps(image)).shape == (1, *shape)
        assert np.isfinite(maps).all()
        assert fitted.predict([image]) == [-1]


def test_a_fault_that_is_hidden_three_times_among_the_good_is_still_found():
    def swapped(seed):
        pixels = np.array(trays("good", 1, seed)[0])
        pixels[14:90, 14:166] = np.roll(pixels[14:90, 14:166], 76, axis=1)
        return pixels

    with pytest.warns(UserWarning, match="far from all the others: [34]"):
        own = detector().fit(trays("good", 37) + [swapped(seed) for seed in (5, 6, 7)])
    assert (own.predict([swapped(seed) for seed in range(5, 12)]) == -1).all()


def test_five_images_suffice_with_a_warning_and_four_do_not():
    with pytest.warns(UserWarning, match="5 good images are too few"):
        own = detector().fit(trays("good", 5))
    assert (
        own.score_samples(trays("swapped", 4)).max() < own.score_samples(trays("good", 4, 1)).min()
    )
    with pytest.raises(InputError, match="needs 5 good training images"):
        detector().fit(trays("good", 4))
    with pytest.raises(InputError, match="All the good images are in one group"):
        detector().fit(trays("good", 5), groups=[1] * 5)


def test_images_beyond_those_fitted_on_only_set_the_threshold(monkeypatch):
    monkeypatch.setattr(inspector, "_MOST_FITTED", 20)
    own = detector(false_alarms=0.025)
    # Twenty images alone could not promise this rate, and would bring a warning.
    own.fit(trays("good", 45))
    assert "said" not in own.model_.predictor.calibration
    assert own.model_.tables["training"].columns["patches:bank"].size < 3100
    assert (own.predict(trays("swapped", 4)) == -1).all()


def test_methods_and_tasks_that_do_not_suit_each_other_are_refused():
    images = trays("good", 6)
    with pytest.raises(InputError, match="Use the preset anomaly-classic or anomaly"):
        pictolex.AnomalyDetector("bow").fit(images)
    with pytest.raises(InputError, match="Name the good class with `normal`"):
        pictolex.ImageClassifier("anomaly-classic").fit(images, [0, 1] * 3)
    with pytest.raises(InputError, match="without filters, mirror and rotate"):
        pictolex.AnomalyDetector("anomaly-classic", settings={"rotate": True}).fit(images)
