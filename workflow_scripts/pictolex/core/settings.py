"""The base of all settings: typed, frozen, and forgiving of how people type them."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from pictolex.core.errors import InputError, suggest

Model = TypeVar("Model", bound=BaseModel)


def normalise_key(name: object) -> str:
    """A name without its letter case and separators: `Max-Side` and `max_side` are the same."""
    return re.sub(r"[\s_-]", "", str(name)).casefold()


def match(given: object, valid: Any) -> Any:
    """The valid name that `given` spells, or `given` itself."""
    return next((name for name in valid if normalise_key(name) == normalise_key(given)), given)


def _as_list(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in re.split(r"[,;]", value) if part.strip()]
    return [value] if isinstance(value, int | float) else value


Listed = BeforeValidator(_as_list)
Names = Annotated[tuple[str, ...], Listed]


class Settings(BaseModel):
    """A group of settings. Each field's docstring is its entry in the manual."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        fields, tidy = cls.model_fields, {}
        for key, value in given.items():
            name = key if key in fields else match(key, fields)
            if name not in fields:
                raise ValueError(f"{key!r} is not a setting here. {suggest(str(key), fields)}")
            if name in tidy:
                raise ValueError(f"{name!r} is set twice. Keep one.")
            if value is not None:
                tidy[name] = match(value, choices) if (choices := _choices(cls, name)) else value
        return tidy


def _choices(settings: type[Settings], name: str) -> list[str]:
    annotation = settings.model_fields[name].annotation
    literals = [part for part in (annotation, *get_args(annotation)) if get_origin(part) is Literal]
    return [choice for literal in literals for choice in get_args(literal)]


def validated(model: type[Model], given: Any) -> Model:
    """The settings, or an error that says where the first mistake is and what would be right."""
    try:
        return model.model_validate(given)
    except ValidationError as error:
        first, *others = error.errors()
    place = _place(first["loc"], given)
    if first["type"] == "value_error":
        problem = str(first["ctx"]["error"])
    elif first["type"] == "missing":
        problem = "This setting is needed. Add it."
    else:
        # A value that may have several types fails once for each.
        alike = [first, *(other for other in others if _place(other["loc"], given) == place)]
        wanted = " or ".join(dict.fromkeys(_wanted(failure["msg"]) for failure in alike))
        problem = f"{first['input']!r} is not valid. It should {wanted}."
    raise InputError(f"{place}: {problem}" if place else problem)


def _place(location: tuple[int | str, ...], given: Any) -> str:
    """The dotted name of a wrong setting, without the type names that pydantic inserts."""
    names = []
    for part in location:
        if isinstance(given, Mapping) and (key := match(part, given)) in given:
            names.append(str(part))
            given = given[key]
    return ".".join(names)


def _wanted(message: str) -> str:
    wanted = message.partition("should ")[2].partition(", unable")[0] or message
    wanted = re.sub(
        r"a valid dictionary.*", "a map of names to values, such as {size: 400}", wanted
    )
    return wanted.replace("a valid tuple", "a list, such as [a, b]").replace("a valid ", "a ")
