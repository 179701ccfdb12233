"""CVAT for images: one XML file of polygons, ellipses and run-length masks."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from pffnet.data.formats.catalogue import Catalogue, Entry
from pffnet.data.formats.shapes import Canvas, checked_points, ellipse_points, mentions, reading
from pffnet.data.labels import RawLabel
from pffnet.data.samples import Listing
from pffnet.images.decode import OpenImage
from pffnet.images.picture import Window

_AREAS = ("polygon", "ellipse", "mask")


@dataclass(frozen=True)
class CvatShapes:
    path: Path
    entry: dict[str, str]  # the image's attributes
    shapes: list[dict[str, str]]

    def read(self, image: OpenImage, window: Window | None) -> RawLabel:
        where = f"The entry for {self.entry['name']} in {self.path}"
        with reading(where, "CVAT XML"):
            canvas = Canvas(image, where, self.entry.get("height"), self.entry.get("width"))
            for shape in sorted(self.shapes, key=lambda shape: int(shape.get("z_order", 0))):
                if "rle" not in shape:
                    canvas.polygon(_outline(shape), shape["label"])
                    continue
                left, top, width, height = (int(shape[key]) for key in ("left", "top", "width", "height"))
                runs = [int(run) for run in shape["rle"].split(",")]
                if sum(runs) != height * width or height > canvas.shape[0] + 1 or width > canvas.shape[1] + 1:
                    raise ValueError("a mask's runs do not fit its size")
                inside = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(height, width)
                canvas.stencil(inside, shape["label"], left, top)
        return canvas.label(window)


def _outline(shape: dict[str, str]) -> np.ndarray:
    if "cx" in shape:
        return ellipse_points((shape["cx"], shape["cy"]), (shape["rx"], shape["ry"]), shape.get("rotation", 0))
    return checked_points(shape["points"].replace(";", ",").split(","))


def _entry(label: CvatShapes, of_task: str) -> Entry:
    """A project's export gives each image a subset, which is also its folder. A task or a job has one for all."""
    subset = label.entry.get("subset", "")
    return Entry(f"{subset}/{label.entry['name']}".lstrip("/"), label, subset or of_task)


def read(root: Path, files: Sequence[str]) -> Listing:
    catalogue = Catalogue("CVAT XML", root, files)
    for file in files:
        if file.lower().endswith(".xml") and mentions(root / file, rb"<annotations>\s*<version>"):
            with reading(root / file, "CVAT XML"):
                tree = ElementTree.parse(root / file)
                images = tree.findall("image")
                labels = [
                    CvatShapes(root / file, image.attrib, [shape.attrib for shape in image if shape.tag in _AREAS])
                    for image in images
                ]
                if areas := sum(len(label.shapes) for label in labels):
                    names = [name.text or "" for name in tree.iterfind("meta/*/labels/label/name")]
                    others = sum(shape.tag != "tag" for image in images for shape in image) - areas
                    subset = tree.findtext("meta/*/subset", "")
                    catalogue.add(file, [_entry(label, subset) for label in labels], names, others)
    return catalogue.finish()
