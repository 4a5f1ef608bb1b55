"""An image's keywords as one label: sorted, and joined by semicolons. With none, it is empty."""

from collections.abc import Iterable, Sequence

import numpy as np

SEPARATOR = ";"


def join_keywords(keywords: Iterable[str]) -> str:
    """The label of an image with these keywords."""
    return SEPARATOR.join(sorted(set(keywords)))


def keywords_of(label: str) -> list[str]:
    """The keywords in a label."""
    return [keyword for keyword in label.split(SEPARATOR) if keyword]


def all_keywords(labels: Iterable[str]) -> list[str]:
    """The keywords in any of the labels, sorted."""
    return sorted({keyword for label in set(labels) for keyword in keywords_of(label)})


def keyword_matrix(labels: Sequence[str] | np.ndarray, keywords: Sequence[str]) -> np.ndarray:
    """(images, keywords): whether each label has each of these keywords. Others are ignored."""
    column = {keyword: at for at, keyword in enumerate(keywords)}
    matrix = np.zeros((len(labels), len(keywords)), bool)
    for row, label in enumerate(labels):
        for keyword in keywords_of(label):
            if keyword in column:
                matrix[row, column[keyword]] = True
    return matrix
