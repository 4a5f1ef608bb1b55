"""`features: network`."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pictolex import ImageClassifier, InputError, load_model
from pictolex.core.stage import Whereabouts
from pictolex.features.extractor import Picture
from pictolex.features.network import Network
from pictolex.features.networks.runtime import DEVIATION, MEAN, Session
from tests.networks import make_dinov2, make_onnx
from tests.support import KINDS, SMALL, call, make_images, picture, rebuilt, run, table

IMAGE = np.asarray(picture("bars", 0))
TINY = {"kind": "network", "model": "tiny"}


def described(image=IMAGE, **settings):
    """An image's record after the extractor's three stages."""
    graph, *stages = Network(**settings).completed([], Path()).stages()
    fitted, record = {"network": graph.load(Whereabouts(".", "."))}, {"image": Picture(image)}
    for stage in stages:
        record |= stage.prepare(fitted)(record)
    return record


def standardised(side):
    resized = np.asarray(Image.fromarray(IMAGE).resize((side, side), Image.Resampling.BICUBIC))
    return (resized / np.float32(255) - MEAN) / DEVIATION


def cosines(one, other):
    return np.sum(one * other, -1) / np.linalg.norm(one, axis=-1) / np.linalg.norm(other, axis=-1)


@pytest.mark.parametrize("model", ["tiny", "facebook/dinov2-small"])
def test_tokens_are_those_of_transformers(model, tmp_path):
    torch, transformers = map(pytest.importorskip, ["torch", "transformers"])
    model = str(make_dinov2(tmp_path)) if model == "tiny" else model
    peer = transformers.AutoModel.from_pretrained(model).eval()
    with torch.inference_mode():
        pixels = torch.from_numpy(standardised(196)).permute(2, 0, 1)[None]
        states = peer(pixels, output_hidden_states=True).hidden_states
        tokens = {n: peer.layernorm(states[n])[0].numpy() for n in (3, -4, -2, -1)}
    patches = np.hstack([tokens[3][1:], tokens[-2][1:]])
    embedding = np.hstack([tokens[n][0] for n in (-4, -2, -1)])

    exact = described(model=model, blocks=[3, -2], precision="float")
    np.testing.assert_allclose(exact["embedding"], embedding, atol=0.01)
    np.testing.assert_allclose(exact["descriptors"], patches, atol=np.abs(patches).max() / 200)
    quick = described(model=model, blocks=[3, -2])
    assert cosines(quick["descriptors"], patches).mean() > 0.97
    assert cosines(quick["embedding"], embedding) > 0.97


@pytest.mark.parametrize("output", ["channels first", "channels last", "tokens"])
def test_an_onnx_file_gives_its_feature_map(tmp_path, output):
    weights = make_onnx(file := tmp_path / "edges.onnx", output, size=96)
    cells = standardised(96).reshape(12, 8, 12, 8, 3)
    expected = np.maximum(np.einsum("yixjc,kcij->yxk", cells, weights), 0).reshape(144, 16)
    record = described(model=str(file), side=96)
    np.testing.assert_allclose(record["descriptors"], expected, atol=expected.max() / 200)
    np.testing.assert_allclose(record["embedding"], expected.mean(0), atol=1e-4)
    assert record["x"][:2].tolist() == [3.5, 11.5] and record["y"][12] == 11.5


def test_unusable_networks_are_named(tmp_path):
    make_onnx(tmp_path / "pooled.onnx", "pooled")
    (tmp_path / "broken.onnx").write_text("no network")
    (make_dinov2(tmp_path / "pickled") / "model.safetensors").rename(tmp_path / "pickled/model.bin")
    make_dinov2(tmp_path / "tiny")
    for name, more, message in [
        ("pooled.onnx", {}, "no feature map"),
        ("broken.onnx", {}, "Cannot load"),
        ("missing.onnx", {}, "There is no network"),
        ("pickled", {}, "a pickle .* can run code"),
        ("tiny", {"blocks": [9]}, "blocks 1 to 4"),
        ("tiny", {"sha256": "0"}, "not those of features.sha256"),
    ]:
        with pytest.raises(InputError, match=message):
            described(model=str(tmp_path / name), **more)


def test_each_image_passes_once_for_all_methods_and_new_weights_pass_again(project):
    make_dinov2(project / "tiny")
    sweep = {"features.blocks": [-1, -2], "vocabulary.size": [8, 9]}
    methods = {name: {"features": TINY} for name in ("deep", "embedding")}
    methods["bow"] = {"features": TINY, "sweep": sweep}

    def passes(action):
        return [rule for rule in rebuilt(project, action) if rule in ("network", "features")]

    def study():
        return run(project, methods=methods, split={"repeats": 2})

    assert passes(study) == ["features"] * 4 + ["network"]
    assert (
        table(project, "methods/deep/repeat-0/features").descriptors.map(len).max() == 196 * 32 * 3
    )
    command = "pictolex", "train", "--config", "study.yaml", "--method", "deep"
    assert passes(lambda: call(*command, cwd=project)) == []
    methods = {"embedding": methods["embedding"] | {"features": TINY | {"blocks": [-1]}}}
    assert passes(study) == []
    make_dinov2(project / "tiny", seed=1)
    assert "network" in passes(study)


def test_a_model_carries_its_network_and_passes_a_new_image_once(project, monkeypatch):
    make_images(project / "split/train", each=6)
    make_images(project / "split/test", each=2, first=50)
    shown = run(
        project,
        images="split",
        methods={"deep": {"features": TINY | {"model": str(make_dinov2(project / "tiny"))}}},
    )
    call(*shown.rpartition("Train the best with: ")[2].split(), cwd=project)
    expected = table(project, "methods/deep/repeat-0/prediction")
    shutil.rmtree(project / "tiny")
    model = load_model(shutil.move(project / "results/models/deep", project / "moved"))
    assert [file.name for file in model.folder.glob("network*")] == ["network.parquet"]

    calls, original = [], Session.__call__
    monkeypatch.setattr(Session, "__call__", lambda *given: calls.append(1) or original(*given))
    scores = model.decision_function([project / "split" / path for path in expected.path])
    np.testing.assert_array_equal(scores, expected.filter(like="score:"))
    assert len(calls) == len(expected)
    image = project / "split/train/discs/3.png"
    assert model.search(image, 1)["path"].tolist() == ["train/discs/3.png"]
    assert "discs" in call("pictolex", "explain", model.folder, image, cwd=project)


@pytest.mark.parametrize("preset", SMALL)
def test_every_preset_takes_a_networks_words(tmp_path, preset):
    make_onnx(tmp_path / "edges.onnx")
    features = {"kind": "network", "model": str(tmp_path / "edges.onnx"), "side": 144}
    estimator = ImageClassifier(**{"preset": preset} | SMALL[preset] | {"features": features})
    images = [np.asarray(picture(kind, seed)) for seed in range(16) for kind in KINDS]
    estimator.fit(images[:30], KINDS * 10)
    assert estimator.score(images[30:], KINDS * 6) > 0.6


def test_offline_the_default_study_goes_on_and_a_chosen_network_stops(tmp_path):
    make_images(tmp_path / "photos", each=6)
    offline = {"HF_HOME": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"}
    command = "pictolex", "run", "photos", "--", "--dry-run"
    shown = call(*command, cwd=tmp_path, env=offline)
    assert "Going on without deep" in shown and "rule network" not in shown
    shown = call(
        "pictolex", "train", "photos", "--method", "deep", cwd=tmp_path, env=offline, fails=True
    )
    assert "hf download facebook/dinov2-small" in shown


def test_the_real_network_runs_its_three_presets(project):
    run(
        project,
        methods=["embedding", "deep", "hybrid"],
        split={"train": 6, "test": 4, "repeats": 1},
    )
    assert table(project, "scores").mean_class_accuracy.min() > 0.9
