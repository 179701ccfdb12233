"""Text files that list each split's images, as Pascal VOC's `ImageSets` and CVAT's exports do."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pffnet.data.formats.paths import (
    canonical,
    is_image,
    name_of,
    split_named,
    split_of,
    stem_of,
    without_splits,
    words,
)
from pffnet.data.formats.split_names import NEUTRAL_WORDS, SplitNames, as_folder
from pffnet.data.samples import SPLITS, Listing
from pffnet.errors import some
from pffnet.files import read_text

MAX_BYTES = 100_000_000


def apply(root: Path, files: Sequence[str], listing: Listing) -> None:
    """Give the samples the splits that lists name, and report what they name in vain."""
    texts = [file for file in files if file.lower().endswith((".txt", ".lst"))]
    lists = [file for file in texts if "imagesets/segmentation/" in file.casefold()]
    closed = bool(lists)  # in VOC, what no list names belongs to other tasks
    if not lists and len({sample.split for sample in listing.samples}) == 1:
        labels = {sample.label.path for sample in listing.samples}
        lists = [file for file in texts if _is_named_for_a_split(file) and root / file not in labels]
    if not lists:
        return
    index = _index([sample.file for sample in listing.samples] + listing.unlabelled)

    splits: dict[str, str | None] = {}
    absent: dict[str, None] = {}
    twice = []
    places = {path: as_folder(name_of(path)) for path in lists}
    names = SplitNames(places.values())
    for path in sorted(lists, key=lambda path: (None, *SPLITS).index(names.of(places[path]))):
        split = names.of(places[path])
        for line in map(str.strip, canonical(read_text(root / path, MAX_BYTES)).splitlines()):
            if not line.strip(",;") or (line.startswith("#") and line.casefold() not in index):
                continue
            found = _find(line, index) or _find(re.split(r"[\s,;]", line)[0], index)
            if not found:
                absent[line] = None
            for file in _closest(found, path, split):
                if splits.get(file) not in (None, split):
                    twice.append(file)
                splits[file] = split
    if absent:
        listing.problems.append(f"{len(absent)} file(s) named in {some(lists)} are absent: {some(list(absent), 20)}.")
    if twice:
        listing.problems.append(
            f"{len(twice)} image(s) are listed in two splits, and kept out of training: {some(twice)}."
        )
    unlisted = [sample.file for sample in listing.samples if sample.file not in splits]
    if closed:
        if unlisted:
            listing.problems.append(
                f"{len(unlisted)} pair(s) are in no list of ImageSets and are left out: {some(unlisted)}."
            )
        listing.layout = "Pascal VOC"
        listing.samples = [sample for sample in listing.samples if sample.file in splits]
        listing.unlabelled = [file for file in listing.unlabelled if file in splits]
    elif unlisted and "train" in splits.values():
        listing.notices.append(f"{len(unlisted)} pair(s) are in no list, and count as training data: {some(unlisted)}.")
    listing.samples = [replace(sample, split=splits.get(sample.file) or sample.split) for sample in listing.samples]


def _closest(images: list[str], path: str, split: str | None) -> list[str]:
    """Where names repeat in several exports or subsets, the list at `path` means those of its own."""
    fits = [(len(posixpath.commonpath([image, path])), split_of(image) == split) for image in images]
    best = max(fits, default=None)
    return [image for image, fit in zip(images, fits, strict=True) if fit == best]


def _is_named_for_a_split(file: str) -> bool:
    return bool(split_named(stem_of(file))) and NEUTRAL_WORDS.issuperset(without_splits(tuple(words(stem_of(file)))))


def _index(files: Sequence[str]) -> dict[str, list[str]]:
    """The images under each ending of their path, less its suffix, and under their folder's name with a slash."""
    index = defaultdict(list)
    for file in files:
        parts = canonical(file).casefold().rpartition(".")[0].split("/")
        for start in range(len(parts)):
            index["/".join(parts[start:])].append(file)
        index["".join(parts[-2:-1]) + "/"].append(file)
    return dict(index)


def _find(entry: str, index: dict[str, list[str]]) -> list[str]:
    """The images that an entry means: a name or a path, with or without its suffix, or a whole sequence's folder."""
    entry = entry.strip("\"'").casefold()
    parts = (entry.rpartition(".")[0] if is_image(entry) else entry).split("/")
    for start in range(len(parts)):
        if found := index.get("/".join(parts[start:])):
            return found if start == 0 or len(found) == 1 else []
    return index.get(f"{entry}/", []) if entry else []
