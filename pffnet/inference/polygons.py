"""A mask as polygons, for correcting in a labelling tool or a GIS."""

import json
from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from pffnet.errors import PffnetError
from pffnet.images.drawing import VOID
from pffnet.images.picture import Window
from pffnet.inference.regions import Region, find_regions, outline


def labelme_json(mask: np.ndarray, names: list[str], first: int, image_path: str) -> bytes:
    """LabelMe has no holes: later shapes cover earlier ones. So a hole is a `_background_` shape on top."""
    rings = []
    for region in find_regions(mask, first=first):
        ring = outline(region)
        rings.append((names[region.index], ring))
        if first:
            rings += [("_background_", outline(hole)) for hole in _holes(mask, region, ring)]
    shapes = [
        # A polygon needs three points, and a speck has fewer.
        {
            "label": name,
            "points": np.resize(ring, (max(3, len(ring)), 2)).tolist(),
            "group_id": None,
            "shape_type": "polygon",
            "flags": {},
        }
        for name, ring in sorted(rings, key=lambda entry: -cv2.contourArea(entry[1]))
    ]
    size = {"imageHeight": mask.shape[0], "imageWidth": mask.shape[1]}
    return json.dumps(
        {"version": "5.0.0", "flags": {}, "shapes": shapes, "imagePath": image_path, "imageData": None, **size}
    ).encode()


def _holes(mask: np.ndarray, region: Region, ring: np.ndarray) -> list[Region]:
    filled = np.zeros(region.inside.shape, np.uint8)
    cv2.fillPoly(filled, [ring], 1, offset=(-region.left, -region.top))
    filled &= mask[Window(region.top, region.left, *region.inside.shape).slices] == 0
    _, numbers, boxes, _ = cv2.connectedComponentsWithStats(filled, connectivity=4)
    return [
        Region(0, area, region.left + x, region.top + y, numbers[y : y + h, x : x + w] == number, None)
        for number, (x, y, w, h, area) in enumerate(boxes[1:].tolist(), 1)
    ]


def geojson(mask: np.ndarray, names: list[str], first: int, georeference: Mapping[str, Any], name: object) -> bytes:
    """In longitude and latitude, as the standard asks. On a local grid, in its units; with no place, in pixels."""
    from rasterio import features, transform, warp
    from rasterio._err import CPLE_BaseError  # GDAL's errors have no public base class

    placement, crs = georeference.get("transform", transform.IDENTITY), georeference.get("crs")
    if points := georeference.get("gcps"):
        corners = np.array([(point.col, point.row, 1) for point in points])
        # GDAL fits a diagonal pair, or three that are not in a line. For others, rasterio returns rubbish.
        if np.linalg.matrix_rank(corners) == 3 or (len(points) == 2 and np.ptp(corners[:, :2], 0).all()):
            placement = transform.from_gcps(points)
    found = list(features.shapes(mask, (mask >= first) & (mask != VOID), transform=placement))
    outlines = [geometry for geometry, _ in found]
    if crs and (crs.is_geographic or crs.is_projected) and outlines and not placement.is_identity:
        try:
            outlines = warp.transform_geom(crs, "EPSG:4326", outlines)
        except CPLE_BaseError as error:
            raise PffnetError(
                f"The coordinates of {name} give no longitude and latitude on Earth, which GeoJSON needs. "
                "Correct its coordinate system, or leave out --polygons geojson."
            ) from error
    entries = [
        {"type": "Feature", "properties": {"class": names[int(index)], "index": int(index)}, "geometry": geometry}
        for geometry, (_, index) in zip(outlines, found, strict=True)
    ]
    return json.dumps({"type": "FeatureCollection", "features": entries}).encode()
