"""A frozen DINOv2-small in PyTorch under a logistic regression for each keyword.

python -m benchmarks.keywords_script TABLE, where TABLE has `path`, `labels` and `split`.
"""

import sys
from pathlib import Path

from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.network_script import embed_table

if __name__ == "__main__":
    table, vectors = embed_table(Path(sys.argv[1]))
    train, truth = table.split == "train", table.labels.str.get_dummies(";")
    regressions = OneVsRestClassifier(LogisticRegression(C=0.1, max_iter=300))
    model = make_pipeline(StandardScaler(), regressions).fit(vectors[train], truth[train])
    print(average_precision_score(truth[~train], model.decision_function(vectors[~train])))
