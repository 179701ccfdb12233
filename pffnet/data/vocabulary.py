"""What a set's labels hold: their values, colours or names, and what the files beside them call those."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pffnet.config.segmentation import MAX_CLASSES, Data
from pffnet.data import blur, evidence
from pffnet.data.marks import (
    BACKGROUND,
    BLACK,
    VOC_VOID,
    By,
    Mark,
    Tally,
    is_background,
    is_colour,
    is_number,
    is_void,
    quoted,
    token_of,
)
from pffnet.data.samples import ClassList, Listing
from pffnet.data.scan import Facts
from pffnet.errors import PffnetError, some
from pffnet.images.drawing import hex_colour


@dataclass(frozen=True)
class Vocabulary:
    """A token is a mark as a config writes it: `11`, `#3C1098` or `road`."""

    by: By
    marks: list[Mark]
    totals: Tally
    tokens: list[str]  # sorted, and without those that only blur has added
    blurred: bool
    names: dict[str, str]  # by token, perhaps also of classes that no label holds
    source: ClassList | None  # of those names
    nodata: list[str]  # the tokens that the mask files' own tags make void

    def resolve(self, text: str) -> list[str]:
        """The tokens that a config's value, colour or name stands for."""
        if self.by != "name" and is_colour(text):
            return [text.upper()]
        if self.by != "name" and is_number(text):
            return [hex_colour([int(text)] * 3) if self.by == "colour" and 0 <= int(text) < 256 else str(int(text))]
        return [token for token, name in self.names.items() if name == text] or [text]

    def conventional_void(self) -> list[str]:
        """The tokens that are void without a word from the config."""
        tokens = list(dict.fromkeys([*self.tokens, *self.names]))
        scene = not any(is_background(self.names.get(token, token)) for token in tokens) and len(tokens) > 2
        void = [token for token in tokens if is_void(self.names.get(token, token), scene) or token in self.nodata]
        if self.by == "colour" and {VOC_VOID, BLACK} <= set(self.tokens) and VOC_VOID not in self.names:
            void.append(VOC_VOID)
        elif self.by == "value":
            voc = any(mark.paletted and mark.colour == VOC_VOID for mark in self.marks)
            values = evidence.void_values([int(token) for token in tokens if is_number(token)], self.totals, voc)
            void += [str(v) for v in values if self.names.get(str(v), "void").casefold() == "void"]
        return void


def read_vocabulary(facts: Sequence[Facts], listing: Listing, data: Data) -> Vocabulary:
    marks = list(dict.fromkeys(mark for fact in facts for mark in fact.marks))
    typed = [*data.ignore, *(value for entry in data.classes or [] for value in entry.values)]
    by = evidence.read_by(facts, marks, typed)
    totals = evidence.tally(facts, marks, by)
    if by != "name" and not data.instances and evidence.are_pictures(totals):
        raise PffnetError(
            f"{facts[0].sample.label.path} and its like hold {len(totals.pixels):,} different values and hardly an "
            "even area: they are pictures, not masks. Name the masks with data.images and data.masks."
        )
    colours = {mark.colour for one in listing.declared for mark in one.marks if mark.colour}
    colours |= {text.upper() for text in typed if is_colour(text)}
    meant = None if by == "name" else _without_blur(facts, totals, colours, data)
    tokens = sorted(meant or totals.pixels, key=in_order)
    short = [one for one in listing.declared if _is_one_short(one, tokens, data)]
    listing.notices += [_one_short_notice(one) for one in short if not data.classes]
    lists = [one for one in listing.declared if one not in short]
    source, names = _best_names(lists, [t for t in tokens if t not in data.ignore], by, marks, bool(meant))
    if meant and names and by == "colour":  # compression has shifted the colours a little
        tokens = [near if blur.is_near(t, [near]) else t for t, near in blur.nearest(tokens, list(names)).items()]
    found = Vocabulary(by, marks, totals, tokens, bool(meant), names, source, _nodata(facts, tokens, by, names))
    settled = {
        "0",
        BLACK,
        *names,
        *found.conventional_void(),
        *(t for text in data.ignore for t in found.resolve(text)),
    }
    unnamed = [token for token in tokens if token not in settled]
    if unnamed and lists and by != "name" and not (data.classes or data.instances or listing.void):
        listing.notices.append(
            f"{(source or lists[0]).file} has no class with the {by} {some(unnamed)}, and names are never attached "
            "by order. data.classes can give them."
        )
    return found


def in_order(token: str) -> tuple[int, int, str]:
    return token != BACKGROUND.name, int(token) if is_number(token) else 1 << 40, token


def _without_blur(facts: Sequence[Facts], totals: Tally, listed: Collection[str], data: Data) -> list[str] | None:
    """The tokens that were meant, if the masks are blurred."""
    lossy = next((fact.sample.label.path for fact in facts if fact.lossy), None)
    if lossy or not data.instances:
        return blur.true_tokens(totals, lossy, listed)
    # The numbers of tiny objects look like blur too, unless all the areas are of two values.
    areas = {token for token in totals.pixels if totals.fills_areas(token, blur.AREA)}
    meant = blur.true_tokens(totals, None, listed) if data.instances != "classes" and len(areas) == 2 else None
    return meant if meant and set(meant) == areas else None


def _nodata(facts: Sequence[Facts], tokens: list[str], by: By, names: Collection[str]) -> list[str]:
    """GIS tools also give that tag to 0, the background, and to one of a mask's only two values."""
    tagged = {token_of(mark, by) for fact in facts if fact.nodata for mark in fact.marks if mark.value == fact.nodata}
    void = [token for token in tokens if token in tagged and token not in names]
    return void if len(tokens) - len(void) >= 2 else []


def _is_one_short(one: ClassList, tokens: list[str], data: Data) -> bool:
    """Bare names for 0 to n-1, and masks that reach n: the list lacks the background, or the last value is void."""
    beyond = str(len(one.marks))
    reached = one.counted and bool(one.marks) and beyond in tokens and beyond not in data.ignore
    return reached and not is_background(str(one.marks[0].name))


def _one_short_notice(one: ClassList) -> str:
    names = [str(mark.name) for mark in one.marks]
    listed = ", ".join(map(quoted, names)) if len(names) < 13 else "..."
    return (
        f"{one.file} has {len(names)} name(s) ({some(names, 3)}) and the masks reach the value {len(names)}, so the "
        f"names are not attached. If they start at 1, set `data.classes: [background, {listed}]`; "
        f"if {len(names)} is void, `data.ignore: [{len(names)}]`."
    )


def _best_names(
    lists: Sequence[ClassList], tokens: list[str], by: By, marks: Collection[Mark], blurred: bool
) -> tuple[ClassList | None, dict[str, str]]:
    """The list that names most of the labels. A name is attached by a matching value or colour, never by order."""
    if by == "name":
        source = next((one for one in lists if one.own), None)
        listed = [str(mark.name) for mark in source.marks] if source else []
        return source, {name: name for name in listed if len(listed) < MAX_CLASSES or name in tokens}
    shown = {(mark.value, mark.colour) for mark in marks}

    def merit(option: tuple[ClassList, dict[str, str]]) -> tuple[int, int]:
        one, names = option
        return sum(token in names for token in tokens), sum((mark.value, mark.colour) in shown for mark in one.marks)

    options = [(one, names) for one in lists if (names := _names(one, tokens, by, marks, blurred))]
    return max(options, key=merit) if options else (None, {})


def _names(one: ClassList, tokens: list[str], by: By, marks: Collection[Mark], blurred: bool) -> dict[str, str]:
    names = {token_of(mark, by): str(mark.name) for mark in one.marks if getattr(mark, by) is not None}
    if one.own:
        return names
    if by == "value":  # a palette entry or a grey level is a colour too
        by_colour = {mark.colour: str(mark.name) for mark in one.marks if mark.colour}
        shown = {str(m.value): by_colour[m.colour] for m in marks if m.colour in by_colour and str(m.value) in tokens}
        covered = set(shown) - {"0"} and set(tokens) - {"0", "255"} <= set(shown)
        if covered and any(names.get(token) != name for token, name in shown.items()):
            return shown
    if not names:
        return {}
    near = blurred and by == "colour"
    matched = {t for t in tokens if t in names or (near and blur.is_near(t, list(names)))}
    # A list that fits the masks also gives the classes that happen to be absent from them.
    if matched - {"0", BLACK} and len(set(tokens) - matched - {"0", "255", BLACK}) < len(matched):
        return names if len(names) <= MAX_CLASSES else {token: names[token] for token in names if token in matched}
    # Of one that does not, an equal colour is still no accident. An equal small number is.
    return {token: names[token] for token in names if token in matched} if by == "colour" else {}
