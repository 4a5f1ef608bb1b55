"""The choice among the bands of a TIFF."""

from collections.abc import Sequence

from pictolex.core.errors import require


def check_bands(bands: Sequence[int]) -> None:
    """Raise unless these are no bands, one for grey, or three for red, green and blue."""
    require(
        len(bands) in (0, 1, 3) and all(number >= 1 for number in bands),
        "Give one band or three, numbered from 1, as in [4, 3, 2].",
    )
