"""Deep images of one data set share one range of values."""

import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile

from pictolex import ImageClassifier, InputError, load_model
from pictolex.data import read
from pictolex.models.changes import build_method
from pictolex.workflow.inventory import take_inventory
from pictolex.workflow.jobs import Jobs
from pictolex.workflow.plan import Plan
from pictolex.workflow.study import parse_study
from tests.support import call, make_images, picture, run, table

GAINS = {"dim": 4, "bright": 16}
# SIFT is blind to brightness, and colour descriptors are not.
BY_COLOUR = {"features": {"kind": "colour"}, "vocabulary": {"size": 16}}


def scene(seed, gain):
    return np.uint16(picture("discs", seed).convert("L")) * gain


def save(file, values):
    file.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(file, values) if file.suffix == ".tif" else cv2.imwrite(str(file), values)
    return file


def make_exposures(folder, extension=".tif", change=lambda values: values):
    """Two classes that differ in brightness alone."""
    for first, (label, gain) in enumerate(GAINS.items()):
        for seed in range(first, 20, 2):
            save(folder / label / f"{seed}{extension}", change(scene(seed, gain)))
    return folder


def planned(folder, **method):
    study = parse_study({"images": str(folder), "methods": {"bow": method}})
    inventory = take_inventory(study, folder, folder.parent / "results", remember=True)
    plan = Plan(study, inventory, Jobs(folder.parent / "results"))
    assert plan.runs
    return plan


def test_dim_and_bright_are_told_apart_by_a_run_and_its_model(tmp_path):
    make_exposures(tmp_path / "photos")
    assert "share the range [0, 4095]" in run(tmp_path, "--cores", 1, methods={"bow": BY_COLOUR})
    assert table(tmp_path, "scores").mean_class_accuracy[0] == 1
    call("pictolex", "train", "--config", "study.yaml", "--cores", 1, cwd=tmp_path)
    folder = tmp_path / "results/models/bow"
    settings = json.loads((folder / "model.json").read_text())["settings"]
    assert settings["features"]["pixel_range"] == [0, 4095]
    for label, gain in GAINS.items():
        assert load_model(folder).predict(save(tmp_path / "new.png", scene(99, gain))) == [label]


def test_dim_and_bright_are_told_apart_by_the_estimator():
    labels = list(GAINS) * 8
    arrays = [scene(seed, GAINS[label]) for seed, label in enumerate(labels)]
    estimator = ImageClassifier("bow", n_jobs=1, **BY_COLOUR).fit(arrays, labels)
    assert estimator.predict([scene(99, gain) for gain in GAINS.values()]).tolist() == list(GAINS)


@pytest.mark.parametrize(
    ("extension", "change", "expected"),
    [
        (".png", lambda v: v, (0, 4095)),
        (".pgm", lambda v: v * 4, (0, 16383)),
        (".ppm", lambda v: np.dstack([v] * 3), (0, 4095)),
        (".tif", lambda v: np.float32(v / 4096), (0, 1)),
        (".tif", lambda v: v + 32768, (32768, 36863)),
        (".tif", lambda v: np.int16(v) - 1024, (-1024, 3071)),
        (".tif", lambda v: np.uint8(v // 16), None),
    ],
)
def test_the_range_is_round(tmp_path, extension, change, expected):
    assert (
        planned(make_exposures(tmp_path / "set", extension, change)).inventory.pixel_range
        == expected
    )


def test_a_new_image_redoes_one_shard_and_a_rerun_decodes_nothing(tmp_path, monkeypatch):
    def shards():
        return set(planned(folder).runs[0].fit.chains[""].stores["features"].parts)

    folder = make_exposures(tmp_path / "set")
    before = shards()
    save(folder / "bright/overexposed.tif", scene(50, 100))
    after = shards()
    assert (len(before), len(after - before)) == (4, 1)
    for name in ("read_extent", "deep_type"):
        monkeypatch.delattr(read, name)
    assert shards() == after


def test_the_test_side_does_not_move_the_range(tmp_path):
    make_exposures(tmp_path / "set/train")
    make_exposures(tmp_path / "set/test", change=lambda v: v * 3)
    assert planned(tmp_path / "set").inventory.pixel_range == (0, 4095)


@pytest.mark.parametrize(("usual", "odd"), [(1, 1 / 4096), (1 / 4096, 1)])
@pytest.mark.parametrize("side", ["train", "test"])
def test_mixed_scales_stop_the_run_and_the_remedy_works(tmp_path, side, usual, odd):
    for own in ("train", "test"):
        make_exposures(tmp_path / "set" / own, change=lambda v: v * usual)
    save(tmp_path / "set" / side / "dim/odd.tif", scene(50, 4) * odd)
    with pytest.raises(InputError, match=r"odd\.tif has .* `features: {pixel_range: each}`"):
        planned(tmp_path / "set")
    assert planned(tmp_path / "set", features={"pixel_range": "each"}).remarks == []


def test_a_dark_frame_and_a_damaged_file_stop_nothing(tmp_path):
    folder = make_exposures(tmp_path / "set")
    save(folder / "dim/dark.tif", scene(50, 1) // 32)
    (folder / "dim/cut.tif").write_bytes((folder / "dim/0.tif").read_bytes()[:999])
    assert planned(folder).inventory.pixel_range == (0, 4095)


def test_the_setting_wins_over_the_measurement():
    method = build_method("fisher", {"join.colour.features.pixel_range": "100, 900"})
    method = method.completed([], Path(), lambda: (0, 4095))
    ranges = {name: chain.extractor.pixel_range for name, chain in method.chains().items()}
    assert ranges.pop("colour") == (100, 900)
    assert len(ranges) > 1 and set(ranges.values()) == {(0, 4095)}
    for wrong in ([9, 1], 4095):
        with pytest.raises(InputError, match="a low and a higher"):
            build_method("bow", {"features.pixel_range": wrong})


def test_ordinary_images_load_no_decoder(tmp_path):
    code = (
        "import sys; from pathlib import Path; from pictolex.data.shared_range import *;"
        "assert not shared_range(Member(str(f), f, '') for f in Path().glob('*/*.png'));"
        "print(*sys.modules)"
    )
    folder = make_images(tmp_path, each=1)
    modules = subprocess.check_output([sys.executable, "-c", code], text=True, cwd=folder).split()
    assert not {"PIL", "tifffile", "cv2"} & set(modules)
