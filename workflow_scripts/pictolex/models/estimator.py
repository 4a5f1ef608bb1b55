"""pictolex as a scikit-learn estimator."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from pictolex.compute.threads import in_parallel, using_threads
from pictolex.core.errors import InputError
from pictolex.core.records import Record
from pictolex.core.task import Task
from pictolex.data.keywords import join_keywords
from pictolex.features.extractor import Picture
from pictolex.models.changes import build_method
from pictolex.models.estimator_base import ImageEstimator
from pictolex.models.in_memory import MemoryFit
from pictolex.models.method import SECTIONS, Method
from pictolex.models.model import listed
from pictolex.tasks.classification import Classification
from pictolex.tasks.keywords.thresholds import margins
from pictolex.tasks.multilabel import Multilabel

Changes = Mapping[str, Any] | None
_NEVER = -100.0  # Log-odds. scikit-learn's metrics refuse minus infinity.


class ImageClassifier(ClassifierMixin, TransformerMixin, ImageEstimator):
    """Classifies images, given as paths, arrays or Pillow images, by a preset and changes to it.

    Each section of a method is a parameter, as in `classifier={"C": 10}`, and grids name one
    setting as `classifier__C`. `n_jobs` is the number of threads, and changes no result. The
    default is all cores. Nothing is written to disk, so each `fit` computes its features again.
    """

    def __init__(
        self,
        preset: str = Classification.trained,
        *,
        features: Changes = None,
        redundant_regions: Changes | bool = None,
        pca: Changes = None,
        vocabulary: Changes = None,
        noisy_words: Changes | bool = None,
        pouches: Changes = None,
        encoding: Changes = None,
        classifier: Changes = None,
        mirror: bool | None = None,
        rotate: bool | None = None,
        join: Changes | bool = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.preset, self.random_state, self.n_jobs = preset, random_state, n_jobs
        self.features, self.redundant_regions, self.pca = features, redundant_regions, pca
        self.vocabulary, self.noisy_words, self.pouches = vocabulary, noisy_words, pouches
        self.encoding, self.classifier, self.join = encoding, classifier, join
        self.mirror, self.rotate = mirror, rotate

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """With `deep`, also every setting in force, such as `classifier__C`."""
        params = super().get_params(deep=False)
        if deep:
            try:
                settings = self._method().model_dump()
            except (ValueError, TypeError):  # scikit-learn leaves complaints to `fit`.
                return params
            params |= {f"{s}__{name}": v for s in SECTIONS for name, v in settings[s].items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set whole parameters, or single settings such as `classifier__C`."""
        super().set_params(**{name: value for name, value in params.items() if "__" not in name})
        for name, value in params.items():
            section, _, setting = name.partition("__")
            if setting:
                old = getattr(self, section, None)
                new = {
                    **(old if isinstance(old, Mapping) else {}),
                    setting.replace("__", "."): value,
                }
                super().set_params(**{section: new})
        return self

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit on images. `groups` stay whole in the classifier's own cross-validation.

        `y` has a label for each image, or is a 0/1 matrix with a column for each keyword.
        """
        self._fit(X, y, groups)
        return self

    def fit_transform(self, X: Any, y: Any, groups: Any = None) -> Any:
        """As `fit` and `transform`, but the class scores of sentences are out-of-fold.

        A language model knows its training images by heart, so the next step of a pipeline would
        learn to trust their scores far too much.
        """
        fit = self._fit(images := listed(X), y, groups)
        if fit.model.blocks[0].form != "sentences" or len(fit.rows) < len(images):
            return self.transform(images)  # Which names any image that cannot be read.
        with using_threads(self._threads()):
            return fit.out_of_fold_scores()[np.argsort(fit.rows)]

    def _fit(self, X: Any, y: Any, groups: Any) -> MemoryFit:
        images, y = listed(X), y.toarray() if sparse.issparse(y) else y
        shape = np.asarray(y).shape
        task = Multilabel() if len(shape) == 2 and shape[1] > 1 else Classification()
        classes, labels = _keyword_labels(y) if task.has_keywords else _class_labels(y)
        check_consistent_length(images, labels, groups)
        groups = [""] * len(labels) if groups is None else [str(group) for group in groups]
        with using_threads(self._threads()):
            fit = MemoryFit(self._method(task), task, images, labels, groups, self._seed())
        self.model_, self.classes_ = fit.model, classes
        return fit

    def decision_function(self, X: Any) -> np.ndarray:
        """(images, classes) scores, or for two classes, the second's lead over the first.

        A keyword's score is above 0 where it is given.
        """
        scores = self._scores(X)
        if self.model_.task.has_keywords:
            return self._by_keyword(margins(scores, self.model_.predictor.calibration), _NEVER)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        """Each image's label, or a 0/1 matrix of its keywords."""
        check_is_fitted(self)
        if self.model_.task.has_keywords:
            return (self.decision_function(X) >= 0).astype(int)
        return self.classes_[self.model_.predict(X, self._threads()).astype(int)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """(images, classes) probabilities, calibrated on held-out training images."""
        scores, model = self._scores(X), self.model_
        probabilities = model.probabilities(scores)
        return self._by_keyword(probabilities, 0) if model.task.has_keywords else probabilities

    def _by_keyword(self, values: np.ndarray, unseen: float) -> np.ndarray:
        """With a column also for each keyword that no training image had."""
        full = np.full((len(values), len(self.classes_)), unseen, float)
        full[:, list(map(int, self.model_.classes))] = values
        return full

    def transform(self, X: Any) -> Any:
        """Each image's blocks side by side, sparse for tf-idf. Sentences give class scores."""
        return self._vectors(X)

    def _vectors(self, X: Any) -> Any:
        from pictolex.classifiers.svm import vectors_of

        check_is_fitted(self)
        model = self.model_
        if model.blocks[0].form == "sentences":
            return self._scores(X)
        with using_threads(self._threads()):
            records: list[Record] = list(in_parallel(model.encode, listed(X)))
        parts = [
            block.matrix() for block in vectors_of(records, len(records), model.blocks).values()
        ]
        if any(map(sparse.issparse, parts)):
            rows = sparse.hstack([sparse.csr_array(part) for part in parts], format="csr")
            # LinearSVC and SVC refuse 64-bit indices.
            rows.indices, rows.indptr = sparse.safely_cast_index_arrays(rows, np.int32)
            return rows
        return np.hstack(parts)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the columns of `transform`: imageclassifier0, imageclassifier1 and so on."""
        width = self._vectors([Picture.trial()]).shape[1]
        return np.array([f"{type(self).__name__.lower()}{n}" for n in range(width)], object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.decision_function(X, self._threads())

    def _method(self, task: Task | None = None) -> Method:
        changes = {name: getattr(self, name) for name in Method.model_fields}
        return build_method(self.preset, changes, task=task)


def _class_labels(y: Any) -> tuple[np.ndarray, list[str]]:
    """The classes, and each image's as text that sorts as they do."""
    check_classification_targets(y := column_or_1d(y, warn=True))
    classes, numbers = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise InputError("The labels hold only one class. Give images of at least two.")
    return classes, [f"{number:09}" for number in numbers]


def _keyword_labels(y: Any) -> tuple[np.ndarray, list[str]]:
    """The columns' numbers, and each image's as a label."""
    if not np.isin(matrix := np.asarray(y), (0, 1)).all():
        raise InputError("A matrix of keywords must hold only 0 and 1. Use MultiLabelBinarizer.")
    labels = [join_keywords(f"{number:09}" for number in np.flatnonzero(row)) for row in matrix]
    Multilabel().check(labels, [""] * len(labels))
    return np.arange(matrix.shape[1]), labels
