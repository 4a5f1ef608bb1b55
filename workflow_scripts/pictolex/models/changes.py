"""Building a method from a preset and the user's changes to it."""

from collections.abc import Mapping
from typing import Any

from pictolex.core.errors import InputError, require, suggest
from pictolex.core.settings import match, normalise_key, validated
from pictolex.core.task import Task
from pictolex.models.chain import blocks_of
from pictolex.models.method import SECTIONS, Method, kinds
from pictolex.models.presets import PRESETS

Branches = dict[str, list[tuple[Mapping[str, Any], bool]]]
"""Each branch's changes to the main one in turn, and whether each is the preset's."""


def build_method(
    preset: str, *changes: Mapping[str, Any], where: str = "", task: Task | None = None
) -> Method:
    """A preset with some changes, checked as a whole. Names may be dotted: `classifier.C`."""
    if (name := match(preset, PRESETS)) not in PRESETS:
        raise InputError(f"{where}There is no preset {preset!r}. {suggest(str(preset), PRESETS)}")
    name = task.presets.get(name, name) if task else name
    try:
        settings: dict[str, Any] = {}
        branches: Branches = {}
        for change in (PRESETS[name], *changes):
            own = _nested(change)
            _note_branches(branches, own.pop("join", {}), change is PRESETS[name])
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


def _note_branches(branches: Branches, changes: Any, of_preset: bool) -> None:
    if _is_off(changes):
        return branches.clear()
    require(isinstance(changes, Mapping), "join maps each branch's name to its settings.")
    for key, change in changes.items():
        name, _, rest = str(key).partition(".")
        if not rest and _is_off(change):
            branches.pop(name, None)
            continue
        require(bool(rest) or isinstance(change, Mapping), f"join.{name} needs settings, or false.")
        branches.setdefault(name, []).append(
            (_nested({rest: change} if rest else change), of_preset)
        )


def _with_all(settings: dict[str, Any], changes: list[tuple[Any, bool]]) -> dict[str, Any]:
    for change, of_preset in changes:
        settings = _changed(settings, change, of_preset)
    return settings


def _changed(
    settings: Mapping[str, Any], changes: Mapping[str, Any], of_preset: bool = False
) -> dict[str, Any]:
    """Settings with changes merged in.

    A new kind keeps only the old settings that it has too. The same goes for a preset's changes to
    a branch, if the user has given the main branch another kind.
    """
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
        own = {key: value for key, value in own.items() if key in fields or not of_preset}
        if name == "features" and not same_kind and "mirror" not in changes:
            can_mirror = getattr(options[kind], "mirror_module", "")
            result["mirror"] = result.get("mirror") if can_mirror else None
        result[name] = inherited | own | ({"kind": kind} if kind else {})
    return result
