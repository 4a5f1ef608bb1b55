"""Typed steps as JSON, and back.

The planner encodes a step twice: for its key, and for the job that runs it. Dataclasses, named
tuples and settings are written with the name of their type. Lists come back as tuples.
"""

import dataclasses
from importlib import import_module
from pathlib import Path
from typing import Any

from pictolex.core.settings import Settings
from pictolex.models.stored import Output

_PLAIN = (str, int, float, bool, type(None))


class Encoder:
    """Without `with_locations`, it leaves out the fields that only say where things lie."""

    def __init__(self, with_locations: bool) -> None:
        self._with_locations = with_locations
        # Dumping settings is the slow part of planning. Each is kept, so that its id stays its own.
        self._dumped: dict[int, tuple[Settings, Any]] = {}

    def __call__(self, step: Any) -> tuple[Any, list[Output], set[str]]:
        """The step as JSON's types, the outputs that it names, and the modules of its types."""
        outputs: dict[Output, None] = {}
        modules: set[str] = set()

        def encode(value: Any) -> Any:
            kind = type(value)
            if isinstance(value, _PLAIN):
                return value
            if kind is Output:
                outputs[value] = None
                return {"output": value.name}
            if kind is dict:
                return {"map": {name: encode(own) for name, own in value.items()}}
            if kind in (list, tuple):
                return list(map(encode, value))
            modules.add(kind.__module__)
            named = {"type": f"{kind.__module__}:{kind.__name__}"}
            if isinstance(value, Settings):
                return named | {"settings": self._dump(value)}
            return named | {"fields": {n: encode(getattr(value, n)) for n in self._fields(value)}}

        return encode(step), list(outputs), modules

    def _dump(self, settings: Settings) -> Any:
        if id(settings) not in self._dumped:
            self._dumped[id(settings)] = settings, settings.model_dump(mode="json")
        return self._dumped[id(settings)][1]

    def _fields(self, value: Any) -> list[str]:
        if isinstance(value, tuple):
            return list(value._fields)  # type: ignore[attr-defined]
        return [
            own.name for own in dataclasses.fields(value) if own.compare or self._with_locations
        ]


def decode(value: Any, root: Path) -> Any:
    """The reverse of an `Encoder` with locations. `root` is the results folder."""
    if isinstance(value, list):
        return tuple(decode(own, root) for own in value)
    if not isinstance(value, dict):
        return value
    if "output" in value:
        return Output(value["output"], root)
    if "map" in value:
        return {name: decode(own, root) for name, own in value["map"].items()}
    module, _, name = value["type"].partition(":")
    kind = getattr(import_module(module), name)
    if "settings" in value:
        return kind.model_validate(value["settings"])
    return kind(**{name: decode(own, root) for name, own in value["fields"].items()})
