"""Reading study files."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import yaml

from pictolex import snakefile
from pictolex.errors import InputError
from pictolex.settings import match, plain


class _TextLoader(yaml.SafeLoader):
    """Leaves every value as text, for the settings to type. So a class named 01 stays 01."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        keys = [key for key, _ in node.value]
        for index, key in enumerate(keys):
            if key.value in (earlier.value for earlier in keys[:index]):
                problem = f"{key.value!r} is set twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


_TextLoader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile(r"^(~|null|)$"), [*"~n", ""])
_TextLoader.add_implicit_resolver("tag:yaml.org,2002:merge", re.compile(r"^<<$"), ["<"])
# Word processors and web pages swap these in.
_TYPOGRAPHY = str.maketrans({"\u00a0": " ", "\u200b": "", "“": '"', "”": '"'})


def read_study_file(path: Path) -> dict[str, Any]:
    """A study file's contents, not yet checked."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        found = yaml.load(_as_meant(text), _TextLoader)
    except OSError as error:
        raise InputError(
            f"Cannot read the study {path}: {error.strerror}. Check the path."
        ) from None
    except (UnicodeDecodeError, yaml.reader.ReaderError):
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(
            f"{path}, line {line}: {error.problem}. Check the indentation and the space after each "
            "colon, and put single quotes round a value with *, : or \\ in it."
        ) from None
    if not isinstance(found, dict):
        raise InputError(
            f"{path} holds no settings. Start it with a line such as `images: photos`."
        )
    return found


def _as_meant(text: str) -> str:
    text = re.sub(r"(?m)^```.*", "", text.translate(_TYPOGRAPHY))  # Pasted with its fences.
    # Tabs have one meaning only if nothing is indented by spaces.
    if re.search(r"(?m)^ +[^\s#]", text) and (tab := re.search(r"(?m)^ *\t[ \t]*[^\s#]", text)):
        line = text.count("\n", 0, tab.start()) + 1
        raise InputError(f"The study mixes tabs and spaces, in line {line}. Indent with spaces.")
    return text.expandtabs(4)


def given_study(files: Sequence[Path], typed: Mapping[str, Any]) -> dict[str, Any]:
    """Study files under what the command line says. With neither images nor a file, the demo."""
    typed = {name: value for name, value in typed.items() if value is not None}
    if not files and "images" not in typed:
        files = [Path(snakefile()).with_name("config.yaml")]
    return overlaid([*map(read_study_file, files), typed])


def overlaid(layers: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Studies laid over each other. `split` is merged; anything else is replaced whole."""
    result: dict[str, Any] = {}
    for layer in layers:
        below = list(result)
        for key, value in layer.items():
            name = match(key, below)
            sides: list[Any] = [result.get(name), value]
            merges = plain(name) == "split" and all(isinstance(side, Mapping) for side in sides)
            result[name] = overlaid(sides) if merges else value
    return result
