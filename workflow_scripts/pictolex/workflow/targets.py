"""The last step of each target, and the jobs that only models, labels and audits need."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from pictolex.core.errors import DamagedFile, InputError, require
from pictolex.core.records import Span
from pictolex.models.chain import Encodings
from pictolex.models.fitting import classifier_steps
from pictolex.models.stored import Output
from pictolex.report.results import on_side, with_words
from pictolex.workflow import results
from pictolex.workflow.inventory import unlabelled_images
from pictolex.workflow.jobs import Step
from pictolex.workflow.plan import Plan
from pictolex.workflow.steps.audit import PAGE, TABLE, PublishAudit, Suspects, SuspectsPage
from pictolex.workflow.steps.examples import WordExamples
from pictolex.workflow.steps.labels import JoinLabels, Label, PublishLabels
from pictolex.workflow.steps.publish import PublishModels, SavedModel
from pictolex.workflow.steps.splits import UseAll
from pictolex.workflow.steps.stages import Index, LearnNovelty
from pictolex.workflow.study import Variant


def publication(plan: Plan, rule: str) -> Step:
    """The step of `publish`, `publish_models`, `publish_labels` or `publish_audit`."""
    signature = results.signature(plan.inventory.name, plan.inventory.images)
    if rule == "publish":
        return plan.comparison(signature)
    if rule == "publish_audit":
        return _audit(plan, signature)
    trained = plan.completed(plan.study.trained(plan.task, plan.launch.method))
    if rule == "publish_labels":
        return _labels(plan, trained, signature)
    models = tuple(_model(plan, variant) for variant in trained)
    every = plan.jobs.with_ancestors(table for own in models for table in own.tables.values())
    return PublishModels(plan.task, models, plan.images, every, signature)


def _trained(plan: Plan, variant: Variant) -> tuple[Output, Any, dict[str, Any]]:
    """A model's split, its fit, and the tables that label an image."""
    split = _fitted_split(plan, variant) or plan.add(
        "split", UseAll(plan.task, plan.images, variant.split.seed)
    )
    tables: Any = variant.method.model_tables_of(fit := plan.fit(variant, split))
    if plan.task.flags_novelty:
        step = LearnNovelty(plan.task, split, plan.inventory.listing, Encodings.of(fit.chains))
        tables["novelty"] = plan.add("novelty", step)
    return split, fit, tables


def _model(plan: Plan, variant: Variant) -> SavedModel:
    (split, fit, tables), method = _trained(plan, variant), variant.method

    def index(encodings: Encodings, span: Span) -> Step:
        encoded = split, plan.inventory.listing, encodings, span
        if plan.task.has_keywords:
            return Index(*encoded, method.classifier, fit.classifier)
        return Index(*encoded, pictured_by=method.features if plan.task.is_one_class else None)

    maker = plan.maker(split)
    tables["search_index"] = maker.table("search_index", Encodings.of(fit.chains), index)
    tables |= plan.locator(fit, split)
    if chains := with_words(fit.chains):
        examples = WordExamples(plan.task, split, plan.images, plan.inventory.listing, chains)
        tables["word_examples"] = plan.add("word_examples", examples)
    return SavedModel(variant.folder, variant.method.model_dump(mode="json"), split, tables)


def _labels(plan: Plan, trained: Sequence[Variant], signature: dict[str, Any]) -> PublishLabels:
    if not (folder := plan.study.predict):
        raise InputError("The study names no images to label. Add `predict: FOLDER` to it.")
    new = unlabelled_images(folder, plan.base, plan.inventory)
    plan.listings.append(partial(new.write_listing, {}))
    tables = {}
    for variant in trained:
        split, _, fitted = _trained(plan, variant)
        steps = (Label(plan.task, variant.method, split, fitted, s) for s in new.shards.values())
        parts = tuple(
            plan.jobs.add("label", step, len(step.shard.images), is_shard=True) for step in steps
        )
        join = JoinLabels(parts, new.identity, new.listing, plan.jobs[parts[0]].step.settings)
        name = f"labels/{variant.folder}.parquet"
        tables[name] = plan.jobs.add("all_labels", join, len(new.entries))
    results.check_replaceable(plan.jobs.root / name for name in tables)
    return PublishLabels(tables, plan.jobs.with_ancestors(tables.values()), signature)


def _fitted_split(plan: Plan, variant: Variant) -> Output | None:
    """The first split of `run`, if it has been fitted on the very images that a model needs.

    That is so for a ready-made split. The model is the same either way.
    """
    split = plan.split(variant, 0)
    fit: Any = plan.fit(variant, split)
    needed = (plan.images, split, *fit.classifier.values())
    if not all(results.is_whole(output.path) for output in needed):
        return None
    try:
        images, trained = plan.images.load().columns, on_side(split.load(), "train")
    except DamagedFile:  # The job that reads it will remove it.
        return None
    wanted = set(images["sha256"][plan.task.training_rows(images)])
    return split if set(trained["sha256"]) == wanted else None


def _audit(plan: Plan, signature: dict[str, Any]) -> PublishAudit:
    require(
        not plan.task.is_one_class,
        "An audit compares classes, but the task is anomaly. Set `task: classification`. To "
        "find faults among good images, use `pictolex train` and then `predict` on them.",
    )
    results.check_replaceable(plan.jobs.root / name for name in (TABLE, PAGE))
    only, is_own = plan.launch.method, plan.launch.method or plan.study.methods
    named = plan.study.trained(plan.task, only) if is_own else []
    # The default methods end with the most accurate. Without its weights, the one before does.
    variant = plan.completed(named or plan.compared[::-1], optional=not named)[0]
    plan.remarks.append(f"Auditing with {variant.folder}.")
    split = plan.add("split", UseAll(plan.task, plan.images, variant.split.seed, True))
    step = classifier_steps(plan.fit(variant, split).chains, variant.method.classifier)[0]
    listing = plan.inventory.listing
    suspects = plan.add("suspects", Suspects(plan.task, plan.images, split, listing, step))
    page = plan.add("suspects_page", SuspectsPage(variant.folder, suspects, listing))
    every = plan.jobs.with_ancestors([page])
    return PublishAudit(suspects, page, plan.images, every, signature)
