"""The anomaly task's inputs and splits, and the manual's walk-through."""

import shlex
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

import pictolex
from pictolex.core.errors import InputError
from pictolex.data.find import find_images
from pictolex.data.masks import mask_files
from pictolex.tasks import anomaly
from pictolex.tasks.anomaly import Anomaly
from pictolex.workflow.inventory import take_inventory
from pictolex.workflow.jobs import Jobs
from pictolex.workflow.plan import Plan
from pictolex.workflow.study import parse_study
from tests.support import call, table
from tests.test_docs import blocks


def touch(folder, *patterns):
    """Six files for each pattern. Planning never decodes them."""
    for name in (pattern.format(n) for pattern in patterns for n in range(6)):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    return folder


def planned(source, **settings):
    study = parse_study({"images": str(source), "methods": ["anomaly-classic"]} | settings)
    out = source.parent / "results"
    return Plan(study, take_inventory(study, source, out, remember=False), Jobs(out))


@pytest.mark.parametrize(
    ("patterns", "settings", "normal"),
    [
        (["{}.png"], {}, "good"),
        (["{}.png"], {"normal": "healthy"}, "healthy"),
        (["fine/{}.png"], {}, "fine"),
        (["1/{}.png", "2/{}.png"], {"normal": 1}, "1"),
        (["good/{}.png", "bad/{}.png"], {"task": "anomaly"}, "good"),
        (["train/ok/{}.png", "test/ok/{}.png", "test/cut/{}.png"], {}, "ok"),
    ],
)
def test_the_task_and_the_good_class_are_found(tmp_path, patterns, settings, normal):
    assert planned(touch(tmp_path / "in", *patterns), **settings).task == Anomaly(normal=normal)


@pytest.mark.parametrize(
    ("patterns", "settings", "message"),
    [
        (["{}.png"], {}, "`pictolex train` learns to find faults"),
        (["a/{}.png", "b/{}.png"], {"task": "anomaly"}, "as in `normal: a`"),
        (["good/{}.png", "b/{}.png"], {"normal": "god"}, "Did you mean 'good'"),
        (["a/{}.png", "b/{}.png"], {"false_alarms": 0.1}, "belong to the anomaly task"),
        (["a/{}.png", "b/{}.png"], {}, "Name the good class with `normal`"),
        (["a/{}.png", "b/{}.png"], {"normal": "a", "methods": ["bow"]}, "Use the preset anomaly"),
        (["a/{}.png", "b/{}.png"], {"normal": "a", "split": {"train": 6}}, "Lower it"),
        (["train/ok/{}.png", "test/cut/{}.png"], {}, "false alarms cannot be counted"),
    ],
)
def test_what_does_not_suit_is_refused_before_any_job(tmp_path, patterns, settings, message):
    with pytest.raises(InputError, match=message):
        _ = planned(touch(tmp_path / "in", *patterns), **settings).runs


def test_a_table_finds_mvtecs_masks_and_they_are_in_the_predictions_key(tmp_path):
    photos = "train/good/{}.png", "test/good/{}.png", "test/cut/{}.png", "test/swap/{}.png"
    masks = "cut/{}_mask.png", "swap/{}/0.png", "swap/{}/1.png"
    root = touch(tmp_path / "set", *photos, *(f"ground_truth/{own}" for own in masks))
    entries = find_images(root).entries
    rows = [(f"set/{own.path}", own.label, own.split) for own in entries]
    pd.DataFrame(rows, columns=["path", "label", "split"]).to_csv(tmp_path / "a.csv", index=False)
    for found in entries, find_images(tmp_path / "a.csv").entries:
        counts = {(own.label, len(mask_files(own))) for own in found}
        assert counts == {("good", 0), ("cut", 1), ("swap", 2)}
    before = planned(root).runs[0]
    (root / "ground_truth/swap/3/1.png").write_text("changed")
    after = planned(root).runs[0]
    assert after.last != before.last
    assert after.fit.classifier == before.fit.classifier


@pytest.mark.parametrize("is_ready_made", [False, True])
def test_no_faulty_image_trains_and_groups_stay_whole(monkeypatch, is_ready_made):
    monkeypatch.setattr(anomaly, "_MOST_TRAINED", 20)
    rng, rows = np.random.default_rng(0), np.arange(90)
    catalogue = {
        "label": np.where(rows % 3, "good", "bad").astype(object),
        "status": np.full(90, "ok", object),
        "given_split": np.where(rows < 60, "train", "test").astype(object) * is_ready_made,
        "group": rows // 2,
        "sha256": np.array([rng.bytes(32).hex() for _ in rows], object),
    }
    split = {"train": None, "test": None, "folds": None, "seed": 0, "repeat": 0}
    sides = Anomaly().draw_split(catalogue, **split)
    for trained in sides == "train", Anomaly().training_rows(catalogue):
        assert catalogue["label"][trained].tolist() == ["good"] * 20
    assert set(catalogue["label"][sides == "test"]) == {"good", "bad"}
    assert not set(catalogue["group"][sides == "train"]) & set(catalogue["group"][sides == "test"])


def test_the_walk_through(tmp_path):
    printed = python = ""
    for language, text in blocks("docs/inspection.md"):
        if language == "yaml":
            (tmp_path / "trays.yaml").write_text(text)
        python += text * (language == "python")
        for line in text.splitlines() if language == "sh" else ():
            program, *words = shlex.split(line, comments=True)
            if program == "cp":
                shutil.copytree(*tmp_path.glob(words[1]), tmp_path / words[2])
            else:
                printed += call(program, *words, cwd=tmp_path)
    assert "The task is anomaly" in printed
    assert "The arrangement is at fault" in printed
    assert call("python", "-c", python, cwd=tmp_path).strip() == "[-1]"

    (scores,), tested = table(tmp_path, "scores").itertuples(), table(tmp_path, "predictions")
    assert scores.auroc == pytest.approx(roc_auc_score(tested.label != "good", tested.score))
    assert scores.auroc > 0.98
    assert scores.false_alarm_rate == np.mean(tested.query("label == 'good'").predicted != "good")
    page = (tmp_path / "results/report.html").read_text()
    assert all(part in page for part in ("Misses", "False alarms", "swapped", "pixel AUROC"))

    # The model saw the same images as the run, so the maps that it wrote are those scored there.
    verdicts, truths, maps = pd.read_csv(tmp_path / "verdicts.csv"), [], []
    assert set(verdicts.predicted[verdicts.score > verdicts.threshold]) == {"anomaly"}
    for row in verdicts.itertuples():
        mask = tmp_path / row.path.replace("test", "ground_truth").replace(".png", "_mask.png")
        truths.append(np.asarray(Image.open(mask)) > 0 if mask.exists() else np.zeros((256, 256)))
        (own,) = np.load((tmp_path / row.map).with_suffix(".npy"))
        maps.append(Image.fromarray(own).resize((256, 256), Image.Resampling.BILINEAR))
    expected = roc_auc_score(np.ravel(truths)[::7], np.ravel(maps)[::7])
    assert scores.pixel_auroc == pytest.approx(expected, abs=0.003)
    assert len(list(tmp_path.glob("sorted/anomaly/*"))) == np.sum(verdicts.predicted == "anomaly")
    with pytest.raises(InputError, match="cannot say how probable"):
        pictolex.load_model(tmp_path / "inspector/models/anomaly-classic").predict_proba([])
