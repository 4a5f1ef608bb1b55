"""Each patch's distance to its nearest good patch, in PyTorch: the peer of `anomaly`.

python -m benchmarks.inspection_script TABLE, where TABLE has `path`, `label` and `split`. As in
PatchCore and AnomalyDINO, an image scores the mean of the highest hundredth of its distances.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from sklearn.metrics import roc_auc_score
from transformers import AutoModel

from benchmarks.network_script import tokens_of

BLOCKS, SIDE, PATCH, MEMORY = 9, 24, 14, 20_000

if __name__ == "__main__":
    table = pd.read_csv(sys.argv[1])
    files = [Path(sys.argv[1]).parent / path for path in table.path]
    width, height = Image.open(files[0]).size
    stretch = (width / height) ** 0.5
    size = PATCH * round(SIDE * stretch), PATCH * round(SIDE / stretch)
    network = AutoModel.from_pretrained("facebook/dinov2-small").eval()
    del network.encoder.layer[BLOCKS:]
    torch.set_num_threads(1)  # An image for each core is quicker than batches on both.
    with ThreadPoolExecutor(2) as pool:
        tokens = torch.stack(list(pool.map(lambda file: tokens_of(network, file, size), files)))
    torch.set_num_threads(2)
    patches = torch.nn.functional.normalize(tokens[:, 1:], dim=2)
    is_train = np.array(table.split == "train")
    good = patches[is_train].reshape(-1, patches.shape[2])
    memory = good[np.random.default_rng(0).permutation(len(good))[:MEMORY]]
    distances = torch.stack([1 - (own @ memory.T).amax(1) for own in patches[~is_train]])
    scores = distances.topk(round(distances.shape[1] / 100)).values.mean(1)
    print(roc_auc_score(~table.label[~is_train].isin(table.label[is_train]), scores))
