import re

import pandas as pd
import pytest
import yaml

from pictolex.core.errors import InputError
from pictolex.data.find import find_images
from tests.test_find import make

IDS, LABELS = ["007", "008", "010"], ["01", "NA", "01"]
PATHS = [f"train/{name}.jpg" for name in IDS]


@pytest.fixture
def folder(tmp_path):
    return make(tmp_path, PATHS)


def read(table, **options):
    return [(entry.file, entry.label) for entry in find_images(table, **options).entries]


def expected(folder):
    return [(str(folder / path), label) for path, label in zip(PATHS, LABELS, strict=True)]


def write(file, text):
    file.write_text(text)
    return file


WRITERS = {
    "a.csv": lambda frame, file, **options: frame.to_csv(file, **options),
    "b.csv": lambda frame, file, **options: frame.to_csv(file, sep=";", **options),
    "a.tsv": lambda frame, file, **options: frame.to_csv(file, sep="\t", **options),
    "a.xlsx": lambda frame, file, **options: frame.to_excel(file, startrow=2, **options),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("cells", [PATHS, IDS, [7, 8, 10]], ids=["paths", "ids", "numbers"])
@pytest.mark.parametrize(
    "header", [["file_name", "label"], ["Image", "Class"], ["id", "breed"], ["Bild", "Art"], False]
)
def test_every_kind_of_table_gives_the_same(folder, name, cells, header):
    frame = pd.DataFrame({0: cells, 1: LABELS})
    # With no header, an index could be the ids.
    for index in (False, True)[: 1 + bool(header or cells == PATHS)]:
        WRITERS[name](frame, folder / name, header=header, index=index)
        assert read(folder / name) == expected(folder)


@pytest.mark.parametrize("form", ["{0} {1}", "{0}   {1} ", "{1} \t{0}"])
def test_spaces_between_cells(folder, form):
    file = write(folder / "list.txt", "\n".join(map(form.format, PATHS, LABELS)))
    assert read(file) == expected(folder)
    assert "which has no header, with `columns: {path: " in find_images(file).remarks[0]


def test_fences_and_a_column_of_notes(folder):
    rows = ["```csv", "id,breed,Notes", *map("{},{},blurred".format, IDS, LABELS), "```"]
    assert read(write(folder / "a.csv", "\n".join(rows))) == expected(folder)


def test_merged_cells_count_in_each_row(folder):
    frame = pd.DataFrame({"group": ["p", "p", "q"], "path": PATHS, "label": LABELS})
    frame.set_index(["group", "path"]).to_excel(folder / "a.xlsx", merge_cells=True, startrow=1)
    assert [entry.group for entry in find_images(folder / "a.xlsx").entries] == ["p", "p", "q"]


def test_parquet_under_other_names(folder):
    frame = pd.DataFrame({"id": IDS, "pixels": [b"", b"", b""], "kind": LABELS}, index=[5, 3, 9])
    frame.to_parquet(folder / "a.parquet")
    assert read(folder / "a.parquet") == expected(folder)


def test_the_run_says_how_it_read_the_table(folder):
    assert find_images(write(folder / "a.csv", "id,breed\n007,a\n008,b")).remarks == [
        "Read a.csv with `columns: {path: id, label: breed}`, "
        "and found its files by name in train/."
    ]


@pytest.mark.parametrize(
    "header", ["id,dog: breed,owner\n", "id,class,category\n", ""], ids=["odd", "usual", "none"]
)
def test_columns_in_doubt_stop_the_run_and_the_remedy_works(folder, header):
    file = write(folder / "a.csv", header + "\n".join(map("{},{},x".format, IDS, LABELS)))
    with pytest.raises(InputError, match="labels could be in any") as caught:
        find_images(file)
    line = re.search("`(columns: .*)`", str(caught.value))[1]
    assert read(file, **yaml.load(line, yaml.BaseLoader)) == expected(folder)
    with pytest.raises(InputError, match="no column 'colour'"):
        find_images(file, columns={"label": "colour"})


def test_files_in_doubt_stop_the_run_and_the_remedy_works(tmp_path):
    make(tmp_path, [f"{size}/{name}.jpg" for size in ("large", "small") for name in "ab"])
    file = write(tmp_path / "a.csv", "id,label\na,x\nb,y")
    with pytest.raises(InputError, match=r"could be any of .* `image_folder: small`"):
        find_images(file)
    assert read(file, image_folder="small")[0] == (str(tmp_path / "small/a.jpg"), "x")
    with pytest.raises(InputError, match="no folder"):
        find_images(file, image_folder="tiny")


def test_a_test_image_never_stands_in_for_a_training_image(folder):
    make(folder, [f"{other}/{name}.jpg" for name in IDS for other in ("test", "masks")])
    file = write(folder / "labels.csv", "\n".join(map("{},{}".format, IDS, LABELS)))
    assert read(file) == expected(folder)
    (folder / PATHS[1]).unlink()
    with pytest.raises(InputError, match="row 2: there is no file 008"):
        find_images(file)


@pytest.mark.parametrize(
    ("last", "sides"),
    [("c,Test", ["train", "train", "test"]), (",test", ["train", "test"])],
    ids=["labelled", "unlabelled"],
)
@pytest.mark.parametrize("header", ["path,label,split", "image,class,subset"])
def test_sides_in_a_column(folder, header, last, sides):
    text = "{}\n{},a,training_set\n{},b,valid\n{},{}".format(header, *PATHS, last)
    assert [entry.split for entry in find_images(write(folder / "a.csv", text)).entries] == sides


def test_workbooks_with_several_sheets(folder):
    frame = pd.DataFrame({"image": PATHS, "class": LABELS})
    for second, file in [(frame[["class"]], "notes.xlsx"), (frame, "twice.xlsx")]:
        with pd.ExcelWriter(folder / file) as book:
            second.to_excel(book, sheet_name="one")
            frame.to_excel(book, sheet_name="two")
    assert read(folder / "notes.xlsx") == expected(folder)
    with pytest.raises(InputError, match="several sheets, one and two"):
        find_images(folder / "twice.xlsx")
    with pytest.raises(InputError, match="as a workbook"):
        find_images(write(folder / "text.xlsx", "path,label"))
