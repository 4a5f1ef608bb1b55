"""A soft vocabulary, for Fisher vectors."""

from typing import ClassVar, Literal

from pydantic import Field

from pictolex.core.records import Table
from pictolex.core.training import Training
from pictolex.vocabulary.kmeans import KMeans, shortlists_of
from pictolex.vocabulary.words import as_bytes, mirror_of


class GaussianMixture(KMeans):
    """Gaussians with diagonal covariances, started from k-means."""

    points_a_word: ClassVar[int] = 600

    kind: Literal["mixture"] = "mixture"  # type: ignore[assignment]
    size: int = Field(default=256, ge=2, le=4096)
    """The number of Gaussians."""
    em_iterations: int = Field(default=15, ge=0, le=1000)
    """Steps of expectation-maximisation after k-means."""

    def fit(self, training: Training) -> Table:
        from pictolex.vocabulary.algorithms.mixture import fit_mixture

        table, points = self.cluster(training)
        notes = table.notes
        labels = self.lookup(table)(as_bytes(points, notes["byte_scale"]))
        ties = mirror_of(notes), shortlists_of(table, as_floats=True)
        mixture = fit_mixture(points, labels, notes["size"], self.em_iterations, *ties)
        columns = {"weight": mixture.weights, "mean": mixture.means, "variance": mixture.variances}
        listed = {"listed": mixture.shortlists.listed} if mixture.shortlists else {}
        return Table(columns | table.columns | listed, notes)
