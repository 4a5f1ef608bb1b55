"""One pixel range for a data set's deep images, so that equal values give equal grey levels.

The decoders are imported only when a file needs them: planning a set of photos stays quick.
"""

import contextlib
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, islice, zip_longest
from pathlib import Path
from statistics import median_high, median_low
from typing import NamedTuple

import numpy as np

from pictolex.core.errors import InputError
from pictolex.core.files import read_json, write_json
from pictolex.core.provenance import code_digest
from pictolex.data.hashes import read_verified
from pictolex.data.levels import Extent, PixelRange, rounded_range, usual_range
from pictolex.data.limits import UnreadableImage

_SAMPLE_SIZE = 128
_LEAST_LEVELS = 64  # A usual range that gives the whole set fewer is narrowed.
_FLAT_LEVELS = 3
_NEVER_DEEP = (".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".gif", ".webp", ".heic", ".avif")
_PNG_DEPTH_AT = 24


class Member(NamedTuple):
    """One image of the set."""

    sha256: str
    source: str | os.PathLike[str] | np.ndarray
    label: str
    trains: bool = True


class _Measured(NamedTuple):
    member: Member
    dtype: str
    extent: Extent


class _Findings:
    """What headers and decoding have told of the images, by their hashes."""

    def __init__(self, memory: Path | None) -> None:
        self._memory, self._is_new = memory, False
        self._known: dict = {
            "code": code_digest([__name__]) if memory else "",
            "types": {},
            "extents": {},
        }
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            if memory and (known := read_json(memory))["code"] == self._known["code"]:
                self._known = known

    def deep_type(self, member: Member) -> str:
        """The type of an image's samples if they are deep, and otherwise ""."""
        if isinstance(source := member.source, np.ndarray):
            return "" if source.dtype in (np.uint8, bool) else source.dtype.name
        types = self._known["types"]
        if member.sha256 not in types:
            with contextlib.suppress(OSError):  # The catalogue lists such a file as unreadable.
                types[member.sha256], self._is_new = _type_in_header(source), True
        return types.get(member.sha256, "")

    def extent(self, member: Member) -> Extent | None:
        """The values that a deep image uses, if it can be read."""
        extents, source = self._known["extents"], member.source
        if member.sha256 not in extents:
            from pictolex.data.read import read_extent

            extents[member.sha256], self._is_new = None, True
            with contextlib.suppress(UnreadableImage):
                is_array = isinstance(source, np.ndarray)
                data = source if is_array else read_verified(str(source), member.sha256)
                extents[member.sha256] = read_extent(data)
        return Extent(*found) if (found := extents[member.sha256]) else None

    def save(self) -> None:
        """Keep them for the next run."""
        if self._memory and self._is_new:
            write_json(self._memory, self._known)


def shared_range(
    members: Iterable[Member], memory: Path | None = None, remember: bool = False
) -> PixelRange | None:
    """The range of the training images, or None if none is deep. Raises if one cannot serve all.

    `memory` is a file that recalls what was measured. With `remember`, it is brought up to date.
    """
    candidates = [member for member in members if _may_be_deep(member.source)]
    if not candidates:
        return None
    findings = _Findings(memory)
    deep = [(member, dtype) for member in candidates if (dtype := findings.deep_type(member))]
    training = _measure([pair for pair in deep if pair[0].trains], findings)
    # Test images never move the range, but those of another type may not fit in it.
    types = {dtype for member, dtype in deep if member.trains}
    strangers = _measure([pair for pair in deep if types and pair[1] not in types], findings)
    if remember:
        findings.save()
    if not training:
        return None
    extent = _joint_extent(training)
    low, high = usual_range(extent, _LEAST_LEVELS) or rounded_range(extent)
    _check_contrast([*training, *strangers], (low, high))
    return float(low), float(high)


def spell_range(pixel_range: PixelRange) -> str:
    """A range as a study file gives it."""
    return f"[{', '.join(np.format_float_positional(end, trim='-') for end in pixel_range)}]"


def _may_be_deep(source: str | os.PathLike[str] | np.ndarray) -> bool:
    return isinstance(source, np.ndarray) or not str(source).lower().endswith(_NEVER_DEEP)


def _type_in_header(path: str | os.PathLike[str]) -> str:
    with Path(path).open("rb") as file:
        start = file.read(_PNG_DEPTH_AT + 1)
        if start.startswith((b"\x89PNG", b"\xff\xd8")):
            return "uint16" if start[1:4] == b"PNG" and start[_PNG_DEPTH_AT:] == b"\x10" else ""
        from pictolex.data.read import deep_type

        file.seek(0)
        try:
            return deep_type(file)
        except UnreadableImage:
            return ""


def _measure(deep: Sequence[tuple[Member, str]], findings: _Findings) -> list[_Measured]:
    """A sample by hash that takes each type of each class in turn, so that rare ones are in it."""
    strata = defaultdict(list)
    for member, dtype in sorted(deep, key=lambda pair: pair[0].sha256):
        strata[member.label, dtype].append((member, dtype))
    in_turn = filter(None, chain.from_iterable(zip_longest(*strata.values())))
    return [
        _Measured(member, dtype, extent)
        for member, dtype in islice(in_turn, _SAMPLE_SIZE)
        if (extent := findings.extent(member))
    ]


def _joint_extent(sample: Sequence[_Measured]) -> Extent:
    """It covers all but the outer twentieth of the images, and the typical one of each class."""
    classes = defaultdict(list)
    for own in sample:
        classes[own.member.label].append(own.extent)
    lows, highs, floats = map(sorted, zip(*(own.extent for own in sample), strict=True))
    outer = (len(sample) + 10) // 20
    low = min(lows[outer], *(median_low(e.low for e in own) for own in classes.values()))
    high = max(highs[-1 - outer], *(median_high(e.high for e in own) for own in classes.values()))
    return Extent(low, high, any(floats))


def _check_contrast(sample: Sequence[_Measured], pixel_range: PixelRange) -> None:
    """Stop if the range flattens a class, or a type of file. A few images may be dark frames."""
    groups: dict[object, list[_Measured]] = defaultdict(list)
    for own in sample:
        if own.extent.low < own.extent.high:
            groups[own.member.label].append(own)
            groups[own.dtype, own.extent.is_float and own.extent.high <= 1].append(own)
    for group in groups.values():
        flat = [own for own in group if _is_flattened(own.extent, *pixel_range)]
        if 3 * len(flat) >= len(group):
            raise InputError(
                f"No one range of pixel values suits these images: {_described(flat[0])}, and "
                f"would be left blank by the range {spell_range(pixel_range)} of the others. Save "
                "them all on one scale, or set `features: {pixel_range: each}` in the method to "
                "scale each image by itself. If such images are meant to look blank, set "
                f"`features: {{pixel_range: {spell_range(pixel_range)}}}`."
            )


def _is_flattened(extent: Extent, low: float, high: float) -> bool:
    """Whether nearly all of an image's values are clipped, or squeezed into a few levels."""
    inside = min(extent.high, high) - max(extent.low, low)
    is_rounded = extent.is_float or high - low > 255
    is_squeezed = is_rounded and 255 * inside < _FLAT_LEVELS * (high - low)
    return is_squeezed or 100 * inside < extent.high - extent.low


def _described(own: _Measured) -> str:
    source, (low, high, _) = own.member.source, own.extent
    name = "an array" if isinstance(source, np.ndarray) else source
    return f"{name} has {own.dtype} values from {low:g} to {high:g}"
