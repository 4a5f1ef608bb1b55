"""What the two publishing jobs are to do."""

from typing import Any

from pictolex.models.chain import table_name
from pictolex.pipeline import results
from pictolex.workflow.plan import Plan
from pictolex.workflow.runs import Run
from pictolex.workflow.jobs import Step, with_ancestors


def publish_results(plan: Plan, key: str, source: str) -> Step:
    """Give the tables, the report and every run's intermediates their readable names."""
    links: dict[str, str] = {}
    for run in plan.runs:
        folder = f"methods/{run.variant.folder}/repeat-{run.repeat}"
        for name, steps in run.by_name().items():
            if "files" in steps[0].details:
                parts = {f"/part-{n:05}.parquet": step for n, step in enumerate(steps)}
            else:
                parts = {"": steps[0]}
            links |= {f"{folder}/{name}.parquet{end}": step.output for end, step in parts.items()}
    details = {"copies": {name: step.output for name, step in plan.results.items()}, "links": links}
    details["steps"] = plan.results["report.html"].details["variants"]
    return _step("publish", key, plan, source, with_ancestors(plan.results.values()), details)


def publish_models(plan: Plan, key: str, source: str, only: str | None) -> Step:
    """Gather each fitted method into a folder of its own."""
    runs = plan.models(only)
    inputs = with_ancestors(step for run in runs for step in run.ends)
    return _step("publish_models", key, plan, source, inputs, {"models": list(map(_model, runs))})


def _model(run: Run) -> dict[str, Any]:
    used = {
        table_name(name, branch): chain.tables[name].output
        for branch, chain in run.chains.items()
        for link in chain.links
        for name in link.wiring.tables
    }
    return {
        "folder": run.variant.folder,
        "settings": run.variant.method.model_dump(mode="json"),
        "split": run.split.output,
        "tables": used | {step.rule: step.output for step in run.ends},
    }


def _step(
    rule: str, key: str, plan: Plan, source: str, inputs: list[Step], details: dict[str, Any]
) -> Step:
    signature = results.signature(source, list(plan.inventory.files))
    details = details | {"signature": signature, "images": plan.images.output}
    return Step(rule, key, f"publish:{rule}", tuple(inputs), details=details)
