"""The checks that every stage must pass. A new kind of stage fails here until it has a case."""

import contextlib
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from pictolex import parquet
from pictolex.compute.threads import using_threads
from pictolex.core.records import Table
from pictolex.features.extractor import Picture
from pictolex.models.changes import build_method
from pictolex.models.in_memory import MemoryFit
from pictolex.models.method import SECTIONS, kinds
from pictolex.models.model import Model
from pictolex.report.explain import draw_explanation
from pictolex.tasks.anomaly import Anomaly
from pictolex.tasks.classification import Classification
from pictolex.workflow.specs import Encoder, decode
from tests.networks import make_onnx
from tests.support import KINDS, picture
from tests.test_own_features import FUNCTION, MINE

LINEAR = {"classifier": {"kernel": "linear"}}
CASES = {
    "pouches": ("pouches", {"vocabulary": 16, "pouches": 8}),
    "colour": ("bow", {"features": "colour", "vocabulary": 64}),
    "vlad": ("bow", {"vocabulary": 8, "encoding": "vlad", **LINEAR}),
    "dog": ("bow", {"features": "dog", "vocabulary": 16, "classifier": "ridge"}),
    "sentences": ("sentences", {"vocabulary": 27, "encoding": {"axis": "random"}}),
    "tfidf": ("tfidf", {"vocabulary": 27}),
    "phrases": ("phrases", {"vocabulary": 16, "join": False}),
    "fisher": ("fisher", {"vocabulary": {"size": 4, "sample": 2000}, "join": False}),
    "network": ("deep", {"features": {"model": "edges.onnx"}, "join": {"middle": False}}),
    "peaks": ("peaks", {"features": {"model": "edges.onnx"}, "vocabulary": 32, "join": False}),
    "rotate": ("pyramid", {"rotate": True, "vocabulary": 16, "pouches": 8, "join": False}),
    "inspection": ("anomaly-classic", {"vocabulary": 8, "encoding.side": 4, "join": False}),
    "function": ("bow", {"features": FUNCTION, "vocabulary": 40}),
    "file": ("embedding", {"features": {"kind": "file", "path": "vectors.parquet"}}),
}
IMAGES = [f"{kind}-{seed}.png" for seed in range(5) for kind in KINDS]
UNSEEN = [f"{kind}-{seed}.png" for seed in range(50, 58) for kind in KINDS]
ODD = {"dot.png": (1, 1), "plain.png": (200, 200), "strip.png": (144, 3)}


@pytest.fixture(scope="module", autouse=True)
def files(tmp_path_factory):
    """A working folder with the images, and all that the cases name."""
    with contextlib.chdir(tmp_path_factory.mktemp("contracts")):
        vectors = dict.fromkeys(ODD, np.zeros(3))
        for name in *IMAGES, *UNSEEN:
            kind, seed = name.removesuffix(".png").split("-")
            picture(kind, int(seed)).save(name)
            vectors[name] = np.eye(3)[KINDS.index(kind)] + int(seed) % 3 / 9
        for name, size in ODD.items():
            Image.new("L", size, 9).save(name)
        pd.DataFrame(vectors.items(), columns=["path", "vector"]).to_parquet("vectors.parquet")
        make_onnx(Path("edges.onnx"))
        Path("mine.py").write_text(MINE)
        Path("helper.py").write_text("STEP = 2")
        yield


def fit(case, threads=1, order=slice(None)):
    method, labels = build_method(*CASES[case]), list(KINDS * 5)
    task = Classification()
    if method.classifier.is_one_class:
        task, labels = Anomaly(), ["good"] * 15
    with using_threads(threads):
        return MemoryFit(method, task, IMAGES[order], labels[order], [""] * 15, 0).model


@pytest.fixture(scope="module", params=CASES)
def case(request):
    return request.param


@pytest.fixture(scope="module")
def model(case):
    return fit(case)


@pytest.fixture
def of_classes(model):
    if model.task.is_one_class:
        pytest.skip("It has no classes. test_inspection.py holds it to the like.")


def assert_same(one, other):
    if isinstance(one, dict):
        assert list(one) == list(other)
        one, other = list(one.values()), list(other.values())
    if isinstance(one, list):
        for pair in zip(one, other, strict=True):
            assert_same(*pair)
    else:
        np.testing.assert_array_equal(one, other)


def test_every_kind_of_stage_has_a_case():
    methods = [build_method(*case) for case in CASES.values()]
    used = {
        type(link.stage)
        for method in methods
        for own in method.branches.values()
        for link in own.links()
    }
    used |= {type(method.classifier) for method in methods}
    assert {kind for section in SECTIONS for kind in kinds(section).values()} <= used


def test_each_stage_gives_what_it_declares_from_what_it_needs(model):
    chain = model.chains[""]
    for image in IMAGES[0], *ODD:
        record = {"image": Picture(image)}
        for link in (link for link in chain.links if link.gives):
            tables = {name: chain.tables[name].load() for name in link.wiring.tables}
            needs = {name: record[name] for name in link.wiring.needs}
            copies = {name: v.copy() for name, v in needs.items() if isinstance(v, np.ndarray)}
            given = link.stage.prepare(tables)(needs)
            assert set(given) == set(link.gives), link.stage
            assert_same(copies, {name: needs[name] for name in copies})
            record |= given
        assert len({len(record[name]) for name in ("x", "y", "descriptors") if name in record}) <= 1


def test_a_fit_depends_on_neither_threads_nor_the_order_of_the_images(case, model):
    again = fit(case, threads=2, order=slice(None, None, -1))
    assert_same(*({name: t.columns for name, t in own.tables.items()} for own in (model, again)))


def test_tables_and_encodings_survive_parquet(model, tmp_path):
    def stored(table):
        parquet.write_parts(tmp_path / "a.parquet", [table.columns], lambda: table.notes)
        return parquet.read_table(tmp_path / "a.parquet")

    tables = {name: stored(table) for name, table in model.tables.items()}
    reread = Model(model.method, model.task, model.classes, tables)
    expected = model.decision_function(images := [*IMAGES[:3], *ODD])
    assert_same(reread.decision_function(images), expected)
    (columns,) = parquet.in_groups(map(model.encode, images))
    columns = stored(Table(columns)).columns
    records = [{name: own[row] for name, own in columns.items()} for row in range(len(images))]
    assert_same(model.predictor.score(records), expected)


def test_scores_are_finite_and_independent_of_the_batch(model):
    together = model.decision_function(images := [*IMAGES[:3], *ODD])
    assert np.isfinite(together).all()
    assert_same(np.vstack([model.decision_function([image]) for image in images]), together)


def test_it_learns_the_drawn_classes(model, of_classes):
    assert np.mean(model.predict(UNSEEN) == KINDS * 8) > 0.5


def test_probabilities_sum_to_1_and_agree_with_the_prediction(model, of_classes):
    probabilities = model.predict_proba(images := [*UNSEEN, *ODD])
    np.testing.assert_allclose(probabilities.sum(1), 1)
    assert_same(np.take(model.classes, probabilities.argmax(1)), model.predict(images))


def test_maps_cover_any_image(model):
    shapes = {UNSEEN[0]: (57, 64), "dot.png": (64, 64), "plain.png": (64, 64), "strip.png": (1, 64)}
    for image, shape in shapes.items():
        assert (maps := model.maps(image)).shape == (len(model.classes), *shape)
        assert np.isfinite(maps).all()
        assert draw_explanation(model, Path(image))[1].startswith(model.predict([image])[0])


def test_a_job_rebuilds_the_same_stages(model, tmp_path):
    steps = replace(model.chains[""], tables={}), model.method.classifier
    encoded = json.dumps(Encoder(with_locations=True)(steps)[0])
    assert decode(json.loads(encoded), tmp_path) == steps
