"""More images of a common class must not make a rare one vanish."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import balanced_accuracy_score

from pictolex import ImageClassifier
from pictolex.classifiers import svm
from pictolex.classifiers.correction import corrected
from pictolex.classifiers.ngram import Ngram
from pictolex.core.records import Block, Table
from pictolex.tasks.balancing import fit_correction
from tests.support import training_of

WORDS = 300
BLOCKS = {True: [Block("sentences", "sentences")], False: [Block("words", "floats")]}
CLASSIFIERS = {
    "svm": svm.Svm(kernel="intersection"),
    "ridge": svm.Ridge(kernel="intersection"),
    "linear svm": svm.Svm(),
    "ngram": Ngram(order=1),
    "calibrated": Ngram(order=1, pooling=0.1, calibrate=True),
}


def drawn(labels, rng, likeness=1.0, words=WORDS):
    """Records of classes whose word frequencies overlap."""
    base = np.random.default_rng(0).normal(size=(max(labels) + 2, words))
    profiles = softmax(base[0] + 0.22 / likeness * base[1:], axis=1)
    sentences = [rng.choice(words, 150, p=profiles[label]).astype(np.int32) for label in labels]
    return [
        {"sentences": [own], "words": np.float32(np.bincount(own, minlength=words) / len(own))}
        for own in sentences
    ]


def scorer(classifier, records, labels, words=WORDS):
    blocks = BLOCKS[isinstance(classifier, Ngram)]
    training = training_of(labels, records, fitted={"vocabulary": Table({}, {"size": words})})
    tables = {rule: classifier.fit(rule, training, blocks) for rule in classifier.fit_rules}
    return classifier.prepare(tables, blocks)


def accuracy(classifier, sizes, likeness=1.0, draws=3):
    found = []
    for rng in map(np.random.default_rng, range(draws)):
        labels = rng.permutation(np.repeat(range(len(sizes)), sizes))
        truth = np.repeat(range(len(sizes)), 100)
        scores = scorer(classifier, drawn(labels, rng, likeness), labels)(
            drawn(truth, rng, likeness)
        )
        found.append(balanced_accuracy_score(truth, scores.argmax(1)))
    return np.mean(found)


@pytest.mark.parametrize("sizes", [(700, 7), (6, 300, 40, 6)], ids=str)
@pytest.mark.parametrize("name", [*CLASSIFIERS, "svm in passes", "ridge in passes"])
def test_more_of_a_common_class_does_no_harm(name, sizes, monkeypatch):
    if "passes" in name:
        for limit in "MOST_AT_ONCE", "_BATCH", "_CHOOSING":
            monkeypatch.setattr(svm, limit, 150)
    classifier = CLASSIFIERS[name.removesuffix(" in passes")]
    assert accuracy(classifier, sizes) >= accuracy(classifier, [min(sizes)] * len(sizes))


@pytest.mark.parametrize("name", ["svm", "ridge"])
def test_a_class_of_one_image_is_still_found(name):
    assert (
        accuracy(CLASSIFIERS[name], (300, 1), 0.6, 15)
        >= accuracy(CLASSIFIERS[name], (1, 1), 0.6, 15)
        > 0.6
    )


def test_unbalanced_machines_keep_the_classes_own_odds():
    assert accuracy(svm.Svm(kernel="intersection", balanced=False), (700, 7)) < 0.55


def test_the_correction_puts_the_boundary_midway_between_two_gaussians():
    labels = np.repeat([0, 1], [5000, 500])
    lead = np.random.default_rng(0).normal(np.where(labels, -0.8, -1.0), 0.1)
    correction = fit_correction(np.column_stack([-lead, lead]), labels, np.bincount(labels))
    near = corrected(np.array([[0.91, -0.91], [0.89, -0.89]]), correction)
    assert near.argmax(1).tolist() == [0, 1]
    assert fit_correction(np.column_stack([-lead, lead]), labels, np.array([30, 29])) == {}


def test_calibrated_language_models_take_thousands_of_classes():
    labels = np.arange(3100)
    records = drawn(labels, np.random.default_rng(0), likeness=0.1, words=40)
    scores = scorer(CLASSIFIERS["calibrated"], records, labels, words=40)(records[-20:])
    assert scores.argmax(1).tolist() == labels[-20:].tolist()


@pytest.mark.parametrize("preset", ["bow", "pouches", "fisher"])
def test_seven_helicopters_among_700_aeroplanes(data, preset):
    planes, helicopters = (
        np.random.default_rng(0).permutation(sorted(data.glob(f"caltech101/{name}/*.jpg")))
        for name in ("airplanes", "helicopter")
    )
    found = []
    for count in 7, 700:
        estimator = ImageClassifier(preset, join=False)
        estimator.fit([*planes[:count], *helicopters[:7]], [0] * count + [1] * 7)
        found.append(estimator.score([*planes[-80:], *helicopters[-80:]], [0] * 80 + [1] * 80))
    assert found[1] >= found[0]
