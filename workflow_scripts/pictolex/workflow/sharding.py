"""Cutting images up by their hashes, so that a step becomes several jobs.

What depends on an image alone is cut into shards, each named by its own images. What depends on a
split is cut into even spans, since it is all redone when the split changes.
"""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

from pictolex.core.provenance import digest
from pictolex.core.records import EVERY_IMAGE, Span
from pictolex.models.chain import Encodings, Reader
from pictolex.workflow.sources import Listing, Shard

_SHARD_SIZE, _LEAST_BITS = 512, 2
# A span must take long enough to be worth a job. Images that are decoded take longer.
_SPAN_SIZES = {False: 4096, True: 2048}
_MOST_SPANS = 1024


def shards_of(hashes: list[str], listing: Listing) -> dict[str, Shard]:
    """Sorted hashes, cut by their leading bits. Each shard is listed by its lowest hash."""
    return {cut[0]: Shard(digest(cut), cut, listing) for cut in _halve(hashes, 0, 0) if cut}


def _halve(hashes: list[str], bits: int, value: int) -> Iterator[list[str]]:
    """Only a shard that is too large is cut again, so a new image never disturbs the others."""
    if bits >= _LEAST_BITS and len(hashes) <= _SHARD_SIZE:
        yield hashes
        return
    middle = bisect_left(hashes, _bound(2 * value + 1, bits + 1))
    yield from _halve(hashes[:middle], bits + 1, 2 * value)
    yield from _halve(hashes[middle:], bits + 1, 2 * value + 1)


def spans_for(images: int, decodes: bool) -> list[Span]:
    """A power of two of spans that cover all hashes. Few images get just `EVERY_IMAGE`."""
    bits = min((images - 1) // _SPAN_SIZES[decodes], _MOST_SPANS - 1).bit_length()
    bounds = (_bound(value, bits) for value in range(1, 2**bits))
    return [Span(*pair) for pair in pairwise([EVERY_IMAGE.low, *bounds, EVERY_IMAGE.high])]


def _bound(value: int, bits: int) -> str:
    """Text that sorts just before the hashes whose leading bits are `value`."""
    return f"{value << (64 - bits):016x}"


def narrowed(reader: Reader, span: Span) -> Reader:
    """A reader of just the files that a span needs, so that its job waits for no others."""
    stored: Any = reader.stored
    return replace(reader, stored=tuple((own.within(span), names) for own, names in stored))


def narrowed_encodings(encodings: Encodings, span: Span) -> Encodings:
    """The same, for every branch."""
    readers = {name: narrowed(reader, span) for name, reader in encodings.readers.items()}
    return replace(encodings, readers=readers)
