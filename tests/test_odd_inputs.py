"""Odd names, and a long tail of classes, through the real commands."""

import csv
import json
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

from pictolex import load_model
from pictolex.cli.output import check_target, write_rows
from pictolex.core.errors import InputError
from pictolex.workflow.study import parse_study
from pictolex.workflow.study_file import read_study_file
from tests.support import QUICK, call, make_images, picture, run, table, write_study

SCHEMA = pa.schema({"path": pa.string(), "score": pa.float64()})


def test_a_long_tail_in_a_table_of_ids(tmp_path):
    photos = make_images(tmp_path / "photos📷/all", each=6, names=["a", "b"])
    (photos / "c").mkdir()
    for seed in range(4):
        picture("squares", seed).save(photos / f"c/{seed}.png")
    rows = [f"{file.stem},{file.parent.name},x" for file in photos.glob("*/*")]
    picture("squares", 9).save(photos / "lone.png")
    (photos.parent / "ids.csv").write_text("\n".join(["id,kind,by", *rows, "lone,{d},x"]))
    study = {"images": "photos📷/ids.csv", "columns": {"label": "kind"}, "image_folder": "all"}

    said = run(
        tmp_path, "--cores", 1, methods={"q": QUICK | {"sweep": {"split.train": [2, 4]}}}, **study
    )
    assert "Read ids.csv with `columns: {path: id, label: kind}`" in said
    assert "Classes left out" in (tmp_path / "results/report.html").read_text()
    assert "(train: 4): c, {d}." in said
    assert "(train: 2): {d}." in said and "33.3% to 50.0%" in said
    tested = table(tmp_path, "predictions").groupby("split.train")["label"].agg(set)
    assert tested.to_dict() == {2: set("abc"), 4: set("ab")}

    write_study(tmp_path, **study)
    call("pictolex", "train", "--config", "study.yaml", "--cores", 1, cwd=tmp_path)
    assert load_model(tmp_path / "results/models/quick").classes == ["a", "b", "c", "{d}"]


@pytest.mark.parametrize("name", ["photos📷", "“a”\u00a0b", "caf\udce9"])
def test_a_study_survives_being_saved_as_json(tmp_path, name):
    (tmp_path / "study.json").write_text(json.dumps({"images": name}))
    assert read_study_file(tmp_path / "study.json") == {"images": name}


def test_methods_that_would_share_a_folder():
    with pytest.raises(InputError, match="'Big' and 'big' would share a folder"):
        parse_study({"images": "photos", "methods": {"Big": "bow", "big": "bow"}})


def test_a_colon_in_the_output_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_rows([("a.jpg", 0.5)], SCHEMA, out := Path("run:1/x.parquet"), "{}")
    check_target(out, [".parquet"], False, SCHEMA.names)
    assert pd.read_parquet(tmp_path / out).to_numpy().tolist() == [["a.jpg", 0.5]]


def test_a_name_with_semicolons_is_quoted(tmp_path):
    write_rows([("a;=1+1;.jpg", 0.5), ("b.jpg", 1.0)], SCHEMA, tmp_path / "x.csv", "{}")
    lines = (tmp_path / "x.csv").read_text().splitlines()
    assert lines == ["path,score", '"a;=1+1;.jpg",0.5', "b.jpg,1.0"]
    assert all(len(cells) == 1 for cells in csv.reader(lines, delimiter=";"))
