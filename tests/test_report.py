import shutil

import numpy as np
import pytest

from pictolex.report.charts import confusion_matrix
from pictolex.report.classification import lead_interval
from pictolex.report.distinctive import distinctive_phrases, distinctive_words
from tests.support import QUICK, SMALL, make_images, picture, run, table

HOSTILE = '<img src=x onerror="document.title=1">'


@pytest.fixture(scope="module")
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        browser = driver.chromium.launch(executable_path=chromium, args=quiet)
        yield browser.new_page(offline=True)
        browser.close()


def test_the_report_in_a_browser(tmp_path, page):
    photos = make_images(tmp_path / "photos", names=("bars", "discs", HOSTILE))
    picture("bars", 90).save(photos / "discs/mislabelled.png")
    picture("bars", 0).resize((200, 178)).save(photos / "bars/larger.jpg")
    (photos / "bars/<b>broken.png").write_text("x")
    sweep = {"classifier.order": [1, 2], "classifier.smoothing": ["katz", "linear"]}
    run(
        tmp_path,
        split={"folds": 2},
        methods={"quick": QUICK, "sentences": SMALL["sentences"] | {"sweep": sweep}},
    )

    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    page.goto((tmp_path / "results/report.html").as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert not errors and page.title() == "pictolex report"
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    text = page.inner_text("body")
    accuracy = table(tmp_path, "scores").query("method == 'quick'").mean_class_accuracy
    for part in (
        f"{100 * accuracy.mean():.1f} ± {100 * accuracy.std():.1f}",
        *(HOSTILE, "bars/<b>broken.png", "discs/mislabelled.png", "bars/larger.jpg"),
        *("chosen on the test images", "telling pouches", "telling phrases", "pouch_vocabulary"),
    ):
        assert part in text
    assert page.locator("svg polyline").count() == 2
    page.set_viewport_size({"width": 420, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 420


def test_labels_of_102_classes_do_not_overlap(page):
    counts = np.random.default_rng(0).poisson(0.1, (102, 102)) + 20 * np.eye(102, dtype=int)
    page.set_content(
        confusion_matrix(counts, counts.sum(1), [f"class number {n}" for n in range(102)])
    )
    boxes = page.evaluate(
        "[...document.querySelectorAll('text')].map(t => t.getBoundingClientRect().toJSON())"
    )
    rows, frame = boxes[::2], page.locator("svg").bounding_box()
    assert len(rows) == 102 and min(box["height"] for box in rows) >= 10
    assert np.diff([box["y"] for box in rows]).min() >= 10
    assert all(box["x"] >= frame["x"] and box["y"] >= frame["y"] for box in boxes)


def test_the_interval_is_that_of_a_paired_difference():
    rng = np.random.default_rng(0)
    first = rng.random(800) < 0.7
    second = first ^ (rng.random(800) < 0.1)
    rows = {"label": np.full(800, "a"), "group": np.arange(800)}
    methods = ([rows | {"predicted": np.where(own, "a", "b")}] for own in (first, second))
    found = lead_interval(*methods, ["a", "b"])
    lead = first.astype(float) - second
    assert found == pytest.approx(
        lead.mean() + np.array([-1.96, 1.96]) * lead.std() / 800**0.5, abs=0.004
    )


def test_planted_words_and_phrases_are_the_most_telling():
    rng, labels = np.random.default_rng(0), np.arange(60) % 2
    sentences = [
        np.append(rng.integers(2, 40, 30), [0, 1] if label else [1, 0, 50]) for label in labels
    ]
    assert distinctive_words(sentences, labels, 1)[0] == [50]
    pairs = [np.column_stack([own[:-1], own[1:]]) for own in sentences]
    assert distinctive_phrases(pairs, labels, 1)[1] == [(0, 1)]
