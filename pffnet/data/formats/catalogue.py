"""What the formats share in which one file labels many images: finding the images that it names."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from pffnet.data.formats.paths import canonical, folder_of, is_image, name_of, stem_of
from pffnet.data.formats.split_names import SplitNames, as_folder
from pffnet.data.labels import LabelSource
from pffnet.data.marks import Mark, named_mark
from pffnet.data.samples import ClassList, Listing, Sample
from pffnet.errors import PffnetError, some


class Entry(NamedTuple):
    path: str  # the image's, as the file records it
    label: LabelSource
    subset: str = ""


class Catalogue:
    def __init__(self, layout: str, root: Path, files: Sequence[str]) -> None:
        self.root, self.listing = root, Listing(layout)
        self._images = list(filter(is_image, files))
        self._found: dict[str, Sample] = {}
        self._marks: list[Mark] = []
        self._names = SplitNames([*files, *(as_folder(f) for f in files if f.lower().endswith((".json", ".xml")))])
        self._splits = set(filter(None, map(self._names.of, self._images)))
        self._by_ending = defaultdict(list)
        for file in self._images:
            parts = _key(file).split("/")
            for start in range(len(parts)):
                self._by_ending["/".join(parts[start:])].append(file)

    def add(self, file: str, entries: Sequence[Entry], names: Iterable[str], others: int) -> None:
        """Take one file's images and its classes. `others` of its shapes are no areas."""
        absent, repeated, before = [], [], len(self._found)
        subsets = SplitNames(f"{entry.subset}/" for entry in entries)
        # Whole paths come first, so that an absent `a/1.jpg` cannot take `b/1.jpg` from that image's own entry.
        for recorded, label, subset in sorted(entries, key=lambda entry: _key(entry.path) not in self._by_ending):
            split = subsets.of(f"{subset}/") or self._names.of(as_folder(file))
            image = self.locate(recorded, file, split)
            if image is None:
                absent.append(recorded)
            elif image in self._found:
                repeated.append(image)
            else:
                self._found[image] = Sample(image, self.root / image, label, split)
        if len(self._found) > before:
            self._marks += map(named_mark, names)
        problems = self.listing.problems
        if absent:
            problems.append(f"{len(absent)} image(s) named in {file} are absent: {some(absent)}.")
        if repeated:
            problems.append(
                f"{len(repeated)} image(s) in {file} have an earlier entry, here or in another file, which is used: "
                f"{some(repeated)}. data.annotations chooses the files."
            )
        if others:
            problems.append(f"{others} shape(s) in {file} are no polygon or mask, and count as background.")

    def finish(self) -> Listing:
        self.listing.samples = [self._found[file] for file in sorted(self._found)]
        self.listing.unlabelled = [file for file in self._images if file not in self._found]
        self.listing.declared = [ClassList("", list(dict.fromkeys(self._marks)), own=True)]
        return self.listing

    def locate(self, recorded: str, file: str, split: str | None) -> str | None:
        """The image that `file` calls `recorded`. Where names repeat, the closest fit of path and split."""

        def fit(image: str) -> tuple[bool, int, bool]:
            own_subset = stem_of(file).endswith(f"_{name_of(folder_of(image))}")  # `instances_night` and `night/`
            return self._names.of(image) == split, len(posixpath.commonpath([image, file])), own_subset

        parts = _key(recorded).split("/")
        for start in range(len(parts)):
            named = self._by_ending.get("/".join(parts[start:]), [])
            if split in self._splits:
                named = [image for image in named if self._names.of(image) in (None, split)]
            if start and len(named) > 1:
                named = [image for image in named if image not in self._found]
            named = sorted(named, key=fit, reverse=True)
            if len(named) > 1 and fit(named[0]) == fit(named[1]):
                raise PffnetError(
                    f"{name_of(recorded)} in {file} could be {named[0]} or {named[1]}. Add one of them to data.exclude."
                )
            if named:
                return named[0]
        return None


def _key(path: str) -> str:
    return canonical(path).casefold()
