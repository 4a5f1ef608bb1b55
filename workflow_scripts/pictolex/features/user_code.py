"""A user's Python file as text that a model can carry, and importing that text."""

import ast
import builtins
import linecache
import sys
import tokenize
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from pictolex.core.errors import InputError
from pictolex.core.provenance import digest


def gather_sources(file: Path) -> dict[str, str]:
    """The source of a file, and of the files beside it that it imports, by module name."""
    sources: dict[str, str] = {}
    waiting = [file]
    while waiting:
        path = waiting.pop()
        try:
            with tokenize.open(path) as stream:
                nodes = list(ast.walk(ast.parse(sources.setdefault(path.stem, stream.read()))))
        except (OSError, SyntaxError, ValueError) as error:
            raise InputError(f"Cannot read {path} as Python: {error}. Mend that.") from None
        names = {
            alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names
        }
        names |= {node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)}
        neighbours = (path.with_name(f"{name}.py") for name in sorted(names - sources.keys()))
        waiting += filter(Path.is_file, neighbours)
    return sources


def import_sources(sources: Mapping[str, str], name: str) -> ModuleType:
    """Run one of some modules. They import each other from `sources`, and never from disk."""
    prefix = f"_pictolex_{digest(sources)}_"

    def importer(wanted: str, *arguments: Any, **options: Any) -> ModuleType:
        if wanted not in sources:
            return builtins.__import__(wanted, *arguments, **options)
        if prefix + wanted not in sys.modules:
            module = sys.modules[prefix + wanted] = ModuleType(prefix + wanted)
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": importer}
            source, file = sources[wanted], f"{wanted}.py"
            # So that tracebacks show these lines, whatever is on disk now.
            linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
            try:
                exec(compile(source, file, "exec"), vars(module))
            except BaseException:
                del sys.modules[prefix + wanted]
                raise
        return sys.modules[prefix + wanted]

    return importer(name)
