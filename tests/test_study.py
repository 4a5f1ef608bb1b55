import pytest

from pictolex.core.errors import InputError
from pictolex.models.presets import PRESETS
from pictolex.tasks.classification import Classification
from pictolex.workflow.study import parse_study
from pictolex.workflow.study_file import given_study, read_study_file

CLEAN = """images: photos
classes: [cat, dog]
exclude: ["*_mask.png"]
split: {train: 0.7, repeats: 2}
methods:
  mine:
    preset: sentences
    noisy_words: {enabled: false}
    classifier: {smoothing: witten-bell, order: 3}
"""


@pytest.fixture
def study(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "study.yaml").write_bytes(text.encode(encoding))
        return parse_study(read_study_file(tmp_path / "study.yaml"))

    return read


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ("images", "\ufeff---\n# Mine\n\nImages"),
        ("  ", "\t"),
        ("images", "```yaml\nimages"),
        (": photos", ":\u00a0photos  "),
        ("[cat, dog]", "cat, dog"),
        ('["*_mask.png"]', "“*_mask.png”"),
        ("0.7", "70%"),
        ("0.7", '"0,7"'),
        ("repeats: 2", "Repeats: '2', test: null"),
        ("sentences", "Sentences"),
        ("noisy_words: {enabled: false}", "noisy-words: no"),
        ("witten-bell", "Witten_Bell"),
        (
            "classifier: {smoothing: witten-bell, order: 3}",
            "classifier.smoothing: witten bell\n    classifier.order: 3",
        ),
    ],
)
def test_a_study_as_typed_equals_the_clean_one(study, old, new):
    clean, typed = study(CLEAN), study(CLEAN.replace(old, new))
    assert typed.variants == clean.variants
    assert typed.model_dump(exclude={"methods"}) == clean.model_dump(exclude={"methods"})


def test_class_names_stay_text(study):
    assert study("images: x\nclasses: [01, NA, true, 1.50, no]").classes == (
        "01",
        "NA",
        "true",
        "1.50",
        "no",
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("spilt: {train: 3}", "Did you mean 'split'"),
        ("split: {trian: 3}", "Did you mean 'train'"),
        ("split: {train: 1.0}", "neither a count"),
        ("split: {train: 2.5}", "neither a count"),
        ("split: {folds: 5, train: 3}", "folds replaces train"),
        ("split: {repeats: 0}", "split.repeats: '0' is not valid"),
        ("max_side: 300", "features: {max_side"),
        ("vocabulary: {size: 3}", "belongs in a method"),
        ("images: again", "line 2: 'images' is set twice"),
        ("split:\n  train: 3\n\tseed: 1", "tabs and spaces, in line 4"),
        ("exclude: *.png", "line 2.*quotes"),
        ("methods: [puches]", "Did you mean 'pouches'"),
        ("methods: [bow, bow]", "Two methods"),
        ("methods: {../up: bow}", "cannot be a folder's name"),
        ("methods: {mine: {mirror: true}}", "preset: pouches"),
        ("methods: {bow: {vocabulry: {size: 3}}}", "Did you mean 'vocabulary'"),
        ("methods: {bow: {vocabulary: {sise: 3}}}", "vocabulary: 'sise'.*Did you mean 'size'"),
        ("methods: {bow: {classifier: {C: big}}}", "classifier.C: 'big'.*number or be 'auto'"),
        ("methods: {bow: {features: hessian}}", "Did you mean 'hessian-affine'"),
        ("methods: {bow: {sweep: {classifier.D: [1]}}}", "'D' is not a setting"),
        ("methods: {bow: {sweep: {classifier.C: []}}}", "no values"),
        ("methods: {bow: {classifier: ngram}}", "reads sentences"),
        ("methods: {bow: {encoding: sentences}}", "Sentences are not vectors"),
        ("methods: {bow: {encoding: fisher}}", "mixture"),
        ("methods: {bow: {encoding: tfidf}}", "classifier.kernel"),
        ("methods: {bow: {redundant_regions: true}}", "dense grid"),
        ("methods: {bow: {pouches: {size: 9, window: 8}}}", "smaller than"),
        ("methods: {pouches: {encoding: vlad}}", "pouches.size to 0"),
        ("methods: {sentences: {mirror: true}}", "mirror needs"),
        ("methods: {fisher: {classifier: {weights: {color: 0}}}}", "Did you mean 'colour'"),
    ],
)
def test_a_mistake_is_named_with_its_remedy(study, text, message):
    with pytest.raises(InputError, match=message):
        study(f"images: photos\n{text}")


def test_another_encoding_is_refused_with_the_remedy(study):
    with pytest.raises(InputError, match="Save it again as UTF-8"):
        study("images: café", "cp1252")


def test_sweeps_multiply_within_a_map_and_add_across_maps(study):
    variants = study("""images: x
methods:
  pouches:
    sweep:
      - {classifier.C: [1, auto], split.train: [5, 10]}
      - {vocabulary: {size: 7}, pouches.size: 0}
""").variants
    assert [tuple(v.point.values()) for v in variants] == [
        (1, 5),
        (1, 10),
        ("auto", 5),
        ("auto", 10),
        (7, 0),
    ]
    assert (variants[3].split.train, variants[4].method.vocabulary.size) == (10, 7)
    assert variants[4].folder == "pouches/vocabulary.size=7,pouches.size=0"


def test_whole_sections_can_be_swept(study):
    text = (
        "images: x\nmethods: {fisher: {sweep: {encoding: [{per_word: no}, {per_word: yes}, vlad]}}}"
    )
    variants = study(text).variants
    assert [v.method.encoding.per_word for v in variants] == [False, True, True]
    assert variants[2].point == {"encoding": "vlad"}


def test_a_joined_branch_follows_changes_to_the_main_one(study):
    text = """images: x
methods: {fisher: {features: {max_side: 99}, join: {coarse: no}, join.colour.pca.size: 8}}"""
    join = study(text).variants[0].method.join
    assert list(join) == ["medium", "outline", "colour"]
    assert (join["colour"].features.max_side, join["colour"].pca.size) == (99, 8)


def test_defaults(study):
    assert [v.name for v in study("images: x").compared(Classification())] == [
        "bow",
        "pouches",
        "sentences",
        "fisher",
        "deep",
    ]
    assert [v.name for v in study("images: x").trained(Classification())] == ["fisher"]
    assert len(study(f"images: x\nmethods: {', '.join(PRESETS)}").variants) == len(PRESETS)


def test_the_demo_leaks_into_no_other_study():
    assert given_study([], {"images": "photos"}) == {"images": "photos"}
    assert given_study([], {"out": "elsewhere"})["images"] == "demo"


def doubling(levels, form):
    lines = [f"a{n + 1}: &a{n + 1} " + form.format(f"*a{n}") for n in range(levels)]
    return "\n".join(["a0: &a0 {x: 1}", *lines])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (doubling(25, "[{0}, {0}]"), "over 10 MB"),
        (doubling(12, "{{<<: [{0}, {0}, {0}, {0}]}}"), "over 10 MB"),
        (doubling(2000, "[{0}]"), "levels deep"),
        ("methods: &a {bow: *a}", "inside its own anchor"),
        ("classes: " + "[" * 5000 + "]" * 5000, "levels deep"),
    ],
    ids=["lists", "merges", "chain", "loop", "brackets"],
)
def test_aliases_and_nesting_have_limits(tmp_path, text, message):
    (tmp_path / "study.yaml").write_text(f"images: photos\n{text}\n")
    with pytest.raises(InputError, match=message):
        read_study_file(tmp_path / "study.yaml")


def test_ordinary_aliases_work(tmp_path):
    text = (
        "images: a\nmethods:\n  bow: &small {vocabulary: 50}\n  pouches: {<<: *small, pouches: 9}"
    )
    (tmp_path / "study.yaml").write_text(text)
    study = parse_study(read_study_file(tmp_path / "study.yaml"))
    assert [variant.method.vocabulary.size for variant in study.variants] == [50, 50]


@pytest.mark.parametrize("typed", ["0.02", "2%", "2 %", "0,02"])
def test_false_alarms_as_people_type_them(study, typed):
    assert study(f"images: x\nfalse_alarms: {typed}").false_alarms == 0.02
