import io

import numpy as np
import pytest
from PIL import Image
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.utils import estimator_checks

from pictolex import ImageClassifier, InputError
from tests.support import KINDS, SMALL, picture

IMAGES = [picture(kind, seed) for kind in KINDS for seed in range(4)]
LABELS = np.repeat(KINDS, 4)


def small(preset="bow", **changes):
    return ImageClassifier(preset, **SMALL[preset], n_jobs=1, **changes)


def test_pillow_images_count_as_their_arrays():
    arrays = [np.asarray(image) for image in IMAGES]
    fitted, expected = small().fit(IMAGES, LABELS), small().fit(arrays, LABELS)
    assert np.array_equal(fitted.decision_function(IMAGES), expected.decision_function(arrays))
    assert fitted.predict(IMAGES[0]) == expected.predict(arrays[:1])


def test_a_damaged_pillow_image_is_named():
    IMAGES[0].save(file := io.BytesIO(), "PNG")
    images = [Image.open(io.BytesIO(file.getvalue()[:200])), *IMAGES[1:]]
    with pytest.warns(UserWarning, match=r"image 0 \(truncated"):
        fitted = small().fit(images, LABELS)
    with pytest.raises(InputError, match="Image 0 cannot be read"):
        fitted.predict(images)


def test_a_random_state():
    one, same, other = (
        small(random_state=np.random.RandomState(seed)).fit_transform(IMAGES, LABELS)
        for seed in (1, 1, 2)
    )
    assert np.array_equal(one, same) and not np.array_equal(one, other)


def test_sparse_output_feeds_a_linear_svc():
    pipeline = make_pipeline(small("tfidf"), LinearSVC(C=100)).fit(IMAGES, LABELS)
    assert pipeline.score(IMAGES, LABELS) > 0.9
    assert len(pipeline[:1].get_feature_names_out()) == pipeline[1].n_features_in_


def test_named_columns():
    frame = small().set_output(transform="pandas").fit_transform(IMAGES, LABELS)
    assert list(frame) == [f"imageclassifier{number}" for number in range(24)]


class OnRows(ImageClassifier):
    """scikit-learn's checks give rows of numbers. This draws an image for each row."""

    def _fit(self, X, y, groups):
        return super()._fit(drawn(X), y, groups)

    def fit_transform(self, X, y):
        return super().fit_transform(drawn(X), y)

    def predict(self, X):
        return super().predict(drawn(X))

    def transform(self, X):
        return super().transform(drawn(X))

    def _scores(self, X):
        return super()._scores(drawn(X))

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = True
        tags.input_tags.one_d_array = tags.input_tags.three_d_array = False
        return tags


def drawn(rows):
    def draw(row):
        rng = np.random.default_rng(np.asarray(row, np.float32).view(np.uint32))
        return rng.integers(256, size=(24, 24), dtype=np.uint8)

    return [row if np.ndim(row) == 2 else draw(row) for row in rows]


@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_estimator_tags_renamed",
        "check_valid_tag_types",
        "check_mixin_order",
        "check_no_attributes_set_in_init",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_parameters_default_constructible",
        "check_get_params_invariance",
        "check_set_params",
        "check_estimators_unfitted",
        "check_transformers_unfitted",
        "check_get_feature_names_out_error",
        "check_estimators_fit_returns_self",
        "check_estimators_overwrite_params",
        "check_dont_overwrite_parameters",
        "check_dict_unchanged",
        "check_fit_score_takes_y",
        "check_fit_idempotent",
        "check_fit_check_is_fitted",
        "check_estimators_pickle",
        "check_pipeline_consistency",
        "check_methods_subset_invariance",
        "check_methods_sample_order_invariance",
        "check_classifiers_one_label",
        "check_classifiers_regression_target",
        "check_supervised_y_2d",
        "check_supervised_y_no_nan",
        "check_requires_y_none",
    ],
)
def test_scikit_learns_checks(check):
    estimator = OnRows("bow", features={"min_side": 0}, vocabulary={"size": 4}, n_jobs=1)
    getattr(estimator_checks, check)("ImageClassifier", estimator)
