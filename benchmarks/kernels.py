"""The dense kernels, the vocabularies, the encodings and the SVM against their peers."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import faiss
import numpy as np
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

from benchmarks import peers, vlfeat
from benchmarks.timing import Comparison, race
from pictolex import dense_sift, read_image
from pictolex.classifiers.machines.solvers import Hinge, Problem
from pictolex.classifiers.machines.vectors import FloatMatrix, Int8Matrix
from pictolex.compute.products import NearestCentre, Projector
from pictolex.encoding.algorithms.fisher import fisher_sums, vlad_sums
from pictolex.encoding.algorithms.normalise import power_normalise
from pictolex.encoding.algorithms.pouches import NearestPouch
from pictolex.vocabulary.algorithms.kmeans import DensePoints, kmeans
from pictolex.vocabulary.algorithms.mixture import fit_mixture
from pictolex.vocabulary.algorithms.pca import principal_axes

f32 = np.float32


def compare(data: Path) -> list[Comparison]:
    """On 1,000 Caltech-101 images, ten of each class, or on every fifth of those."""
    cv2.setNumThreads(1)
    faiss.omp_set_num_threads(1)
    files = [
        f
        for folder in sorted(data.glob("caltech101/*"))[:100]
        for f in sorted(folder.glob("*.jpg"))[:10]
    ]
    images = [read_image(file, max_side=640) for file in files]
    grids = [dense_sift(g).descriptors.reshape((len(g) - 16) // 8 + 1, -1, 128) for g in images]
    rng = np.random.default_rng(0)
    sample = rng.choice(np.vstack([grid.reshape(-1, 128) for grid in grids]), 50_000, replace=False)
    centres = kmeans(DensePoints(sample), 400, rng)
    words = [NearestCentre(centres)(g.reshape(-1, 128)).reshape(g.shape[:2]) for g in grids]
    histograms = f32([np.bincount(own.ravel(), minlength=400) / own.size for own in words])
    return [
        _sift(images[::5], grids[::5]),
        _kmeans(sample),
        _assignment(grids[::5], centres),
        _pouches(words[::5]),
        *_encodings(sample),
        *_machines(histograms, np.arange(len(files)) // 10),
    ]


def _each(function: object, items: list) -> partial:
    return partial(lambda: [function(item) for item in items])


def _sift(images: list[np.ndarray], grids: list[np.ndarray]) -> Comparison:
    rivals = {"pictolex": dense_sift, "VLFeat": vlfeat.dense_sift, "OpenCV": peers.opencv_sift}
    result = race(
        f"Dense SIFT, {len(images)} images", {n: _each(f, images) for n, f in rivals.items()}
    )
    ours, theirs = (
        f32(np.vstack([g.reshape(-1, 128) for g in own]))
        for own in (grids, map(vlfeat.dense_sift, images))
    )
    lengths = np.linalg.norm(ours, axis=1) * np.linalg.norm(theirs, axis=1)
    cosine = np.median((ours * theirs).sum(1)[lengths > 0] / lengths[lengths > 0])
    return replace(result, remark=f"median cosine to VLFeat {cosine:.4f}")


def _kmeans(sample: np.ndarray) -> Comparison:
    rivals = {
        "pictolex": lambda: kmeans(DensePoints(sample), 400, np.random.default_rng(0)),
        "faiss": lambda: peers.faiss_kmeans(sample, 400),
    }
    errors = [faiss.knn(f32(sample), f32(run()), 1)[0].mean() for run in rivals.values()]
    result = race("k-means, 50,000 descriptors, 400 words", rivals)
    return replace(result, remark=f"distortion {errors[0] / errors[1]:.3f} times faiss's")


def _assignment(grids: list[np.ndarray], centres: np.ndarray) -> Comparison:
    points, floats = [grid.reshape(-1, 128) for grid in grids], f32(centres)
    rivals = {
        "pictolex": NearestCentre(centres),
        "faiss": lambda own: faiss.knn(f32(own), floats, 1),
        "NumPy": lambda own: peers.nearest_by_product(f32(own), floats),
    }
    return race(
        f"Nearest of 400 words, {len(grids)} images",
        {n: _each(f, points) for n, f in rivals.items()},
    )


def _pouches(words: list[np.ndarray]) -> Comparison:
    pouches = np.asfortranarray(
        np.vstack([peers.sparse_windows(w, 400)[[0, -1]].toarray() for w in words])
    )
    rivals = {
        "pictolex": partial(NearestPouch(pouches).of_grid, side=5, step=1),
        "SciPy": lambda own: peers.nearest_by_product(peers.sparse_windows(own, 400), pouches),
    }
    return race(
        f"Nearest of 400 pouches, {len(words)} images",
        {n: _each(f, words) for n, f in rivals.items()},
    )


def _encodings(sample: np.ndarray) -> list[Comparison]:
    mean, axes, *_ = principal_axes(sample, 64)
    project = Projector(axes, mean)
    points, cells = project(sample), np.zeros(len(sample), np.int32)
    centres = kmeans(DensePoints(sample), 256, np.random.default_rng(0))
    nearest, floats = NearestCentre(centres), f32(centres)
    mixture = fit_mixture(points, nearest(sample), 256, 10)

    def vlad() -> None:
        power_normalise(vlad_sums(floats, sample, nearest(sample), cells, 1)[0], 1.0)

    def their_vlad() -> None:
        own = f32(sample)
        vlfeat.vlad(own, floats, peers.nearest_by_product(own, floats))

    fisher = {
        "pictolex": lambda: power_normalise(
            fisher_sums(mixture, points, cells, 1).reshape(1, -1), 1.0
        ),
        "VLFeat": lambda: vlfeat.fisher(points, mixture.weights, mixture.means, mixture.variances),
    }
    projection = {
        "pictolex": lambda: project(sample),
        "NumPy": lambda: f32(sample) @ axes.T - axes @ mean,
    }
    return [
        race("PCA to 64 dimensions, 50,000 descriptors", projection),
        race("Fisher vector, 256 Gaussians, 50,000 descriptors", fisher),
        race("VLAD, 256 words, 50,000 descriptors", {"pictolex": vlad, "VLFeat": their_vlad}),
    ]


def _machines(histograms: np.ndarray, labels: np.ndarray) -> list[Comparison]:
    intersection = {
        "pictolex": lambda: FloatMatrix(histograms).gram("intersection"),
        "NumPy": lambda: [np.minimum(row, histograms).sum(1) for row in histograms],
    }
    long = Int8Matrix.of_dense(np.random.default_rng(0).standard_normal((1000, 100_000), f32))
    floats = long.matrix()
    linear = {"pictolex": lambda: long.gram("linear"), "NumPy": lambda: floats @ floats.T}
    gram, targets = (
        intersection["pictolex"](),
        np.where(labels[:, None] == range(100), f32(1), f32(-1)),
    )
    problem, zeros = Problem(gram + 1, targets, np.ones(len(labels), f32)), 0 * targets
    svm = {
        "pictolex": lambda: Hinge().solve(problem, zeros, zeros),
        "scikit-learn": lambda: OneVsRestClassifier(SVC(kernel="precomputed")).fit(gram, labels),
    }
    return [
        race("Intersection kernel, 1,000 histograms", intersection),
        race("Linear kernel, 1,000 vectors of 100,000", linear),
        race("SVM, 1,000 images, 100 classes against the rest", svm),
    ]
