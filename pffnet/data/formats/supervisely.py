"""Supervisely: `x.jpg.json` with the polygons and bitmaps of `x.jpg`."""

import base64
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pffnet.data.formats.paths import is_image, name_of, stem_of, take_apart
from pffnet.data.formats.shapes import MAX_JSON_BYTES, Canvas, checked_points, mentions, read_json, reading
from pffnet.data.labels import RawLabel
from pffnet.data.samples import Listing, Sample
from pffnet.errors import some
from pffnet.images.decode import OpenImage, pillow_file
from pffnet.images.picture import MAX_PIXELS, Window

_NO_AREA = rb'"geometryType"\s*:\s*"(?!polygon"|bitmap"|alpha_mask"|rectangle")'


@dataclass(frozen=True)
class SuperviselyFile:
    path: Path

    def read(self, image: OpenImage, window: Window | None) -> RawLabel:
        content = read_json(self.path)
        with reading(self.path, "Supervisely JSON"):
            canvas = Canvas(image, self.path, content["size"]["height"], content["size"]["width"])
            for shape in content["objects"]:
                name, kind = shape["classTitle"], shape.get("geometryType", "polygon")
                if bitmap := shape.get("bitmap"):
                    png = zlib.decompressobj().decompress(base64.b64decode(bitmap["data"]), MAX_PIXELS)
                    with pillow_file(self.path, png) as patch:
                        pixels = np.asarray(patch.convert("RGBA"))
                    canvas.stencil(pixels[..., 0] if pixels[..., 3].all() else pixels[..., 3], name, *bitmap["origin"])
                elif kind == "polygon":
                    holes = map(checked_points, shape["points"].get("interior", []))
                    canvas.polygon(checked_points(shape["points"]["exterior"]), name, holes)
                elif kind == "rectangle":
                    canvas.rectangle(checked_points(shape["points"]["exterior"]), name)
        return canvas.label(window)


def read(root: Path, files: Sequence[str]) -> Listing:
    listing = Listing("Supervisely")
    labels = {
        (take_apart(file).folders, stem_of(file)): file
        for file in files
        if file.lower().endswith(".json") and is_image(stem_of(file)) and mentions(root / file, b'"objects"')
    }
    if not labels:
        return listing
    for image in sorted(filter(is_image, files), key=lambda image: take_apart(image).mask_words):
        path = take_apart(image)
        if label := labels.pop((path.folders, name_of(image)), None):
            listing.samples.append(Sample(image, root / image, SuperviselyFile(root / label)))
        else:
            listing.unlabelled.append(image)
    if others := [sample.file for sample in listing.samples if mentions(sample.label.path, _NO_AREA, MAX_JSON_BYTES)]:
        listing.problems.append(
            f"{len(others)} image(s) have points, lines or other shapes that are no polygon, bitmap or rectangle, "
            f"and count as background: {some(others)}."
        )
    listing.report_orphans("label file", list(labels.values()))
    return listing
