"""Write docs/settings.md from the settings' types and docstrings."""

import ast
import inspect
import json
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from pictolex.core.settings import Settings
from pictolex.models.method import SECTIONS, Method, kinds
from pictolex.models.presets import PRESETS
from pictolex.workflow.study import Split, Study

PAGE = Path(__file__).with_name("settings.md")
_INTRODUCTION = """# Settings

`make docs` writes this page from the settings' types. [Studies](studies.md) shows how to use them.
Names and choices may be typed in any letter case, with `-` or `_`. A default here is the setting's
own, which a [preset](#presets) may change."""
_BOUNDS = {
    "minimum": "from",
    "exclusiveMinimum": "above",
    "maximum": "to",
    "exclusiveMaximum": "below",
}
_TYPES = {"string": "text", "boolean": "true or false", "object": "map"}


def docstrings(settings: type[Settings]) -> dict[str, str]:
    """The string under each field, in the class or in those it inherits from."""
    found = {}
    for owner in reversed([own for own in settings.__mro__ if issubclass(own, Settings)]):
        for field, below in pairwise(ast.parse(inspect.getsource(owner)).body[0].body):
            if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr):
                found[field.target.id] = " ".join(below.value.value.split())
    return found


def allowed(schema: dict[str, Any]) -> str:
    """A JSON schema in words."""
    if "anyOf" in schema:
        return ", or ".join(allowed(own) for own in schema["anyOf"] if own.get("type") != "null")
    if choices := schema.get("enum", [schema["const"]] if "const" in schema else []):
        return ", ".join(f"`{choice}`" for choice in choices)
    if schema.get("type") == "array":
        return f"list of {allowed(schema['items'])}"
    bounds = [
        f"{word} {schema[key]:,}"
        for key, word in _BOUNDS.items()
        if abs(schema.get(key, 1e18)) < 1e18
    ]
    return " ".join([_TYPES.get(kind := schema.get("type", "object"), kind), *bounds])


def table(settings: type[Settings]) -> str:
    """A row for each setting that has a docstring."""
    schemas, texts = settings.model_json_schema()["properties"], docstrings(settings)
    rows = ["| setting | values | default | meaning |", "| --- | --- | --- | --- |"]
    for name in (name for name in schemas if name in texts):
        default = schemas[name].get("default")
        shown = "" if default in (None, []) else f"`{json.dumps(default)}`".replace('"', "")
        rows.append(f"| `{name}` | {allowed(schemas[name])} | {shown} | {texts[name]} |")
    return "\n".join(rows)


def parts() -> Iterator[str]:
    yield from (_INTRODUCTION, "## A study", table(Study), "## split", Split.__doc__, table(Split))
    yield "## A method"
    yield "Besides `preset`, `sweep` and the sections below, a method has:"
    yield table(Method)
    for section in SECTIONS:
        yield f"## {section}"
        for kind, settings in kinds(section).items():
            yield from [f"### {section}: `kind: {kind}`"] * bool(kind)
            yield from (inspect.cleandoc(settings.__doc__), table(settings))
    presets = yaml.safe_dump(
        json.loads(json.dumps(PRESETS)), sort_keys=False, default_flow_style=None, width=96
    )
    yield from ("## Presets", f"```yaml\n{presets}```")


def page() -> str:
    """The whole page."""
    return "\n\n".join(parts()) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
