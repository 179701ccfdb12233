"""The small records that every format's reader returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pffnet.data.labels import LabelSource
from pffnet.data.marks import Mark
from pffnet.errors import some
from pffnet.images.picture import Window

SPLITS = ("train", "val", "test")


@dataclass(frozen=True)
class Sample:
    """A labelled image, or one block of a large scene."""

    file: str  # the image, relative to the data folder
    image: Path
    label: LabelSource
    split: str | None = None
    window: Window | None = None

    @property
    def name(self) -> str:
        return self.file if self.window is None else f"{self.file}@{self.window.left},{self.window.top}"


@dataclass(frozen=True)
class ClassList:
    """Classes that a file names, in its order, each with the value or colour that it gives."""

    file: str
    marks: list[Mark]
    counted: bool = False  # the file has bare names, and the values are their line numbers
    own: bool = False  # it is part of the labels' format, so it holds whether or not the masks seem to fit

    @property
    def names(self) -> dict[int | None, str | None]:
        return {mark.value: mark.name for mark in self.marks}


@dataclass
class Listing:
    """What a reader found in a folder."""

    layout: str
    samples: list[Sample] = field(default_factory=list)
    unlabelled: list[str] = field(default_factory=list)  # images with no label file
    declared: list[ClassList] = field(default_factory=list)
    void: list[int] = field(default_factory=list)  # mask values that the format itself leaves out
    errors: list[str] = field(default_factory=list)  # these stop training
    problems: list[str] = field(default_factory=list)  # something is left out
    notices: list[str] = field(default_factory=list)  # something was assumed

    def report_orphans(self, kind: str, files: Sequence[str]) -> None:
        if files:
            self.problems.append(f"{len(files)} {kind}(s) have no image and are left out: {some(files)}.")
