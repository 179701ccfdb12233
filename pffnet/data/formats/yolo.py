"""YOLO: one text file for each image, with a class number and a normalised polygon on each line."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pffnet.data.formats import class_lists
from pffnet.data.formats.paths import folder_of, is_image, stem_of, take_apart
from pffnet.data.formats.shapes import Canvas, checked_points, polygon_area, reading
from pffnet.data.labels import RawLabel
from pffnet.data.marks import named_mark
from pffnet.data.samples import ClassList, Listing, Sample
from pffnet.errors import PffnetError
from pffnet.files import read_text
from pffnet.images.decode import OpenImage
from pffnet.images.picture import Window

MAX_BYTES = 50_000_000


@dataclass(frozen=True)
class YoloFile:
    path: Path
    names: dict[int | None, str | None]

    def read(self, image: OpenImage, window: Window | None) -> RawLabel:
        polygons = []
        for number, line in enumerate(read_text(self.path, MAX_BYTES).splitlines(), 1):
            if not (fields := line.partition("#")[0].split()):
                continue
            where = f"{self.path}, line {number},"
            if len(fields) == 5:
                raise PffnetError(f"{where} is a box, not a polygon. Export the labels for segmentation.")
            with reading(where, "YOLO"):
                if len(fields) < 7 or len(fields) % 2 == 0 or not float(fields[0]).is_integer():
                    raise ValueError("it should be a class number, then x and y of three or more points")
                index, points = int(float(fields[0])), checked_points(fields[1:])
                if abs(points - 0.5).max() > 1:
                    raise ValueError("its coordinates should be shares of the width and height, from 0 to 1")
            if self.names and index not in self.names:
                raise PffnetError(f"{where} has class {index}, but only {len(self.names)} classes are named.")
            polygons.append((self.names.get(index, index), points * image.shape[::-1]))
        canvas = Canvas(image, self.path)
        for name, points in sorted(polygons, key=lambda polygon: -polygon_area(polygon[1])):  # small objects on top
            canvas.polygon(points, name)
        return canvas.label(window)


def read(root: Path, files: Sequence[str]) -> Listing:
    listing = Listing("YOLO")
    texts = {(take_apart(file).folders, stem_of(file)): file for file in files if file.lower().endswith(".txt")}
    if not texts:
        return listing
    pairs = {}
    for image in sorted(filter(is_image, files), key=lambda image: take_apart(image).mask_words):
        if text := texts.pop((take_apart(image).folders, stem_of(image)), None):
            pairs[image] = text
        else:
            listing.unlabelled.append(image)
    if not pairs:
        return listing
    # Exports that were put together each keep their own numbering.
    lists = [one for one in class_lists.read(root, files, pairs) if one.marks and None not in one.names]
    by_folder, names = class_lists.per_folder(lists), {one.file: one.names for one in lists}
    used = {}
    for image, text in sorted(pairs.items()):
        own = class_lists.nearest(by_folder, text) or next(iter(lists), None)
        label = YoloFile(root / text, names[own.file] if own else {})
        listing.samples.append(Sample(image, root / image, label))
        used[own and own.file] = label.names
    marks = [named_mark(name) for one in used.values() for _, name in sorted(one.items())]
    listing.declared = [ClassList("", list(dict.fromkeys(marks)), own=True)]
    folders = {folder_of(text) for text in pairs.values()}
    lone = [text for text in texts.values() if folder_of(text) in folders and text not in names]
    listing.report_orphans("label file", lone)
    return listing
