"""Two open problems of Tirilly et al.: an axis that turns with the object, and image search."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import derived
from benchmarks.pages import markdown
from benchmarks.processes import Workspace, with_spread
from benchmarks.side_by_side import Tables
from pictolex import ImageClassifier, hessian_affine, read_image
from pictolex.classifiers.language.models import ClassModels
from pictolex.compute.sparse import count_matrix
from pictolex.compute.threads import in_parallel, using_threads
from pictolex.encoding.algorithms.axes import order_along, principal_angle
from pictolex.filters.algorithms.redundant import distinct_regions
from pictolex.models.search import query_likelihood
from pictolex.vocabulary.algorithms.tree import grow_tree


def halves(labels: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows of a random half of each class, and the rest."""
    rng = np.random.default_rng(seed)
    parts = [
        np.array_split(rng.permutation(np.flatnonzero(labels == own)), 2)
        for own in np.unique(labels)
    ]
    return tuple(np.concatenate(side) for side in zip(*parts, strict=True))


def object_weights(words: list[np.ndarray], labels: np.ndarray, size: int) -> np.ndarray:
    """How object-like each word is: how far its classes diverge from those of all words."""
    counts = np.zeros((size, labels.max() + 1))
    for own, label in zip(words, labels, strict=True):
        counts[own, label] += 1
    prior = counts.sum(0) / counts.sum()
    shares = (counts + len(prior) * prior) / (counts.sum(1, keepdims=True) + len(prior))
    return (shares * np.log(shares / prior)).sum(1)


def weighted_angle(places: np.ndarray, weights: np.ndarray) -> float:
    """The weighted main axis of complex points, pointing to the longer tail."""
    centred = places - weights @ places / (weights.sum() + 1e-12)
    angle = np.angle(weights @ centred**2) / 2
    return angle + np.pi * (weights @ (centred * np.exp(-1j * angle)).real ** 3 < 0)


def voted_angles(
    words: list[np.ndarray],
    arrows: list[np.ndarray],
    weights: np.ndarray,
    angles: np.ndarray,
    train: np.ndarray,
) -> np.ndarray:
    """Align the training images, so that each word learns an arrow, and let the words vote."""
    angles, counts = (
        angles.copy(),
        np.bincount(np.concatenate([words[i] for i in train]), minlength=len(weights)),
    )
    sums = np.zeros(len(weights), complex)

    def add(image: int, sign: int) -> None:
        np.add.at(sums, words[image], sign * arrows[image] * np.exp(-1j * angles[image]))

    def vote(image: int) -> None:
        own = words[image]
        angles[image] = np.angle(
            np.sum(arrows[image] * sums[own].conj() * weights[own] / (counts[own] + 3))
        )

    for image in train:
        add(image, 1)
    for image in np.tile(train, 12):
        add(image, -1)
        vote(image)
        add(image, 1)
    for image in np.setdiff1d(np.arange(len(words)), train):
        vote(image)
    return angles


def axes(data: Path, workspace: Workspace) -> Tables:
    """Linear bigrams on turned objects, with several axes, and with the true angle as a ceiling."""
    truth = derived.turned(data / "caltech5", workspace.folder)
    labels = np.unique([file.parent.name for file in truth], return_inverse=True)[1]

    def regions(file: Path) -> tuple[np.ndarray, ...]:
        found = hessian_affine(read_image(file), upright=False)
        keep = distinct_regions(found.xy, found.shapes, found.responses)
        return (
            np.float64(found.xy[keep]),
            found.descriptors[keep],
            found.shapes[keep, :, 0] @ [1, 1j],
        )

    def one_split(job: tuple[int, int]) -> Iterator[tuple[int, str, float]]:
        (depth, seed), (train, test) = job, halves(labels, job[1])
        tree = grow_tree(
            np.vstack([descriptors[i] for i in train]), 9, depth, np.random.default_rng(seed)
        )
        words, size = list(map(tree.words, descriptors)), tree.word.max() + 1
        weights = object_weights([words[i] for i in train], labels[train], size)
        places = [(own - own.sum(0) / max(len(own), 1)) @ [1, 1j] for own in xy]
        weighted = np.array(
            [weighted_angle(p, weights[w]) for p, w in zip(places, words, strict=True)]
        )
        candidates = {
            "x": np.zeros(len(xy)),
            "main axis, by skewness": [principal_angle(own, True) for own in xy],
            "the same, with object-like words weighted": weighted,
            "votes from words' places": voted_angles(words, places, weights, weighted, train),
            "votes from words' gradients": voted_angles(
                words, [t / abs(t) for t in turns], weights, weighted, train
            ),
            "the true angle": list(truth.values()),
        }
        for name, angles in candidates.items():
            read = [w[order_along(own, a)] for w, own, a in zip(words, xy, angles, strict=True)]
            settings = {"classes": 4, "order": 2, "smoothing": "linear", "vocabulary_size": size}
            models = ClassModels.fit([read[i] for i in train], labels[train], **settings)
            yield (
                depth,
                name,
                np.mean(models.log_prob([read[i] for i in test]).argmax(1) == labels[test]),
            )

    with using_threads(2):
        xy, descriptors, turns = zip(*in_parallel(regions, truth), strict=True)
        jobs = [(depth, seed) for depth in (2, 4) for seed in range(20, 25)]
        rows = [row for job in jobs for row in one_split(job)]
    results = pd.DataFrame(rows).groupby([1, 0], sort=False)[2].agg(with_spread).unstack(sort=False)
    yield "axes", markdown(["axis", "81 words", "6,561 words"], results.itertuples())


def search(data: Path, workspace: Workspace) -> Tables:
    """Mean average precision, with the images of the query's class as the relevant ones."""
    files = np.array(sorted(data.glob("caltech5/*/*.jpg")))
    labels = np.unique([file.parent.name for file in files], return_inverse=True)[1]
    results = []
    for seed in range(20, 23):
        train, test = halves(labels, seed)
        model = (
            ImageClassifier("sentences", random_state=seed).fit(files[train], labels[train]).model_
        )
        with using_threads(2):
            images = [record["sentences"] for record in in_parallel(model.encode, files)]
        counts = count_matrix((image[0] for image in images), 6561).toarray()
        present = (counts[train] > 0).sum(0)
        vectors = counts * np.log(len(train) / np.maximum(present, 1)) * (present > 0)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12
        index = [images[i] for i in train]
        for name, scores in {
            "query likelihood": np.array([query_likelihood(index, images[i]) for i in test]),
            "tf-idf cosine": vectors[test] @ vectors[train].T,
        }.items():
            hits = labels[train][np.argsort(-scores, kind="stable")] == labels[test, None]
            precisions = hits.cumsum(1) / np.arange(1, len(train) + 1)
            results.append((name, np.mean((precisions * hits).sum(1) / hits.sum(1))))
    table = pd.DataFrame(results).groupby(0)[1].agg(with_spread)
    yield "search", markdown(["ranking", "mean average precision, %"], table.items())
