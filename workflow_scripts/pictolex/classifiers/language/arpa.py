"""Export to ARPA, the text format that KenLM and other language-model tools read.

Each line holds a log-probability, an n-gram and, below the top order, a log back-off weight, with
tabs between them and logs to base 10. A word is its decimal id. Readers insist on <unk>, <s> and
</s>, which get the customary -99 for "never": score without boundary tokens.
"""

from pathlib import Path

import numpy as np

from pictolex.classifiers.language.counting import spell
from pictolex.classifiers.language.smoothing import BackoffModel

_PLACEHOLDERS = ("<unk>", "<s>", "</s>")


def write_arpa(path: str | Path, model: BackoffModel, vocabulary_size: int) -> None:
    """Write one class's model, with a unigram for every word of the vocabulary."""
    sizes = [vocabulary_size + len(_PLACEHOLDERS), *map(len, model.ngrams[1:])]
    with Path(path).open("w", encoding="ascii") as file:
        file.write("\\data\\\n")
        file.writelines(f"ngram {order}={size}\n" for order, size in enumerate(sizes, start=1))
        for order in range(1, len(sizes) + 1):
            file.write(f"\n\\{order}-grams:\n")
            lines = np.column_stack(
                [
                    model.log_probability[order - 1] / np.log(10),
                    spell(model.ngrams, order),
                    model.log_backoff[order - 1] / np.log(10),
                ]
            )
            if order == 1:
                file.writelines(f"-99\t{token}\n" for token in _PLACEHOLDERS)
                unseen = np.setdiff1d(np.arange(vocabulary_size), model.ngrams[0].word)
                more = np.broadcast_arrays(model.log_unseen / np.log(10), unseen, 0)
                lines = np.vstack([lines, np.column_stack(more)])
            layout = "%.9g\t" + " ".join(["%d"] * order)
            if order < len(sizes):
                np.savetxt(file, lines, layout + "\t%.9g")
            else:
                np.savetxt(file, lines[:, :-1], layout)
        file.write("\n\\end\\\n")
