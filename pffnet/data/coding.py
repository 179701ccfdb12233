"""How the marks in label files become class indices. It is decided once for a set, and saved with the run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from pffnet.data import blur
from pffnet.data.labels import RawLabel
from pffnet.data.marks import BACKGROUND, BLACK, IGNORE, By, Mark, is_background, is_colour, is_number, quoted, token_of
from pffnet.errors import PffnetError, some
from pffnet.images.drawing import VOID

UNKNOWN = -1


@dataclass(frozen=True)
class Coding:
    by: By
    names: list[str]
    colours: list[str]
    table: dict[str, int]  # token to class index, or to VOID
    snap: bool = False  # the masks have soft edges or JPEG noise: a stray mark joins the nearest listed one
    objects: Literal["foreground", "border"] | None = None  # every mark that is not listed is an object

    def classes_of(self, marks: Sequence[Mark]) -> np.ndarray:
        """Each mark's class index, VOID or UNKNOWN."""
        tokens = self._meant(marks)
        classes = np.array([self._look_up(mark, token) for mark, token in zip(marks, tokens, strict=True)], int)
        if self.by == "name" and len(self.names) == 2 and {mark.value for mark in marks} <= {0, 255}:
            classes[classes == VOID] = 1  # a black and white mask, for a model trained on shapes
        return classes

    def misfits(self, marks: Sequence[Mark], pixels: np.ndarray, solid: np.ndarray) -> list[Mark]:
        """The marks of one mask that would join the nearest class though they are no blur, such as a 0/1 mask's 1."""
        if not self.snap:
            return []
        areas = [mark for mark in blur.crisp_areas(marks, pixels, solid) if token_of(mark, self.by) not in self.table]
        if not areas or (len(marks) > 1 and len(set(self.classes_of(marks))) == 1):
            return areas
        return [mark for mark in areas if not blur.is_near(token_of(mark, self.by), self._levels)]

    def encode(self, label: RawLabel, source: object) -> np.ndarray:
        """`[H,W]` class indices as uint8."""
        classes = self.classes_of(label.marks)
        if (classes == UNKNOWN).any():
            raise PffnetError(self.refusal(source, [label.marks[i] for i in np.flatnonzero(classes == UNKNOWN)]))
        if self.snap and (misfits := self.misfits(label.marks, label.pixels(), blur.solid_pixels(label))):
            raise PffnetError(self.refusal(source, misfits))
        mask = label.expand(classes.astype(np.uint8))
        if self.objects == "border":
            numbers, square = label.expand(self._object_numbers(label.marks)), np.ones((3, 3), np.uint8)
            mask[(mask == 1) & (cv2.morphologyEx(numbers, cv2.MORPH_GRADIENT, square) > 0)] = 2
        return mask

    def refusal(self, source: object, unknown: Sequence[Mark]) -> str:
        tokens = list(dict.fromkeys(token_of(mark, self.by) for mark in unknown))
        kind = "label" if unknown[0].name else "colour" if is_colour(tokens[0]) else "value"
        return (
            f"{source} has the {kind} {some(tokens)}, which is none of the {len(self.names)} classes. "
            f"Add it to data.classes, or make it void with `data.ignore: [{quoted(tokens[0])}]`."
        )

    @property
    def has_background(self) -> bool:
        """Whether class 0 stands for "nothing here"."""
        return is_background(self.names[0]) or self.names[0] in ("0", BLACK) or len(self.names) == 2

    def tokens_of(self, index: int) -> list[str]:
        return [token for token, target in self.table.items() if target == index]

    @property
    def _levels(self) -> list[str]:
        """The tokens that blur can come from."""
        return [token for token in self.table if is_number(token) or is_colour(token)]

    def _meant(self, marks: Sequence[Mark]) -> list[str]:
        """Each mark's token or, if it is blur, the nearest listed one."""
        tokens = [token_of(mark, self.by) for mark in marks]
        strays = [t for t, mark in zip(tokens, marks, strict=True) if mark.name is None and t not in self.table]
        nearest = blur.nearest(strays, self._levels) if self.snap and strays else {}
        return [nearest.get(token, token) for token in tokens]

    def _object_numbers(self, marks: Sequence[Mark]) -> np.ndarray:
        """Each mark is an object, except that blur is part of the one that it came from."""
        own = [token_of(mark, self.by) for mark in marks]
        numbers = {token: index for index, token in enumerate(own)}
        meant = enumerate(self._meant(marks))
        return np.array([i if token == own[i] else numbers.setdefault(token, i) for i, token in meant], np.float32)

    def _look_up(self, mark: Mark, token: str) -> int:
        if mark.name is None and self.by == "name":  # mask files, for a model trained on shapes
            return mark.value if mark.value in (*range(len(self.names)), VOID) and mark.value is not None else UNKNOWN
        if token in self.table:
            return self.table[token]
        if mark.name in self.names:
            return self.names.index(mark.name)
        if mark == BACKGROUND:
            return self.table.get("0", self.table.get(BLACK, UNKNOWN))
        if mark == IGNORE:
            return VOID
        return 1 if self.objects else UNKNOWN
