"""Everything that must be known about a data set before the first step. `check` prints it; `train` uses it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pffnet.config.segmentation import Data
from pffnet.data.classes import decide_coding
from pffnet.data.coding import UNKNOWN, Coding
from pffnet.data.discovery import discover
from pffnet.data.input_scaling import fit_scaling
from pffnet.data.labels import NoObjects
from pffnet.data.lookalikes import are_copies, similar_pairs
from pffnet.data.reading import read_labelled
from pffnet.data.samples import SPLITS, Listing, Sample
from pffnet.data.scan import Facts, scan
from pffnet.data.splitting import group_of, hold_out
from pffnet.errors import PffnetError, some
from pffnet.images.drawing import VOID
from pffnet.images.scaling import Scaling
from pffnet.parallel import threaded


@dataclass(frozen=True)
class Survey:
    listing: Listing
    facts: list[Facts]
    splits: np.ndarray  # [samples], names
    counts: np.ndarray  # [samples,classes], pixels
    coding: Coding
    scaling: Scaling

    def indices(self, split: str) -> list[int]:
        return np.flatnonzero(self.splits == split).tolist()

    def samples(self, split: str) -> list[Sample]:
        return [self.facts[index].sample for index in self.indices(split)]

    def summary(self) -> dict[str, Any]:
        """What `pffnet check --json` prints."""
        heights, widths = np.array([fact.shape for fact in self.facts] or [(0, 0)]).T
        pixels = self.counts.sum(0).tolist()
        return {
            "ok": not self.listing.errors,
            "layout": self.listing.layout,
            "pairs": len({sample.file for sample in self.listing.samples}),
            "splits": {s: len({sample.file for sample in self.samples(s)}) for s in SPLITS if self.indices(s)},
            "sizes": {
                "width": [int(widths.min()), int(widths.max())],
                "height": [int(heights.min()), int(heights.max())],
            },
            "classes": [
                {"name": name, "pixels": pixels[i], "color": self.coding.colours[i], "values": self.coding.tokens_of(i)}
                for i, name in enumerate(self.coding.names)
            ],
            "ignored_pixels": int((heights * widths).sum() - sum(pixels)),
            "ignored_values": self.coding.tokens_of(VOID),
            "problems": self.listing.errors + self.listing.problems,
            "notices": self.listing.notices,
        }

    def require_trainable(self) -> None:
        if errors := self.listing.errors:
            more = [f"... and {len(errors) - 10} more. `pffnet check` lists them all."] * (len(errors) > 10)
            raise PffnetError("\n".join(errors[:10] + more))


def survey(data: Data) -> Survey:
    """Read every sample. Faults are collected in the listing, not raised, so that one pass finds them all."""
    listing, coding = Listing("unknown"), Coding("value", [], [], {})
    facts: list[Facts] = []
    try:
        listing = discover(data)
        facts, unreadable = scan(listing.samples, data.bands)
        listing.errors += unreadable
        if facts:
            coding = decide_coding(facts, listing, data)
    except PffnetError as error:
        listing.errors.append(str(error))
    counts = _count_classes(facts, coding, listing, data)
    splits = _assign_splits(facts, counts, listing, data)
    training = [fact for fact, split in zip(facts, splits, strict=True) if split == "train"]
    scaling = fit_scaling(facts, training, counts[splits == "train"], coding, listing, data) if training else Scaling()
    _report_doubts(facts, splits, listing, data)
    if not listing.errors:
        trained = counts[splits == "train"].any(0)
        if trained.sum() < 2:
            held = some([name for name, has in zip(coding.names, trained, strict=True) if has]) or "void"
            listing.errors.append(
                f"The training labels in {data.root} hold only {held}. There must be at least two classes."
            )
        elif untrained := [name for name, has in zip(coding.names, counts.any(0) & ~trained, strict=True) if has]:
            listing.problems.append(f"No training image shows {some(untrained)}, so the model cannot learn it.")
    return Survey(listing, facts, splits, counts, coding, scaling)


def _count_classes(facts: Sequence[Facts], coding: Coding, listing: Listing, data: Data) -> np.ndarray:
    counts = np.zeros((len(facts), len(coding.names)), np.int64)
    if not coding.names:
        return counts
    if coding.objects == "border":  # borders are made from the masks, so those are read again
        masks = threaded(lambda fact: read_labelled(fact.sample, coding, data.bands)[1], facts)
        return np.stack([np.bincount(mask.ravel(), minlength=3)[:3] for mask in masks])
    marks = list(dict.fromkeys(mark for fact in facts for mark in fact.marks))
    class_of = dict(zip(marks, coding.classes_of(marks).tolist(), strict=True))
    refused = defaultdict(list)
    for row, fact in zip(counts, facts, strict=True):
        for mark, pixels in zip(fact.marks, fact.pixels.tolist(), strict=True):
            if class_of[mark] == UNKNOWN:
                refused[mark].append(fact.sample.label.path)
            elif class_of[mark] != VOID:
                row[class_of[mark]] += pixels
        for mark in coding.misfits(fact.marks, fact.pixels, fact.solid_pixels):
            refused[mark].append(fact.sample.label.path)
    for mark, paths in list(refused.items())[:20]:
        others = f" (like {len(set(paths)) - 1} more)" if len(set(paths)) > 1 else ""
        listing.errors.append(coding.refusal(f"{paths[0]}{others}", [mark]))
    return counts


def _assign_splits(facts: Sequence[Facts], counts: np.ndarray, listing: Listing, data: Data) -> np.ndarray:
    splits = np.array([fact.sample.split or "train" for fact in facts], dtype="U5")
    if "train" not in splits:
        splits[:] = "train"  # a lone `val` or `test` folder is simply the data
    if "val" in splits or not facts:
        return splits
    pool = np.flatnonzero(splits == "train")
    try:
        held = pool[hold_out([facts[index] for index in pool.tolist()], counts[pool], data)]
    except PffnetError as error:
        listing.errors += [str(error)] * (not listing.errors)
        return splits
    if len(held):
        splits[held] = "val"
        listing.notices.append(
            f"There is no validation split, so {len(held)} of {len(pool)} samples are held out for it."
        )
    elif not listing.errors:
        listing.problems.append(
            "No image can be held out: each has a class that no other has, or is a copy of the others. "
            "Validation uses the training images, and its scores will flatter the model."
        )
    return splits


def _report_doubts(facts: Sequence[Facts], splits: np.ndarray, listing: Listing, data: Data) -> None:
    if data.group:
        sides = defaultdict(set)
        for fact, split in zip(facts, splits, strict=True):
            sides[group_of(fact.sample.file, data.group)].add(split)
        if divided := [group for group, names in sides.items() if group is not None and len(names) > 1]:
            listing.problems.append(
                f"{len(divided)} group(s) of data.group are in two of the data's own splits: {some(divided)}."
            )
    if len(set(splits)) > 1:
        twice = [
            f"{facts[i].sample.file} ({splits[i]}) = {facts[j].sample.file} ({splits[j]})"
            for correlation, i, j in similar_pairs(facts)
            if splits[i] != splits[j]
            and facts[i].sample.file != facts[j].sample.file
            and are_copies(correlation, facts[i], facts[j])
        ]
        if twice:
            listing.problems.append(
                f"{len(twice)} image(s) appear in two splits, which flatters the scores: {some(twice)}."
            )
    if turned := [f.sample.file for f in facts if f.turned_in_place and not isinstance(f.sample.label, NoObjects)]:
        listing.notices.append(
            f"{len(turned)} image(s) are turned by their EXIF tag without a change of size: {some(turned)}. "
            "Their labels are taken to be drawn on the upright image; `pffnet check` shows them on its sheet."
        )
    if graded := [fact.sample.file for fact in facts if fact.graded_alpha]:
        listing.notices.append(
            f"The last band of {some(graded, 2)} is tagged as alpha and is dropped, though it looks like data. "
            "To use it, set `data.bands: [1, 2, 3, 4]`."
        )
