"""Which images get features: those that some split uses, and each of them once.

Most splits use all the images. One with `split.test`, say, does not, and a job must draw it before
the planner can know which. Such splits then get a layer of shards each, with the images that no
split before has. So more repeats, or a model after a study, describe only what is new.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import chain

from pictolex.core.files import read_json
from pictolex.models.stored import Output, Shards
from pictolex.workflow.inventory import Inventory
from pictolex.workflow.results import is_whole
from pictolex.workflow.sharding import shards_of
from pictolex.workflow.sources import Shard

Layer = dict[str, Shard]
_MOST_LAYERS = 16  # A reader has a file of each open.


class Coverage:
    """`splits` are those that may leave images out. `listed` is the job that lists their images."""

    def __init__(
        self, inventory: Inventory, splits: Sequence[Output], listed: Output | None
    ) -> None:
        self._inventory, self._drawn = inventory, list[Layer]()
        self._places: dict[Output, tuple[int, int]] = {}
        if listed and is_whole(listed.path):
            found = read_json(listed.path)
            self._places = dict(zip(splits, enumerate(found["sizes"]), strict=True))
            added, last = found["added"], _MOST_LAYERS - 1
            self._drawn = self._layers([*added[:last], sorted(chain(*added[last:]))])

    def size(self, split: Output) -> int:
        """The number of a split's images, or at least as many."""
        return self._places[split][1] if split in self._places else len(self._inventory.images)

    def is_partial(self, split: Output) -> bool:
        """Whether a split is known to use only some of the images."""
        return split in self._places

    def features(
        self, split: Output, with_test_side: bool, extract: Callable[[Shard], Output]
    ) -> Shards:
        """The jobs that describe a split's images. If they were described before, those jobs."""

        def planned(layers: Sequence[Layer]) -> Shards:
            jobs = ({low: extract(own) for low, own in layer.items()} for layer in layers if layer)
            return Shards(tuple(jobs))

        def is_begun(layers: Sequence[Layer]) -> bool:
            return any(part.path.exists() for part in planned(layers[:1]).parts)

        if split in self._places and (is_begun(self._drawn) or not is_begun(self._sides)):
            return planned(self._drawn[: self._places[split][0] + 1])
        if is_begun(self._drawn):
            return planned([*self._drawn, *self._rest[: 1 + with_test_side]])
        return planned(self._sides[: 1 + with_test_side])

    @cached_property
    def _sides(self) -> list[Layer]:
        """All the images, with the test side of a ready-made split apart. No model needs that."""
        if "test" not in self._inventory.sides:
            return [self._inventory.shards]
        return self._layers(self._by_side(set()))

    @cached_property
    def _rest(self) -> list[Layer]:
        shards = (shard for layer in self._drawn for shard in layer.values())
        return self._layers(self._by_side({image for shard in shards for image in shard.images}))

    def _by_side(self, done: set[str]) -> list[list[str]]:
        rows = zip(self._inventory.hashes, self._inventory.sides, strict=True)
        trained = {image for image, side in rows if side != "test"}
        left = [image for image in self._inventory.images if image not in done]
        return [[own for own in left if (own in trained) == first] for first in (True, False)]

    def _layers(self, images: Sequence[list[str]]) -> list[Layer]:
        return [shards_of(own, self._inventory.listing) for own in images]
