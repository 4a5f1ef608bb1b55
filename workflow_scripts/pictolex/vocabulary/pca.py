"""Fewer dimensions for each descriptor, and optionally its position."""

import numpy as np
from pydantic import Field

from pictolex.core.records import PLACES, Fitted, Table, Transform, relative_places
from pictolex.core.stage import Stage, Upstream, Wiring, turns
from pictolex.core.training import Training
from pictolex.vocabulary.sample import require_descriptors


class Pca(Stage):
    """Principal components of the descriptors."""

    size: int = Field(default=0, ge=0, le=4096)
    """How many to keep. 0 leaves the descriptors as they are."""
    whiten: float = Field(default=0, ge=0, le=1)
    """Divide each component by its standard deviation to this power. 1 is full whitening."""
    position: float = Field(default=0, ge=0)
    """Above 0, x and y are appended, spread this many times as widely as the first component."""

    def wiring(self, upstream: Upstream) -> Wiring | None:
        if not self.size:
            return None
        return Wiring(
            needs=("descriptors", *PLACES, *turns(upstream)),
            gives=("descriptors",),
            tables=("pca",),
            fit_rule="pca",
            fit_tables=("sample",),
        )

    def fit(self, training: Training) -> Table:
        from pictolex.vocabulary.algorithms.pca import principal_axes
        from pictolex.vocabulary.mirror import Mirror

        sample = training.fitted["sample"]
        require_descriptors(sample, 2, "PCA")
        order = sample.notes["mirror_order"]
        mirror = Mirror.reordering(order) if order else None
        mean, axes, variances, signs = principal_axes(
            sample.columns["descriptor"], self.size, mirror
        )
        # A uniform position between 0 and 1 has a variance of 1/12.
        scale = self.position * float(np.sqrt(12 * variances[0] ** (1 - self.whiten)))
        notes = {
            "whiten": self.whiten,
            "mean": mean.tolist(),
            "position_scale": scale,
            "mirror_signs": signs.tolist() + ([-1, 1] if scale else []),
        }
        return Table({"axis": axes, "variance": variances}, notes)

    def prepare(self, fitted: Fitted) -> Transform:
        project = Projection(fitted["pca"])
        return lambda record: {
            "descriptors": project(record["descriptors"], *relative_places(record, slice(None)))
        }


class Projection:
    """A fitted `Pca`, as a function of descriptors and their relative places."""

    def __init__(self, table: Table) -> None:
        from pictolex.compute.products import Projector

        axes, self._position_scale = table.columns["axis"], table.notes["position_scale"]
        if whiten := table.notes.get("whiten"):
            variances = table.columns["variance"]
            floor = 1e-6 * variances[0] + 1e-20  # A component with no variance must not blow up.
            axes = axes * np.maximum(variances, floor)[:, None] ** (-whiten / 2)
        # Two axes of zeros leave room for the position.
        axes = np.pad(axes, ((0, 2 if self._position_scale else 0), (0, 0)))
        self._project = Projector(axes, np.array(table.notes["mean"], np.float32))

    def __call__(self, descriptors: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        projected = self._project(descriptors)
        if self._position_scale:
            projected[:, -2], projected[:, -1] = (
                (x - 0.5) * self._position_scale,
                (y - 0.5) * self._position_scale,
            )
        return projected
