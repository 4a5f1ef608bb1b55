"""A study: some images, how to split them, and the methods to compare."""

import itertools
import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from pictolex.core.errors import InputError, require
from pictolex.core.provenance import digest
from pictolex.core.settings import Names, Settings, match, normalise_key, validated
from pictolex.core.task import Task
from pictolex.data.entry import canonical
from pictolex.models.changes import build_method, suggest_setting
from pictolex.models.method import Method
from pictolex.models.presets import PRESETS

MOST_RUNS = 20_000
Globs = Annotated[tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


def _share(text: str) -> float | None:
    """A number with a decimal point or comma, or a percentage."""
    found = re.fullmatch(r"(\d*[.,]?\d+) ?(%?)", text)
    return float(found[1].replace(",", ".")) / (100 if found[2] else 1) if found else None


class Split(Settings):
    """Which images train and which test. Each class is split on its own."""

    train: int | float | None = None
    """Training images in each class, or their share. The default is 0.7."""
    test: int | None = Field(default=None, ge=1)
    """The most test images in each class. The default is all the rest."""
    repeats: int = Field(default=3, ge=1, le=1000)
    """How many random splits to draw."""
    folds: int | None = Field(default=None, ge=2, le=1000)
    """Instead of the three above: test every image once, in this many folds."""
    seed: int = Field(default=0, ge=0, lt=2**63)
    """Decides the splits and everything random in fitting."""

    @field_validator("train", mode="before")
    @classmethod
    def _count_or_share(cls, given: Any) -> int | float:
        number = _share(text := str(given).strip()) or 0
        if 0 < number < 1:
            return number
        if number >= 1 and re.fullmatch(r"\d+|(?!1\.)\d+\.0", text):
            return int(number)
        raise ValueError(f"{text!r} is neither a count, such as 30, nor a share, such as 0.7.")

    @model_validator(mode="after")
    def _folds_stand_alone(self) -> Self:
        if self.folds and (others := sorted(self.model_fields_set & {"train", "test", "repeats"})):
            raise ValueError(f"folds replaces {' and '.join(others)}. Keep one or the other.")
        return self

    @property
    def runs(self) -> int:
        """The number of repeats or folds."""
        return self.folds or self.repeats


class TableColumns(Settings):
    """Columns of a table of images, each by its name or by its number from 1."""

    path: str | None = None
    label: str | None = None
    labels: Names | None = None
    split: str | None = None
    group: str | None = None


@dataclass(frozen=True)
class Variant:
    """One method at one point of its sweep."""

    name: str
    point: dict[str, Any]
    """The swept settings by their dotted names."""
    method: Method
    split: Split

    @property
    def folder(self) -> str:
        """Where its results go, under `methods/` and `models/`."""
        point = ",".join(f"{name}={value}" for name, value in self.point.items())
        safe = re.sub(r"[^\w.,=+-]", "_", point)[:200]
        return "/".join(
            filter(None, [self.name, safe if safe == point else f"{safe}-{digest(point)}"])
        )


class Study(Settings):
    """The top level of a study file."""

    images: str = Field(min_length=1)
    """Class folders; `train/` and `test/` with class folders; a table; or a named set."""
    task: Literal["classification", "multilabel", "anomaly"] | None = None
    """What the labels mean. The default is chosen from the data set."""
    normal: str | None = None
    """The class of the good images. Naming it chooses the [anomaly task](inspection.md)."""
    false_alarms: float | None = Field(default=None, gt=0, lt=1)
    """The share of good images that the anomaly task may reject. The default is 0.05."""
    classes: Names = ()
    """Use only these classes."""
    include: Globs = ()
    """Use only the files that match one of these globs."""
    exclude: Globs = ()
    """Leave out the files that match one of these globs."""
    label_from: str | None = None
    """A regular expression whose group, in a file's name, is its label."""
    columns: TableColumns = Field(default_factory=TableColumns)
    """A table's `path`, `label`, `split` and `group` columns, if its own names leave doubt. Give
    names or numbers from 1, as in `{path: id, label: breed}`. For keywords, `labels` names their
    column, or lists the 0/1 column of each."""
    image_folder: str | None = None
    """The folder of a table's files, relative to the table, if they are not found without it."""
    near_copies: bool = True
    """Look for near-copies, and keep them on one side of a split. Exact copies are always found."""
    out: str = Field(default="results", min_length=1)
    """The results folder."""
    split: Split = Field(default_factory=Split)
    """See below."""
    methods: Any = None
    """A list of presets, or a map from names to a `preset`, its changes and a `sweep`."""
    training_accuracy: bool = False
    """Score the training images too."""
    predict: str | None = Field(default=None, min_length=1)
    """A folder of new images, for `train` and the target `labels` to
    [label in shards](clusters.md#labelling-many-images)."""

    @field_validator("false_alarms", mode="before")
    @classmethod
    def _as_typed(cls, given: Any) -> Any:
        return _share(str(given).strip()) or given

    @cached_property
    def variants(self) -> list[Variant]:
        """Those of `methods`."""
        return self._expand(self.methods) if self.methods else []

    def compared(self, task: Task) -> list[Variant]:
        """What `run` compares."""
        return self._own(task) or self._expand(task.compared, task)

    def named(self, name: str, task: Task | None = None) -> list[Variant]:
        """One of the study's methods, or else a preset."""
        return [own for own in self._own(task) if own.name == name] or self._expand([name], task)

    def trained(self, task: Task, only: str | None = None) -> list[Variant]:
        """What `train` fits: the method that is named, or else all the study's."""
        return (
            self.named(only, task)
            if only
            else self._own(task) or self._expand([task.trained], task)
        )

    def _own(self, task: Task | None) -> list[Variant]:
        differs = self.methods and task and task.presets
        return self._expand(self.methods, task) if differs else self.variants

    def _expand(self, methods: Any, task: Task | None = None) -> list[Variant]:
        variants: dict[str, Variant] = {}
        for name, given in _named(methods).items():
            where = f"In method {name!r}: " if given else ""
            changes = {match(key, ("preset", "sweep")): value for key, value in given.items()}
            preset, sweep = changes.pop("preset", None), changes.pop("sweep", None)
            require(
                bool(preset or not given or match(name, PRESETS) in PRESETS),
                f"{where}Say what it starts from, as in `preset: pouches`.",
            )
            for point in _points(sweep, where):
                variant = self._variant(name, preset or name, changes, point, where, task)
                variants[variant.folder] = variant
        runs = sum(variant.split.runs for variant in variants.values())
        require(runs <= MOST_RUNS, f"The study has {runs:,} runs, over {MOST_RUNS:,}. Sweep less.")
        return list(variants.values())

    def _variant(
        self,
        name: str,
        preset: str,
        changes: dict[str, Any],
        point: dict[str, Any],
        where: str,
        task: Task | None,
    ) -> Variant:
        of_split = {
            key: value for key, value in point.items() if normalise_key(key).startswith("split.")
        }
        of_method = {key: value for key, value in point.items() if key not in of_split}
        method = build_method(preset, changes, of_method, where=where, task=task)
        swept = {match(key.partition(".")[2], Split.model_fields): v for key, v in of_split.items()}
        given = self.split.model_dump(exclude_unset=True) | swept
        split = validated(Study, {"images": self.images, "split": given}).split
        values = method.model_dump(mode="json") | {"split": split.model_dump()}
        return Variant(name, dict(_typed(key, point[key], values) for key in point), method, split)


def parse_study(given: Mapping[str, Any]) -> Study:
    """A checked study, from a study file's contents."""
    for key in given:
        if match(key, Study.model_fields) not in Study.model_fields:
            hint = suggest_setting(str(key), also=tuple(Study.model_fields))
            if (name := match(key, [*Method.model_fields, "preset", "sweep"])) in hint.split("'"):
                hint = f"It belongs in a method, as in methods: {{pouches: {{{name}: ...}}}}."
            raise InputError(f"{key!r} is not a setting of a study. {hint}")
    require(
        any(normalise_key(key) == "images" and value for key, value in given.items()),
        "The study names no images. Add a line such as `images: photos`.",
    )
    study = validated(Study, given)
    _ = study.variants
    return study


def _named(methods: Any) -> dict[str, Mapping[str, Any]]:
    """Each method's name and settings, from any of the ways in which people list them."""
    if isinstance(methods, str):
        methods = re.split(r"[\s,;]+", methods.strip(" ,;"))
    named: dict[str, Mapping[str, Any]] = {}
    for item in methods if isinstance(methods, list | tuple) else [methods]:
        entries = item if isinstance(item, Mapping) else {match(str(item), PRESETS): None}
        for key, settings in entries.items():
            name = str(key).strip()
            require(
                bool(re.fullmatch(r"[^./\\\x00-\x1f][^/\\\x00-\x1f]{0,99}", name)),
                f"The method name {name!r} cannot be a folder's name. Use a short one, with no "
                "slash and no leading dot.",
            )
            require(name not in named, f"Two methods are called {name!r}. Rename one.")
            for other in named:
                require(
                    canonical(other).casefold() != canonical(name).casefold(),
                    f"The methods {other!r} and {name!r} would share a folder on macOS, which "
                    "ignores letter case. Rename one.",
                )
            settings = {"preset": settings} if isinstance(settings, str) else settings or {}
            require(isinstance(settings, Mapping), f"Method {name!r} needs a map of settings.")
            named[name] = settings
    return named


def _points(sweep: Any, where: str) -> Iterator[dict[str, Any]]:
    """Every combination within each of the sweep's maps."""
    for grid in sweep if isinstance(sweep, list) and sweep else [sweep or {}]:
        require(isinstance(grid, Mapping), f"{where}A sweep maps settings to lists of values.")
        axes = dict(_axes(grid))
        require(all(axes.values()), f"{where}A swept setting has no values. List some.")
        size = math.prod(map(len, axes.values()))
        require(size <= MOST_RUNS, f"{where}The sweep has {size:,} points, over {MOST_RUNS:,}.")
        yield from (dict(zip(axes, row, strict=True)) for row in itertools.product(*axes.values()))


def _axes(grid: Mapping[str, Any], above: str = "") -> Iterator[tuple[str, list[Any]]]:
    for key, values in grid.items():
        if isinstance(values, Mapping):
            yield from _axes(values, f"{above}{key}.")
        elif isinstance(values, str):
            yield f"{above}{key}", re.split(r"\s*[,;]\s+", values)
        else:
            yield f"{above}{key}", values if isinstance(values, list) else [values]


def _typed(dotted: str, given: Any, values: Any) -> tuple[str, Any]:
    """A swept setting's proper name and checked value, as one cell of a table."""
    names = []
    for part in dotted.split("."):
        names.append(match(part, values))
        values = values.get(names[-1], False)
    if isinstance(given, Mapping):
        values = json.dumps(given)
    elif isinstance(values, dict):
        short = [key for key in ("enabled", "kind", "size") if key in values]
        values = values[short[-1 if str(given).isdigit() else 0]] if short else given
    if isinstance(values, list):
        values = "+".join(map(str, values))
    return ".".join(names), values
