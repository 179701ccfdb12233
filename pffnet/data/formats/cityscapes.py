"""Cityscapes, with its standard 19 classes, and CVAT's exports in its layout, with their own."""

import re
from collections.abc import Sequence
from pathlib import Path

from pffnet.data.formats import class_lists
from pffnet.data.formats.mask_files import MaskFile
from pffnet.data.formats.paths import name_of, split_of
from pffnet.data.marks import Mark
from pffnet.data.samples import ClassList, Listing, Sample

# The label id, colour and name of each class that the benchmark scores. All other ids are void.
_CLASSES = (
    (7, "#804080", "road"),
    (8, "#F423E8", "sidewalk"),
    (11, "#464646", "building"),
    (12, "#66669C", "wall"),
    (13, "#BE9999", "fence"),
    (17, "#999999", "pole"),
    (19, "#FAAA1E", "traffic light"),
    (20, "#DCDC00", "traffic sign"),
    (21, "#6B8E23", "vegetation"),
    (22, "#98FB98", "terrain"),
    (23, "#4682B4", "sky"),
    (24, "#DC143C", "person"),
    (25, "#FF0000", "rider"),
    (26, "#00008E", "car"),
    (27, "#000046", "truck"),
    (28, "#003C64", "bus"),
    (31, "#005064", "train"),
    (32, "#0000E6", "motorcycle"),
    (33, "#770B20", "bicycle"),
)


def read(root: Path, files: Sequence[str]) -> Listing:
    images, masks = _ending_in(r"_leftImg8bit\.\w+", files), _ending_in(r"_gtFine_labelIds\.png", files)
    marks = [Mark(*entry) for entry in _CLASSES]
    void = sorted(set(range(34)) - {entry[0] for entry in _CLASSES})
    if not masks:  # a copy that keeps only the masks which its scripts have renumbered
        masks = _ending_in(r"_gtFine_labelTrainIds\.png", files)
        marks, void = [mark._replace(value=index) for index, mark in enumerate(marks)], [255]
    listing = Listing("Cityscapes", declared=[ClassList("Cityscapes", marks, own=True)], void=void)
    lists = class_lists.read(root, [file for file in files if masks and name_of(file) == "label_colors.txt"])
    withheld = ["test"]  # its label files are placeholders
    if lists and lists[0].marks and "sidewalk" not in [mark.name for mark in lists[0].marks[8:9]]:
        marks = [mark._replace(value=index) for index, mark in enumerate(lists[0].marks)]
        listing.declared, listing.void, withheld = [ClassList(lists[0].file, marks, own=True)], [], []
    for frame, file in images.items():
        if split_of(file) in withheld:
            continue
        if frame in masks:
            listing.samples.append(Sample(file, root / file, MaskFile(root / masks[frame]), split_of(file)))
        else:
            listing.unlabelled.append(file)
    listing.report_orphans(
        "mask", [f for frame, f in masks.items() if frame not in images and split_of(f) not in withheld]
    )
    if any(split_of(file) in withheld for file in images.values()):
        listing.notices.append("Cityscapes' test split has no public labels, so it is left out.")
    return listing


def _ending_in(ending: str, files: Sequence[str]) -> dict[tuple[str | None, str], str]:
    pattern = re.compile(f"(.+){ending}")
    return {(split_of(file), match[1]): file for file in files if (match := pattern.fullmatch(name_of(file)))}
