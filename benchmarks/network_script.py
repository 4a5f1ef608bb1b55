"""A frozen DINOv2-small in PyTorch under logistic regression: the peer of `deep`.

python -m benchmarks.network_script TABLE, where TABLE has `path`, `label` and `split`.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from transformers import AutoModel

IMAGENET = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])


def tokens_of(network: torch.nn.Module, file: Path, size: tuple[int, int]) -> torch.Tensor:
    """The class token and then the patch tokens of an image, resized to a width and height."""
    rgb = np.array(Image.open(file).convert("RGB").resize(size, Image.Resampling.BICUBIC))
    standard = (torch.from_numpy(rgb) / 255 - IMAGENET[0]) / IMAGENET[1]
    with torch.inference_mode():
        return network(standard.movedim(2, 0)[None]).last_hidden_state[0]


def embed(network: torch.nn.Module, file: Path) -> np.ndarray:
    """The class token beside the mean patch token."""
    tokens = tokens_of(network, file, (224, 224))
    return torch.cat([tokens[0], tokens[1:].mean(0)]).numpy()


def embed_table(file: Path) -> tuple[pd.DataFrame, np.ndarray]:
    """A table, and a vector for each of its images."""
    table, folder = pd.read_csv(file), file.parent
    network = AutoModel.from_pretrained("facebook/dinov2-small").eval()
    torch.set_num_threads(1)  # An image for each core is quicker than batches on both.
    with ThreadPoolExecutor(2) as pool:
        vectors = np.array(list(pool.map(lambda path: embed(network, folder / path), table.path)))
    return table, vectors


if __name__ == "__main__":
    table, vectors = embed_table(Path(sys.argv[1]))
    train = table.split == "train"
    regression = LogisticRegression(C=0.1, class_weight="balanced", max_iter=300)
    model = make_pipeline(StandardScaler(), regression).fit(vectors[train], table.label[train])
    print(balanced_accuracy_score(table.label[~train], model.predict(vectors[~train])))
