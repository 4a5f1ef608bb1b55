"""Which images no decoder accepts."""

from pictolex.core.errors import InputError

PIXEL_LIMIT = 250_000_000
TOO_LARGE = f"more than the limit of {PIXEL_LIMIT // 10**6} megapixels; shrink or tile it"


class UnreadableImage(InputError):
    """An image that cannot be used. The message is a short reason, without the path."""


def check_size(width: int, height: int, has_more_frames: bool) -> None:
    """Refuse an image by its header, before any memory is spent on it."""
    if width * height > PIXEL_LIMIT:
        raise UnreadableImage(TOO_LARGE)
    if has_more_frames:
        raise UnreadableImage("several pages or frames; save each as a file of its own")
