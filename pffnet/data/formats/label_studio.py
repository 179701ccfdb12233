"""Label Studio: one JSON file of tasks, with polygons, ellipses and brush strokes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from pffnet.data.formats.catalogue import Catalogue, Entry
from pffnet.data.formats.paths import is_image
from pffnet.data.formats.shapes import (
    MAX_JSON_BYTES,
    Canvas,
    checked_points,
    ellipse_points,
    mentions,
    read_json,
    reading,
)
from pffnet.data.labels import RawLabel
from pffnet.data.marks import IGNORE
from pffnet.data.samples import Listing
from pffnet.errors import some
from pffnet.images.decode import OpenImage
from pffnet.images.picture import Window

_AREAS = {"points", "rle", "radiusX"}  # what a polygon, a brush stroke and an ellipse have


@dataclass(frozen=True)
class StudioRegions:
    path: Path
    name: str  # the image's
    regions: list[dict[str, Any]]

    def read(self, image: OpenImage, window: Window | None) -> RawLabel:
        where, first = f"The task for {self.name} in {self.path}", next(iter(self.regions), {})
        with reading(where, "Label Studio JSON"):
            canvas = Canvas(image, where, first.get("original_height"), first.get("original_width"))
            for region in self.regions:
                name, percent = _name(region) or IGNORE.name, np.divide(canvas.shape[::-1], 100)
                if "rle" in region:
                    canvas.stencil(_brush(region["rle"], canvas.shape) > 127, name)
                elif "points" in region:
                    canvas.polygon(checked_points(region["points"]) * percent, name)
                else:
                    centre, radii = checked_points([region[key] for key in ("x", "y", "radiusX", "radiusY")]) * percent
                    canvas.polygon(ellipse_points(centre, radii, region.get("rotation", 0)), name)
        return canvas.label(window)


def read(root: Path, files: Sequence[str]) -> Listing:
    catalogue = Catalogue("Label Studio", root, files)
    for file in files:
        is_list = file.lower().endswith(".json") and mentions(root / file, rb"\A[^{]*\[")
        if is_list and mentions(root / file, b'"from_name"', MAX_JSON_BYTES):  # many tasks may have no annotation
            with reading(root / file, "Label Studio JSON"):
                _add(catalogue, file, read_json(root / file))
    return catalogue.finish()


def _add(catalogue: Catalogue, file: str, tasks: list[dict[str, Any]]) -> None:
    labels, others = [], 0
    for task in tasks:
        done = [entry for entry in task.get("annotations") or () if not entry.get("was_cancelled")]
        paths = [unquote(str(value)).rpartition("?d=")[2] for value in task["data"].values()] if done else []
        if name := next(filter(is_image, paths), None):
            if not catalogue.locate(name, file, None):
                name = re.sub(r"^.*/[0-9a-f]{8}-", "", name)  # an upload gets a random prefix
            shapes = _regions(done[-1].get("result") or [])
            labels.append(StudioRegions(catalogue.root / file, name, [s for s in shapes if _AREAS & s.keys()]))
            others += len(shapes) - len(labels[-1].regions)
    if any(label.regions for label in labels):
        catalogue.add(file, [Entry(label.name, label) for label in labels], [], others)
    if nameless := [label.name for label in labels if not all(map(_name, label.regions))]:
        catalogue.listing.problems.append(
            f"{len(nameless)} image(s) in {file} have a region with no label, which is void: {some(nameless)}."
        )


def _regions(results: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Results with one id are one region: its shape, its label and its attributes may each come on their own."""
    regions: dict[object, dict[str, Any]] = {}
    for index, result in enumerate(results):
        if "value" in result:
            regions.setdefault(result.get("id") or index, {}).update(result | result["value"])
    return [region for region in regions.values() if "original_width" in region]


def _name(region: dict[str, Any]) -> str | None:
    return next((names[0] for key, names in region.items() if key.endswith("labels") and names), None)


def _brush(packed: list[int], shape: tuple[int, int]) -> np.ndarray:
    """The opacity `[H,W]` of a stroke, which is an RGBA image packed into runs of bits."""
    bits, position = "".join(f"{byte:08b}" for byte in packed), 0

    def take(count: int) -> int:
        nonlocal position
        position += count
        return int(bits[position - count : position], 2)

    total, word = take(32), take(5) + 1
    sizes = [take(4) + 1 for _ in range(4)]
    if total != 4 * shape[0] * shape[1]:
        raise ValueError("a brush stroke does not fit its image's size")
    values, start = np.zeros(total, np.uint8), 0
    while start < total:
        repeated, length = take(1), take(sizes[take(2)]) + 1
        values[start : start + length] = take(word) if repeated else [take(word) for _ in range(length)]
        start += length
    return values[3::4].reshape(shape)
