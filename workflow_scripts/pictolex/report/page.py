"""The report's page: `page.html`, filled in."""

import json
from pathlib import Path
from typing import Any

import jinja2


def as_chance(probability: float) -> str:
    """A probability in percent, which is never rounded to an impossible 0."""
    return f"{probability:.2%}" if probability >= 1e-4 else "under 0.01%"


def render(template: str = "page.html", /, **content: Any) -> str:
    """The page as text. Everything that is not `Markup` is escaped."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {
        "percent": lambda share: f"{100 * share:.1f}",
        "chance": as_chance,
        "signed": lambda share: f"{100 * share:+.1f}".replace("-", "−"),
        "count": lambda number: f"{number:,}",
        "plain": lambda value: json.dumps(value, ensure_ascii=False).replace('"', ""),
    }
    return environment.get_template(template).render(**content)
