"""COCO: one JSON file of polygons and run-length masks for many images."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pffnet.data.formats.catalogue import Catalogue, Entry
from pffnet.data.formats.paths import is_image, stem_of
from pffnet.data.formats.shapes import Canvas, checked_points, mentions, read_json, reading
from pffnet.data.labels import RawLabel, size_mismatch
from pffnet.data.samples import Listing
from pffnet.errors import PffnetError
from pffnet.images.decode import OpenImage
from pffnet.images.picture import Window


@dataclass(frozen=True)
class CocoObjects:
    path: Path
    entry: dict[str, Any]  # the image's
    objects: list[tuple[str, Any]]  # each one's class name and `segmentation`

    def read(self, image: OpenImage, window: Window | None) -> RawLabel:
        where = f"The entry for {self.entry['file_name']} in {self.path}"
        with reading(where, "COCO"):
            canvas = Canvas(image, where, self.entry.get("height"), self.entry.get("width"))
            masks = []
            for name, outline in self.objects:
                if isinstance(outline, list) and not (outline := _rasterised(outline, canvas.shape)):
                    continue
                if tuple(outline["size"]) != canvas.shape:
                    raise size_mismatch(where, tuple(outline["size"]), image)
                masks.append((name, _checked_runs(outline["counts"], canvas.shape)))
            for name, runs in sorted(masks, key=lambda mask: -mask[1][1::2].sum()):  # small objects on top
                left, inside = _columns(runs, canvas.shape[0])
                canvas.stencil(inside, name, left)
        return canvas.label(window)


def _rasterised(outline: list[Any], shape: tuple[int, int]) -> Any:
    """One object's polygons as a run-length mask, or None if they have no area."""
    from pycocotools import mask as rle

    rings = map(checked_points, outline if isinstance(outline[0], list) else [outline])
    polygons = [points.ravel().tolist() for points in rings if len(points) > 2]
    return rle.merge(rle.frPyObjects(polygons, *shape)) if polygons else None


def _checked_runs(counts: list[int] | str | bytes, shape: tuple[int, int]) -> np.ndarray:
    """The lengths of the runs outside and inside an object in turn, column by column."""
    runs = np.array(counts, np.int64) if isinstance(counts, list) else _unpacked(counts)
    if not 0 <= runs.min() <= runs.max() <= runs.sum() == shape[0] * shape[1]:
        raise ValueError("a mask's runs do not add up to its size")
    return runs


def _unpacked(text: str | bytes) -> np.ndarray:
    """pycocotools unpacks only to a whole image for each object, which takes minutes for thousands of them.

    A letter holds 5 bits of a signed number, the lowest first, and a bit that says whether more follow.
    """
    letters = np.frombuffer(text.encode() if isinstance(text, str) else text, np.uint8).astype(np.int64) - ord("0")
    last = letters < 32
    digits = letters % 32 - 32 * (last & (letters >= 16))
    starts = np.flatnonzero(np.append(True, last[:-1]))
    places = np.arange(len(letters)) - starts[last.cumsum() - last]
    runs = np.add.reduceat(digits << 5 * places, starts)
    for first in (1, 2):  # from the fourth on, each is the difference from the last run of its kind
        runs[first::2] = runs[first::2].cumsum()
    return runs


def _columns(runs: np.ndarray, height: int) -> tuple[int, np.ndarray]:
    """The first column that an object touches, and its mask `[height,w]` from there to the last."""
    trimmed = runs.copy()
    left, trimmed[0] = divmod(int(runs[0]), height)
    if len(runs) % 2:
        trimmed[-1] %= height
    return left, np.repeat(np.arange(len(runs)) % 2 == 1, trimmed).reshape(-1, height).T


def read(root: Path, files: Sequence[str]) -> Listing:
    catalogue = Catalogue("COCO", root, files)
    stems = {stem_of(file) for file in files if is_image(file)}
    contents = {}
    for file in files:
        if not file.lower().endswith(".json") or stem_of(file) in stems:
            continue
        try:
            content = mentions(root / file, b'"(images|annotations|categories|licenses)"') and read_json(root / file)
        except PffnetError as error:
            catalogue.listing.errors.append(str(error))
            continue
        if isinstance(content, dict) and all(isinstance(content.get(key), list) for key in ("images", "annotations")):
            if any(isinstance(entry, dict) and entry.get("segmentation") for entry in content["annotations"]):
                contents[file] = content
            elif any(isinstance(entry, dict) and "bbox" in entry for entry in content["annotations"]):
                catalogue.listing.problems.append(f"{file} holds only boxes. Export the labels for segmentation.")
    # Of files that label the same images, such as instances and keypoints, the one with most classes counts.
    for file in sorted(contents, key=lambda file: -len(contents[file].get("categories") or ())):
        with reading(root / file, "COCO"):
            _add(catalogue, file, contents[file])
    return catalogue.finish()


def _add(catalogue: Catalogue, file: str, content: dict[str, Any]) -> None:
    categories = sorted(content["categories"], key=lambda entry: _id(entry["id"]).zfill(20))
    names = {_id(entry["id"]): entry["name"] for entry in categories}
    images = {_id(entry["id"]): entry for entry in content["images"]}
    if len(images) < len(content["images"]) and any(images[_id(e["id"])] != e for e in content["images"]):
        raise ValueError("two images have the same id")
    objects, used, boxes = defaultdict(list), set(), 0
    for entry in content["annotations"]:
        category, image = _id(entry["category_id"]), _id(entry["image_id"])
        if category not in names:
            raise ValueError(f"an annotation has category_id {category}, which is not among its categories")
        if entry.get("segmentation"):
            objects[image].append((names[category], entry["segmentation"]))
            used.add(names[category])
        else:
            boxes += 1
    if strays := objects.keys() - images.keys():
        catalogue.listing.problems.append(f"{file} has annotations for {len(strays)} image(s) that it does not list.")
    # Roboflow lists the project itself as a category, above the real ones.
    headings = {
        entry.get("supercategory") for entry in categories if entry.get("supercategory") != entry["name"]
    } - used
    path = catalogue.root / file
    entries = [Entry(str(entry["file_name"]), CocoObjects(path, entry, objects[key])) for key, entry in images.items()]
    catalogue.add(file, entries, [name for name in names.values() if name not in headings], boxes)


def _id(given: object) -> str:
    """Tools write one id as 1, 1.0 and "1"."""
    return str(given).removesuffix(".0")
