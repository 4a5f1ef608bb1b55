"""Sets of images made from the public ones: turned objects, many crops, and large photos."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

CALTECH10 = (
    *("airplanes", "Motorbikes", "Faces", "Faces_easy", "watch"),
    *("Leopards", "bonsai", "car_side", "ketch", "chandelier"),
)


def turned(caltech5: Path, folder: Path) -> dict[Path, float]:
    """Each object turned, and cut to a disc so that no corner shows how far. Gives the angles."""
    rng, angles = np.random.default_rng(0), {}
    for path in sorted(caltech5.glob("*/*.jpg")):
        if path.parent.name == "background":
            continue
        grey = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        (height, width), side = grey.shape, min(grey.shape)
        matrix = cv2.getRotationMatrix2D((width / 2, height / 2), degrees := rng.uniform(0, 360), 1)
        matrix[:, 2] += (side - width) / 2, (side - height) / 2
        disc = cv2.warpAffine(grey, matrix, (side, side), borderMode=cv2.BORDER_REFLECT)
        y, x = np.ogrid[:side, :side]
        disc[np.hypot(x - side / 2, y - side / 2) > side / 2] = 128
        (folder / path.parent.name).mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(file := folder / path.parent.name / f"{path.stem}.png"), disc)
        angles[file] = -np.radians(degrees)
    return angles


def crops(caltech101: Path, folder: Path, count: int, side: int) -> Path:
    """Class folders with `count` random parts of the images, each `side` x 3/4 `side` pixels."""
    sources = sorted(caltech101.glob("*/*.jpg"))

    def cut(number: int) -> None:
        source, rng = sources[number], np.random.default_rng(number)
        size = np.array((image := cv2.imread(str(source))).shape[:2])
        (own := folder / source.parent.name).mkdir(parents=True, exist_ok=True)
        for index in range(number, count, len(sources)):
            kept = (size * rng.uniform(0.3, 0.9, 2)).astype(int)
            top, left = rng.integers(size - kept + 1)
            crop = image[top : top + kept[0], left : left + kept[1]]
            small = cv2.resize(crop, (side, side * 3 // 4), interpolation=cv2.INTER_AREA)
            cv2.imwrite(str(own / f"{index}.jpg"), small, [cv2.IMWRITE_JPEG_QUALITY, 85])

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(cut, range(len(sources))))
    return folder


def resized(caltech101: Path, folder: Path, classes: list[str], each: int, side: int) -> Path:
    """The first images of some classes, shrunk or enlarged to `side` x 3/4 `side` pixels."""
    for name in classes:
        (folder / name).mkdir(parents=True, exist_ok=True)
        for path in sorted((caltech101 / name).glob("*.jpg"))[:each]:
            image = cv2.resize(
                cv2.imread(str(path)), (side, side * 3 // 4), interpolation=cv2.INTER_AREA
            )
            cv2.imwrite(str(folder / name / path.name), image)
    return folder
