"""Steps that are cut into several jobs, images that no split uses, and the target `labels`."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from pictolex import ImageClassifier, load_model, parquet
from pictolex.core.records import EVERY_IMAGE, Span
from pictolex.data.read import read_image
from pictolex.models.stored import Output, Shards
from pictolex.workflow.sharding import spans_for
from pictolex.workflow.sources import Listing
from tests.copies import catalogue, encode, texture
from tests.support import (
    MANY,
    QUICK,
    call,
    make_images,
    make_specks,
    picture,
    rebuilt,
    run,
    snakemake,
    table,
    write_study,
)

COUNTED = """
import numpy as np

def describe(rgb):
    if rgb.shape[:2] == (128, 144):  # Not a trial image.
        with open({file!r}, "a") as calls:
            calls.write(".")
    y, x = np.mgrid[: rgb.shape[0] : 8, : rgb.shape[1] : 8].reshape(2, -1)
    return np.c_[x, y], rgb[y, x]
"""


def test_spans_and_layers_give_each_row_once(tmp_path):
    rng = np.random.default_rng(0)
    hashes = np.array(sorted(rng.bytes(32).hex() for _ in range(20_000)), object)
    layers, owners = [], rng.integers(3, size=len(hashes))
    for layer in range(3):
        layers.append({})
        for rows in np.array_split(np.flatnonzero(owners == layer), 1 + 3 * layer):
            layers[-1][hashes[rows[0]]] = part = Output(hashes[rows[0]], tmp_path)
            columns = {"sha256": hashes[rows], "row": rows}
            halves = ({n: v[own] for n, v in columns.items()} for own in np.s_[:700, 700:])
            parquet.write_parts(part.path, halves, dict)
    shards, found = Shards(tuple(layers)), []
    assert spans_for(4096, False) == [EVERY_IMAGE]
    for span in spans_for(30_000, False):
        own = shards.within(span)
        assert len(own.parts) < len(shards.parts)
        found += [record["row"] for record in own.records(own.images(span), ["row"])]
    assert found == list(range(len(hashes)))
    assert shards.images(Span(hashes[5], hashes[9])) == list(hashes[5:9])
    with pytest.raises(LookupError, match="No row"):
        list(shards.records([hashes[0], "7" * 64], ["row"]))


def test_a_study_in_parts_gives_the_scores_of_a_fit_in_memory(tmp_path):
    files = make_specks(tmp_path)
    files["file"] = [str(tmp_path / path) for path in files.path]
    made = rebuilt(tmp_path, lambda: snakemake(tmp_path, "all", "models", **MANY))
    assert made.count("prediction") == 2 * 3  # For each method, two spans and their join.
    assert made.count("telling_words") >= 2

    images = table(tmp_path, "images").set_index("path")
    trained, tested = (files[files.split == side] for side in ("train", "test"))
    assert (images.status == "ok").all()
    for name, method in MANY["methods"].items():
        folder = f"methods/{name}/repeat-0"
        assert len(list(tmp_path.glob(f"results/{folder}/encoding.parquet/*"))) > 1
        assert sorted(table(tmp_path, f"{folder}/encoding").sha256) == sorted(images.sha256)
        estimator = ImageClassifier(**method).fit(trained.file, trained.label)
        wanted = estimator.decision_function(tested.file)
        found = table(tmp_path, f"{folder}/prediction").set_index("path").loc[tested.path]
        np.testing.assert_allclose(found.filter(like="score:"), wanted, atol=1e-5)
        assert (found.predicted == found.label).mean() > 0.9
        model = load_model(tmp_path / "results/models" / name)
        assert len(model.search(tested.file.iloc[0], 10**4)["path"]) == len(trained)

    detected = {"sentences": {"features": {"min_side": 0}}}
    snakemake(tmp_path, "--until", "distinct_regions", **MANY | {"methods": detected})
    marked = pd.read_parquet(tmp_path / "results/cache/distinct_regions")
    assert sorted(marked.sha256) == sorted(images.sha256)


def test_only_the_images_of_some_split_are_described_and_each_just_once(project):
    (project / "mine.py").write_text(COUNTED.format(file=str(calls := project / "calls")))
    mine = {"features": {"kind": "function", "function": "mine.py:describe"}, "vocabulary": 8}

    def study(repeats):
        return {"split": {"train": 3, "test": 2, "repeats": repeats}, "methods": {"bow": mine}}

    def described():
        return calls.stat().st_size - 1  # The function is first tried out on one image.

    run(project, **study(1))
    assert described() == 3 * 5
    first = table(project, "predictions")
    made = rebuilt(project, lambda: snakemake(project, **study(3)))
    assert made.count("training") == 2
    assert described() == table(project, "splits").sha256.nunique() < 36
    pd.testing.assert_frame_equal(table(project, "predictions").query("repeat == 0"), first)

    call("pictolex", "train", "--config", "study.yaml", cwd=project)
    assert described() == 36
    call("pictolex", "clean", "study.yaml", cwd=project)
    assert rebuilt(project, lambda: run(project, **study(3))) == []

    shutil.rmtree(project / "results")
    calls.unlink()
    call("pictolex", "train", "--config", "study.yaml", cwd=project)
    run(project, **study(1))
    assert described() == 36
    pd.testing.assert_frame_equal(table(project, "predictions"), first)


def test_a_model_does_not_describe_the_test_side(tmp_path):
    make_images(tmp_path / "photos/train", each=6)
    make_images(tmp_path / "photos/test", each=3, first=50)
    snakemake(tmp_path, "models")
    assert len(pd.read_parquet(tmp_path / "results/cache/features")) == 18


def test_labels_are_the_table_of_predict(project):
    make_images(project / "new", each=4, first=100)
    shutil.copy(project / "new/bars/100.png", project / "new/copy.png")
    (project / "new/broken.jpg").write_text("no image")
    assert "Add `predict: FOLDER`" in snakemake(project, "labels", fails=True)
    assert "nothing at" in snakemake(project, "labels", fails=True, predict="missing")

    study = write_study(project, predict="new")
    assert "1 of them were unreadable" in call("pictolex", "train", "--config", study, cwd=project)
    call("pictolex", "predict", "results/models/quick", "new", "--out", "p.parquet", cwd=project)
    wanted = pd.read_parquet(project / "p.parquet")
    assert len(wanted) == 14 and wanted.novelty.notna().sum() == 13
    pd.testing.assert_frame_equal(table(project, "labels/quick"), wanted, check_exact=True)

    picture("discs", 200).save(project / "new/more.png")
    made = rebuilt(project, lambda: snakemake(project, "labels", predict="new"))
    assert made == ["all_labels", "label"] and len(table(project, "labels/quick")) == 15

    wanted.to_parquet(project / "results/labels/quick.parquet")
    assert "did not write" in snakemake(project, "labels", fails=True, predict="new")


def test_large_images_are_kept_small_exactly_as_they_would_be_decoded(project):
    large, sideways = picture("bars", 70).resize((1700, 1300)), Image.Exif()
    sideways[274] = 6
    versions = {
        "colour.jpg": (large, {"exif": sideways}),
        "grey.jpg": (large.convert("L").rotate(5), {}),
        "colour.png": (large.rotate(10), {"exif": sideways, "compress_level": 1}),
        "grey.tif": (large.convert("L").rotate(15), {}),
    }
    for name, (image, options) in versions.items():
        image.save(project / "photos/bars" / name, **options)
    run(project, methods={"quick": QUICK})
    (listing,) = project.glob("results/cache/specs/*.sqlite")
    files = Listing(f"cache/specs/{listing.name}").open(project / "results")
    images = table(project, "images").set_index("path")
    assert images.loc["bars/colour.jpg", ["width", "height"]].tolist() == [1300, 1700]
    for name in versions:
        data = (file := project / "photos/bars" / name).read_bytes()
        kept = files.load(images.sha256[f"bars/{name}"])
        np.testing.assert_array_equal(kept.read(max_side=99), read_image(data, max_side=99))
        file.unlink()  # So nothing can be decoded again.
        for colour in (False, True):
            wanted = read_image(data, max_side=640, colour=colour)
            np.testing.assert_array_equal(kept.read(max_side=640, colour=colour), wanted)


def test_large_jpegs_are_identical_only_if_they_are_at_full_size():
    large = texture(0).resize((2600, 2600))
    jpeg, speck = encode(large, "JPEG", quality=100), np.array(large).astype(int)
    speck[800:808, 800:808] += 4 * (np.indices((8, 8)).sum(0) % 2) - 2
    files = {
        "a.jpg": jpeg,
        "b.jpg": jpeg + b"comment",
        "c.jpg": encode(Image.fromarray(speck.clip(0, 255).astype(np.uint8)), "JPEG", quality=100),
        "d.bmp": encode(Image.open(io.BytesIO(jpeg)), "BMP"),
    }
    for names in ("abc", "abcd", "acd"):
        rows = [(name, data, "x") for name, data in files.items() if name[0] in names]
        found = catalogue(rows, near_copies=False)
        assert found["status"].count("ok") == 2
