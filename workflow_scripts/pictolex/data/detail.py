"""Whether two images show one picture, judged at enough detail to tell two like items apart.

The source is warped onto the target by an affine map (Lucas and Kanade, 1981) and given its tones,
and the sharper of the two is blurred to match. Both are then cut into three octaves of detail, each
a difference of Gaussians. Two tests follow.

1. No mark: nowhere may the difference stand out from the pair's noise and the contrast around it.
   A scratch, a spot or a misplaced part fails this.
2. Shared detail: like items differ faintly all over, which the first test takes for noise. So
   either the coarsest octave is all but equal, as in two files made from one photo, or most of the
   frame has the same grain, as in two photos of one item.

Two items can share their grain too, as wafers cut from one block do. So where the labels say that
the images differ, only files made from one photo pass.
"""

import cv2
import numpy as np

from pictolex.data.sketches import turned

FULL_SIDE = 640
_ROUGH_SIDE = 128
_LEAST_SIDE = 32
_SAMPLES = 5000  # Pixels that a fit looks at.
_STEPS = 4
_SETTLED = 0.05  # Pixels.
_MOST_WARP = 0.25
_LEAST_BLUR, _MOST_BLUR = 0.3, 2.5  # Standard deviations, in pixels.
_BURNT = 250
_BURNT_WEIGHT = 0.05
# The limits lie between those measured on altered copies and on like parts under a fixed camera.
_MARK_LIMIT, _STRICT_MARK_LIMIT = 1.9, 1.55
# Nearest-neighbour resizing moves edges by a pixel, which the finest octave feels most.
_MOST_FINE_SHARE, _MOST_SHARE = 1.0, 0.5
_ONE_PHOTO_SHARE = 0.0015
_GRAIN_SHARE = 0.36

Pair = tuple[np.ndarray, np.ndarray]


def same_picture(
    source: np.ndarray, target: np.ndarray, turn: int, trim: np.ndarray, *, strict: bool
) -> bool:
    """Compare two uint8 RGB images, from the turn and trim that align their thumbnails.

    With `strict`, two photos of one item do not pass.
    """
    source = np.ascontiguousarray(turned(source.transpose(2, 0, 1), turn).transpose(1, 2, 0))
    if (pair := _registered(source, target, trim)) is None:
        return False
    pair = _equally_sharp(*pair)
    difference = pair[0] - pair[1]
    noise = float(np.abs(difference - _smooth(difference)).mean())
    octaves = []
    for level in range(3):
        octaves.append((_band(pair[0]), _band(pair[1])))
        if _mark(*octaves[-1], level == 0) > (_STRICT_MARK_LIMIT if strict else _MARK_LIMIT):
            return False
        pair = cv2.pyrDown(pair[0]), cv2.pyrDown(pair[1])
    return _is_one_photo(*octaves[2], noise) or (not strict and _shares_grain(*octaves[1], noise))


def _mark(first: np.ndarray, second: np.ndarray, is_finest: bool) -> float:
    """The greatest difference in one octave, as a multiple of what is expected at that place."""
    difference = np.abs(first - second)
    # The lesser of the two, or a scratch would excuse itself.
    energy = np.minimum(cv2.blur(first**2, (9, 9)), cv2.blur(second**2, (9, 9))).clip(0)
    contrast = np.sqrt(energy)
    # Resampling and compression err in proportion to contrast, by a share that the pair reveals.
    share = 0.15 + 3 * (difference * contrast).sum() / (energy.sum() + 1e-6)
    share = min(share, _MOST_FINE_SHARE if is_finest else _MOST_SHARE)
    excess = difference / (0.5 + 4 * difference.mean() + share * contrast)
    if is_finest:  # Compression leaves lone specks there, while a mark covers several pixels.
        return 2 * float(cv2.blur(excess**2, (7, 7)).max()) ** 0.5
    return float(excess.max())


def _is_one_photo(first: np.ndarray, second: np.ndarray, noise: float) -> bool:
    allowed = _ONE_PHOTO_SHARE * np.mean(first**2 + second**2) + (0.1 * noise) ** 2
    return bool(np.mean((first - second) ** 2) <= allowed)


def _shares_grain(first: np.ndarray, second: np.ndarray, noise: float) -> bool:
    """Whether detail agrees over three quarters of the frame, however faint it is there."""
    error, detail = (cv2.blur(e, (5, 5)) for e in ((first - second) ** 2, first**2 + second**2))
    return bool(np.mean(error < _GRAIN_SHARE * (detail + (0.15 + 0.15 * noise) ** 2)) > 0.75)


def _registered(source: np.ndarray, target: np.ndarray, trim: np.ndarray) -> Pair | None:
    """The part that both show, in grey and in the target's frame and tones. None if none fits."""
    # The warp takes the target's x and y, from -1 to 1, to the source's.
    warp = np.array([[1 + trim[1], 0, trim[0]], [0, 1 + trim[3], trim[2]], [0, 0, 1]])
    source, target = _at_one_size(source, target, FULL_SIDE)
    grey = _grey(source), _grey(target)
    for level in (_at_one_size(*grey, _ROUGH_SIDE), grey):
        warp = _refined(*level, warp)
        if not np.abs(warp - np.eye(3)).max() < _MOST_WARP:
            return None
    inside = _overlap(grey[1].shape, warp)
    source = _burnt_like(_warped(source, warp, inside), target[inside])
    return _toned(_grey(source), grey[1][inside]), grey[1][inside]


def _at_one_size(source: np.ndarray, target: np.ndarray, most: int) -> Pair:
    """Both at the size of the smaller, with no side above `most`."""
    shape = np.minimum(source.shape[:2], target.shape[:2])
    height, width = np.rint(shape * min(1, most / shape.max())).clip(_LEAST_SIDE).astype(int)
    one, other = (
        cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
        for image in (source, target)
    )
    return one, other


def _refined(source: np.ndarray, target: np.ndarray, warp: np.ndarray) -> np.ndarray:
    """Gauss-Newton steps on the warp, along with a cubic tone curve."""
    height, width = target.shape
    source, target = _smooth(source), _smooth(target)
    grid = _overlap(target.shape, warp, _stride(target))
    y, x = np.mgrid[grid]
    x, y = (2 * x + 1) / width - 1, (2 * y + 1) / height - 1
    # Once the two nearly agree, the target's slope stands in for the toned source's.
    across = cv2.Sobel(target, -1, 1, 0, ksize=1)[grid] * (width / 4)
    down = cv2.Sobel(target, -1, 0, 1, ksize=1)[grid] * (height / 4)
    moves = np.stack([across * x, across * y, across, down * x, down * y, down]).reshape(6, -1)
    goal = target[grid].ravel()
    weights = np.where(goal < _BURNT, 1, _BURNT_WEIGHT)
    for _ in range(_STEPS):
        terms = np.vstack([moves, _powers(_warped(source, warp, grid), 3)])
        step = _least_squares(terms * weights, goal * weights)[:6]
        warp = warp @ (np.eye(3) + np.pad(step, (0, 3)).reshape(3, 3))
        if np.abs(step).max() * max(height, width) / 2 < _SETTLED:
            break
    return warp


def _warped(image: np.ndarray, warp: np.ndarray, grid: tuple[slice, ...]) -> np.ndarray:
    """The warped image, at the rows and columns of `grid` only."""
    (height, width), (rows, columns) = image.shape[:2], grid
    to_pixels = np.array([[width, 0, width - 1], [0, height, height - 1], [0, 0, 2]]) / 2
    from_grid = [[columns.step, 0, columns.start], [0, rows.step, rows.start], [0, 0, 1]]
    matrix = (to_pixels @ warp @ np.linalg.inv(to_pixels) @ from_grid)[:2]
    size, flags = image[grid].shape[1::-1], cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, matrix, size, None, flags, cv2.BORDER_REPLICATE)


def _overlap(shape: tuple[int, ...], warp: np.ndarray, stride: int = 1) -> tuple[slice, ...]:
    """The target's rows and columns that lie well inside the source too."""
    inverse, slices = np.linalg.inv(warp), []
    for axis, length in zip((1, 0), shape, strict=True):
        reach = inverse[axis, axis] - abs(inverse[axis, 1 - axis])
        start, stop = (np.clip(inverse[axis, 2] + [-reach, reach], -1, 1) + 1) * length / 2
        slices.append(slice(int(start) + 3, int(stop) - 2, stride))
    return tuple(slices)


def _burnt_like(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Clip as many pixels as the target has burnt out. Colours burn out apart, so grey cannot."""
    channels = []
    for own, other in zip(cv2.split(source), cv2.split(target), strict=True):
        counts = cv2.calcHist([own], [0], None, [256], [0, 256]).cumsum()
        top = np.searchsorted(counts, np.count_nonzero(other < 255), "right")
        channels.append(np.minimum(own, min(int(top), 255)))
    return cv2.merge(channels)


def _toned(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The source under the quartic tone curve that brings it closest to the target."""
    stride = _stride(target)
    values, goal = (_smooth(image)[::stride, ::stride] for image in (source, target))
    curve = _least_squares(_powers(values, 4), goal.ravel()).astype(np.float32)
    return np.polyval(curve[::-1], source / 128 - 1).clip(0, 255)


def _equally_sharp(first: np.ndarray, second: np.ndarray) -> Pair:
    """Blur the sharper image to match the other, which may have been enlarged or softened."""
    one, other = _band(first), _band(second)
    # A slight Gaussian blur adds the Laplacian, times half the blur's variance.
    laplacian = cv2.Laplacian(one + other, -1) / 2
    variance = 2 * float(np.vdot(other - one, laplacian) / (np.vdot(laplacian, laplacian) + 1e-6))
    sigma = min(abs(variance) ** 0.5, _MOST_BLUR)
    if sigma < _LEAST_BLUR:
        return first, second
    if variance > 0:
        return cv2.GaussianBlur(first, (0, 0), sigma), second
    return first, cv2.GaussianBlur(second, (0, 0), sigma)


def _powers(grey: np.ndarray, degree: int) -> np.ndarray:
    return np.polynomial.polynomial.polyvander(grey.ravel().astype(float) / 128 - 1, degree).T


def _least_squares(terms: np.ndarray, goal: np.ndarray) -> np.ndarray:
    # The ridge keeps plain images solvable.
    return np.linalg.solve(terms @ terms.T + 1e-4 * np.eye(len(terms)), terms @ goal)


def _stride(image: np.ndarray) -> int:
    return max(1, round((image.size / _SAMPLES) ** 0.5))


def _grey(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image.astype(np.float32), cv2.COLOR_RGB2GRAY)


def _smooth(image: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(image, (5, 5), 1)


def _band(image: np.ndarray) -> np.ndarray:
    """An octave of detail. The very finest is left out, as resampling does not preserve it."""
    fine = _smooth(image)
    return fine - cv2.GaussianBlur(fine, (9, 9), 2)
