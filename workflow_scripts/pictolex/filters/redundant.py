"""The filter for redundant regions."""

from typing import ClassVar

from pydantic import Field

from pictolex.core.errors import require
from pictolex.core.records import Fitted, Record, Transform, places_apart
from pictolex.core.stage import Stage, Upstream, Wiring, turns


class RedundantRegions(Stage):
    """Of regions with nearly the same place and shape, keep the strongest."""

    remark: ClassVar = "The redundancy filter removed {:.1%} of the regions."

    enabled: bool = False
    """`redundant_regions: true` is short for this."""
    distance: float = Field(default=5, ge=0)
    """The largest distance between two redundant regions' centres, in pixels."""
    angle: float = Field(default=0.2, ge=0)
    """The largest angle between their major axes, in radians."""
    ratio: float = Field(default=0.5, ge=0)
    """The largest difference between their axis ratios."""

    def wiring(self, upstream: Upstream) -> Wiring | None:
        if not self.enabled:
            return None
        require(
            "shapes" in upstream,
            "redundant_regions compares detected regions, and a dense grid has none to spare. "
            "Set redundant_regions to false, or features.kind to hessian-affine.",
        )
        needs = ("x", "y", "shapes", "responses", *turns(upstream))
        return Wiring(rule="distinct_regions", needs=needs, gives=("distinct",))

    def prepare(self, fitted: Fitted) -> Transform:
        from pictolex.filters.algorithms.redundant import distinct_regions

        limits = self.model_dump(exclude={"enabled"})

        def transform(record: Record) -> Record:
            xy = places_apart(record)
            return {
                "distinct": distinct_regions(xy, record["shapes"], record["responses"], **limits)
            }

        return transform

    def tally(self, given: Record) -> dict[str, int]:
        return {"regions": len(given["distinct"]), "removed": int((~given["distinct"]).sum())}
