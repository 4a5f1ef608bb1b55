"""Reading study files."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar

import yaml

from pictolex import snakefile
from pictolex.core.errors import InputError
from pictolex.core.settings import match, normalise_key

_MOST_LEVELS, _MOST_BYTES, _BYTES_A_VALUE = 30, 10**7, 10
_TOO_DEEP = (
    f"The study is nested over {_MOST_LEVELS} levels deep. Check its brackets, and that no alias "
    "(*name) lies inside its own anchor (&name)."
)
_TOO_LARGE = (
    f"The study is over {_MOST_BYTES // 10**6} MB with its aliases (*name) written out. Check that "
    "it is a study file, and repeat less."
)


class _TextLoader(yaml.SafeLoader):
    """Leaves every value as text, for the settings to type. So a class named 01 stays 01."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}

    def construct_document(self, node: Any) -> Any:
        _expanded_size(node, {})
        return super().construct_document(node)

    def construct_scalar(self, node: Any) -> Any:
        """JSON escapes a character such as an emoji as two halves, which YAML leaves apart."""
        text = super().construct_scalar(node)
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                problem = f"{key.value!r} is set twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _expanded_size(
    node: yaml.Node, known: dict[int, tuple[int, int]], above: int = 0
) -> tuple[int, int]:
    """A node's bytes and depth with every alias written out. Raises past either limit."""
    if (
        id(node) not in known and above <= _MOST_LEVELS
    ):  # An alias inside its anchor goes on for ever.
        if isinstance(node, yaml.ScalarNode):
            known[id(node)] = _BYTES_A_VALUE + len(node.value), 0
        else:
            items = chain(*node.value) if isinstance(node, yaml.MappingNode) else node.value
            inner = [(_BYTES_A_VALUE, 0), *(_expanded_size(own, known, above + 1) for own in items)]
            known[id(node)] = sum(size for size, _ in inner), 1 + max(depth for _, depth in inner)
    size, depth = known.get(id(node), (0, 0))
    if above + depth > _MOST_LEVELS:
        raise InputError(_TOO_DEEP)
    if size > _MOST_BYTES:
        raise InputError(_TOO_LARGE)
    return size, depth


_TextLoader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile(r"^(~|null|)$"), [*"~n", ""])
_TextLoader.add_implicit_resolver("tag:yaml.org,2002:merge", re.compile(r"^<<$"), ["<"])
# Word processors and web pages swap these in.
_TYPOGRAPHY = str.maketrans({"\u00a0": " ", "\u200b": "", "“": '"', "”": '"'})


def read_study_file(path: Path) -> dict[str, Any]:
    """A study file's contents, not yet checked."""
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(_TOO_LARGE)
        found = yaml.load(_as_meant(path.read_text(encoding="utf-8-sig")), _TextLoader)
    except RecursionError:
        raise InputError(_TOO_DEEP) from None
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
            merges = normalise_key(name) == "split" and all(
                isinstance(side, Mapping) for side in sides
            )
            result[name] = overlaid(sides) if merges else value
    return result
