"""Reading mask files: one for an image, or several that are joined."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pffnet.data import blur
from pffnet.data.labels import RawLabel, find_runs, size_mismatch
from pffnet.data.marks import BACKGROUND, BLACK, IGNORE, Mark, named_mark, token_of
from pffnet.errors import PffnetError
from pffnet.images.decode import OpenImage, is_lossy, is_tiff, open_image, orientation_of, pillow_file
from pffnet.images.drawing import VOID, hex_colour, rgb_of
from pffnet.images.picture import Window, upright

MAX_MARKS = 65_536  # distinct values in one mask


class _Stored(NamedTuple):
    values: np.ndarray
    palette: np.ndarray | None
    lossy: bool
    nodata: float | None = None


@dataclass(frozen=True)
class MaskFile:
    """An index, grey, palette or colour mask."""

    path: Path
    names: Mapping[int | None, str | None] | None = None  # where values mean something else in other masks

    def read(self, image: OpenImage, window: Window | None) -> RawLabel:
        label = self._stored(image, window)
        if self.names is None:
            return label
        names = {VOID: IGNORE.name, **self.names}
        if unnamed := [mark for mark in label.marks if mark.value not in names]:
            raise PffnetError(f"{self.path} has the value {unnamed[0].value}, which its class list does not name.")
        return replace(label, marks=[named_mark(names[mark.value]) for mark in label.marks])

    def _stored(self, image: OpenImage, window: Window | None) -> RawLabel:
        stored, palette, lossy, nodata = (self._tiff if is_tiff(self.path) else self._other)(image, window)
        if stored.ndim == 3 and (stored[..., 1:] == stored[..., :1]).all():
            stored = stored[..., 0]  # grey saved as RGB
        coloured = stored.ndim == 3
        if coloured:
            if stored.shape[2] != 3 or stored.dtype != np.uint8:
                raise PffnetError(
                    f"{self.path} has {stored.shape[2]} {stored.dtype} bands. A mask has one, or 8-bit RGB."
                )
            stored = stored[..., 0].astype(np.int32) << 16 | stored[..., 1].astype(np.int32) << 8 | stored[..., 2]
        lengths, runs, codes = find_runs(stored)
        if len(codes) > MAX_MARKS:
            raise PffnetError(f"{self.path} has {len(codes):,} different values: it is a picture, not a mask.")
        if coloured:
            marks = [Mark(code & 255 if code == (code & 255) * 0x010101 else None, f"#{code:06X}") for code in codes]
        elif palette is not None:
            marks = [Mark(code, hex_colour(palette[code]), paletted=True) for code in codes]
        else:
            marks = [Mark(code, hex_colour([code] * 3) if 0 <= code < 256 else None) for code in codes]
        return RawLabel(stored.shape, lengths, runs, marks, lossy, nodata)

    def _other(self, image: OpenImage, window: Window | None) -> _Stored:
        with pillow_file(self.path) as file:
            orientation, palette, lossy = orientation_of(file), None, is_lossy(file)
            deep_colour = any(";16" in str(tile.args) for tile in getattr(file, "tile", ())) and file.mode == "RGB"
            if file.mode == "P":
                palette = np.array([*(file.getpalette() or []), *[0] * 768][:768]).reshape(256, 3)
            stored = np.asarray(file.convert("L") if file.mode == "1" else file)
            if file.mode in ("RGBA", "LA"):
                stored = _without_alpha(stored)
        if deep_colour:  # Pillow keeps only the high bytes
            stored, orientation = open_image(self.path).read().pixels, 1
        if orientation == 1 and stored.shape[:2] != image.shape:
            orientation = image.orientation  # drawn on the photo as stored, by a tool that ignores EXIF
        stored = upright(stored, orientation)
        if stored.shape[:2] != image.shape:
            raise size_mismatch(self.path, stored.shape, image)
        return _Stored(stored[window.slices] if window else stored, palette, lossy)

    def _tiff(self, image: OpenImage, window: Window | None) -> _Stored:
        from pffnet.images.tiff import TiffImage

        file = TiffImage(self.path)
        if file.shape != image.shape:
            raise size_mismatch(self.path, file.shape, image)
        picture = file.read_stored(window)
        stored = picture.pixels
        if stored.dtype.kind == "f":
            stored = np.where(np.abs(stored) < 2**31, stored, -1)  # NaN and the float no-data markers are void
            if (stored != stored.round()).any():
                raise PffnetError(f"{self.path} holds fractions. A mask holds a whole number for each class.")
            stored = stored.astype(np.int32)
        plain = stored.shape[2] == 1 and file.palette is None and not file.alpha
        if plain and file.nodata is None and picture.valid is not None:  # the file has a mask band
            stored = np.where(picture.valid[..., None], stored.astype(np.int64), -1)
        return _Stored(stored, file.palette, file.lossy, file.nodata)


def _without_alpha(stored: np.ndarray) -> np.ndarray:
    """Paint tools leave unpainted pixels transparent, with any colour underneath."""
    colour, alpha = stored[..., :-1], stored[..., -1:]
    if alpha.any() and not colour.any() and not alpha.all():
        return alpha  # black paint: the mask is the alpha itself
    return colour * (alpha > 0) if alpha.any() else colour


@dataclass(frozen=True)
class MaskParts:
    """Masks that each mark a part of an image, or one class, which is then named. Small ones lie on top."""

    parts: Sequence[tuple[Path, str | None]]

    @property
    def path(self) -> Path:
        return self.parts[0][0]

    def read(self, image: OpenImage, window: Window | None) -> RawLabel:
        labels = [MaskFile(path).read(image, window) for path, _ in self.parts]
        layers = [(label, *_painted(label), name) for label, (_, name) in zip(labels, self.parts, strict=True)]
        marks = [Mark(0, BLACK) if self.parts[0][1] is None else BACKGROUND]
        numbers, lossy = np.zeros(labels[0].shape, np.int32), False
        for label, marked, several, name in sorted(layers, key=lambda layer: -layer[0].pixels()[layer[1]].sum()):
            inside = label.expand(marked)
            if several and name is None:
                numbers[inside] = label.expand(np.arange(len(label.marks), dtype=np.int32))[inside] + len(marks)
                marks += label.marks
                lossy |= label.lossy
            else:
                numbers[inside] = len(marks)
                marks.append(label.marks[int(np.argmax(marked * label.pixels()))] if name is None else named_mark(name))
        lengths, runs, inks = find_runs(numbers)
        return RawLabel(labels[0].shape, lengths, runs, [marks[ink] for ink in inks], lossy, labels[0].nodata)


def _painted(label: RawLabel) -> tuple[np.ndarray, bool]:
    """Which of a part's marks are not its background, and whether they are several classes or one with its blur."""
    levels = np.array([max(rgb_of(mark.colour)) if mark.colour else mark.value for mark in label.marks])
    marked = levels > blur.NEAR * label.lossy
    if marked.sum() < 2 or not (levels.max() > 127 or label.lossy):
        return marked, bool(marked.sum() > 1)
    fills = marked & (blur.solid_pixels(label) > blur.AREA * label.pixels())
    areas = [token_of(label.marks[index], "colour") for index in np.flatnonzero(fills)]
    if areas and blur.distances(areas[:1], areas).max() > blur.NEAR:
        return marked, True
    return levels > 127, False
