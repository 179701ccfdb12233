"""A prediction's pixel layers, and writing them as PNG or, window by window, as GeoTIFF."""

import io
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from pffnet.data.coding import Coding
from pffnet.data.marks import BLACK, is_colour, is_number
from pffnet.images.drawing import VOID, palette_of, rgb_of
from pffnet.images.picture import Window
from pffnet.inference.prediction import Prediction

BlockWriter = Callable[[Window, Prediction], None]


@dataclass(frozen=True)
class Layer:
    folder: str
    render: Callable[[Prediction], np.ndarray]
    palette: np.ndarray | None = None
    nodata: int | None = None


def mask_layer(coding: Coding) -> Layer:
    return Layer("masks", lambda prediction: prediction.mask, palette_of(coding.colours), VOID)


def confidence_layer() -> Layer:
    return Layer("confidence", lambda prediction: (np.asarray(prediction.confidence) * 255 + 0.5).astype(np.uint8))


def label_layer(coding: Coding) -> Layer:
    """Each class as the training labels wrote it: by its first value or colour."""
    written = [[t for t in coding.tokens_of(index) if is_number(t) or is_colour(t)] for index in range(VOID + 1)]
    if coding.by == "colour":
        colours = [*coding.colours, *[BLACK] * 256]
        table = np.array(
            [rgb_of(tokens[0] if tokens else colours[index]) for index, tokens in enumerate(written)], np.uint8
        )
    else:
        as_written = coding.by == "value"
        values = [
            int(tokens[0]) if as_written and tokens and tokens[0].isdecimal() else i for i, tokens in enumerate(written)
        ]
        table = np.array(values, np.min_scalar_type(max(values)))
    return Layer("labels", lambda prediction: table[prediction.mask])


def encode_png(layer: Layer, prediction: Prediction) -> bytes:
    image = Image.fromarray(layer.render(prediction))
    if layer.palette is not None:
        image.putpalette(layer.palette.tobytes())
    content = io.BytesIO()
    image.save(content, "PNG", compress_level=2)
    return content.getvalue()


@contextmanager
def tiff_writer(
    path: Path, layer: Layer, shape: tuple[int, int], georeference: Mapping[str, Any]
) -> Iterator[BlockWriter]:
    """Yields a function that writes one block."""
    import rasterio

    from pffnet.images.tiff import BLOCK_CACHE_BYTES

    nothing = np.zeros((1, 1), np.uint8)
    example = np.atleast_3d(layer.render(Prediction(nothing, nothing.astype(float), nothing, [], [])))
    profile = {
        "height": shape[0],
        "width": shape[1],
        "count": example.shape[2],
        "dtype": example.dtype,
        "nodata": layer.nodata,
    }
    storage = {"driver": "GTiff", "tiled": True, "compress": "deflate", "bigtiff": "if_safer"}
    with (
        rasterio.Env(GDAL_CACHEMAX=BLOCK_CACHE_BYTES),
        rasterio.open(path, "w", **profile, **storage, **georeference) as file,
    ):
        if layer.palette is not None:
            file.write_colormap(1, dict(enumerate(map(tuple, layer.palette.tolist()))))

        def write(window: Window, block: Prediction) -> None:
            area = rasterio.windows.Window.from_slices(*window.slices)
            file.write(np.atleast_3d(layer.render(block)).transpose(2, 0, 1), window=area)

        yield write
