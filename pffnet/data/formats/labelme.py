"""LabelMe: one JSON file of shapes for each image."""

import base64
import math
import posixpath
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pffnet.data.formats.paths import (
    IMAGE_WORDS,
    MASK_WORDS,
    canonical,
    folder_of,
    is_image,
    stem_of,
    take_apart,
    words,
)
from pffnet.data.formats.shapes import Canvas, checked_points, mentions, read_json, reading
from pffnet.data.labels import RawLabel
from pffnet.data.samples import Listing, Sample
from pffnet.errors import PffnetError, some
from pffnet.files import LEDGER
from pffnet.images.decode import IMAGE_SUFFIXES, OpenImage, pillow_file
from pffnet.images.picture import Window

# As LabelMe's own export draws them.
LINE_WIDTH = 10
POINT_RADIUS = 5

_RENDERINGS = MASK_WORDS | {"overlay", "overlays", "confidence"}


@dataclass(frozen=True)
class LabelMeFile:
    path: Path

    def read(self, image: OpenImage, window: Window | None) -> RawLabel:
        content = read_json(self.path)
        with reading(self.path, "LabelMe"):
            canvas = Canvas(image, self.path, content.get("imageHeight"), content.get("imageWidth"))
            for shape in content["shapes"]:
                self._paint(canvas, shape)
        return canvas.label(window)

    def _paint(self, canvas: Canvas, shape: dict[str, Any]) -> None:
        kind, name, corners = shape.get("shape_type") or "polygon", shape["label"], checked_points(shape["points"])
        points = [(x, y) for x, y in corners.tolist()]
        if kind in ("polygon", "oriented_rectangle", "rotation"):
            canvas.polygon(corners, name)
        elif kind == "rectangle":
            canvas.rectangle(corners, name)
        elif kind == "circle":
            canvas.draw.circle(points[0], math.dist(points[0], points[1]), fill=canvas.ink(name))
        elif kind in ("line", "linestrip"):
            canvas.draw.line(points, fill=canvas.ink(name), width=LINE_WIDTH)
        elif kind in ("point", "points"):
            for point in points:
                canvas.draw.circle(point, POINT_RADIUS, fill=canvas.ink(name))
        elif kind == "mask":
            with pillow_file(self.path, base64.b64decode(shape["mask"])) as patch:
                canvas.stencil(np.asarray(patch.convert("L")), name, int(points[0][0]), int(points[0][1]))
        else:
            raise ValueError(f"the shape type {kind!r} is unknown")


def read(root: Path, files: Sequence[str]) -> Listing:
    listing = Listing("LabelMe")
    images = {canonical(file): file for file in files if is_image(file)}
    labels = [file for file in files if file.lower().endswith(".json")]
    by_place = defaultdict(list)
    for file in images.values() if labels else ():
        for place in _places(file):
            by_place[place].append(file)
    found: dict[str, str] = {}
    lone, taken = [], set(labels)
    for file in labels:
        in_folder, nearby, namesakes = (by_place[place] for place in _places(file))
        beside = in_folder or nearby
        try:
            content = (beside or mentions(root / file, b'"shapes"')) and read_json(root / file)
        except PffnetError as error:
            listing.errors.append(str(error))
            continue
        if not (isinstance(content, dict) and "shapes" in content):
            continue
        path = str(content.get("imagePath")).replace("\\", "/")
        recorded = posixpath.normpath(posixpath.join(folder_of(file), path))
        image = images.get(canonical(recorded))
        if (
            recorded.startswith("../")
            and is_image(recorded)
            and _from_infer(root / file)
            and (root / recorded).is_file()
        ):
            image = recorded
        beside, namesakes = (
            [one for one in near if one == image or not _is_rendering(one, file)] for near in (beside, namesakes)
        )
        # The recorded path goes stale when files are moved or renamed, so the file's own name comes first.
        if beside and image not in beside:
            image = min(beside, key=_unlikeliness)
        elif image is None and len(namesakes) == 1 and f"{namesakes[0].rpartition('.')[0]}.json" not in taken:
            image = namesakes[0]
        if image is None:
            lone.append(file)
        elif found.setdefault(image, file) != file:
            listing.problems.append(f"{image} is labelled in {found[image]}, which is used, and again in {file}.")
    listing.samples = [Sample(image, root / image, LabelMeFile(root / file)) for image, file in sorted(found.items())]
    listing.unlabelled = [file for file in images.values() if file not in found]
    if lone:
        listing.problems.append(
            f"{len(lone)} LabelMe file(s) have no image and are left out: {some(lone)}. "
            "Give a folder that holds both them and their images."
        )
    return listing


def _from_infer(path: Path) -> bool:
    """Only pffnet's own files may lead out of the data folder: `infer` leaves the images where they are."""
    return any(folder.name == "polygons" and folder.with_name(LEDGER).is_file() for folder in path.absolute().parents)


def _is_rendering(image: str, file: str) -> bool:
    """Whether its folder, unlike the LabelMe file's, is named for masks or overlays."""
    own = set(words(folder_of(image))) - set(words(folder_of(file)))
    return bool(own & _RENDERINGS) and not own & IMAGE_WORDS


def _places(file: str) -> list[tuple[object, str]]:
    """Its name in its own folder, in any folder that differs only by role, and anywhere."""
    return [(folder, stem_of(file)) for folder in (folder_of(file), take_apart(file).folders, None)]


def _unlikeliness(image: str) -> tuple[int, int]:
    path = take_apart(image)
    return path.mask_words, IMAGE_SUFFIXES.index(path.suffix)
