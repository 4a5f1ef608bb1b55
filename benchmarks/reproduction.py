"""The tables and plots of docs/reproduction.md, from the results of the files in studies/."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from benchmarks.pages import DOCS, fill, markdown
from benchmarks.processes import measure, with_spread
from pictolex.report.charts import Point, curves

STUDIES = DOCS.parent / "studies"
ORDER, SMOOTHING, TRAIN = "classifier.order", "classifier.smoothing", "split.train"
SIDES = {"train_accuracy": "training set", "accuracy": "test set"}
LEARNED_ON = ("caltech101", "plankton")
LEARNED_PAIRS = (("pouches", "bow"), ("more-pouches", "bow"), ("order 2", "order 1"))
# Tirilly et al.'s percentages, in the order of our rows and columns.
AXES = {
    "pca": (66.75, 66.90),
    "two": (100, 37.60),
    "ten": None,
    "x": (83.67, 68.68),
    "random": None,
}
FILTERS = {
    "order 1": (73.59, 67.35, 73.90, 69.42),
    "order 2": (50.23, 68.09, 52.19, 77.72),
    "order 3": (50.44, 67.85, 52.34, 68.68),
    "order 4": (50.15, 65.29, 52.00, 73.17),
    "SVM-N": (56.20, 55.75, 56.56, 55.90),
    "SVM": (54.23, 25.52, 56.73, 42.06),
}
ORDERS = {
    "train_accuracy": (95.58, 99.92, 83.67, 31.42, 83.33, 66.67, 83.33, 100, 100, 16.67),
    "accuracy": (69.06, 77.72, 68.68, 73.17, 30.49, 23.77, 14.73, 23.82, 26.24, 1.00),
}
SMOOTHERS = {
    "train_accuracy": {
        "absolute": (95.67, 99.92, 99.83, 32.67),
        "linear": (95.42, 100, 100, 50.58),
        "katz": (95.58, 99.92, 83.67, 31.42),
        "witten-bell": (95.42, 100, 100, 100),
    },
    "accuracy": {
        "absolute": (70.20, 77.88, 77.91, 77.88),
        "linear": (72.12, 80.50, 80.45, 80.33),
        "katz": (68.16, 77.72, 68.68, 73.17),
        "witten-bell": (72.12, 76.63, 77.84, 77.79),
    },
}


def beside(ours: pd.Series, theirs: Sequence[float] | None, index: int) -> str:
    """Our figure, and the paper's in brackets."""
    return with_spread(ours) + (f" ({theirs[index]:.1f})" if theirs else "")


def named(table: pd.DataFrame) -> pd.Series:
    """A row's order if it is a language model, and otherwise its method."""
    return table[ORDER].map("order {:.0f}".format).where(table[ORDER].notna(), table.method)


def plot(
    name: str, scores: pd.DataFrame, lines: pd.Series, x: pd.Series, title: str, y: str
) -> str:
    """Write a chart, and return it with its numbers."""
    groups = scores[y].groupby([lines, x], sort=False)
    series: dict[str, list[Point]] = {}
    for (line, at), own in groups:
        series.setdefault(line, []).append(Point(at, own.mean(), own.std()))
    label = "accuracy" if y == "accuracy" else "mean per-class accuracy"
    (DOCS / "images" / f"{name}.svg").write_text(curves(series, title, label).svg, "utf-8")
    cells = groups.agg(with_spread).unstack(sort=False).fillna("")
    header = [title, *(f"{at:g}" for at in cells.columns)]
    return f"![{label} against {title}](images/{name}.svg)\n\n" + markdown(
        header, cells.itertuples()
    )


def recalls(predictions: pd.DataFrame, *by: pd.Series) -> pd.Series:
    """Each class's accuracy in each repeat."""
    right = predictions.label == predictions.predicted
    return right.groupby([*by, predictions.label, predictions.repeat], sort=False).mean()


def zhang(results: Path) -> Iterator[tuple[str, str]]:
    metric, scores = (
        "mean_class_accuracy",
        pd.read_parquet(results / "zhang-figure-4/scores.parquet"),
    )
    share = scores["pouches.size"] / 800
    yield "zhang-4", plot("zhang-4", scores, scores.method, share, "pouches' share of 800", metric)

    def size(table: pd.DataFrame) -> pd.Series:
        return (table["vocabulary.size"] + table["pouches.size"].fillna(0)).rename("size")

    scores = pd.read_parquet(results / "zhang-figures-5-6/scores.parquet")
    yield "zhang-5", plot("zhang-5", scores, scores.method, size(scores), "dimensions", metric)
    rows = pd.read_parquet(results / "zhang-figures-5-6/predictions.parquet")
    own = recalls(rows, rows.method, size(rows))
    gains = (own["pouches"] / own["bow"] - 1).groupby(["label", "repeat"]).mean().groupby("label")
    ranked = gains.agg(with_spread)[gains.mean().sort_values(ascending=False).index]
    yield "zhang-6", markdown(["class", "relative gain, %"], ranked.items())

    scores = pd.read_parquet(results / "zhang-tuned/scores.parquet")
    own = scores.pivot(index=["classifier.C", "repeat"], columns="method", values=metric)
    cells = own.assign(gain=own.pouches - own.bow).groupby("classifier.C").agg(with_spread)
    yield "zhang-tuned", markdown(["C", *cells.columns], cells.itertuples())


def by_filter(scores: pd.DataFrame) -> str:
    """Tirilly et al.'s table 2."""
    rows = []
    for name, own in scores.groupby(named(scores), sort=False):
        cells = own.groupby(["noisy_words.enabled", "redundant_regions.enabled"]).accuracy
        rows.append([name, *(beside(c, FILTERS[name], n) for n, (_, c) in enumerate(cells))])
    return markdown(["", "no filter", "RK", "NW", "RK and NW"], rows)


def by_order(scores: pd.DataFrame, *sides: str) -> str:
    """Their table 3."""
    rows = [
        [int(order), *(beside(own[side], ORDERS[side], int(order) - 1) for side in sides)]
        for order, own in scores.groupby(ORDER)
    ]
    return markdown(["order", *map(SIDES.get, sides)], rows)


def by_smoother(scores: pd.DataFrame, side: str) -> str:
    """Their table 4 or 5."""
    rows = []
    for name, own in scores.groupby(SMOOTHING, sort=False):
        theirs = SMOOTHERS[side].get(name)
        rows.append([name, *(beside(c[side], theirs, int(n) - 1) for n, c in own.groupby(ORDER))])
    return markdown([SIDES[side], "order 1", 2, 3, 4], rows)


def learned_words(results: Path) -> Iterator[tuple[str, str]]:
    columns = []
    for data in LEARNED_ON:
        scores = pd.read_parquet(results / f"learned-words-{data}/scores.parquet")
        own = scores.assign(name=named(scores)).pivot(
            index="repeat", columns="name", values="mean_class_accuracy"
        )
        gains = {f"{one} − {other}": own[one] - own[other] for one, other in LEARNED_PAIRS}
        columns.append(own.assign(**gains).apply(with_spread).rename(data))
    yield "learned-words", markdown(["", *LEARNED_ON], pd.concat(columns, axis=1).itertuples())


def tirilly(results: Path) -> Iterator[tuple[str, str]]:
    def read(name: str, table: str = "scores") -> pd.DataFrame:
        return pd.read_parquet(results / f"tirilly-{name}" / f"{table}.parquet")

    rows = [
        [axis, *(beside(own[side], AXES[axis], n) for n, side in enumerate(SIDES))]
        for axis, own in read("table-1").groupby("encoding.axis", sort=False)
    ]
    yield "tirilly-1", markdown(["axis", *SIDES.values()], rows)

    yield "tirilly-2", by_filter(read("table-2"))
    yield "tirilly-3", by_order(read("table-3"), *SIDES)
    yield "tirilly-4", by_smoother(read("tables-4-5"), "train_accuracy")
    yield "tirilly-5", by_smoother(read("tables-4-5"), "accuracy")

    dense = read("dense")
    yield "dense-2", by_filter(dense.query("method in ('sentences', 'SVM-N', 'SVM')"))
    yield "dense-3", by_order(dense.query("method == 'orders'"), "accuracy")
    yield "dense-5", by_smoother(dense.query("method == 'smoothers'"), "accuracy")

    for name, study in ("tirilly-6", "figures-6-8"), ("tirilly-7", "figure-7"):
        scores = read(study)
        yield (
            name,
            plot(name, scores, named(scores), scores[TRAIN], "training images a class", "accuracy"),
        )

    rows = read("figures-6-8", "predictions").query(f"`{TRAIN}` == 200")
    cells = recalls(rows, named(rows)).groupby(level=[0, 1]).agg(with_spread).unstack()
    yield (
        "tirilly-8",
        markdown(["", *cells.columns], cells.loc[["order 2", "SVM-N", "SVM"]].itertuples()),
    )

    scores = read("svm-cost").sort_values("classifier.C")
    yield (
        "tirilly-cost",
        plot("tirilly-cost", scores, scores.method, scores["classifier.C"], "C", "accuracy"),
    )


def run_all(data: Path, results: Path) -> None:
    """Run every study that has images."""
    for study in sorted(set(STUDIES.glob("*.yaml")) - {STUDIES / "zhang-graz-01.yaml"}):
        folders = {study.stem: "caltech5" if "data/caltech5" in study.read_text() else "caltech101"}
        if study.stem == "learned-words":
            folders = {f"{study.stem}-{name}": f"splits/{name}.csv" for name in LEARNED_ON}
        for out, name in folders.items():
            cost = measure(
                "pictolex", "run", data / name, "--config", study, "--out", results / out
            )
            print(f"{out}: {cost.seconds:.0f} s", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=Path("results"))
    parser.add_argument("--run", type=Path, metavar="DATA", help="see docs/benchmarks.md")
    options = parser.parse_args()
    if options.run:
        run_all(options.run, options.results)
    for name, text in [
        *zhang(options.results),
        *tirilly(options.results),
        *learned_words(options.results),
    ]:
        fill(name, text)
