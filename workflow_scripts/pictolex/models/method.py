"""A method's settings: a branch of stages, any branches joined to it, and a classifier."""

from collections.abc import Callable, Mapping
from functools import reduce
from importlib import import_module
from inspect import getmembers, isclass
from operator import or_
from pkgutil import iter_modules
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, Self, get_args

from pydantic import Field

from pictolex.core.errors import InputError, require, suggest
from pictolex.core.settings import Settings, match, normalise_key, validated
from pictolex.core.stage import Classifier, Encoding
from pictolex.encoding.pouches import Pouches
from pictolex.features.extractor import Extractor
from pictolex.filters.noisy import NoisyWords
from pictolex.filters.redundant import RedundantRegions
from pictolex.models.chain import Chain, Link, blocks_of, connect, table_name
from pictolex.models.fitting import Fit
from pictolex.models.presets import PRESETS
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

    def links(self) -> tuple[Link, ...]:
        """The stages that are switched on, in order."""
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
        sample = Sample(size=self.vocabulary.sample_size, mirror_of=mirror_of)
        filtered = (self.features, self.redundant_regions)
        quantised = (sample, self.pca, self.vocabulary, self.noisy_words)
        links = connect((*filtered, *quantised, self.pouches, self.encoding))
        require(
            not self.pouches.size or "pouches" in links[-1].wiring.needs,
            f"The {self.encoding.kind} encoding does not count pouches. Set pouches.size to 0, or "
            "encoding.kind to histogram.",
        )
        return links


class ModelTable(NamedTuple):
    """A table of a saved model. The classifier's tables have no branch."""

    branch: str | None
    rule: str
    stage: Settings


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

    def model_tables(self) -> dict[str, ModelTable]:
        """The tables that prediction needs, by the names of a model's files."""
        tables = [ModelTable(None, rule, self.classifier) for rule in self.classifier.fit_rules]
        for name, branch in self.branches.items():
            used = {rule for _, wiring in branch.links() for rule in wiring.tables}
            tables += [
                ModelTable(name, w.fit_rule, s) for s, w in branch.links() if w.fit_rule in used
            ]
        return {table_name(own.rule, own.branch or ""): own for own in tables}

    def model_tables_of(self, fit: Fit) -> dict[str, StoredTable]:
        """Those tables, from among all that a fit made."""
        return {
            name: (fit.classifier if branch is None else fit.chains[branch].tables)[rule]
            for name, (branch, rule, _) in self.model_tables().items()
        }

    def with_pixel_range(self, measure: Callable[[], tuple[float, float] | None]) -> Self:
        """The method with the images' range in each branch that sets none, measured if needed."""
        chains = self.branches.values()
        if all(chain.features.pixel_range for chain in chains) or not (measured := measure()):
            return self

        def filled(chain: Any) -> Any:
            own = {"pixel_range": chain.features.pixel_range or measured}
            return chain.model_copy(update={"features": chain.features.model_copy(update=own)})

        join = {name: filled(chain) for name, chain in self.join.items()}
        return filled(self).model_copy(update={"join": join})


def kinds(section: str) -> dict[str, type[Settings]]:
    """A section's classes by kind. A section with only one has it under an empty name."""
    annotation = Method.model_fields[section].annotation
    if options := get_args(annotation):
        return {option.model_fields["kind"].default: option for option in options}
    return {"": annotation}  # type: ignore[dict-item]


SECTIONS = tuple(name for name, field in Method.model_fields.items() if field.is_required())


def build_method(preset: str, *changes: Mapping[str, Any], where: str = "") -> Method:
    """A preset with some changes, checked as a whole. Names may be dotted: `classifier.C`."""
    if (name := match(preset, PRESETS)) not in PRESETS:
        raise InputError(f"{where}There is no preset {preset!r}. {suggest(str(preset), PRESETS)}")
    try:
        settings: dict[str, Any] = {}
        branches: dict[str, list[Mapping[str, Any]]] = {}
        for change in (PRESETS[name], *changes):
            own = _nested(change)
            _note_branches(branches, own.pop("join", {}))
            settings = _changed(settings, own)
        main = {key: value for key, value in settings.items() if key != "classifier"}
        settings["join"] = {name: _with_all(main, steps) for name, steps in branches.items()}
        method = validated(Method, settings)
        taken = {"layout", "asymmetry", "pouches", "C", "quality"} & method.join.keys()
        require(
            not taken, f"A joined branch cannot be called {min(taken, default='')!r}. Rename it."
        )
        method.classifier.tables(blocks_of(method.chains()))
    except InputError as error:
        raise InputError(f"{where}{error}") from None
    return method


def _nested(changes: Mapping[str, Any]) -> dict[str, Any]:
    """`{"a.b": 1}` as `{"a": {"b": 1}}`, with the top names spelt as `Method` has them."""
    nested: dict[str, Any] = {}
    for key, value in changes.items():
        head, _, rest = str(key).partition(".")
        if (name := match(head, Method.model_fields)) not in Method.model_fields:
            raise InputError(f"{head!r} is not a setting. {suggest_setting(head)}")
        if value is not None:
            value = _spelt_out(name, {rest: value} if rest else value)
            nested[name] = nested.get(name, {}) | value if isinstance(value, dict) else value
    return nested


def suggest_setting(name: str, also: tuple[str, ...] = ("preset", "sweep")) -> str:
    """The nearest setting of a method, or the section that a misplaced one belongs in."""
    for section in SECTIONS:
        for field in (field for stage in kinds(section).values() for field in stage.model_fields):
            if normalise_key(field) == normalise_key(name):
                return f"Did you mean {section}: {{{field}: ...}}, inside a method?"
    return suggest(name, (*Method.model_fields, *also))


def _spelt_out(name: str, value: Any) -> Any:
    """A section given as one value: its kind, whether it is on, or its size."""
    if isinstance(value, Mapping):
        return dict(value)
    if name not in SECTIONS:
        return value
    if (stage := kinds(name).get("")) is None:
        return {"size" if str(value).isdigit() else "kind": value}
    if "enabled" in stage.model_fields:
        return {"enabled": value}
    return {"size": 0 if _is_off(value) else value}


def _is_off(value: Any) -> bool:
    return normalise_key(value) in ("false", "no", "off", "none")


def _note_branches(branches: dict[str, list[Mapping[str, Any]]], changes: Any) -> None:
    if _is_off(changes):
        return branches.clear()
    require(isinstance(changes, Mapping), "join maps each branch's name to its settings.")
    for key, change in changes.items():
        name, _, rest = str(key).partition(".")
        if not rest and _is_off(change):
            branches.pop(name, None)
            continue
        require(bool(rest) or isinstance(change, Mapping), f"join.{name} needs settings, or false.")
        branches.setdefault(name, []).append(_nested({rest: change} if rest else change))


def _with_all(settings: dict[str, Any], changes: list[Mapping[str, Any]]) -> dict[str, Any]:
    for change in changes:
        settings = _changed(settings, change)
    return settings


def _changed(settings: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Settings with changes merged in. A new kind keeps only the old settings that it has too."""
    result: dict[str, Any] = (
        {name: {} for name in SECTIONS if name != "classifier"} | dict(settings) | dict(changes)
    )
    for name in result.keys() & SECTIONS:
        options, old = kinds(name), settings.get(name, {})
        new = {match(key, ["kind"]): value for key, value in changes.get(name, {}).items()}
        kind = match(new.get("kind") or old.get("kind") or next(iter(options)), options)
        if not isinstance(kind, str) or kind not in options:
            raise InputError(f"{name} has no kind {kind!r}. {suggest(str(kind), options)}")
        fields = options[kind].model_fields
        same_kind = old.get("kind", kind) == kind
        inherited = {key: value for key, value in old.items() if same_kind or key in fields}
        own = {match(key, fields): value for key, value in new.items() if value is not None}
        result[name] = inherited | own | ({"kind": kind} if kind else {})
    return result
