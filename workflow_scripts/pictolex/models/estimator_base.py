"""What the scikit-learn estimators share."""

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags


class ImageEstimator(BaseEstimator):
    """An estimator whose samples are images, with the parameters `random_state` and `n_jobs`."""

    random_state: int | np.random.RandomState | None
    n_jobs: int | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.string = False, True
        tags.input_tags.one_d_array = tags.input_tags.three_d_array = True
        return tags

    def _seed(self) -> int:
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(2**31))
        return int(self.random_state or 0)

    def _threads(self) -> int | None:
        return self.n_jobs if self.n_jobs and self.n_jobs > 0 else None
