"""Deciding a set's classes from its files and its config."""

from collections.abc import Sequence

from pffnet.config.segmentation import MAX_CLASSES, Data
from pffnet.data import blur, evidence
from pffnet.data.coding import Coding
from pffnet.data.configured import Class, configured_classes
from pffnet.data.marks import (
    BACKGROUND,
    BLACK,
    VOC_VOID,
    is_background,
    is_colour,
    is_number,
    quoted,
    sounds_void,
    token_of,
)
from pffnet.data.samples import Listing
from pffnet.data.scan import Facts
from pffnet.data.vocabulary import Vocabulary, in_order, read_vocabulary
from pffnet.errors import PffnetError, some
from pffnet.images.drawing import VOID, default_colour, rgb_of

_INSTANCE_CHOICES = (
    "Decide with one of these config lines:\n"
    "  data.instances: foreground   # all objects are one class\n"
    "  data.instances: border       # and a border class keeps touching objects apart\n"
    "  data.instances: classes      # the values really are classes"
)


def decide_coding(facts: Sequence[Facts], listing: Listing, data: Data) -> Coding:
    """Whatever had to be assumed is added to the listing's notices."""
    found = read_vocabulary(facts, listing, data)
    ignored = [token for text in data.ignore for token in found.resolve(text)]
    assumed = [*map(str, listing.void), *found.conventional_void()]
    if data.instances in ("foreground", "border"):
        return _object_coding(found, ignored, assumed, data)
    undecided = not (data.classes or data.instances or found.names or found.blurred) and found.by != "name"
    if undecided and (reason := evidence.instance_evidence(found.totals, ignored + assumed)):
        raise PffnetError(
            f"The masks in {data.root} seem to number objects, not classes: {reason}. {_INSTANCE_CHOICES}"
        )

    classes = _found_classes(found, ignored + assumed)
    if data.classes:
        classes = configured_classes(data.classes, classes, found, ignored)
        ignored += [token for one in classes if one.name in data.ignore for token in one.tokens]
        classes = [one for one in classes if one.name not in data.ignore]
        assumed = [token for token in assumed if not any(token in one.tokens for one in classes)]
    if len(classes) > MAX_CLASSES:
        raise PffnetError(
            f"The labels in {data.root} hold {len(classes):,} different values, past the limit of {MAX_CLASSES} "
            f"classes. List the real ones in data.classes. Or do they number objects? {_INSTANCE_CHOICES}"
        )
    table = {token: index for index, one in enumerate(classes) for token in one.tokens}
    table |= dict.fromkeys(ignored + assumed, VOID)
    if found.blurred:
        table = {token: index for token, index in table.items() if is_number(token) or is_colour(token)}
    coding = Coding(found.by, [one.name for one in classes], _colours(classes, found), table, found.blurred)
    if found.blurred:  # only blur may join the nearest class, never a value that was meant
        unlisted = [token for token in found.tokens if not blur.is_near(token, list(table))]
        if unlisted:
            holder = next(f for f, tokens in zip(facts, found.totals.files, strict=True) if unlisted[0] in tokens)
            marks = [mark for mark in holder.marks if token_of(mark, found.by) == unlisted[0]]
            raise PffnetError(coding.refusal(holder.sample.label.path, marks))
    listing.notices += _notices(classes, found, assumed, listing, data)
    return coding


def _found_classes(found: Vocabulary, void: list[str]) -> list[Class]:
    """One class for each token that is not void. Tokens with one name are one class."""
    tokens, paletted = [*found.names, *found.tokens], any(mark.paletted for mark in found.marks)
    if found.by == "name":
        tokens.insert(0, str(BACKGROUND.name))
    elif found.by == "value":
        values = [int(token) for token in tokens if token not in void]
        if not found.names and (evidence.are_indices(values) or (paletted and max(values, default=0) < MAX_CLASSES)):
            tokens += map(str, range(max(values, default=0)))  # so that predictions keep the labels' own numbers
        tokens.sort(key=in_order)
    else:
        tokens.sort(key=lambda token: token != BLACK)
    tokens = [token for token in dict.fromkeys(tokens) if token not in void]
    names = found.names
    if len(tokens) == 2 and tokens[0] in ("0", BLACK) and found.by != "name":
        names = {tokens[0]: "background", tokens[1]: "foreground"} | names
    classes: dict[str, Class] = {}
    for token in tokens:
        name = names.get(token, token)
        classes.setdefault(name, Class(name)).tokens.append(token)
    return list(classes.values())


def _object_coding(found: Vocabulary, ignored: list[str], assumed: list[str], data: Data) -> Coding:
    names = ["background", "foreground", "border"][: 3 if data.instances == "border" else 2]
    if data.classes and len(data.classes) != len(names):
        raise PffnetError(f"With `data.instances: {data.instances}`, data.classes names {some(names)}, in that order.")
    # 255 may be the 255th object, unless it has the colour of VOC's outlines.
    outlines = {token_of(mark, found.by) for mark in found.marks if mark.colour == VOC_VOID}
    void = ignored + [
        token for token in assumed if token not in ("255", "65535") or token in {*outlines, *found.nodata}
    ]
    table = {{"value": "0", "colour": BLACK, "name": str(BACKGROUND.name)}[found.by]: 0}
    if found.blurred:
        table = {token: int(index > 0) for index, token in enumerate(found.tokens)}
    return Coding(
        found.by,
        [entry.name for entry in data.classes] if data.classes else names,
        [BLACK, default_colour(1), default_colour(6)][: len(names)],
        table | dict.fromkeys(void, VOID),
        found.blurred,
        "border" if len(names) == 3 else "foreground",
    )


def _notices(classes: list[Class], found: Vocabulary, assumed: list[str], listing: Listing, data: Data) -> list[str]:
    notices = []
    listed = [entry.name for entry in data.classes or []]
    known = {*found.tokens, *found.names, *assumed}
    if idle := [text for text in data.ignore if known.isdisjoint(found.resolve(text)) and text not in listed]:
        notices.append(f"data.ignore has {some(idle)}, which no label holds.")
    if found.blurred:
        notices.append(f"The masks have soft edges or noise. Each pixel joins the nearest of {some(found.tokens)}.")
    if found.by == "colour" and all(mark.value is not None for mark in found.marks if mark.name is None) and not listed:
        notices.append(
            "The masks' palettes differ, so classes are told by colour. To go by index, list values in data.classes."
        )
    pixels = found.totals.pixels
    objects = sum(pixels[token] for one in classes[1:] for token in one.tokens)
    if "255" in assumed and "255" not in data.ignore and not listing.void and pixels["255"] > objects:
        notices.append("255 is taken for void, though it covers much. If it is a class, list it in data.classes.")
    if listed:
        return notices
    if [one.name for one in classes] == ["0", "1", "255"]:
        merge = "`data.classes: {background: 0, foreground: [1, 255]}`"
        notices.append(f"Some masks hold 1 and others 255. If both mark the same thing, set {merge}.")
    return notices + _void_notice(classes, found, settled=bool(data.ignore or listing.void or found.nodata))


def _void_notice(classes: list[Class], found: Vocabulary, settled: bool) -> list[str]:
    doubtful = [one.tokens[0] for one in classes if sounds_void(one.name)]
    if found.by != "name" and len(classes) > 2 and not settled:
        ends = ("0", classes[-1].tokens[0]) if found.by == "value" else (BLACK, "#FFFFFF")
        doubtful += [token for token in dict.fromkeys(ends) if token in found.tokens and token not in found.names]
    if not doubtful:
        return []
    lines = " or ".join(f"`data.ignore: [{quoted(token)}]`" for token in reversed(doubtful))
    subject = f"{doubtful[0]} is void, so it" if len(doubtful) == 1 else f"any of {some(doubtful)} is void, so each"
    return [f"The files do not say that {subject} trains as a class. For pixels that are unlabelled, set {lines}."]


def _colours(classes: list[Class], found: Vocabulary) -> list[str]:
    """The labels' own colours where they have some to tell classes apart by."""
    own = {
        token_of(mark, found.by): mark.colour
        for mark in found.marks
        if mark.colour and (found.by == "colour" or (mark.paletted and len(set(rgb_of(mark.colour))) > 1))
    }
    listed = {mark.name: mark.colour for mark in (found.source.marks if found.source else []) if mark.colour}
    # Greys so dark that they can only be indices are no colours to show.
    own |= {t: c for t, name in found.names.items() if (c := listed.get(name)) and max(rgb_of(c)) not in range(1, 32)}
    colours: list[str] = []
    for index, one in enumerate(classes):
        clear = is_background(one.name) or (one.name == "0" and len(own) > 1)
        colour = one.colour or next((own[token] for token in one.tokens if token in own), BLACK if clear else None)
        colours.append(colour if colour and (one.colour or colour not in colours) else default_colour(index))
    return colours
