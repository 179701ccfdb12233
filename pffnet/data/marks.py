"""What a labelled pixel is marked with, how a config writes that, and the names that mean no class."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from typing import Literal, NamedTuple

import yaml

By = Literal["value", "colour", "name"]
BLACK = "#000000"
VOC_VOID = "#E0E0C0"
INDEX_GAP = 20  # class indices lie closer together than this, and grey levels meant for the eye do not
_VOID_WORDS = ("unlabeled", "unlabelled", "unknown", "undefined", "unannotated", "void", "nodata", "ignore")


class Mark(NamedTuple):
    """What a pixel is marked with. A palette pixel has a value and a colour; a drawn shape has a name."""

    value: int | None = None
    colour: str | None = None
    name: str | None = None
    paletted: bool = False


BACKGROUND = Mark(name="background")  # outside every shape, or all of an image with no label file
IGNORE = Mark(name="__ignore__")


def named_mark(name: object) -> Mark:
    text = unicodedata.normalize("NFC", str(name)).strip()
    if not text or name is None:
        raise ValueError("a label has no name")
    return BACKGROUND if text.strip("_").casefold() == BACKGROUND.name else Mark(name=text)


def is_background(name: str) -> bool:
    """Whether a class of this name stands for "nothing here"."""
    return name.strip("_").casefold() in (BACKGROUND.name, "bg")


def is_void(name: str, in_scene: bool) -> bool:
    """Whether a name surely means unlabelled. Beside a background, `void` may well be a defect's name."""
    return name.casefold() in (IGNORE.name, "ignore", *["void"] * in_scene)


def sounds_void(name: str) -> bool:
    """Whether a name may mean unlabelled, which is for the config to say."""
    return "".join(filter(str.isalpha, name)).casefold() in _VOID_WORDS


def token_of(mark: Mark, by: By) -> str:
    """A mark as a config writes it: `11`, `#3C1098` or `road`."""
    preferred = {"value": mark.value, "colour": mark.colour, "name": mark.name}[by]
    return str(next(part for part in (preferred, mark.name, mark.value, mark.colour) if part is not None))


def is_number(token: str) -> bool:
    return bool(re.fullmatch("-?[0-9]{1,18}", token))


def is_colour(token: str) -> bool:
    return len(token) == 7 and token[0] == "#" and set(token[1:].upper()) <= set("0123456789ABCDEF")


def quoted(token: str) -> str:
    """A token as it is typed in a config."""
    return token if is_number(token) else yaml.dump(token, default_style='"', allow_unicode=True, width=10**9).strip()


@dataclass(frozen=True)
class Tally:
    """Each token's totals over the set."""

    pixels: Counter[str]
    solid: Counter[str]
    files: list[set[str]]

    def fills_areas(self, token: str, share: float) -> bool:
        return self.solid[token] > share * self.pixels[token]
