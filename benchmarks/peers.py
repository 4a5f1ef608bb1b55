"""The best that existing libraries offer for the steps of the word-pouch method."""

import cv2
import numpy as np
from scipy import sparse


def opencv_sift(grey: np.ndarray) -> np.ndarray:
    """(rows, columns, 128) descriptors of 16-pixel patches, 8 apart. A keypoint spans six sizes."""
    y, x = np.mgrid[8 : grey.shape[0] - 7 : 8, 8 : grey.shape[1] - 7 : 8].astype(float)
    grid = [cv2.KeyPoint(*place, 16 / 6, 0) for place in zip(x.flat, y.flat, strict=True)]
    return cv2.SIFT_create().compute(grey, grid)[1].astype(np.uint8).reshape(*x.shape, 128)


def faiss_kmeans(points: np.ndarray, size: int, seed: int = 0) -> np.ndarray:
    """Centres after 25 steps."""
    import faiss

    clustering = faiss.Kmeans(points.shape[1], size, niter=25, seed=seed, verbose=False)
    clustering.train(np.asarray(points, np.float32))
    return clustering.centroids


def sklearn_kmeans(points: np.ndarray, size: int, seed: int = 0) -> np.ndarray:
    """Centres after 25 steps, with the library's other defaults."""
    from sklearn.cluster import KMeans

    clustering = KMeans(size, max_iter=25, random_state=seed)
    return clustering.fit(np.asarray(points, np.float32)).cluster_centers_


def nearest_by_product(points: np.ndarray | sparse.csr_array, centres: np.ndarray) -> np.ndarray:
    """Each point's nearest centre, from one matrix product."""
    closeness = points @ centres.T
    closeness -= np.einsum("ij,ij->i", centres, centres) / 2
    return closeness.argmax(1)


def sparse_windows(words: np.ndarray, size: int) -> sparse.csr_array:
    """The word counts of every 5 x 5 window of a grid."""
    if min(words.shape) < 5:
        return sparse.csr_array((0, size), dtype=np.float32)
    flat = np.lib.stride_tricks.sliding_window_view(words, (5, 5)).reshape(-1)
    parts = np.ones(len(flat), np.float32), flat, np.arange(0, len(flat) + 1, 25)
    return sparse.csr_array(parts, shape=(len(flat) // 25, size))
