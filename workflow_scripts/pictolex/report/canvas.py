"""Drawing with matplotlib: quietly, the same for everyone, and with none of its settings changed.

Text is saved as text, so the reader's own fonts show any script. Margins are given in pixels and
not left to a layout engine, which would draw everything twice and measure with the wrong font.
"""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FONT_SIZE = 12
_STYLE: dict[str, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": "#777777",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": FONT_SIZE,
    "grid.color": "#e4e4e4",
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "pictolex",  # Otherwise the elements get random ids.
    "text.parse_math": False,  # A name may hold dollar signs.
}


def load_matplotlib() -> None:
    """Import it without its notices on building a font cache, or on a read-only home."""
    logger = logging.getLogger("matplotlib")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        import matplotlib.backends.backend_svg
        import matplotlib.figure  # noqa: F401
    finally:
        logger.setLevel(level)


@contextmanager
def canvas(
    width: float, height: float, *, left: float, right: float, top: float, bottom: float
) -> Iterator["Axes"]:
    """Axes of some size in pixels, with margins round them. Call `as_svg` inside the block."""
    load_matplotlib()
    import matplotlib
    from matplotlib.figure import Figure

    # Starting from the defaults keeps the user's matplotlibrc out.
    style: Any = {**matplotlib.rcParamsDefault, **_STYLE}
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        across, down = left + width + right, top + height + bottom
        figure = Figure((across / 72, down / 72), dpi=72)
        yield figure.add_axes((left / across, bottom / down, width / across, height / down))


def as_svg(axes: "Axes", title: str) -> str:
    """An `svg` element, which serves both in a page and as a file."""
    text, figure = io.StringIO(), axes.get_figure(root=True)
    assert figure
    unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(text, format="svg", metadata=unsigned | {"Title": title})
    element = text.getvalue()[text.getvalue().index("<svg") :]
    # The width and the height come in points, which a browser shows a third larger than pixels.
    return element.replace('pt"', '"', 2)
