"""A study's files with their labels and hashes: all that planning knows of the images."""

import heapq
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pictolex.compute.threads import batches
from pictolex.core.errors import InputError
from pictolex.core.provenance import digest
from pictolex.core.task import Task
from pictolex.data.entry import Entry, Found, canonical, printable
from pictolex.data.find import find_images, walk_images
from pictolex.data.good_folder import find_good_images
from pictolex.data.hashes import hash_files
from pictolex.data.levels import PixelRange
from pictolex.data.masks import mask_files
from pictolex.data.shared_range import Member, shared_range
from pictolex.models.stored import Output
from pictolex.tasks.anomaly import GOOD
from pictolex.tasks.choice import choose_task
from pictolex.workflow.sharding import shards_of
from pictolex.workflow.sources import Listing, Shard
from pictolex.workflow.study import Study

NAMED_SETS = ("demo", "demo-keywords", "demo-faults", "caltech101")
MOST_CLASSES = 5000
_EXAMPLES = 100


@dataclass(frozen=True)
class Inventory:
    """`hashes[i]` belongs to `entries[i]`. With `remember`, what is measured is kept in `cache`."""

    name: str
    """The folder, table or named set."""
    task: Task
    entries: list[Entry]
    hashes: list[str]
    cache: Path
    remember: bool
    remarks: Sequence[str] = ()
    """Lines for the screen on how the images were found."""

    @cached_property
    def images(self) -> list[str]:
        """Each hash once, in order."""
        return sorted(set(self.hashes))

    @cached_property
    def shards(self) -> dict[str, Shard]:
        """`images`, cut up."""
        return shards_of(self.images, self.listing)

    @cached_property
    def examples(self) -> tuple[str, ...]:
        """The files with the lowest hashes, which are a fair sample."""
        rows = zip(self.hashes, (entry.file for entry in self.entries), strict=True)
        return tuple(file for _, file in heapq.nsmallest(_EXAMPLES, rows))

    @cached_property
    def labels(self) -> list[str]:
        """Each entry's label."""
        return [entry.label for entry in self.entries]

    @cached_property
    def sides(self) -> list[str]:
        """Each entry's side of a ready-made split, or ""."""
        return [entry.split for entry in self.entries]

    @cached_property
    def identity(self) -> str:
        """A digest of the contents, names and labels, wherever the folder lies."""
        names = ((e.path, e.label, e.split, e.group) for e in self.entries)
        return _long_digest(zip(self.hashes, names, strict=True))

    @cached_property
    def masks(self) -> str:
        """A digest of the masks that maps are scored against, or "" if there are none."""
        rows = zip(self.hashes, self.entries, strict=True) if self.task.is_one_class else ()
        masks = [(image, file) for image, entry in rows for file in mask_files(entry)]
        if not masks:
            return ""
        images, files = zip(*masks, strict=True)
        return digest([images, hash_files(files, self.cache / "masks.npy", self.remember)])

    @cached_property
    def listing(self) -> Listing:
        """Where jobs find the entries and hashes."""
        files = _long_digest((entry.file, entry.mask) for entry in self.entries)
        return Listing(f"cache/specs/files-{digest([self.identity, files])}.sqlite")

    def write_listing(self, examined: Mapping[str, Output]) -> None:
        """Leave them there, with the output of `examine` for each shard."""
        names = {low: output.name for low, output in examined.items()}
        self.listing.write(self.cache.parent, zip(self.entries, self.hashes, strict=True), names)

    @cached_property
    def counts(self) -> dict[str, int]:
        """The number of files in each class."""
        counts = Counter[str]()
        for label, count in Counter(self.labels).items():
            counts.update(dict.fromkeys(self.task.classes([label]), count))
        return dict(sorted(counts.items()))

    @cached_property
    def pixel_range(self) -> PixelRange | None:
        """The one range of the deep images, if there are any. A sample of them is decoded."""
        members = (
            Member(image, entry.file, entry.label, entry.split != "test")
            for image, entry in zip(self.hashes, self.entries, strict=True)
        )
        return shared_range(members, self.cache / "ranges.json", self.remember)


def take_inventory(study: Study, source: Path, out: Path, remember: bool) -> Inventory:
    """Find the images and hash them. With `remember`, the hashes are kept for the next run."""
    found = _good_folder(study, source, out) or find_images(
        source / "labels.csv" if study.images == "demo-keywords" else source,
        classes=study.classes,
        include=study.include,
        exclude=study.exclude,
        label_from=study.label_from,
        columns=study.columns.model_dump(exclude_none=True),
        image_folder=study.image_folder,
        skip=[out],
        task=study.task,
    )
    task, entries = choose_task(study.task, found, study.normal, study.false_alarms), found.entries
    labels = [entry.label for entry in entries]
    remarks = [*found.remarks, f"The task is {task.kind}: {task.meaning}."]
    task.check(labels, [entry.split for entry in entries])
    if (classes := len(task.classes(labels))) > MOST_CLASSES:
        raise InputError(
            f"The images have {classes:,} different labels, and the limit is {MOST_CLASSES:,}. "
            "Check that the labels are classes and not names, or choose some with `classes`."
        )
    files, cache = [entry.file for entry in entries], out / "cache"
    name = study.images if study.images in NAMED_SETS else str(source.resolve())
    hashes = hash_files(files, cache / "hashes.npy", remember)
    return Inventory(name, task, entries, hashes, cache, remember, remarks)


def _good_folder(study: Study, source: Path, out: Path) -> Found | None:
    """The images of a folder with no labels at all, unless the study expects some."""
    expects_labels = study.classes or study.label_from or study.columns.model_fields_set
    if expects_labels or study.image_folder or study.task not in (None, "anomaly"):
        return None
    label = canonical(study.normal or GOOD)
    return find_good_images(source, label, study.include, study.exclude, [out])


def unlabelled_images(folder: str, base: Path, labelled: Inventory) -> Inventory:
    """The images of a study's `predict`, under the names that `pictolex predict` would show."""
    shown, cache = Path(folder).expanduser(), labelled.cache
    source = base / shown
    if not source.exists():
        raise InputError(
            f"There is nothing at {source}. Check `predict`, which is relative to the working "
            "folder."
        )
    entries = [
        Entry(printable(str(shown / file.relative_to(source))), str(file), "")
        for file in walk_images([source], skip=[cache.parent])
    ]
    if not entries:
        raise InputError(f"Found no images in {source}. Check `predict`.")
    files = [entry.file for entry in entries]
    hashes = hash_files(files, cache / "hashes-predict.npy", labelled.remember)
    return Inventory(str(source), labelled.task, entries, hashes, cache, labelled.remember)


def _long_digest(rows: Iterable[object]) -> str:
    """The JSON of all the rows at once would take as much memory as they do."""
    return digest(list(map(digest, batches(rows, 10_000))))
