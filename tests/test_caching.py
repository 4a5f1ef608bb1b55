"""What reruns, and what results may depend on, through the real Snakefile."""

import os
import shutil

import numpy as np
import pandas as pd

from tests.support import (
    QUICK,
    SMALL,
    call,
    copy_checkout,
    make_images,
    picture,
    rebuilt,
    run,
    snakemake,
    table,
)

AFTER_TRAINING = ["all_predictions", "prediction", "report", "scores", "training"]


def changed(folder, method, **options):
    return rebuilt(folder, lambda: snakemake(folder, methods={"quick": method}, **options))


def test_only_what_changed_is_rerun(project):
    assert "features" in changed(project, QUICK)
    first = table(project, "predictions")
    shutil.rmtree(project / ".snakemake")
    assert changed(project, QUICK) == []
    assert changed(project, QUICK | {"classifier": {"C": 0.01}}) == AFTER_TRAINING
    assert not table(project, "predictions").equals(first)
    later = ["encoding", "pouch_vocabulary", "vocabulary", "words"]
    assert changed(project, QUICK | {"vocabulary": {"size": 30}}) == sorted(AFTER_TRAINING + later)
    assert changed(project, QUICK) == []
    pd.testing.assert_frame_equal(table(project, "predictions"), first)
    assert rebuilt(project, lambda: run(project)) == []


def test_a_new_or_replaced_image_redoes_at_most_two_shards(project):
    snakemake(project)
    picture("bars", 99).save(project / "photos/bars/new.png")
    assert changed(project, QUICK).count("features") == 1
    before = set(table(project, "images").sha256)
    picture("bars", 98).save(project / "photos/bars/0.png")
    os.utime(project / "photos/bars/0.png", (1, 1))
    assert 1 <= changed(project, QUICK).count("features") <= 2
    assert len(set(table(project, "images").sha256) - before) == 1


def test_editing_a_stage_reruns_it_and_what_follows(project):
    home = copy_checkout(project / "checkout")
    snakemake(project, home=home)
    with (home / "workflow_scripts/pictolex/encoding/algorithms/pouches.py").open("a") as source:
        source.write("EDITED = True\n")
    assert changed(project, QUICK, home=home) == sorted(
        [*AFTER_TRAINING, "encoding", "pouch_vocabulary"]
    )


def test_language_model_settings_keep_the_sentences_and_the_axis_keeps_the_words(project):
    method = SMALL["sentences"] | {"preset": "sentences"}
    changed(project, method)
    assert (
        changed(project, method | {"classifier": {"order": 3, "smoothing": "katz"}})
        == AFTER_TRAINING
    )
    assert changed(project, method | {"encoding": {"axis": "pca"}}) == sorted(
        [*AFTER_TRAINING, "sentences"]
    )


def test_one_core_and_two_give_the_same_scores(project):
    for cores in (1, 2):
        run(project, "--cores", cores, methods=SMALL, out=f"on-{cores}")
    one, two = (table(project, "predictions", f"on-{cores}") for cores in (1, 2))
    pd.testing.assert_frame_equal(one, two, check_exact=True)
    assert table(project, "scores", "on-1").mean_class_accuracy.min() > 0.6


def test_other_test_images_change_nothing_that_is_fitted(tmp_path):
    make_images(tmp_path / "photos/train", each=8)
    fitted = []
    for first in (100, 200):
        shutil.rmtree(tmp_path / "photos/test", ignore_errors=True)
        make_images(tmp_path / "photos/test", each=first // 50, first=first)
        run(tmp_path, methods=SMALL)
        rules = (
            "pca",
            "vocabulary",
            "pouch_vocabulary",
            "topics",
            "idf",
            "training",
            "calibration",
        )
        files = [
            f
            for rule in rules
            for f in tmp_path.glob(f"results/methods/*/repeat-0/{rule}*.parquet")
        ]
        fitted.append({file: pd.read_parquet(file) for file in files})
    assert len(fitted[0]) > 25
    for file, own in fitted[0].items():
        pd.testing.assert_frame_equal(own, fitted[1][file], check_exact=True)


def test_shuffled_labels_are_at_chance(tmp_path):
    files = sorted(make_images(tmp_path / "photos", each=70).glob("*/*.png"))
    labels = np.random.default_rng(0).permutation([file.parent.name for file in files])
    pd.DataFrame({"path": files, "label": labels}).to_csv(tmp_path / "shuffled.csv", index=False)
    methods = {name: SMALL[name] for name in ("pouches", "tfidf", "phrases")}
    run(tmp_path, images="shuffled.csv", split={"folds": 3}, methods=methods)
    accuracies = table(tmp_path, "scores").groupby("method").mean_class_accuracy.mean()
    assert (abs(accuracies - 1 / 3) < 0.1).all()
    assert table(tmp_path, "predictions").groupby(["method", "path"]).size().tolist() == [1] * 630


def test_clean_frees_only_what_the_study_no_longer_needs(project):
    run(project, methods={"quick": QUICK | {"vocabulary": {"size": 30}}})
    run(project)
    (project / "results/cache/words/notes.txt").write_text("mine")
    assert "features" in call("pictolex", "clean", cwd=project)
    call("pictolex", "clean", "study.yaml", "--dry-run", cwd=project)
    assert len(list(project.glob("results/cache/words/*.parquet"))) == 2
    call("pictolex", "clean", "study.yaml", cwd=project)
    assert sorted(file.suffix for file in project.glob("results/cache/words/*")) == [
        ".parquet",
        ".txt",
    ]
    assert rebuilt(project, lambda: run(project)) == []
