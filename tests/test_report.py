import csv
import io
import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy.stats import mannwhitneyu

from pictolex.report import charts, results
from pictolex.report.classification import comparison, lead_interval
from pictolex.report.distinctive import distinctive_phrases, distinctive_words
from pictolex.report.labels import short_names
from pictolex.report.sweeps import sweep_charts
from pictolex.report.thresholds import ACCEPTED, accepted_accuracy
from pictolex.workflow.report_folder import remove_saved, save_files
from tests.support import QUICK, SMALL, call, make_images, picture, run, table

HOSTILE = '<img src=x onerror="document.title=1">'


def texts_in(svg):
    return [text.text for text in ElementTree.fromstring(svg).iterfind(".//{*}text")]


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
    drawn = page.locator("svg text").all_text_contents()
    assert {"sentences, smoothing katz", "share of images accepted"} <= set(drawn)
    page.set_viewport_size({"width": 420, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 420

    saved = tmp_path / "results/report"
    overall = pd.read_csv(saved / "accuracy.csv", index_col="method").accuracy["quick"]
    assert overall == pytest.approx(
        table(tmp_path, "scores").query("method == 'quick'").accuracy.mean()
    )
    assert f"{100 * overall:.1f}" in text
    predictions = table(tmp_path, "predictions").query("method == 'quick'")
    counts = pd.read_csv(saved / "quick-classes.csv", index_col="class").test_images
    assert counts.to_dict() == predictions.label.value_counts().to_dict()
    confusion = pd.read_csv(saved / "quick-confusion.csv", index_col=["label", "predicted"])
    assert (
        confusion["count"].to_dict() == predictions.value_counts(["label", "predicted"]).to_dict()
    )
    assert "discs" in texts_in((saved / "sentences-confusion.svg").read_text())
    # The task's part is imported by a computed name, and must still be in the report's key.
    (report,) = (tmp_path / "results/cache/report").iterdir()
    spec = json.loads((tmp_path / f"results/cache/specs/{report.stem}.json").read_text())
    assert "pictolex.report.classification" in spec["modules"]


def test_labels_of_102_classes_do_not_overlap(page):
    counts = np.random.default_rng(0).poisson(0.1, (102, 102)) + 20 * np.eye(102, dtype=int)
    names = [f"{'WM長' * (n % 12)} class number {n}" for n in range(102)]
    page.set_content(charts.confusion_matrix(counts, names, np.arange(102)).svg)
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
    found = lead_interval(*(results.Tested("", own, ["a", "b"]) for own in methods))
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


def test_a_word_that_is_frequent_everywhere_is_not_the_most_telling():
    images = [np.repeat([0, 1, 2], counts) for counts in [(90, 2, 8)] * 5 + [(50, 0, 50)] * 5]
    assert distinctive_words(images, np.repeat([0, 1], 5), 2)[0] == [1, 0]


def test_accuracy_on_the_surest_images():
    rng = np.random.default_rng(0)
    sureness = rng.random(200)
    right = rng.random(200) < sureness
    expected = [right[np.argsort(-sureness)[: round(200 * share)]].mean() for share in ACCEPTED]
    assert accepted_accuracy(right, sureness) == pytest.approx(expected)
    assert accepted_accuracy(np.sort(right), np.ones(200)) == pytest.approx(right.mean())


@pytest.mark.parametrize("rare", ["a", "b"])
def test_recall_at_false_alarms_is_that_of_the_rarer_class(rare):
    rng, common = np.random.default_rng(0), "b" if rare == "a" else "a"
    label = np.repeat([rare, common], [60, 200])
    lead = (rng.normal(size=260) + 1.5 * (label == rare)).round(1)  # Rounding makes ties.
    rows = {"label": label, "predicted": np.where(lead > 0, rare, common), "probability": abs(lead)}
    rows |= {f"score:{rare}": np.zeros(260), f"score:{common}": -lead}
    found = comparison([results.Tested("m", [rows], ["a", "b"])], {rare: 60, common: 200})
    assert found["accuracy"][0]["min_probability_50"] == pytest.approx(np.median(abs(lead)))
    (row,) = found["recall"]
    assert row["positive"] == rare and "false alarms" in texts_in(found["roc"].svg)
    assert row["auroc"] == pytest.approx(mannwhitneyu(lead[:60], lead[60:]).statistic / 12_000)
    for percent in 1, 5, 10:
        threshold = np.sort(lead[60:])[::-1][2 * percent]
        assert row[f"recall_at_{percent}_percent"] == pytest.approx(np.mean(lead[:60] > threshold))


def test_methods_that_sweep_one_setting_share_a_plot():
    def swept(name, values):
        return [{"point": {name: v}, "mean": 1 / v, "spread": None} for v in values]

    sweeps = {"a": swept("size", [2, 4]), "b": swept("size", [2, 8, 400]), "c": swept("C", [1, 2])}
    found = sweep_charts(sweeps, "accuracy")
    assert list(found) == ["sweep-size", "sweep-C"]
    assert {"a", "b"} <= set(texts_in(found["sweep-size"].svg))
    drawn = [row["accuracy"] for row in found["sweep-size"].numbers]
    assert drawn == [0.5, 0.25, 0.5, 0.125, 0.0025]


def test_long_names_stay_distinct():
    long = "siphonophore_calycophoran_"
    names = [f"{long}{end}" for end in ("rocketship_adult", "rocketship_young")]
    names += [f"{long}{middle}_{long}" for middle in ("north", "south")]
    names += [f"{'x' * 30}{a}{'y' * 40}{b}{'z' * 30}" for a in "12" for b in "12"] + ["short"]
    short = short_names(names)
    assert len(set(short)) == len(names) and max(map(len, short)) <= 30
    for part, name in zip(("adult", "young", "north", "south"), short, strict=False):
        assert part in name
    assert short[-1] == "short"


@pytest.mark.filterwarnings("error")
def test_names_stay_text_in_every_chart_and_its_numbers():
    names = ["$5 or $6", "_first", "<b>&amp;", "浮游生物", "प्लवक", "=1+1", "a\x01b"]
    for draw in (
        lambda: charts.lines(dict.fromkeys(names, ([0, 1], [0, 1])), "x", "y"),
        lambda: charts.curves({name: [charts.Point(1, 0.5, 0)] for name in names}, "x", "y"),
        lambda: charts.histograms(dict.fromkeys(names, np.arange(5.0)), "x", threshold=2),
        lambda: charts.dots({name: [1.0] for name in names}, "x"),
        lambda: charts.confusion_matrix(np.eye(7, dtype=int), names, np.arange(7)),
    ):
        chart = draw()
        assert {*names[:-1], r"a\x01b"} <= set(texts_in(chart.svg))
        firsts = {row[0] for row in csv.reader(io.StringIO(chart.numbers.as_csv()))}
        assert {"'=1+1", "浮游生物"} <= firsts and "=1+1" not in firsts


def test_charts_ignore_the_users_matplotlibrc_and_need_no_home(tmp_path):
    (tmp_path / "matplotlibrc").write_text("text.usetex: True\nfont.size: 30\n")
    code = """
from pictolex.report import charts
print(charts.dots({"a": [0.5]}, "x").svg, end="")
import matplotlib
assert matplotlib.rcParams["font.size"] == 30
"""
    # Nobody can make a folder below a file.
    homes = ("HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "MPLCONFIGDIR")
    nowhere = dict.fromkeys(homes, str(tmp_path / "matplotlibrc/home"))
    shown = call("python", "-c", code, cwd=tmp_path, env=nowhere)
    assert shown == charts.dots({"a": [0.5]}, "x").svg


def test_saved_files_replace_only_our_own(tmp_path):
    folder = tmp_path / "report"
    folder.mkdir()
    (folder / "mine.csv").write_text("mine")
    names = ("mine.csv", "stale.csv", "edited.csv", "renewed.csv")
    assert "mine.csv" in save_files(folder, dict.fromkeys(names, "old"))[0]
    (folder / "edited.csv").write_text("edited")
    for _ in range(2):
        remove_saved(folder)
        assert "edited.csv" in save_files(folder, dict.fromkeys(names[2:], "new"))[0]
    left = {file.name: file.read_text() for file in folder.glob("*.csv")}
    assert left == {"mine.csv": "mine", "edited.csv": "edited", "renewed.csv": "new"}

    (tmp_path / "link").symlink_to(folder)
    for taken in tmp_path / "link", folder / "mine.csv":
        remove_saved(taken)
        assert "not saved" in save_files(taken, {"more.csv": "new"})[0]
    assert left == {file.name: file.read_text() for file in folder.glob("*.csv")}
