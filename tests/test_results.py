"""What a run shows and leaves, on input as people have it."""

import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import accuracy_score, balanced_accuracy_score

from tests.support import HOME, QUICK, SMALL, call, make_images, run, snakemake, table


def test_the_demo_shows_that_arrangement_matters(tmp_path):
    shown = call("snakemake", "--snakefile", HOME / "Snakefile", "--cores", 2, cwd=tmp_path)
    accuracy = table(tmp_path, "scores").groupby("method").mean_class_accuracy.mean()
    assert accuracy["bow"] < 0.5
    assert accuracy["pouches"] > 0.8
    for part in ("200 images in 4 classes", "like-with-like (50)", "±", "guessing", "report.html"):
        assert part in shown
    assert "jobid" not in shown
    call("pictolex", "train", "--method", "pouches", cwd=tmp_path)
    assert (tmp_path / "results/models/pouches/model.json").is_file()
    make_images(tmp_path / "photos")
    run(tmp_path)  # The demo's results may be replaced.
    assert [folder.name for folder in (tmp_path / "results/methods").iterdir()] == ["quick"]


def test_tables_agree_with_each_other_and_open_in_pandas(project):
    sweep = {"classifier.C": [1, "auto"], "split.train": [4, 8]}
    methods = {"quick": QUICK | {"sweep": sweep}, "sentences": SMALL["sentences"]}
    run(project, methods=methods, split={"repeats": 2, "test": 3}, training_accuracy=True)
    images, splits, predictions, scores = (
        table(project, n) for n in ("images", "splits", "predictions", "scores")
    )
    keys = ["method", "repeat", "classifier.C", "split.train"]
    assert len(scores) == 10
    for _, row in scores.fillna({"classifier.C": "", "split.train": 0}).iterrows():
        own = predictions[
            (predictions[keys].fillna({"classifier.C": "", "split.train": 0}) == row[keys]).all(
                axis=1
            )
        ]
        assert len(own) == row.n_test == 9
        assert row.accuracy == pytest.approx(accuracy_score(own.label, own.predicted))
        assert row.mean_class_accuracy == pytest.approx(
            balanced_accuracy_score(own.label, own.predicted)
        )
        assert row.train_accuracy > 0.7
        split = splits[
            (splits.repeat == row["repeat"])
            & (splits["split.train"].fillna(0) == row["split.train"])
        ]
        assert set(split.path[split.split == "test"]) == set(own.path)
        assert (split.split == "train").sum() == row.n_train

    files = list(project.glob("results/methods/**/repeat-0/*.parquet"))
    assert (
        project / "results/methods/quick/classifier.C=auto,split.train=4/repeat-0/words.parquet"
        in files
    )
    for file in files:
        own = pd.read_parquet(file)
        assert len(own) and "settings" in own.attrs
        assert "sha256" not in own or own.sha256.isin(images.sha256).all()
    folder = project / "results/methods/sentences/repeat-0"
    stages = ("features", "words", "distinct_regions", "telling_words", "sentences")
    row = (
        pd.concat(
            [pd.read_parquet(folder / f"{s}.parquet").set_index("sha256") for s in stages], axis=1
        )
        .dropna()
        .iloc[0]
    )
    in_order = [
        word
        for _, _, word, keep in sorted(
            zip(row.x, row.y, row.words, row.distinct & row.telling, strict=True)
        )
        if keep
    ]
    assert row.sentences[0].tolist() == in_order
    prediction = pd.read_parquet(folder / "prediction.parquet")
    by_class = np.sort(prediction.filter(like="score:").to_numpy())
    np.testing.assert_allclose(prediction.score, by_class[:, -1] - by_class[:, -2])


def test_awkward_files_and_names_do_not_stop_a_run(tmp_path):
    names = ("01", "true", "{a} 'b' \"c\" $(d) é猫")
    photos = make_images(tmp_path / "my {photos}", names=names)
    Image.new("L", (1, 1)).save(photos / "01/dot.png")
    Image.new("L", (200, 200), 9).save(photos / "true/blank.PNG")
    Image.effect_noise((5000, 20), 60).save(photos / "01/strip.jpg")
    (photos / "01/cut.png").write_bytes((photos / "01/0.png").read_bytes()[:300])
    shutil.copy(photos / "01/1.png", photos / "01/copy.png")
    (photos / "01/.DS_Store").write_text("x")
    study = {"images": photos.name, "out": f"{photos.name}/{{out}} 'x'", "split": {"folds": 2}}
    for _ in range(2):
        shown = run(tmp_path, classes=list(names), methods=SMALL, **study)
    assert "1 unreadable and 1 duplicate" in shown
    images = table(tmp_path, "images", study["out"]).set_index("path")
    assert len(images) == 41
    assert "truncated" in images.reason["01/cut.png"]
    predictions = table(tmp_path, "predictions", study["out"])
    assert set(predictions.predicted) == set(names)
    assert predictions.groupby("method").size().tolist() == [39] * len(SMALL)
    assert np.isfinite(predictions.score).all()
    assert predictions.query("path == '01/dot.png' and method == 'sentences'").blank.all()


def test_a_shard_of_unreadable_files_opens_with_the_rest(tmp_path):
    photos = make_images(tmp_path / "photos", each=2, names=("a", "b"))
    for number in range(20):
        (photos / f"a/broken-{number}.png").write_text(str(number))
    run(tmp_path)
    assert (
        table(tmp_path, "methods/quick/repeat-0/features").descriptors.map(len).gt(0).tolist()
        == [True] * 4
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"images": "nowhere"}, "no folder or table"),
        ({"images": "empty"}, "Found no images"),
        ({"classes": ["bars"]}, "one class"),
        ({"classes": ["bars", "disks"]}, "Did you mean 'discs'"),
        ({"method": "bow"}, "Did you mean 'methods'"),
        ({"split": {"train": 12}}, "lower `split.train` to 11"),
        ({"methods": {"bow": {"vocabulary": {"size": 90_000}}}}, "too few for 90,000 words"),
    ],
)
@pytest.mark.parametrize("command", [run, snakemake])
def test_a_mistake_stops_the_run_with_a_short_message(project, command, settings, message):
    (project / "empty").mkdir()
    shown = command(project, fails=True, **settings)
    assert shown.count(message) == 1
    assert len(shown.splitlines()) <= 4
    assert not list(project.glob("results/cache/words/*"))


def test_nothing_of_the_users_is_replaced(project):
    (project / "mine").mkdir()
    (project / "mine/report.html").write_text("mine")
    for command in run, snakemake:
        assert "did not write" in command(project, fails=True, out="mine")
    assert [file.read_text() for file in (project / "mine").iterdir()] == ["mine"]

    run(project)
    (project / "results/methods/quick/notes.txt").write_text("mine")
    scores = (project / "results/scores.parquet").read_bytes()
    make_images(project / "others", first=50)
    assert "results of other images" in run(project, fails=True, images="others")
    assert (project / "results/scores.parquet").read_bytes() == scores
    (project / "photos").rename(project / "moved")
    run(project, images="moved", methods={"renamed": QUICK})
    assert (project / "results/methods/quick/notes.txt").read_text() == "mine"


def test_planning_alone_is_clean_and_writes_no_results(project):
    assert "pouch_vocabulary" in snakemake(project, "--dry-run")
    assert "digraph" in snakemake(project, "--dag")
    assert "good condition" in call(
        "snakemake", "--snakefile", HOME / "Snakefile", "--lint", cwd=project
    )
    assert not (project / "results").exists()
    assert "jobid" in run(project, "--", "-p")


def test_another_workflow_uses_this_one_as_a_module(project):
    (project / "Snakefile").write_text(f"""
import glob
import pictolex

rule all:
    input: "copied.parquet"

rule table:
    output: "images.csv"
    run:
        rows = [f"{{path}},{{path.split('/')[1]}}" for path in glob.glob("photos/*/*.png")]
        open(output[0], "w").write("\\n".join(["path,label", *rows]))

module classify:
    snakefile: pictolex.snakefile()
    config:
        {{"images": "images.csv", "out": "inner", "split": {{"test": 3}},
         "methods": {{"quick": {QUICK} | config}}}}

use rule * from classify as classify_*

rule copy:
    input: "inner/scores.parquet"
    output: "copied.parquet"
    shell: "cp {{input}} {{output}}"
""")
    for cost in (1, 3, 1):
        call("snakemake", "--cores", 2, "--config", f"classifier={{C: {cost}}}", cwd=project)
        scores = pd.read_parquet(project / "copied.parquet")
        assert scores.attrs["settings"]["methods"]["quick"]["classifier"]["C"] == cost
        assert scores.mean_class_accuracy.min() > 0.7
    again = call("snakemake", "--cores", 2, "--config", "classifier={C: 1}", cwd=project)
    assert "Nothing to be done" in again


def test_the_users_own_links_under_methods_stay(project):
    run(project)
    folder = project / "results/methods/quick/repeat-0"
    mine = {
        folder / "photos": project / "photos",
        folder / "best.parquet": (folder / "words.parquet").readlink(),
        folder / "unmounted.parquet": project / "not-there.parquet",
    }
    for link, target in mine.items():
        link.symlink_to(target)
    (project / "results/methods/empty").mkdir()
    run(project, methods={"renamed": QUICK})
    call("pictolex", "clean", "study.yaml", cwd=project)
    assert set(folder.iterdir()) == set(mine)
    assert (project / "results/methods/empty").is_dir()


def test_blank_images_are_counted_on_screen(project):
    for side in (30, 40):
        Image.new("L", (side, side), 9).save(project / f"photos/bars/blank-{side}.png")
    shown = run(project, methods={"tfidf": SMALL["tfidf"]}, split={"folds": 2})
    assert "2 test images were blank for tfidf" in shown
    assert "2 of them were blank" in call(
        "pictolex", "train", "--config", "study.yaml", cwd=project
    )
    shown = call("pictolex", "predict", "results/models/tfidf", "photos", cwd=project)
    assert "2 of 38 files were blank" in shown
