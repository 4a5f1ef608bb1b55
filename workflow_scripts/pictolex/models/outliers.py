"""Inspection as a scikit-learn outlier detector."""

import warnings
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from pictolex.compute.threads import using_threads
from pictolex.core.settings import validated
from pictolex.models.changes import build_method
from pictolex.models.estimator_base import ImageEstimator
from pictolex.models.in_memory import MemoryFit
from pictolex.models.model import listed
from pictolex.tasks.anomaly import Anomaly


class AnomalyDetector(OutlierMixin, ImageEstimator):
    """Learns from good images, given as paths, arrays or Pillow images, and finds faulty ones.

    `settings` are changes to the preset, as in `{"features.side": 336}`. `n_jobs` is the number of
    threads, and changes no result. As everywhere in scikit-learn, a fault is -1 and scores *low*.
    """

    def __init__(
        self,
        preset: str = Anomaly.trained,
        *,
        false_alarms: float = 0.05,
        settings: Mapping[str, Any] | None = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.preset, self.false_alarms, self.settings = preset, false_alarms, settings
        self.random_state, self.n_jobs = random_state, n_jobs

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Fit on good images. `y` is ignored. `groups` are held out whole to set the threshold."""
        images, task = listed(X), validated(Anomaly, {"false_alarms": self.false_alarms})
        check_consistent_length(images, groups)
        labels, blanks = [task.normal] * len(images), [""] * len(images)
        task.check(labels, blanks)
        groups = blanks if groups is None else list(map(str, groups))
        method = build_method(self.preset, self.settings or {})
        with using_threads(self._threads()):
            self.model_ = MemoryFit(method, task, images, labels, groups, self._seed()).model
        calibration = self.model_.predictor.calibration
        self.offset_ = -calibration["threshold"]
        for notes in self.model_.tables["training"].notes, calibration:
            if "said" in notes:
                warnings.warn(notes["said"], stacklevel=2)
        return self

    def score_samples(self, X: Any) -> np.ndarray:
        """The opposite of the `score` of `pictolex predict`: lower is more unusual."""
        check_is_fitted(self)
        return -self.model_.decision_function(X, self._threads())[:, 0]

    def decision_function(self, X: Any) -> np.ndarray:
        """Below 0 for the images that are rejected."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """1 for a good image, and -1 for a faulty one."""
        return np.where(self.decision_function(X) < 0, -1, 1)
