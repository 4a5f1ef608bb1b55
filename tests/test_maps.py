"""Maps add up to the scores, and lie where the evidence does. `rotate` makes turns no matter."""

import numpy as np
import pytest

from pictolex import ImageClassifier
from pictolex.classifiers import svm
from pictolex.features.extractor import Picture
from tests.networks import make_dinov2
from tests.support import KINDS, picture

IMAGES = [np.array(picture(kind, seed)) for seed in range(6) for kind in KINDS]
ALONE = {"join": False}
MIXTURE = {"size": 8, "sample": 3000}
CASES = {
    "intersection": ("pouches", {"vocabulary": 24, "pouches": 12}),
    "chi2": ("bow", {"vocabulary": 24, "classifier": {"kernel": "chi2"}}),
    "pyramid": ("pyramid", {"vocabulary": 24, "pouches": 8, **ALONE}),
    "fisher": (
        "fisher",
        {"vocabulary": MIXTURE, "classifier": {"weights": {"layout": 1, "asymmetry": 1}}, **ALONE},
    ),
    "vlad": (
        "bow",
        {"vocabulary": 8, "encoding": "vlad", "mirror": True, "classifier": {"kernel": "linear"}},
    ),
    "tfidf": ("tfidf", {"vocabulary": 27}),
    "sentences": ("sentences", {"vocabulary": 27, "encoding": {"axis": "two"}}),
    "rows": ("phrases", {"vocabulary": 24, "classifier": {"calibrate": False}, **ALONE}),
}


def fitted(preset, changes, images=IMAGES, **more):
    labels = (KINDS * 6)[: len(images)]
    return ImageClassifier(preset, **changes, **more).fit(images, labels).model_


def assert_maps_add_up(model, tolerance):
    """An image with no regions scores the bias alone."""
    scores = model.decision_function([image := picture("discs", 40), np.zeros((1, 300), np.uint8)])
    leads = scores[0] - scores[1] - (scores[0] - scores[1]).mean()
    np.testing.assert_allclose(model.maps(image).sum((1, 2)), leads, atol=tolerance * leads.std())


@pytest.mark.parametrize("case", CASES)
def test_a_map_adds_up_to_its_class_lead(case):
    # Unequal classes, so that the scores are corrected. Cancelling sums are damped by design.
    model = fitted(*CASES[case], images=IMAGES[:-5])
    assert_maps_add_up(model, 0.1 if case in ("fisher", "vlad") else 0.03)


def test_so_does_that_of_a_machine_fitted_in_passes(monkeypatch):
    monkeypatch.setattr(svm, "MOST_AT_ONCE", 10)
    assert_maps_add_up(fitted(*CASES["intersection"]), 0.05)


@pytest.mark.parametrize("rotate", [False, True])
@pytest.mark.parametrize("case", ["intersection", "fisher", "rows"])
def test_each_class_is_found_in_its_own_part_of_a_collage(case, rotate):
    discs, squares, bars = (np.array(picture(kind, 41)) for kind in ("discs", "squares", "bars"))
    collage = np.vstack([np.hstack([discs, bars]), np.hstack([squares, squares[::-1]])])
    maps = fitted(*CASES[case], rotate=rotate).maps(collage)
    quarters = [
        [own.sum() for half in np.array_split(map_, 2) for own in np.hsplit(half, 2)]
        for map_ in maps
    ]
    assert [min(np.argmax(own), 2) for own in quarters] == [1, 0, 2]


def test_an_embedding_gets_its_maps_by_blurring():
    model = fitted("embedding", {"features": {"kind": "dense"}})
    image = np.full((128, 288, 3), 200, np.uint8)
    image[:, 144:] = picture("bars", 41)
    left, right = np.hsplit(np.abs(model.maps(image)).sum(0), 2)
    assert right.sum() > 2 * left.sum()


@pytest.mark.parametrize("case", [*CASES, "phrases", "network"])
def test_with_rotate_a_quarter_turn_changes_no_score(case, tmp_path):
    network = {"features": {"model": str(make_dinov2(tmp_path))}, "vocabulary": 8}
    more = {"phrases": ("phrases", {"vocabulary": 24, **ALONE}), "network": ("deep", network)}
    model = fitted(*(CASES | more)[case], images=IMAGES[:9], rotate=True)
    turned = [np.rot90(picture("bars", 42), turns) for turns in range(4)]
    scores = model.decision_function(turned)
    np.testing.assert_allclose(scores, scores[[0] * 4], atol=0.03 * scores.std(1).mean())


def test_outlines_turn_each_view_back():
    chain = fitted(*CASES["tfidf"], images=IMAGES[:6], rotate=True).chains[""]
    y, x = np.mgrid[:130, :200]
    blob = np.uint8(255 * np.exp(-(((x - 150) / 9) ** 2) - ((y - 40) / 5) ** 2))
    record = chain.reader(
        ["x", "y", "width", "height", "turns", "shapes", "responses"]
    ).transform()({"image": Picture(blob)})
    strongest = np.array(
        [np.argmax(record["responses"] * (record["turns"] == n)) for n in range(4)]
    )
    centres, shapes = chain.extractor.outlines(record, strongest, (400, 260))
    np.testing.assert_allclose(centres, [[300.5, 80.5]] * 4, atol=1.5)
    widths, heights = np.linalg.norm(shapes, axis=2).T
    assert (widths > 1.3 * heights).all()
