"""`features: function` and `features: file`."""

import numpy as np
import pandas as pd
import pytest

from pictolex import ImageClassifier, InputError, load_model
from pictolex.data.vectors import read_vectors
from tests.support import KINDS, QUICK, call, make_images, picture, rebuilt, run, table

MINE = """
import numpy as np
from helper import STEP

def describe(rgb):
    grey = rgb.mean(2)
    y, x = np.mgrid[: len(grey) - 1 : STEP, : grey.shape[1] - 1 : STEP].reshape(2, -1)
    return np.c_[x, y], np.c_[grey[y, x + 1] - grey[y, x], grey[y + 1, x] - grey[y, x]]
"""
FUNCTION = {"kind": "function", "function": "mine.py:describe"}
FILE = {"kind": "file", "path": "sizes.csv"}


def test_a_function_is_used_rerun_when_edited_and_never_run_unasked(project):
    (project / "mine.py").write_text(MINE)
    (project / "helper.py").write_text("STEP = 2\nopen('ran', 'w')\n")
    methods = {
        "bow": {"features": FUNCTION, "vocabulary": 40},
        "joined": QUICK | {"join": {"mine": {"features": FUNCTION, "pouches": 0}}},
    }
    run(project, methods=methods)
    assert table(project, "scores").mean_class_accuracy.min() > 0.8
    (project / "helper.py").write_text("STEP = 3\nopen('ran', 'w')\n")
    assert rebuilt(project, lambda: run(project, methods=methods)).count("features") == 4

    call("pictolex", "train", "--config", "study.yaml", cwd=project)
    (project / "elsewhere").mkdir()
    command = "pictolex", "predict", "../results/models/bow", "../photos/discs/0.png"
    assert "--trust-code" in call(*command, cwd=project / "elsewhere", fails=True)
    assert not (project / "elsewhere/ran").exists()
    (project / "mine.py").unlink()
    assert "discs  " in call(*command, "--trust-code", cwd=project / "elsewhere")


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ("np.ones((3, 2)), np.full((3, 2), np.nan)", "NaN"),
        ("np.ones((3, 2)), np.ones((4, 2))", r"the shapes \(3, 2\) and \(4, 2\)"),
        ("np.ones((3, 2)), np.ones((3, 5))", "Make them all alike"),
        ("np.full((3, 2), 999), np.ones((3, 2))", "places outside"),
        ("np.ones(7)", "not two arrays"),
        ("1 / 0", "ZeroDivisionError"),
    ],
)
def test_a_functions_mistake_names_the_image(project, monkeypatch, result, message):
    monkeypatch.chdir(project)
    picture("discs", 99).resize((150, 128)).save("photos/discs/odd.png")
    odd = f"def describe(rgb):\n    if rgb.shape[1] == 150:\n        return {result}\n"
    (project / "mine.py").write_text(MINE.replace("def describe(rgb):\n", odd))
    (project / "helper.py").write_text("STEP = 4")
    files = sorted(project.glob("photos/*/*.png"))
    estimator = ImageClassifier("bow", features=FUNCTION, vocabulary={"size": 8})
    with pytest.raises(InputError, match=message) as caught:
        estimator.fit(files, [file.parent.name for file in files])
    assert "odd.png" in str(caught.value)


def measured(folder, first=0):
    """Images that cannot be told apart, and sizes that put one class between the others."""
    rows = []
    for number, label in enumerate(KINDS):
        (folder / label).mkdir(parents=True)
        for seed in range(first + 100 * number, first + 100 * number + 12):
            picture("discs", seed).save(folder / label / f"{seed}.png")
            rows.append((f"{label}/{seed}.png", 10 * number + seed % 5, number))
    return pd.DataFrame(rows, columns=["path", "size", "label"])


def test_a_file_of_measurements_alone_or_joined(tmp_path):
    sizes = measured(tmp_path / "photos")
    sizes.to_csv(tmp_path / "sizes.csv")
    methods = {
        "embedding": {"features": FILE},
        "joined": QUICK | {"join": {"size": {"features": FILE}}},
    }
    assert "Features of sizes.csv: size." in run(tmp_path, methods=methods)
    assert table(tmp_path, "scores").mean_class_accuracy.tolist() == [1, 1]

    call("pictolex", "train", "--config", "study.yaml", cwd=tmp_path)
    new = measured(tmp_path / "new", first=50)
    new.to_csv(tmp_path / "new/sizes.csv")
    files, folder = (
        [tmp_path / "new" / path for path in new.path],
        tmp_path / "results/models/joined",
    )
    with pytest.raises(InputError, match=r"50\.png has no row in sizes\.csv.*--features"):
        load_model(folder).predict(files)
    predicted = load_model(folder, features=tmp_path / "new/sizes.csv").predict(files)
    assert predicted.tolist() == [file.parent.name for file in files]

    sizes.assign(size=np.random.default_rng(0).random(36)).to_csv(tmp_path / "sizes.csv")
    run(tmp_path, methods=methods)
    assert table(tmp_path, "scores").mean_class_accuracy.max() < 0.7
    for broken, message in (
        (sizes[1:], "no row"),
        (sizes.assign(size=sizes["size"][1:]), "an empty"),
    ):
        broken.to_csv(tmp_path / "sizes.csv")
        assert f"bars/0.png has {message}" in run(tmp_path, methods=methods, fails=True)


def test_a_file_of_embeddings(tmp_path):
    files = sorted(make_images(tmp_path / "photos").glob("*/*.png"))
    labels = [file.parent.name for file in files]
    noise = np.random.default_rng(0).normal(size=(36, 60))
    vectors = noise + np.repeat(np.eye(3), 20, 1).repeat(12, 0) * 2
    rows = pd.DataFrame({"Path": map(str, files), "embedding": list(vectors), "class": labels})
    rows.to_parquet(tmp_path / "vectors.parquet")
    features = {"kind": "file", "path": str(tmp_path / "vectors.parquet")}
    estimator = ImageClassifier("embedding", features=features).fit(files[::2], labels[::2])
    assert estimator.score(files[1::2], labels[1::2]) == 1
    rows.at[4, "embedding"] = np.ones(7)
    rows.to_parquet(tmp_path / "vectors.parquet")
    with pytest.raises(InputError, match=f"{files[4].name} has 7 numbers, and most have 60"):
        estimator.fit(files, labels)


@pytest.mark.parametrize(
    "text",
    [
        "path,area,width\na.png,1.5,2\nb.png,3,4\n",
        "\ufeffMy sizes;;\r\n\r\nPath;Area;Width;Note\r\na.png;1,5;2;x\r\n;;\r\nb.png;3;4;y\r\n",
        ',path,both,label\n0,a.png,"[1.5, 2]",1\n1,b.png,"[3, 4]",0\n',
    ],
)
def test_tables_of_features_as_people_save_them(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    paths, vectors, _ = read_vectors(tmp_path / "a.csv", ())
    assert (paths, vectors.tolist()) == (["a.png", "b.png"], [[1.5, 2], [3, 4]])


@pytest.mark.parametrize(
    "cells",
    ["1200.5;3e0", "1,200.5;3", "1.200,5;3", "1 200,5;3,000", "1'200.5;3.000", "１２００.５;3"],
)
def test_thousands_are_never_taken_for_decimals(tmp_path, cells):
    (tmp_path / "a.csv").write_text(f"path;area;width\na.png;{cells}\n")
    assert read_vectors(tmp_path / "a.csv", ())[1].tolist() == [[1200.5, 3]]


@pytest.mark.parametrize("cells", ["1,200;3", "1.5;2,5"])
def test_a_comma_that_could_be_either_is_named(tmp_path, cells):
    (tmp_path / "a.csv").write_text(f"path;area;width\na.png;{cells}\n")
    with pytest.raises(InputError, match="decimals or thousands"):
        read_vectors(tmp_path / "a.csv", ())
