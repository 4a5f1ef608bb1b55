"""Probabilities, novelty and the ranking of suspect labels, on plain arrays."""

import numpy as np
import pytest
from scipy.special import softmax

from pictolex.classifiers import svm
from pictolex.classifiers.machines.solvers import leave_groups_out
from pictolex.core.records import Block
from pictolex.encoding.algorithms.normalise import quantise
from pictolex.models.held_out import every_score
from pictolex.models.novelty import Novelty, fit_novelty
from pictolex.tasks.temperature import fit_temperature, softmax_with_temperature
from tests.support import training_of

BLOCKS = [Block("v", "bytes")]


def calibration_error(probabilities, labels):
    gaps = probabilities.max(1) - (probabilities.argmax(1) == labels)
    return np.abs(np.bincount((probabilities.max(1) * 15).astype(int), gaps)).sum() / len(labels)


def clouds(labels, seed, noise=1.0, size=60):
    """A record for each label, near its class's centre."""
    centres = np.random.default_rng(0).normal(size=(40, size))
    points = centres[labels] + np.random.default_rng(seed).normal(0, noise, (len(labels), size))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    return [dict(zip(("v", "v_step"), quantise(own), strict=True)) for own in np.float32(points)]


@pytest.mark.parametrize("classes", [2, 30])
def test_known_probabilities_are_recovered_from_scores_on_any_scale(classes):
    rng = np.random.default_rng(1)
    truth = softmax(logits := rng.normal(0, 2.5, (4000, classes)), axis=1)
    labels, scores = rng.multinomial(1, truth).argmax(1), 0.01 * logits + rng.normal(size=(4000, 1))
    fitted = fit_temperature(scores, labels, np.bincount(labels))
    assert np.abs(softmax_with_temperature(scores, fitted) - truth).max(1).mean() < 0.015


def test_a_rare_class_wins_less_surely():
    rng = np.random.default_rng(2)
    labels = (rng.random(6000) < 0.03).astype(int)
    scores = np.outer(labels - 0.5 + rng.normal(0, 0.3, 6000), [-1, 1])
    found = softmax_with_temperature(scores, fit_temperature(scores, labels, np.bincount(labels)))
    assert (
        found.max(1)[scores[:, 1] > 0].mean() < 0.7 < 0.95 < found.max(1)[scores[:, 1] < 0].mean()
    )


@pytest.mark.parametrize("count", [0, 4])
def test_a_few_flawless_images_prove_little(count):
    labels = np.arange(count) % 2
    fitted = fit_temperature(np.eye(2)[labels], labels, np.array([2, 2]))
    assert 0.6 < softmax_with_temperature(np.eye(2), fitted).max() < 0.99


@pytest.mark.parametrize("at_once", [5000, 500])
@pytest.mark.parametrize("classifier", [svm.Svm(), svm.Ridge()], ids=["svm", "ridge"])
def test_copies_in_one_group_do_not_make_it_overconfident(monkeypatch, classifier, at_once):
    monkeypatch.setattr(svm, "MOST_AT_ONCE", at_once)
    labels, unseen = np.arange(600) % 6, np.arange(3000) % 6
    training = training_of(np.tile(labels, 2), clouds(labels, 1, 3.5) * 2, np.arange(1200) % 600)
    table = classifier.fit("training", training, BLOCKS)
    fitted = training.task.calibrate(table.held_out, training.class_sizes)
    scores = classifier.prepare({"training": table}, BLOCKS)(clouds(unseen, 2, 3.5))
    assert 0.6 < np.mean(scores.argmax(1) == unseen) < 0.9
    assert calibration_error(training.task.probabilities(scores, fitted), unseen) < 0.07


def test_leaving_groups_out_equals_fitting_without_them():
    rng = np.random.default_rng(3)
    points, targets, groups = (
        rng.normal(size=(12, 5)),
        rng.normal(size=(12, 2)),
        rng.integers(7, size=12),
    )
    gram = points @ points.T + np.eye(12)
    root = np.linalg.inv(np.linalg.cholesky(gram))
    errors, variances = leave_groups_out(root, np.linalg.solve(gram, targets), groups)
    for row, rest in enumerate(groups[:, None] != groups):
        mix = np.linalg.solve(gram[np.ix_(rest, rest)], gram[rest, row])
        np.testing.assert_allclose(errors[row], targets[row] - mix @ targets[rest])
        np.testing.assert_allclose(variances[row], gram[row, row] - mix @ gram[rest, row])


@pytest.mark.parametrize("classes", [2, 20])
def test_a_twentieth_of_known_images_is_unfamiliar_and_most_others(classes):
    labels = np.arange(800) % classes
    copies = training_of(np.tile(labels, 2), clouds(labels, 1, size=900) * 2, np.arange(1600) % 800)
    novelty = Novelty(fit_novelty(copies, BLOCKS), BLOCKS)
    assert (
        0.03 < novelty(clouds(np.arange(2000) % classes, 2, size=900))["unfamiliar"].mean() < 0.07
    )
    assert novelty(clouds(20 + np.arange(200) % 20, 3, size=900))["unfamiliar"].mean() > 0.95


@pytest.mark.parametrize("at_once", [5000, 100])
def test_an_audit_finds_swapped_labels(monkeypatch, at_once):
    monkeypatch.setattr(svm, "MOST_AT_ONCE", at_once)
    truth = np.arange(300) % 10
    labels = np.where(np.arange(300) < 15, (truth + 3) % 10, truth)
    labels[15] = 10  # A class of one image, as a slip of the keyboard makes.
    training = training_of(labels, clouds(truth, 1))
    judged = training.task.audit(every_score(svm.Ridge(), training, BLOCKS), training)
    assert set(np.argsort(judged["probability"])[:16]) == set(range(16))
    assert np.mean(judged["suggested"] == truth) > 0.99
