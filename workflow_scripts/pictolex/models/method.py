"""A method's settings: a branch of stages, any branches joined to it, and a classifier."""

from collections.abc import Callable, Sequence
from functools import reduce
from importlib import import_module
from inspect import getmembers, isclass
from operator import or_
from pathlib import Path
from pkgutil import iter_modules
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, Self, get_args

from pydantic import Field

from pictolex.core.errors import require
from pictolex.core.settings import Settings
from pictolex.core.stage import Asset, Classifier, Encoding
from pictolex.core.task import Task
from pictolex.encoding.embedding import Embedding
from pictolex.encoding.pouches import Pouches
from pictolex.features.extractor import Extractor
from pictolex.filters.noisy import NoisyWords
from pictolex.filters.redundant import RedundantRegions
from pictolex.models.chain import Chain, Link, connect, table_name
from pictolex.models.fitting import Fit
from pictolex.models.stored import StoredTable
from pictolex.vocabulary.pca import Pca
from pictolex.vocabulary.sample import Sample
from pictolex.vocabulary.words import Vocabulary

_BY_KIND = Field(discriminator="kind")
_MOST_POUCH_CELLS = 100_000_000


def _every_kind(folder: str, contract: type[Settings], default: str) -> Any:
    """The union of the kinds that a folder's modules define, so that a new one needs no listing.

    Subfolders hold the compiled code, which planning must not import.
    """
    names = [
        m.name for m in iter_modules(import_module(folder).__path__, f"{folder}.") if not m.ispkg
    ]
    classes = (own for name in names for _, own in getmembers(import_module(name), isclass))
    found = {
        own.model_fields["kind"].default: own
        for own in classes
        if issubclass(own, contract) and not own.model_fields["kind"].is_required()
    }
    return reduce(or_, ({default: None} | found).values())


if TYPE_CHECKING:
    AnyExtractor = Extractor
    AnyVocabulary = Vocabulary
    AnyEncoding = Encoding
    AnyClassifier = Classifier
else:
    AnyExtractor = _every_kind("pictolex.features", Extractor, "dense")
    AnyVocabulary = _every_kind("pictolex.vocabulary", Vocabulary, "kmeans")
    AnyEncoding = _every_kind("pictolex.encoding", Encoding, "histogram")
    AnyClassifier = _every_kind("pictolex.classifiers", Classifier, "svm")


class Branch(Settings):
    """The settings of one chain, from an image to its encoding."""

    features: Annotated[AnyExtractor, _BY_KIND]
    redundant_regions: RedundantRegions
    pca: Pca
    vocabulary: Annotated[AnyVocabulary, _BY_KIND]
    noisy_words: NoisyWords
    pouches: Pouches
    encoding: Annotated[AnyEncoding, _BY_KIND]
    mirror: bool = False
    """Learn from each training image's left-right mirror image too, as far as that helps."""
    rotate: bool = False
    """The images have no "up": pool each one's four quarter turns, at four times the cost."""

    def links(self) -> tuple[Link, ...]:
        """The stages that are switched on, in order."""
        if not self.features.has_regions:
            return connect((*self.features.stages(), Embedding()))
        mirror_of = self.features.mirror_module * self.mirror
        require(bool(mirror_of) == self.mirror, "mirror needs features.kind dense or colour.")
        require(
            not self.pouches.size or self.pouches.window >= getattr(self.features, "patch", 0),
            "pouches.window is smaller than features.patch, so it holds no word. Widen it.",
        )
        words = self.vocabulary.most_words
        require(
            self.pouches.size * words <= _MOST_POUCH_CELLS,
            f"{self.pouches.size:,} pouches of {words:,} words are too large. Use fewer of either.",
        )
        # Streamed features are computed just for the sample, so it is drawn from fewer images.
        fewer: dict[str, Any] = {"images": 500} if self.features.streamed else {}
        sample = Sample(size=self.vocabulary.sample_size, mirror_of=mirror_of, **fewer)
        features = self.features.model_copy(update={"views": 4 if self.rotate else 1})
        filtered = (*features.stages(), self.redundant_regions)
        quantised = (sample, self.pca, self.vocabulary, self.noisy_words)
        links = connect((*filtered, *quantised, self.pouches, self.encoding))
        require(
            not self.pouches.size
            or "pouches" in links[-1].wiring.needs
            or self.encoding == Embedding(),
            f"The {self.encoding.kind} encoding does not count pouches. Set pouches.size to 0, or "
            "encoding.kind to histogram.",
        )
        return links


class ModelTable(NamedTuple):
    """A table of a saved model, and the branches that use it. The classifier's have none."""

    rule: str
    stage: Settings
    branches: list[str]


class Method(Branch):
    """Everything that turns training images into a model."""

    classifier: Annotated[AnyClassifier, _BY_KIND]
    join: dict[Annotated[str, Field(pattern=r"^\w[\w-]*$")], Branch] = Field(default_factory=dict)
    """More branches by name, each given as its changes to this one. `false` removes a preset's."""

    @property
    def branches(self) -> dict[str, Branch]:
        """Each branch by its name. The main branch's is empty."""
        return {"": self, **self.join}

    def chains(self) -> dict[str, Chain]:
        """A new, unfitted chain for each branch."""
        return {name: Chain(branch.links()) for name, branch in self.branches.items()}

    def check_task(self, task: Task) -> None:
        """Raise unless the classifier suits the task."""
        require(
            self.classifier.is_one_class or not task.is_one_class,
            f"The {self.classifier.kind} classifier needs examples of every class, but the task is "
            f"{task.kind}. Use the preset {' or '.join(task.compared)}, or set another `task`.",
        )
        require(
            task.is_one_class or not self.classifier.is_one_class,
            f"The {self.classifier.kind} learns from good images alone, but the task is "
            f"{task.kind}. Name the good class with `normal`, or use another method.",
        )

    def model_tables(self) -> dict[str, ModelTable]:
        """The tables that prediction needs, by the names of a model's files."""
        tables = {rule: ModelTable(rule, self.classifier, []) for rule in self.classifier.fit_rules}
        assets: dict[Settings, str] = {}  # Branches with the same asset share one file.
        for branch, chain in self.chains().items():
            used = {rule for _, wiring in chain.links for rule in wiring.tables}
            for stage, wiring in (link for link in chain.links if link.wiring.fit_rule in used):
                name = table_name(wiring.fit_rule, branch)
                name = assets.setdefault(stage, name) if isinstance(stage, Asset) else name
                tables.setdefault(name, ModelTable(wiring.fit_rule, stage, [])).branches.append(
                    branch
                )
        return tables

    def model_tables_of(self, fit: Fit) -> dict[str, StoredTable]:
        """Those tables, from among all that a fit made."""
        return {
            name: (fit.chains[branches[0]].tables if branches else fit.classifier)[rule]
            for name, (rule, _, branches) in self.model_tables().items()
        }

    @property
    def extractors(self) -> list[Extractor]:
        """Each branch's."""
        return [branch.features for branch in self.branches.values()]

    def completed(
        self, others: Sequence[Extractor], base: Path, pixel_range: Callable[[], Any]
    ) -> Self:
        """The method with what its extractors leave open: see `Extractor.completed`.

        `pixel_range` measures the images' range, and is called only if some extractor has none.
        """

        def filled(branch: Any) -> Any:
            features = branch.features.completed(others, base)
            if not features.pixel_range and features.has_regions:
                features = features.model_copy(update={"pixel_range": pixel_range()})
            return branch.model_copy(update={"features": features})

        join = {name: filled(branch) for name, branch in self.join.items()}
        return filled(self).model_copy(update={"join": join})


def kinds(section: str) -> dict[str, type[Settings]]:
    """A section's classes by kind. A section with only one has it under an empty name."""
    annotation = Method.model_fields[section].annotation
    if options := get_args(annotation):
        return {option.model_fields["kind"].default: option for option in options}
    return {"": annotation}  # type: ignore[dict-item]


SECTIONS = tuple(name for name, field in Method.model_fields.items() if field.is_required())
