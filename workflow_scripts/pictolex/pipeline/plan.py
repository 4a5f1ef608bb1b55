"""From a study to its steps. Methods, repeats and sweep points share equal steps by their keys."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from pictolex.chain import Link, blocks_of, prefix, route, storable, table_name
from pictolex.images.split import check_counts
from pictolex.method import Method
from pictolex.pipeline.inventory import Inventory
from pictolex.pipeline.steps import Step, Steps, with_ancestors
from pictolex.provenance import code_digest, digest
from pictolex.settings import Settings
from pictolex.study import Split, Study, Variant


def described(stage: Settings) -> dict[str, Any]:
    """A stage as a job rebuilds it."""
    kind = type(stage)
    return {"stage": f"{kind.__module__}:{kind.__name__}", **stage.model_dump(mode="json")}


def _identity(stage: Settings) -> list[Any]:
    return [described(stage), code_digest(type(stage).__module__)]


class Sources(NamedTuple):
    """Where a job gets some columns and tables of a chain."""

    inputs: list[Step]
    identity: list[Any]
    """The stages that the job runs itself on the way."""
    details: dict[str, Any]
    decodes: bool


@dataclass
class PlannedChain:
    """A chain's steps so far: those that store its links' columns, and its fitted tables."""

    links: Sequence[Link]
    stores: dict[int, list[Step]] = field(default_factory=dict)
    tables: dict[str, Step] = field(default_factory=dict)

    def sources(self, end: int, columns: Iterable[str], tables: Iterable[str]) -> Sources:
        """How to get `columns` and `tables` from the links before `end`."""
        reads, runs, decodes = route(self.links[:end], columns, self.stores)
        names = [*tables, *(name for index in runs for name in self.links[index].wiring.tables)]
        details = {
            "stages": [described(link.stage) for link in self.links[:end]],
            "stores": {index: [step.output for step in self.stores[index]] for index in reads},
            "tables": {name: self.tables[name].output for name in names},
        }
        inputs = [step for index in reads for step in self.stores[index]]
        inputs += [self.tables[name] for name in names]
        identity = [(_identity(self.links[i].stage), self.links[i].wiring.needs) for i in runs]
        return Sources(inputs, identity, details, decodes)

    def encoding(self) -> Sources:
        """How to read the chain's result."""
        return self.sources(len(self.links), self.links[-1].gives, ())


@dataclass(frozen=True)
class Run:
    """One variant on one split."""

    variant: Variant
    repeat: int
    split: Step
    chains: dict[str, PlannedChain]
    classifier: dict[str, Step]
    last: Step
    """The prediction, or for a model, its search index."""

    @property
    def ends(self) -> list[Step]:
        """Its last steps, from which all the others can be reached."""
        return [*self.classifier.values(), self.last]

    def by_name(self) -> dict[str, list[Step]]:
        """Its steps by the names under which they are published."""
        named = {step.rule: [step] for step in (self.split, *self.ends)}
        for branch, chain in self.chains.items():
            for steps in [*chain.stores.values(), *([step] for step in chain.tables.values())]:
                named[table_name(steps[0].rule, branch)] = steps
        return named

    def draw(self) -> dict[str, Any]:
        """What the table of splits needs to know of it."""
        point = {name: v for name, v in self.variant.point.items() if name.startswith("split.")}
        return {"point": point, "repeat": self.repeat, "split": self.split.output}

    def summary(self) -> dict[str, Any]:
        """What the scores and the report need to know of it."""
        return {
            "method": self.variant.name,
            "point": self.variant.point,
            "repeat": self.repeat,
            "split": self.split.output,
            "prediction": self.last.output,
        }


class Plan:
    """A study's steps, made as they are asked for."""

    def __init__(self, study: Study, inventory: Inventory, steps: Steps) -> None:
        self.study, self.inventory, self._add = study, inventory, steps.add
        self._count = len(inventory.files)
        self._listing = {"listing": inventory.listing}
        self._shard_digests = [digest(list(shard)) for shard in inventory.shards]

    @cached_property
    def images(self) -> Step:
        """The table of all images."""
        shards = self._per_shard("examine", "images:examine_shard", {}, None, {})
        return self._add(
            "images", "images:catalogue", {}, shards, self.inventory.identity,
            details=self._listing, images=self._count,
        )  # fmt: skip

    @cached_property
    def runs(self) -> list[Run]:
        """Every variant on every one of its splits."""
        _, _, labels, sides, _ = zip(*self.inventory.entries, strict=True)
        for split in {variant.split for variant in self.study.variants}:
            check_counts(labels, sides, train=split.train, folds=split.folds)
        return [
            self._run(variant, repeat, self._split(variant.split, repeat), "prediction")
            for variant in self.study.variants
            for repeat in range(variant.split.runs)
        ]

    def models(self, only: str | None) -> list[Run]:
        """The methods that `train` fits, each on all the training images."""
        seeds = {v.folder: {"seed": v.split.seed, "repeat": 0} for v in self.study.trained(only)}
        return [
            self._run(
                variant,
                0,
                self._add("split", "splits:everything", seeds[variant.folder], [self.images]),
                "search_index",
            )
            for variant in self.study.trained(only)
        ]

    @cached_property
    def results(self) -> dict[str, Step]:
        """The result tables and the report, by their published names."""
        runs = [run.summary() for run in self.runs]
        settings = {
            "methods": {v.folder: v.method.model_dump(mode="json") for v in self.study.variants}
        }
        predictions, size = [run.last for run in self.runs], self._count * len(runs)

        def gathered(
            rule: str,
            inputs: Iterable[Step],
            settings: dict[str, Any],
            runs: list[dict[str, Any]] = runs,
        ) -> Step:
            return self._add(
                rule, f"scores:{rule}", settings, inputs, runs, details={"runs": runs}, images=size
            )

        distinct = dict.fromkeys(variant.split for variant in self.study.variants)
        splits = {"splits": [split.model_dump() for split in distinct]}
        draws = list({str(draw): draw for draw in map(Run.draw, self.runs)}.values())
        tables = {
            "images.parquet": self.images,
            "splits.parquet": gathered(
                "all_splits", (run.split for run in self.runs), splits, draws
            ),
            "predictions.parquet": gathered("all_predictions", predictions, settings),
            "scores.parquet": gathered("scores", predictions, settings | splits),
        }
        return tables | {"report.html": self._report(tables["scores.parquet"], settings | splits)}

    def _report(self, scores: Step, settings: dict[str, Any]) -> Step:
        by_variant: dict[str, list[Run]] = {}
        for run in self.runs:
            by_variant.setdefault(run.variant.folder, []).append(run)
        variants, inputs = [], [self.images, scores]
        for runs in by_variant.values():
            own, chain = with_ancestors(run.last for run in runs), runs[0].chains[""]
            inputs += own
            # The report shows patches of the first repeat's words, so it may read any column.
            columns = (name for link in chain.links for name in link.wiring.gives)
            variant = runs[0].variant
            variants.append(
                {
                    "settings": {"split": variant.split.model_dump()}
                    | variant.method.model_dump(mode="json"),
                    "runs": [
                        run.summary() | {"training": run.classifier["training"].output}
                        for run in runs
                    ],
                    "steps": [step.output for step in own],
                    "chain": chain.sources(
                        len(chain.links), columns, chain.links[-1].wiring.tables
                    ).details,
                }
            )
        details = {"variants": variants, "images": self.images.output, "scores": scores.output}
        return self._add(
            "report",
            "report:report",
            settings,
            inputs,
            details=details | self._listing,
            images=self._count,
        )

    def _split(self, split: Split, repeat: int) -> Step:
        settings = split.model_dump(exclude={"repeats"}) | {"repeat": repeat}
        return self._add("split", "splits:draw", settings, [self.images], images=self._count)

    def _per_shard(
        self, rule: str, task: str, settings: dict[str, Any], identity: Any, details: dict[str, Any]
    ) -> list[Step]:
        """Steps that depend on their own images' contents alone, not on the table of all images."""
        return [
            self._add(
                rule, task, settings, (), [identity, contents],
                details=details | {"files": shard}, images=len(shard), decodes=True,
            )
            for shard, contents in zip(self.inventory.shards, self._shard_digests, strict=True)
        ]  # fmt: skip

    def _chain(self, links: Sequence[Link], split: Step) -> PlannedChain:
        chain, stored = PlannedChain(links), storable(links)
        for index, link in enumerate(links):
            stage, wiring = link
            own, settings = [_identity(stage), wiring.needs], stage.model_dump(mode="json")
            if wiring.fit_rule:
                sources = chain.sources(index, wiring.fit_needs, wiring.fit_tables)
                sources.details["stages"].append(described(stage))
                step = self._step(
                    wiring.fit_rule, "stages:fit", settings, split, own, {"": sources}
                )
                chain.tables[wiring.fit_rule] = step
            if index not in stored:
                continue
            sources = chain.sources(index + 1, link.gives, ())
            if index == 0:
                steps = self._per_shard(
                    wiring.rule, "stages:extract", settings, own, sources.details
                )
            else:
                # What nothing fitted has touched is the same for every split.
                among = split if chain.tables else self.images
                steps = [
                    self._step(wiring.rule, "stages:apply", settings, among, own, {"": sources})
                ]
            chain.stores[index] = steps
        return chain

    def _run(self, variant: Variant, repeat: int, split: Step, last_rule: str) -> Run:
        method: Method = variant.method
        links = method.chains()
        chains = {name: self._chain(own, split) for name, own in links.items()}
        blocks = blocks_of(links)
        wanted = method.classifier.tables(blocks)
        sources = {
            name: chain.sources(
                len(chain.links),
                chain.links[-1].gives,
                [table for table in chain.tables if prefix(name) + table in wanted],
            )
            for name, chain in chains.items()
        }
        own, settings = (
            [_identity(method.classifier), blocks],
            method.classifier.model_dump(mode="json"),
        )
        extra = {"classifier": described(method.classifier)}
        fitted = {
            rule: self._step(rule, "stages:train", settings, split, own, sources, extra)
            for rule in method.classifier.fit_rules
        }
        encodings = {name: chain.encoding() for name, chain in chains.items()}
        if last_rule == "search_index":
            last = self._step(last_rule, "search:index", {}, split, blocks, encodings)
        else:
            settings = settings | {"training_accuracy": self.study.training_accuracy}
            extra = extra | {"fitted": {rule: step.output for rule, step in fitted.items()}}
            last = self._step(
                last_rule,
                "stages:predict",
                settings,
                split,
                own,
                encodings,
                extra,
                *fitted.values(),
            )
        return Run(variant, repeat, split, chains, fitted, last)

    def _step(
        self,
        rule: str,
        task: str,
        settings: dict[str, Any],
        among: Step,
        identity: Any,
        chains: dict[str, Sources],
        extra: dict[str, Any] | None = None,
        *more_inputs: Step,
    ) -> Step:
        """A step that reads columns of the images in `among`, a split or the table of all."""
        inputs = [among, *more_inputs, *(step for own in chains.values() for step in own.inputs)]
        details = {
            "among": among.output,
            "chains": {name: own.details for name, own in chains.items()},
        }
        return self._add(
            rule, task, settings, inputs, [identity, [own.identity for own in chains.values()]],
            details=details | self._listing | (extra or {}),
            images=self._count,
            decodes=any(own.decodes for own in chains.values()),
        )  # fmt: skip
