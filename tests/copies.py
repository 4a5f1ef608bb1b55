"""Altered copies of images, and the catalogue of some files."""

import hashlib
import io

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageOps
from scipy import ndimage

from pictolex.data.catalogue import build_catalogue
from pictolex.data.copies import examine
from pictolex.data.entry import Entry
from pictolex.data.near_copies import near_copy_sets
from pictolex.data.read import UnreadableImage


def encode(image, kind="BMP", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def texture(seed, side=160, grain=1 / 40):
    noise = np.random.default_rng(seed).normal(size=(side, side))
    field = ndimage.gaussian_filter(noise, side * grain)
    return Image.fromarray(np.clip(110 + 35 * field / field.std(), 0, 255).astype(np.uint8))


def trim(image, left, top, right, bottom):
    width, height = image.size
    return image.crop((left * width, top * height, (1 - right) * width, (1 - bottom) * height))


def noisy(image, sigma, seed=0):
    pixels = np.asarray(image)
    noise = np.random.default_rng(seed).normal(0, sigma, pixels.shape)
    return Image.fromarray((pixels + noise).clip(0, 255).astype(np.uint8))


def marked(image, kind):
    """The image with a scratch one pixel wide, or a spot five wide, 60 grey levels deep."""
    mask = Image.new("1", image.size)
    x, y = image.width // 2, image.height * 0.6
    if kind == "scratch":
        ImageDraw.Draw(mask).line((x, y, x + 20, y + 14), 1)
    else:
        ImageDraw.Draw(mask).circle((x, y), 2.5, 1)
    pixels, mask = np.array(image, int), np.array(mask)
    pixels[mask] += 60 if pixels[mask].mean() < 128 else -60
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def clip(image, frames, moves=1):
    """Noisy frames of a still scene, during which the camera is nudged."""
    nudge = image.width // 50
    for frame in range(frames):
        left = nudge * (frame * (moves + 1) // frames)
        view = image.crop((left, 0, image.width - nudge * moves + left, image.height))
        yield encode(noisy(view, 3, frame), "JPEG", quality=90)


COPIES = {
    "resized": lambda image: encode(image.resize((image.width // 2, image.height // 2))),
    "saved again": lambda image: encode(image, "JPEG", quality=40),
    "darker": lambda image: encode(ImageEnhance.Brightness(image).enhance(0.6)),
    "brighter": lambda image: encode(ImageEnhance.Brightness(image).enhance(1.25)),
    "gamma": lambda image: encode(image.point(lambda v: 255 * (v / 255) ** 0.7)),
    "trimmed": lambda image: encode(trim(image, 0.04, 0.04, 0.04, 0.04)),
    "trimmed unevenly": lambda image: encode(trim(image, 0.05, 0, 0, 0.03), "JPEG"),
    "noisier": lambda image: encode(noisy(image, 4)),
    "mirrored": lambda image: encode(ImageOps.mirror(image), "JPEG"),
}


def sets_of(files, labels=None, source=None):
    fingerprints = [examine(file).fingerprint for file in files]
    labels, ungrouped = labels or "a" * len(files), np.zeros(len(files), bool)
    return near_copy_sets(fingerprints.__getitem__, source or files.__getitem__, labels, ungrouped)


def catalogue(rows, **settings):
    """Rows are (path, bytes, label, split, group), of which the last two may be left out."""
    digests = [hashlib.sha256(row[1]).hexdigest() for row in rows]
    examined = {}
    for digest, row in zip(digests, rows, strict=True):
        try:
            examined[digest] = examine(row[1])
        except UnreadableImage as error:
            examined[digest] = str(error)
    entries = [Entry(row[0], row[0], *row[2:]) for row in rows]
    files = {digest: row[1] for digest, row in zip(digests, rows, strict=True)}
    columns = build_catalogue(entries, digests, examined.__getitem__, files.__getitem__, **settings)
    return {name: list(column) for name, column in columns.items()}
