"""Where each keyword is in an image."""

from typing import TYPE_CHECKING, Any

import numpy as np

from pictolex.core.records import Transform
from pictolex.features.extractor import Picture
from pictolex.models.chain import Chain
from pictolex.models.locator import LOCATOR, patch_log_odds, patch_reader
from pictolex.tasks.keywords.division import divide, evidence_log_odds

if TYPE_CHECKING:
    from pictolex.models.model import Model

_ZOOM, _LARGEST_SIDE = 2, 448


class KeywordMaps:
    """With a locator, from a second and finer pass of the network. Else from the evidence."""

    def __init__(self, model: "Model") -> None:
        self._model = model
        self._locator = model.table(LOCATOR) if model.has_table(LOCATOR) else None
        self._describe = _finer_patches(model) if self._locator else None

    def __call__(self, picture: Picture) -> np.ndarray:
        """(keywords, rows, columns) shares of each place."""
        model = self._model
        probabilities = model.probabilities(model.predictor.score([model.encode(picture)]))[0]
        if self._locator and self._describe:
            log_odds = patch_log_odds(self._locator, self._describe({"image": picture}))
        else:
            log_odds = evidence_log_odds(model.evidence(picture), probabilities)
        return divide(log_odds, probabilities, model.pixels(picture))


def _finer_patches(model: "Model") -> Transform | None:
    features: Any = model.method.features
    side = max(features.side, min(_ZOOM * features.side, _LARGEST_SIDE))
    finer = features.model_copy(update={"side": side})
    links = model.method.model_copy(update={"features": finer, "rotate": False}).links()
    reader = patch_reader(model.task, Chain(links, model.chains[""].tables))
    return reader.transform() if reader else None
