"""The checks that every stage must pass. A new kind of stage fails here until it has a case."""

import json
from dataclasses import replace

import numpy as np
import pytest

from pictolex import parquet
from pictolex.compute.threads import using_threads
from pictolex.core.records import Table
from pictolex.features.extractor import Picture
from pictolex.models.in_memory import MemoryFit
from pictolex.models.method import SECTIONS, build_method, kinds
from pictolex.models.model import Model
from pictolex.tasks.classification import Classification
from pictolex.workflow.specs import Encoder, decode
from tests.support import KINDS, picture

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
}
IMAGES = [np.asarray(picture(kind, seed)) for seed in range(5) for kind in KINDS]
ODD = [np.zeros((1, 1), np.uint8), np.full((200, 200, 3), 9, np.uint8), np.asarray(IMAGES[0])[:3]]


def fit(case, threads=1, order=slice(None)):
    method, labels = build_method(*CASES[case]), list(KINDS * 5)
    with using_threads(threads):
        return MemoryFit(method, Classification(), IMAGES[order], labels[order], [""] * 15, 0).model


@pytest.fixture(scope="module", params=CASES)
def case(request):
    return request.param


@pytest.fixture(scope="module")
def model(case):
    return fit(case)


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
    used = {type(link.stage) for method in methods for link in method.links()}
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
        assert len(record["x"]) == len(record["y"]) == len(record["descriptors"])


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


def test_it_learns_the_drawn_classes(model):
    unseen = [np.asarray(picture(kind, seed)) for seed in range(50, 58) for kind in KINDS]
    assert np.mean(model.predict(unseen) == KINDS * 8) > 0.6


def test_a_job_rebuilds_the_same_stages(model, tmp_path):
    steps = replace(model.chains[""], tables={}), model.method.classifier
    encoded = json.dumps(Encoder(with_locations=True)(steps)[0])
    assert decode(json.loads(encoded), tmp_path) == steps
