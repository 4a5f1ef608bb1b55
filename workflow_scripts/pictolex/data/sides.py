"""What the folders of a data set stand for: the sides of a ready-made split, or classes."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from pictolex.core.errors import InputError, format_list
from pictolex.data.entry import Entry, Found, folder_of

Folders = tuple[str, ...]
"""The folders above an image, from the top."""

SIDES = ("train", "validation", "test", "unlabelled")
"""What a folder or a `split` cell may stand for. `settle_sides` leaves only train and test."""
_ROLES = (
    dict.fromkeys(("train", "training"), "train")
    | dict.fromkeys(("test", "testing", "tests", "holdout", "heldout"), "test")
    | dict.fromkeys(("val", "valid", "validation", "dev", "eval", "evaluation"), "validation")
    | dict.fromkeys(("pred", "predict", "prediction", "unlabeled", "unlabelled"), "unlabelled")
)
_FILLER = r"(?:data)?sets?|data|images?|imgs?|photos?|pictures?|pics|files|samples|split|folder|dir"
_WORD = re.compile(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])")
_ROLE_WORD = re.compile(rf"({'|'.join(_ROLES)})(?:{_FILLER})*")
_NOT_CLASSES = re.compile(r"(train|test)(ing)?|val|valid|validation|images|imgs|annotations", re.I)
_NO_LABEL = ("unknown", "none", "all")
_MOST_LISTED = 200


class _Part(NamedTuple):
    """A name such as seg_train_set: its role, train, and its other telling words, seg."""

    role: str
    rest: tuple[str, ...]


def role_of(name: str) -> str:
    """Which of `SIDES` a name such as Valid or test_set stands for, or ""."""
    part = _part(name)
    return part.role if part and {"no", "non", "not"}.isdisjoint(part.rest) else ""


def find_sides(places: Collection[Folders]) -> dict[str, str]:
    """Which of `SIDES` each top folder stands for, if they are a ready-made split."""
    sides = _parts({place[0] for place in places if place}, _subfolders(places))
    if not sides:
        return {}
    # A side of another make, such as test_images beside train and val.
    sides |= {p[0]: role for p in places if p and p[0] not in sides and (role := role_of(p[0]))}
    if others := sorted({place[0] for place in places if place} - sides.keys()):
        raise InputError(
            f"Beside {format_list(sorted(sides))}, the sides of a split, there are images in "
            f"{format_list(others)}. Move them into a side, or leave them out with `exclude: "
            f"{others}`. If all these folders are classes, list them under `classes`."
        )
    return sides


def unlabelled_sides(places: Collection[Folders], sides: Mapping[str, str]) -> set[str]:
    """The top folders, other than training's, whose images are in no class folder."""
    inside = _subfolders(places)
    trained = {name for top in inside if sides[top] == "train" for name in inside[top]}
    return {
        top
        for top, role in sides.items()
        if role != "train"
        and all(
            n not in trained and (_is_generic(n) or n in _NO_LABEL) for n in inside.get(top, ())
        )
    }


def lacking_labels(entries: Sequence[Entry]) -> Iterator[Entry]:
    """The entries that wrongly have no label. A whole test side may have none, as in a contest."""
    labelled = {entry.split for entry in entries if entry.label} | {"", "train"}
    return (entry for entry in entries if not entry.label and entry.split in labelled)


def settle_sides(entries: list[Entry]) -> Found:
    """Only labelled entries, each on the side train or test, or all on none."""
    remarks, roles = [], {entry.split for entry in entries if entry.label}
    settled = {"validation": "train" if "test" in roles else "test", "unlabelled": "test"}
    if unlabelled := [entry for entry in entries if not entry.label]:
        folders = sorted({folder_of(entry.path) for entry in unlabelled})
        remarks.append(
            f"{len(unlabelled):,} images in {format_list(folders)} have no labels, and are left "
            "out. To label them, use `pictolex train`, then `pictolex predict MODEL FOLDER`."
        )
        if roles == {"train"}:
            settled["train"] = ""
            remarks.append("No test image has a label, so the splits are drawn from the others.")
    if "validation" in roles:
        fate = "join the training side" if "test" in roles else "are the test side"
        remarks.append(f"The validation images {fate}.")
    kept = [
        entry._replace(split=settled[entry.split]) if entry.split in settled else entry
        for entry in entries
        if entry.label
    ]
    return Found(kept, remarks)


def wrapper_depth(places: Collection[Folders]) -> int:
    """How many folders only wrap the data set, as archive/data does archive/data/train/cat.

    Above class folders, a wrapper needs a name such as images. Any other may be a lone class.
    """
    depth, generic = 0, 0
    while len(tops := {p[depth] for p in places if p[depth:]}) == 1:
        if not any(p[depth + 1 :] for p in places):
            break
        depth += 1
        generic = depth if _is_generic(tops.pop().casefold()) else generic
    inner = {place[depth:] for place in places}
    return depth if _parts(tops, _subfolders(inner)) else generic


def is_container(name: str) -> bool:
    """Whether a folder is named as a side or as images, and so says nothing of what is in it."""
    return bool(role_of(name)) or _is_generic(name.casefold())


def unwrapped(places: Collection[Folders]) -> dict[Folders, Folders]:
    """Each place without the folders that only wrap a top folder's subfolders, as in a/a/cat."""
    inside = _subfolders(places)
    wrapped = {
        top
        for top, (name, *more) in inside.items()
        if not more and (name == top.casefold() or _is_generic(name))
    } - {place[0] for place in places if 0 < len(place) < 3}
    if not wrapped:
        return {place: place for place in places}
    shorter = {p: p[:1] + p[2:] if p and p[0] in wrapped else p for p in places}
    shortest = unwrapped(set(shorter.values()))
    return {place: shortest[own] for place, own in shorter.items()}


def class_depth(places: Collection[Folders], classes: Sequence[str]) -> int:
    """How far down the listed classes are: the first depth that has the most of them."""
    wanted = set(classes)
    found = Counter(
        depth for depth, _ in {p for own in places for p in enumerate(own) if p[1] in wanted}
    )
    return min(found, key=lambda depth: (-found[depth], depth), default=0)


def check_class_names(places: Collection[Folders]) -> None:
    """Stop if the top folders are named like the parts of a data set."""
    tops, inside = {place[0] for place in places if place}, _subfolders(places)
    odd = {top for top in tops if _NOT_CLASSES.fullmatch(top)} | _parts(tops, inside).keys()
    # With no class folders in it, and nothing like a test folder beside it, train is the vehicle.
    named = [top.lower() for top in tops if top in odd or _part(top)]
    is_vehicle = named == ["train"] and not odd & inside.keys()
    if odd and not is_vehicle:
        raise InputError(
            "These folders are named like parts of a data set, not like classes: "
            f"{format_list(sorted(odd))}. Point `images` at the folder that holds the class "
            "folders, or name the two sides of a ready-made split train and test. If they are "
            "classes, list all under `classes`."
        )


def check_structure(counts: Mapping[Folders, int]) -> None:
    """Stop if most images lie in subfolders that recur in several top folders.

    Nothing tells site1/cat and site2/cat from cat/day1 and dog/day1.
    """
    owners = Counter(name for names in _subfolders(counts).values() for name in names)
    shared = {name for name, tops in owners.items() if tops > 1 and not _is_generic(name)}
    within = sum(n for place, n in counts.items() if place[1:] and place[1].casefold() in shared)
    if len(shared) < 2 or 2 * within <= sum(counts.values()):
        return
    outer, inner = (sorted({p[depth] for p in counts if p[depth:]}) for depth in (0, 1))
    raise InputError(
        f"The folders {format_list(outer)} hold the same subfolders, so it is unclear which are "
        "the classes. Say so in a study file. If they are the top folders, write "
        f"{classes_setting(outer)}. If they are the subfolders, write {classes_setting(inner)}, "
        "which pools the top folders. To keep those apart, as sides or sites, list the images in a "
        "table with a `split` or `group` column."
    )


def classes_setting(classes: Sequence[str]) -> str:
    """The line of a study file that lists these classes."""
    listed = json.dumps(classes[:_MOST_LISTED], ensure_ascii=False)
    return f"`classes: {listed}`" + " with all the others" * (len(classes) > _MOST_LISTED)


def _subfolders(places: Collection[Folders]) -> dict[str, set[str]]:
    """The names inside each top folder that has subfolders, without their letter case."""
    inside = defaultdict(set)
    for top, name in {place[:2] for place in places if len(place) > 1}:
        inside[top].add(name.casefold())
    return dict(inside)


def _parts(tops: Collection[str], inside: Mapping[str, set[str]]) -> dict[str, str]:
    """The roles of the folders that pair up as parts of one data set.

    A word alone proves nothing: train_station and test_tube are classes. The two names must agree
    in their other words, or the two folders in their subfolders.
    """
    named = {top: part for top in tops if (part := _part(top))}
    paired = set()
    for (one, first), (other, second) in combinations(named.items(), 2):
        shared = inside.get(one, set()) & inside.get(other, set())
        alike = len(named) == len(tops) and any(not _is_generic(name) for name in shared)
        if first.role != second.role and (first.rest == second.rest or alike):
            paired |= {one, other}
    return {top: named[top].role for top in paired}


def _part(name: str) -> _Part | None:
    words = _telling_words(name)
    roles = {word: _ROLES[found[1]] for word in words if (found := _ROLE_WORD.fullmatch(word))}
    if len(set(roles.values())) != 1:
        return None
    return _Part(roles.popitem()[1], tuple(w for w in words if not _ROLE_WORD.fullmatch(w)))


def _telling_words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name) if not re.fullmatch(_FILLER, word, re.I)]


def _is_generic(name: str) -> bool:
    """Whether a subfolder's name, such as images or train, cannot be meant as a class's."""
    return bool(re.fullmatch(rf"{_FILLER}|masks|labels|annotations|{_ROLE_WORD.pattern}", name))
