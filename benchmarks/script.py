"""The `pouches` preset as one script on existing libraries, all in memory: the whole-study peer.

The `fastest` stack is VLFeat and faiss, and the `usual` one is OpenCV and scikit-learn.
"""

import argparse
import json
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from scipy import sparse
from sklearn.metrics import recall_score
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks import peers, vlfeat

SIZE, SAMPLE, TRAIN = 400, 50_000, 30
STACKS = {
    "fastest": (vlfeat.dense_sift, peers.faiss_kmeans),
    "usual": (peers.opencv_sift, peers.sklearn_kmeans),
}


def on_two_cores(work: Callable, items: Iterable) -> list:
    with threadpool_limits(1), ThreadPoolExecutor(2) as threads:
        return list(threads.map(work, items))


def shares(ids: np.ndarray) -> np.ndarray:
    return np.float32(np.bincount(ids.ravel(), minlength=SIZE) / (ids.size or 1))


def accuracy(grids: list[np.ndarray], labels: np.ndarray, kmeans: Callable, seed: int) -> float:
    """One random split's mean per-class accuracy."""
    rng, trains = np.random.default_rng(seed), np.zeros(len(labels), bool)
    for label in np.unique(labels):
        trains[rng.choice(np.flatnonzero(labels == label), TRAIN, replace=False)] = True
    rows = np.flatnonzero(trains)

    descriptors = np.vstack([grids[row].reshape(-1, 128) for row in rows])
    centres = kmeans(rng.choice(descriptors, SAMPLE, replace=False), SIZE, seed)

    def quantise(grid: np.ndarray) -> np.ndarray:
        points = grid.reshape(-1, 128).astype(np.float32)
        return peers.nearest_by_product(points, centres).reshape(grid.shape[:2])

    words = on_two_cores(quantise, grids)
    windows = sparse.vstack([peers.sparse_windows(words[row], SIZE) for row in rows], "csr")
    drawn = windows[rng.choice(windows.shape[0], SAMPLE, replace=False)]
    pouches = np.asfortranarray(kmeans(drawn.toarray(), SIZE, seed))

    def histograms(grid: np.ndarray) -> np.ndarray:
        found = peers.nearest_by_product(peers.sparse_windows(grid, SIZE), pouches)
        return np.concatenate([shares(grid), shares(found)])

    vectors = np.stack(on_two_cores(histograms, words))
    training = vectors[trains]
    gram = np.stack(on_two_cores(lambda vector: np.minimum(vector, training).sum(1), vectors))
    guesses = SVC(kernel="precomputed").fit(gram[trains], labels[trains]).predict(gram[~trains])
    return recall_score(labels[~trains], guesses, average="macro")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("--classes", nargs="+", required=True)
    parser.add_argument("--stack", choices=STACKS, default="fastest")
    parser.add_argument("--repeats", type=int, default=1)
    options = parser.parse_args()
    describe, kmeans = STACKS[options.stack]
    files = sorted(
        file for name in options.classes for file in options.images.glob(f"{name}/*.jpg")
    )
    cv2.setNumThreads(1)
    grids = on_two_cores(lambda file: describe(cv2.imread(str(file), cv2.IMREAD_GRAYSCALE)), files)
    labels = np.array([file.parent.name for file in files])
    results = [accuracy(grids, labels, kmeans, seed) for seed in range(options.repeats)]
    print(json.dumps({"mean_class_accuracy": np.mean(results)}))
