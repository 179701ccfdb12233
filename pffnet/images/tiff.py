"""TIFF and GeoTIFF files, read in windows."""

import logging
import struct
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import tifffile
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from pffnet.errors import PffnetError, first_line
from pffnet.images.picture import MAX_BANDS, Picture, Window, check_size, make_picture, upright

MAX_SCENE_PIXELS = 20_000_000_000
BLOCK_CACHE_BYTES = 128 << 20  # GDAL's default is a share of the machine's memory

warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)
logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # failures are reported once, with the file's name


class TiffImage:
    """`bands` counts from 1 over all the file holds. Without it, alpha is dropped."""

    def __init__(self, path: Path, bands: Sequence[int] = ()) -> None:
        self.path, self.bands = path, list(bands)
        try:
            with tifffile.TiffFile(path) as file:
                first = file.pages.first
                self.orientation = int(first.tags.valueof("Orientation", 1))
                self.lossy = "JPEG" in str(getattr(first.compression, "name", ""))
                self.pages = self._band_pages(file)
        except (ArithmeticError, LookupError, OSError, TypeError, ValueError, struct.error) as error:
            raise PffnetError(f"{path} is not a readable TIFF: {first_line(error)}. Export it again.") from error
        with self._page(0) as page:
            check_size(path, page.height, page.width, MAX_SCENE_PIXELS)
            self.shape: tuple[int, int] = page.shape[::-1] if self.orientation > 4 else page.shape
            self.palette: np.ndarray | None = None
            if page.colorinterp[0] == ColorInterp.palette:
                self.palette = np.array([colour[:3] for colour in page.colormap(1).values()], np.uint8)
            self.georeference: dict[str, Any] = {}
            if page.gcps[0]:
                self.georeference = {"gcps": page.gcps[0], "crs": page.gcps[1] or rasterio.CRS()}
            elif page.crs or not page.transform.is_identity:
                self.georeference = {"crs": page.crs, "transform": page.transform}
            if page.rpcs:
                self.georeference["rpcs"] = page.rpcs
            self.alpha = [band for band, role in enumerate(page.colorinterp, 1) if role == ColorInterp.alpha]
            self.nodata: float | None = page.nodata
            self.count: int = page.count * self.pages
        if self.count > MAX_BANDS:
            raise PffnetError(f"{path} has {self.count} bands, past the limit of {MAX_BANDS}.")
        if max(bands, default=0) > self.count:
            raise PffnetError(f"{path} has {self.count} band(s), but data.bands asks for band {max(bands)}.")

    def read(self, window: Window | None = None) -> Picture:
        picture = self.read_stored(window)
        if self.palette is None:
            return picture
        return Picture(self.palette[picture.pixels[..., 0]], picture.valid)

    def read_stored(self, window: Window | None = None) -> Picture:
        """As `read`, but a palette file gives its indices."""
        direct = window if self.orientation == 1 else None
        check_size(self.path, *(direct[2:] if direct else self.shape))
        area = rasterio.windows.Window.from_slices(*direct.slices) if direct else None
        bands = self.bands or [band for band in range(1, self.count + 1) if band not in self.alpha]
        planes = []
        for index, wanted in [(band - 1, [1]) for band in bands] if self.pages > 1 else [(0, bands)]:
            with self._page(index) as page:
                planes.append(page.read(wanted, window=area))
                nodata, flags = page.nodata, page.mask_flag_enums[0]
                masked = MaskFlags.per_dataset in flags and not set(self.alpha) & set(bands)
                valid = page.read_masks(1, window=area) > 0 if masked else None
        stack = np.concatenate(planes)
        if stack.dtype.kind == "c":
            raise PffnetError(f"{self.path} holds complex numbers. Save their amplitude and phase as bands.")
        if nodata is not None and valid is None:
            # 0 and 255 are also honest values of one band; a marker such as -9999 never is.
            valid = (stack != nodata).any(0) if nodata in (0, 255) else (stack != nodata).all(0)
        pixels = upright(stack.transpose(1, 2, 0), self.orientation)
        picture = make_picture(pixels, None if valid is None else upright(valid, self.orientation))
        return picture if direct else picture.crop(window)

    def _band_pages(self, file: tifffile.TiffFile) -> int:
        """How many pages hold the image's bands. Any other stack is refused."""
        series = file.series[0]
        stacked = {axis: size for axis, size in zip(series.axes, series.shape, strict=True) if axis not in "YXS"}
        full_size = [other for other in file.series if other.keyframe.shape == series.keyframe.shape]
        pages = sum(other.size // other.keyframe.size for other in full_size if not other.keyframe.is_mask)
        if pages <= 1:
            return 1
        unnamed = set(stacked) <= set("IQ") and series.keyframe.samplesperpixel == 1
        if (set(stacked) == {"C"} and series.keyframe.samplesperpixel == 1) or (unnamed and self.bands):
            return int(pages)
        kind = "depth slices" if "Z" in stacked else "time points" if "T" in stacked else "pages"
        advice = f" If the pages are channels, set data.bands: {list(range(1, min(pages, 8) + 1))}." if unnamed else ""
        raise PffnetError(f"{self.path} is a stack of {pages} {kind}. Save each as its own file.{advice}")

    @contextmanager
    def _page(self, index: int) -> Iterator[Any]:
        name = f"GTIFF_DIR:{index + 1}:{self.path.absolute()}" if index else self.path.absolute()
        try:
            with rasterio.Env(GDAL_CACHEMAX=BLOCK_CACHE_BYTES), rasterio.open(name, driver="GTiff") as page:
                yield page
        except UnicodeError:
            raise PffnetError(f"{self.path} has a name or tag that is not UTF-8. Rename or export it again.") from None
        except RasterioError as error:
            reason = first_line(error.__cause__ or error)
            raise PffnetError(f"{self.path} is not a readable TIFF: {reason}. Export it again.") from error
