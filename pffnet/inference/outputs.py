"""The files that one image gives."""

import math
import os
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pffnet.errors import PffnetError
from pffnet.files import OutputFolder, Source, csv_bytes
from pffnet.images.decode import OpenImage, is_tiff
from pffnet.images.drawing import encode_jpeg
from pffnet.images.picture import MAX_PIXELS, Window
from pffnet.images.scaling import resize_image, scaled_shape
from pffnet.inference import polygons, rasters
from pffnet.inference.regions import drop_small, find_regions
from pffnet.inference.segmenter import Segmenter

STREAM_PIXELS = 40_000_000  # a larger TIFF is read and written in windows
OVERLAY_SIDE = 8000  # the overlay of a larger image is shrunk
REGION_COLUMNS = ("image", "class", "area", "left", "top", "width", "height", "confidence")


@dataclass(frozen=True)
class Options:
    tta: bool = False
    threshold: float | None = None
    min_area: int = 0
    confidence: bool = False
    labels: bool = False
    regions: bool = False
    polygons: str | None = None  # labelme or geojson
    skip_existing: bool = False


class Writer:
    def __init__(self, segmenter: Segmenter, folder: OutputFolder, options: Options) -> None:
        self.segmenter, self.folder, self.options = segmenter, folder, options
        coding = segmenter.card.coding
        self.layers = [rasters.mask_layer(coding)]
        self.layers += [rasters.confidence_layer()] if options.confidence else []
        self.layers += [rasters.label_layer(coding)] if options.labels else []

    def path(self, kind: str, name: str, suffix: str) -> Path:
        return self.folder.root / kind / f"{name}{suffix}"

    def process(self, source: Path, name: str) -> bool:
        """Segment one image and write its files. False if they were all there and are to be kept."""
        options = self.options
        image = self.segmenter.open(source) if is_tiff(source) else None  # only its header, so far
        pixels = math.prod(image.shape) if image else 0
        needs_whole = options.regions or options.polygons or options.min_area > 1
        if needs_whole and pixels > MAX_PIXELS:
            raise PffnetError(
                f"{source} is past the limit of {MAX_PIXELS:,} pixels for --regions, --polygons and --min-area."
            )
        streamed = pixels > STREAM_PIXELS and not needs_whole
        suffixes = [".tif"] if streamed else [".png", ".tif"] if image and image.georeference else [".png"]

        targets = [self.path(layer.folder, name, suffix) for layer in self.layers for suffix in suffixes]
        targets.append(self.path("overlays", name, ".jpg"))
        targets += [self.path("regions", name, ".csv")] if options.regions else []
        targets += [self._polygon_path(name)] if options.polygons else []
        origin = Source.of(source)
        if options.skip_existing and all(self.folder.made_from(target, origin) for target in targets):
            return False
        for target in targets:
            self.folder.check(target)
        image = image or self.segmenter.open(source)
        (self._stream if streamed else self._whole)(image, source, name, origin)
        return True

    def _whole(self, image: OpenImage, source: Path, name: str, origin: Source) -> None:
        options = self.options
        prediction = self.segmenter.predict_picture(
            image.read(),
            source,
            tta=options.tta,
            confidence=options.confidence or options.regions,
            threshold=options.threshold,
        )
        prediction = replace(prediction, mask=drop_small(prediction.mask, options.min_area))
        for layer in self.layers:
            self.folder.write(self.path(layer.folder, name, ".png"), rasters.encode_png(layer, prediction), origin)
        if image.georeference:
            with ExitStack() as stack:
                for write in self._tiff_writers(stack, image, name, origin):
                    write(Window(0, 0, *image.shape), prediction)
        first = int(self.segmenter.card.coding.has_background)
        if options.regions:
            rows = [
                [
                    str(source),
                    prediction.classes[r.index],
                    r.area,
                    r.left,
                    r.top,
                    *r.inside.shape[::-1],
                    round(r.confidence or 0, 4),
                ]
                for r in find_regions(prediction.mask, prediction.confidence, first)
            ]
            self.folder.write(self.path("regions", name, ".csv"), csv_bytes([REGION_COLUMNS, *rows]), origin)
        if options.polygons:
            path = self._polygon_path(name)
            if options.polygons == "labelme":
                content = polygons.labelme_json(
                    prediction.mask, prediction.classes, first, _path_from(path.parent, source)
                )
            else:
                content = polygons.geojson(prediction.mask, prediction.classes, first, image.georeference, source)
            self.folder.write(path, content, origin)
        shrunk = scaled_shape(image.shape, min(1, OVERLAY_SIDE / max(image.shape)))
        self.folder.write(
            self.path("overlays", name, ".jpg"), encode_jpeg(resize_image(prediction.overlay(), shrunk)), origin
        )

    def _stream(self, image: OpenImage, source: Path, name: str, origin: Source) -> None:
        options = self.options
        step = math.ceil(2 * max(image.shape) / OVERLAY_SIDE)
        preview = np.zeros((math.ceil(image.shape[0] / step), math.ceil(image.shape[1] / step), 3), np.uint8)
        blocks = self.segmenter.blocks(
            image, source, tta=options.tta, confidence=options.confidence, threshold=options.threshold
        )
        with ExitStack() as stack:
            writers = self._tiff_writers(stack, image, name, origin)
            for window, block in blocks:
                for write in writers:
                    write(window, block)
                part = block.overlay()[-window.top % step :: step, -window.left % step :: step]
                preview[math.ceil(window.top / step) :, math.ceil(window.left / step) :][
                    : part.shape[0], : part.shape[1]
                ] = part
        self.folder.write(self.path("overlays", name, ".jpg"), encode_jpeg(preview), origin)

    def _tiff_writers(self, stack: ExitStack, image: OpenImage, name: str, origin: Source) -> list[rasters.BlockWriter]:
        writers = []
        for layer in self.layers:
            temporary = stack.enter_context(self.folder.writing(self.path(layer.folder, name, ".tif"), origin))
            writers.append(stack.enter_context(rasters.tiff_writer(temporary, layer, image.shape, image.georeference)))
        return writers

    def _polygon_path(self, name: str) -> Path:
        return self.path("polygons", name, ".json" if self.options.polygons == "labelme" else ".geojson")


def _path_from(folder: Path, target: Path) -> str:
    folder, target = folder.resolve(), target.resolve()
    return os.path.relpath(target, folder) if folder.drive == target.drive else str(target)
