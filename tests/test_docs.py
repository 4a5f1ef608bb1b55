"""The manual's examples. Blocks marked `sh`, `yaml` and `python` run; `bash` ones need a set-up."""

import re
import shlex

import pandas as pd
import pytest

from docs.generate import PAGE, page
from pictolex.core.errors import MissingWeights
from pictolex.features.networks.weights import network_files
from pictolex.tasks.classification import Classification
from pictolex.workflow.inventory import take_inventory
from pictolex.workflow.jobs import Jobs
from pictolex.workflow.plan import Plan
from pictolex.workflow.study import parse_study
from pictolex.workflow.study_file import read_study_file
from tests.support import HOME, call, copy_checkout, make_images, picture, snakemake, table

PAGES = [HOME / "README.md", *sorted(HOME.glob("docs/*.md"))]


def blocks(name):
    return re.findall(r"^```(\w+)\n(.*?)^```", (HOME / name).read_text(), re.DOTALL | re.MULTILINE)


def test_the_examples_run_in_the_order_of_the_pages(tmp_path):
    make_images(tmp_path / "photos", each=8, names=("cat", "dog"))
    (tmp_path / "new-photos").mkdir()
    picture("bars", 99).save(tmp_path / "new-photos/1.png")
    for name in (
        "README.md",
        "docs/images.md",
        "docs/studies.md",
        "docs/files.md",
        "docs/models.md",
        "docs/features.md",
        "docs/report.md",
    ):
        python = ""
        for language, text in blocks(name):
            if language == "sh":
                for line in text.splitlines():
                    call(*shlex.split(line, comments=True), cwd=tmp_path)
            elif language == "yaml":
                file = tmp_path / ("study.yaml" if "out: comparison" in text else "other.yaml")
                file.write_text(text)
                assert parse_study(read_study_file(file)).compared(Classification())
            elif language == "python":
                python += text
        call("python", "-c", python, cwd=tmp_path)
    assert pd.read_csv(tmp_path / "labels.csv").predicted.tolist() == ["cat"]

    documented = set(re.findall(r"`(\w+)", (HOME / "docs/files.md").read_text()))
    for file in tmp_path.glob("*/cache/*/*.parquet"):
        columns = [] if file.parent.name == "examine" else pd.read_parquet(file).columns
        names = (name.rpartition("/")[2].removesuffix("_step") for name in columns)
        plain = {name for name in names if not re.search(r"\dx\d|[:.]", name)}
        assert plain <= documented, file


def test_the_walk_through_of_classification(tmp_path):
    try:
        network_files("facebook/dinov2-small", None, tmp_path)
    except MissingWeights:
        pytest.skip("DINOv2's weights cannot be had")
    make_images(tmp_path / "specimens", each=15, names=("copepod", "diatom"))
    picture("bars", 50).save(tmp_path / "specimens/diatom/misfiled.png")
    (tmp_path / "new-specimens").mkdir()
    for number, kind in enumerate(["bars", "discs"]):
        picture(kind, 99).save(tmp_path / f"new-specimens/{number}.png")
    for language, text in blocks("docs/classification.md"):
        if language == "yaml":
            (tmp_path / "study.yaml").write_text(text)
        for line in text.splitlines() * (language == "sh"):
            call(*shlex.split(line), cwd=tmp_path)
    assert table(tmp_path, "scores").mean_class_accuracy.min() > 0.8
    assert table(tmp_path, "suspects").path[0] == "diatom/misfiled.png"
    labels = pd.read_csv(tmp_path / "labels.csv")
    assert labels.predicted.tolist() == ["copepod", "diatom"]
    assert {"probability", "unsure", "unfamiliar"} <= set(labels)
    assert len(list(tmp_path.glob("sorted/*/*.png"))) == 2 and (tmp_path / "why.png").exists()


def test_a_toy_extractor_encoding_and_classifier_each_cost_one_file(project):
    home = copy_checkout(project / "checkout")
    for _, source in filter(lambda block: block[0] == "python", blocks("docs/architecture.md")):
        name = source.splitlines()[0].removeprefix("# ")
        (home / "workflow_scripts/pictolex" / name).write_text(source)
    toys = {"features": "gradients", "encoding": "presence", "classifier": "centroid"}
    methods = {
        kind: {"preset": "bow", "vocabulary": 100, name: kind} for name, kind in toys.items()
    }
    snakemake(project, "all", "models", home=home, methods=methods)
    assert table(project, "scores").mean_class_accuracy.min() > 0.7
    there = {"PYTHONPATH": str(home / "workflow_scripts")}
    for kind in toys.values():
        command = ("pictolex", "explain", f"results/models/{kind}", "photos/bars/0.png")
        assert "bars, ahead of" in call(*command, cwd=project, env=there)


def test_the_settings_page_is_current():
    assert PAGE.read_text() == page(), "Run `make docs`."


@pytest.mark.parametrize("file", PAGES, ids=lambda file: file.name)
def test_links_lead_somewhere_and_tables_are_filled(file):
    text = file.read_text()
    assert "-->\n<!-- end" not in text
    for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([\w-]+))?\)", text):
        linked = file.parent / target if target else file
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            plain = (re.sub(r"[^\w -]", "", heading.lower()) for heading in headings)
            assert anchor in [heading.replace(" ", "-") for heading in plain]


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    """Files with the names of Caltech10's classes. Planning never decodes them."""
    folder = tmp_path_factory.mktemp("stand-ins")
    for name in read_study_file(HOME / "studies/zhang-figure-4.yaml")["classes"]:
        (folder / name).mkdir()
        for number in range(301):
            (folder / name / f"{number}.jpg").write_text(f"{name} {number}")
    return folder


@pytest.mark.parametrize("file", sorted(HOME.glob("studies/*.yaml")), ids=lambda file: file.stem)
def test_each_study_plans(file, stand_ins, tmp_path):
    study = parse_study(read_study_file(file))
    plan = Plan(study, take_inventory(study, stand_ins, tmp_path, remember=False), Jobs(tmp_path))
    assert len(plan.jobs[plan.results["scores.parquet"]].step.runs) >= 3 * len(study.variants) > 3
