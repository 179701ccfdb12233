"""Which of a set's folders and label files are named for a split."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath

from pffnet.data.formats.paths import ROLE_WORDS, folder_of, name_of, split_named, without_splits, words

NEUTRAL_WORDS = ROLE_WORDS | {"dataset", "split", "list", "files", "names", "coco"}


class SplitNames:
    """`val2017` and `test_images` name a split outright. `blood_test` does so only if the set has a counterpart:
    the same words with another split, as in `blood_train`, or some of them in a folder beside it, as in `train`.
    """

    def __init__(self, files: Iterable[str]) -> None:
        places = {place for folder in set(map(folder_of, files)) for place in _upwards(folder)}
        named = {place: (split, _other_words(place)) for place in places if (split := split_named(name_of(place)))}
        by_words, by_parent = defaultdict(set), defaultdict(set)
        for place, (split, others) in named.items():
            by_words[others].add(split)
            by_parent[folder_of(place)].add((split, others))
        self._splits = {
            place: split
            for place, (split, own) in named.items()
            if not own
            or len(by_words[own]) > 1
            or any(other != split and (own <= its or its <= own) for other, its in by_parent[folder_of(place)])
        }
        self._doubted = {place for place, (split, _) in named.items() if split != "train"} - self._splits.keys()

    def of(self, *files: str) -> str | None:
        """The split of the innermost folder that names one."""
        places = (place for file in files for place in _upwards(folder_of(file)))
        return next(filter(None, map(self._splits.get, places)), None)

    def doubted(self, files: Sequence[str]) -> list[str]:
        """The folders that hold some of `files`, and that might have been meant for validation or testing."""
        counts = Counter(place for file in files for place in _upwards(folder_of(file)) if place in self._doubted)
        return sorted(place for place, count in counts.items() if count < len(files))


def as_folder(file: str) -> str:
    """A path inside a folder of the file's name, for a file that labels a whole split: `instances_val.json`."""
    return f"{PurePosixPath(file).with_suffix('')}/"


def _upwards(folder: str) -> Iterator[str]:
    while folder:
        yield folder
        folder = folder_of(folder)


def _other_words(place: str) -> frozenset[str]:
    found = without_splits(tuple(words(name_of(place))))
    return frozenset(w for w in found if len(w) > 1 and not w.isdecimal()) - NEUTRAL_WORDS
