"""The steps of one method on one split."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pictolex.chain import Link, blocks_of, prefix, route, storable, table_name
from pictolex.pipeline.inventory import Inventory
from pictolex.pipeline.steps import Step, Steps
from pictolex.settings import Settings
from pictolex.study import Variant


def described(stage: Settings) -> dict[str, Any]:
    """A stage as a job rebuilds it."""
    kind = type(stage)
    return {"stage": f"{kind.__module__}:{kind.__name__}", **stage.model_dump(mode="json")}


class Sources(NamedTuple):
    """Where a job gets some columns and tables of a chain."""

    inputs: list[Step]
    identity: list[Any]
    """The stages that the job runs itself on the way."""
    details: dict[str, Any]
    decodes: bool
    modules: list[str]
    """The modules of the stages that the job rebuilds."""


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
        identity = [(described(self.links[i].stage), self.links[i].wiring.needs) for i in runs]
        modules = [link.stage.__module__ for link in self.links[:end]]
        return Sources(inputs, identity, details, decodes, modules)

    def encoding(self, tables: Iterable[str] = ()) -> Sources:
        """How to read the chain's result, and some of its tables."""
        return self.sources(len(self.links), self.links[-1].gives, tables)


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


class RunPlanner:
    """Plans runs on one set of images."""

    def __init__(self, inventory: Inventory, steps: Steps, near_copies: bool) -> None:
        self._inventory, self._add = inventory, steps.add
        examined = self._per_shard("examine", "images:examine_shard", {}, None, {})
        self.images = self._add(
            "images", "images:catalogue", {"near_copies": near_copies}, examined,
            inventory.identity, details={"listing": inventory.listing},
            images=len(inventory.files), decodes=near_copies,
        )  # fmt: skip

    def tested(self, variant: Variant, repeat: int, training_accuracy: bool) -> Run:
        """A run that ends in predictions."""
        settings = variant.split.model_dump(exclude={"repeats"}) | {"repeat": repeat}
        split = self._add(
            "split", "splits:draw", settings, [self.images], images=self.images.images
        )
        chains, fitted = self._fitted(variant, split)
        training = fitted["training"]
        prediction = self._step(
            "prediction",
            "stages:predict",
            training.settings | {"training_accuracy": training_accuracy},
            [split, *fitted.values()],
            {name: chain.encoding() for name, chain in chains.items()},
            classifier=training.details["classifier"],
            fitted={rule: step.output for rule, step in fitted.items()},
        )
        return Run(variant, repeat, split, chains, fitted, prediction)

    def trained(self, variant: Variant) -> Run:
        """A run on all the training images, which ends in a model's search index."""
        settings = {"seed": variant.split.seed, "repeat": 0}
        split = self._add("split", "splits:everything", settings, [self.images])
        chains, fitted = self._fitted(variant, split)
        encodings = {name: chain.encoding() for name, chain in chains.items()}
        index = self._step("search_index", "search:index", {}, [split], encodings)
        return Run(variant, 0, split, chains, fitted, index)

    def _fitted(
        self, variant: Variant, split: Step
    ) -> tuple[dict[str, PlannedChain], dict[str, Step]]:
        """Each branch's steps, and the classifier's."""
        links, classifier = variant.method.chains(), variant.method.classifier
        chains = {name: self._chain(own, split) for name, own in links.items()}
        blocks = blocks_of(links)
        wanted = classifier.tables(blocks)
        sources = {
            name: chain.encoding(table for table in chain.tables if prefix(name) + table in wanted)
            for name, chain in chains.items()
        }
        settings, identity = classifier.model_dump(mode="json"), [described(classifier), blocks]
        details: dict[str, Any] = {"classifier": described(classifier)}
        details["modules"] = [classifier.__module__]
        return chains, {
            rule: self._step(rule, "stages:train", settings, [split], sources, identity, **details)
            for rule in classifier.fit_rules
        }

    def _chain(self, links: Sequence[Link], split: Step) -> PlannedChain:
        chain, stored = PlannedChain(links), storable(links)
        for index, link in enumerate(links):
            stage, wiring = link
            settings = stage.model_dump(mode="json")
            if rule := wiring.fit_rule:
                sources = chain.sources(index, wiring.fit_needs, wiring.fit_tables)
                sources.details["stages"].append(described(stage))
                sources.modules.append(stage.__module__)
                identity = [described(stage), wiring.fit_needs]
                chain.tables[rule] = self._step(
                    rule, "stages:fit", settings, [split], {"": sources}, identity
                )
            if index not in stored:
                continue
            sources, rule = chain.sources(index + 1, link.gives, ()), wiring.rule
            if index == 0:
                steps = self._per_shard(
                    rule,
                    "stages:extract",
                    settings,
                    sources.identity,
                    sources.details,
                    sources.modules,
                )
            else:
                # What nothing fitted has touched is the same for every split.
                among = split if chain.tables else self.images
                steps = [self._step(rule, "stages:apply", settings, [among], {"": sources})]
            chain.stores[index] = steps
        return chain

    def _per_shard(
        self,
        rule: str,
        task: str,
        settings: dict[str, Any],
        identity: Any,
        details: dict[str, Any],
        modules: Sequence[str] = (),
    ) -> list[Step]:
        """Steps that depend on their own images' contents alone, not on the table of all images."""
        return [
            self._add(
                rule, task, settings, (), [identity, contents], modules,
                details=details | {"files": files}, images=len(files), decodes=True,
            )
            for contents, files in self._inventory.shards.items()
        ]  # fmt: skip

    def _step(
        self,
        rule: str,
        task: str,
        settings: dict[str, Any],
        inputs: list[Step],
        chains: dict[str, Sources],
        identity: Any = None,
        modules: Sequence[str] = (),
        **details: Any,
    ) -> Step:
        """A step that reads some chains' columns. Its first input says of which images."""
        details["among"], details["listing"] = inputs[0].output, self._inventory.listing
        details["chains"] = {name: own.details for name, own in chains.items()}
        return self._add(
            rule,
            task,
            settings,
            [*inputs, *(step for own in chains.values() for step in own.inputs)],
            [identity, {name: own.identity for name, own in chains.items()}],
            [*modules, *(module for own in chains.values() for module in own.modules)],
            details=details,
            images=self.images.images,
            decodes=any(own.decodes for own in chains.values()),
        )
