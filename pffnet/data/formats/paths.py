"""What the words in a path say: its role, its split, and which files belong together."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from pffnet.images.decode import IMAGE_SUFFIXES

MASK_WORDS = frozenset(
    "mask masks label labels labeled labelled lab lbl annot annots annotation annotations ann anns anno gt gts ground "
    "truth truths groundtruth seg segs segm segmentation segmentations segmented semantic class classes "
    "target targets manual trimap trimaps map maps id ids index indexed".split()
)
IMAGE_WORDS = frozenset(
    "image images img imgs im photo photos picture pictures pics frame frames input inputs original originals orig "
    "source src sat".split()
)
# Other renderings of the labels. One is used only where there is no plainer mask.
SIDE_WORDS = frozenset(
    "object objects instance instances inst panoptic color colour colors colours colored coloured vis viz visual "
    "visualization visualisation overlay overlays preview previews depth flows outlines superpixels "
    "pred preds predicted prediction predictions".split()
)
_FILLER_WORDS = frozenset("dir data set raw rgb png jpg jpeg tif tiff aug pixel".split())
ROLE_WORDS = MASK_WORDS | IMAGE_WORDS | SIDE_WORDS | _FILLER_WORDS
SPLIT_WORDS = {
    **dict.fromkeys(("train", "training", "trn", "tr"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate", "dev", "eval"), "val"),
    **dict.fromkeys(("test", "testing", "ts"), "test"),
}
_KNOWN = ROLE_WORDS | SPLIT_WORDS.keys()
_HASH_RUNS = 6  # a word that changes this often between letters and digits is a random id


class PathWords(NamedTuple):
    """A file's path, taken apart."""

    file: str
    words: tuple[str, ...]  # of the folders and the name
    folders: tuple[str, ...]  # the folders' words, less those that only give a role
    stem: tuple[str, ...]  # likewise for the name
    mask_words: int
    split: str | None
    suffix: str
    series: tuple[object, ...]  # equal for files that play one role in one folder


def is_image(file: str) -> bool:
    return file.lower().endswith(IMAGE_SUFFIXES)


def canonical(text: str) -> str:
    """A path as it compares: Windows writes backslashes, and macOS stores an accent apart from its letter."""
    return unicodedata.normalize("NFC", text.replace("\\", "/"))


def words(text: str) -> list[str]:
    """`SegmentationClass_2` gives segmentation, class and 2."""
    found = []
    for piece in re.findall(r"[^\W_]+", canonical(text)):
        runs = re.findall(r"\d+|[^\d ]+", re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", piece))
        if len(runs) >= _HASH_RUNS and not piece.isalpha():
            found.append(piece.casefold())
        else:
            found += [word for run in runs for word in _unglued(run.casefold())]
    return found


@lru_cache(maxsize=4096)
def _unglued(word: str) -> tuple[str, ...]:
    """`trainannot` is two words."""
    cuts = (cut for cut in range(2, len(word) - 2) if word[:cut] in _KNOWN and word[cut:] in _KNOWN)
    cut = None if word in _KNOWN else next(cuts, None)
    if word.endswith("annot"):  # CVAT adds it to any subset's name
        cut = len(word) - len("annot")
    return (word[:cut], word[cut:]) if cut else (word,)


@lru_cache(maxsize=4096)
def _folder_words(folder: str) -> list[str]:
    return words(folder)


def take_apart(file: str) -> PathWords:
    folder, suffix = folder_of(file), f".{file.rpartition('.')[2].lower()}"
    in_folder, in_stem = _folder_words(folder), words(stem_of(file))
    return PathWords(
        file,
        (*in_folder, *in_stem),
        tuple(word for word in in_folder if word not in ROLE_WORDS),
        tuple(word for word in in_stem if word not in ROLE_WORDS),
        sum(word in MASK_WORDS for word in in_folder + in_stem),
        split_of(file),
        suffix,
        (folder, suffix, *(word for word in in_stem if word in ROLE_WORDS)),
    )


def without_splits(folders: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(word for word in folders if word not in SPLIT_WORDS)


def split_named(text: str) -> str | None:
    """The split that one folder's or file's name gives, if it names exactly one."""
    named = {SPLIT_WORDS[word] for word in _folder_words(text) if word in SPLIT_WORDS}
    return named.pop() if len(named) == 1 else None


def split_of(*files: str) -> str | None:
    """The split that the innermost folder's words suggest. `SplitNames` decides, in view of the whole set."""
    for file in files:
        for folder in reversed(file.split("/")[:-1]):
            if split := split_named(folder):
                return split
    return None


def folder_of(file: str) -> str:
    return file.rpartition("/")[0]


def name_of(file: str) -> str:
    return file.rpartition("/")[2]


def stem_of(file: str) -> str:
    name = name_of(file)
    return name.rpartition(".")[0] or name
