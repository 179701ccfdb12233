"""Which marks belong to each class that a config lists."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count

from pffnet.config.segmentation import ClassEntry
from pffnet.data.evidence import are_indices
from pffnet.data.marks import BACKGROUND, BLACK, is_background, is_number, quoted, sounds_void
from pffnet.data.vocabulary import Vocabulary
from pffnet.errors import PffnetError, some


@dataclass
class Class:
    name: str
    tokens: list[str] = field(default_factory=list)
    colour: str | None = None


def configured_classes(
    entries: Sequence[ClassEntry], automatic: Sequence[Class], found: Vocabulary, ignored: Sequence[str]
) -> list[Class]:
    """A class without values takes those of its colour, of its name in the files, or of its place in the list."""
    by_name = {one.name: one.tokens for one in automatic}
    present = [token for one in automatic for token in one.tokens if token in found.tokens]
    plain = not any(entry.values for entry in entries)
    places = _places(entries, present, found, ignored) if plain else [str(i) for i in range(len(entries))]
    trust_names = not plain or all(entry.name in by_name for entry in entries)
    classes = []
    for index, entry in enumerate(entries):
        if entry.values:
            tokens = [token for text in entry.values for token in found.resolve(text)]
        elif found.by == "name":
            tokens = [places[index] if plain else entry.name]
        elif found.by == "colour" and entry.color:
            tokens = [entry.color]
        elif trust_names and entry.name in by_name:
            tokens = list(by_name[entry.name])
        elif found.by == "value" or (plain and places):
            tokens = [places[index]]
        else:
            lines = "".join(f"\n    {other.name}: {quoted(t)}" for other, t in zip(entries, present, strict=False))
            raise PffnetError(
                f"The masks are in colour ({some(present, 12)}), and data.classes does not say which is "
                f"{entry.name!r}. Give each class its colour, in this form:\n  classes:{lines}"
            )
        classes.append(Class(entry.name, tokens, entry.color))
    owners: dict[str, str] = {}
    for one in classes:
        for token in one.tokens:
            if owners.setdefault(token, one.name) != one.name:
                raise PffnetError(f"data.classes gives {token} to both {owners[token]!r} and {one.name!r}. Keep one.")
    if found.by == "name" and BACKGROUND.name not in (*owners, *ignored):
        if not (first := next((one for one in classes if is_background(one.name)), None)):
            classes.insert(0, first := Class(str(BACKGROUND.name)))
        first.tokens.append(str(BACKGROUND.name))
    return classes


def _places(entries: Sequence[ClassEntry], present: list[str], found: Vocabulary, ignored: Sequence[str]) -> list[str]:
    """The token for each place in a list of bare names. Empty where the masks give no order."""
    names = [entry.name for entry in entries]
    if found.by == "name":
        numbered = [token for token in present if token != BACKGROUND.name]
        if all(map(is_number, numbered)) and not any(map(is_number, names)) and not found.names:  # YOLO without names
            numbers = count()
            return [name if is_background(name) else str(next(numbers)) for name in names]
        return names
    if found.by == "colour":
        return present if len(present) == len(names) == 2 and present[0] == BLACK else []
    values = [int(token) for token in present]
    if len(values) == len(names) and (not are_indices(values) or values == list(range(1, len(names) + 1))):
        return present  # such as 0, 128 and 255, or 1, 2 and 3
    # Void values take no name, unless the list evidently counts them in.
    counted_in = max(values, default=0) < len(names) and ("0" not in ignored or _names_nothing(names[0]))
    skipped = () if counted_in else ignored
    return [str(value) for value in range(len(names) + len(skipped)) if str(value) not in skipped][: len(names)]


def _names_nothing(name: str) -> bool:
    return sounds_void(name) or is_background(name)
