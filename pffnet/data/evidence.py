"""What a whole set's marks show about the way its masks were written."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import pairwise

from pffnet.data.marks import BACKGROUND, BLACK, INDEX_GAP, By, Mark, Tally, is_colour, is_number, token_of
from pffnet.data.scan import Facts

CROWD = 24  # a mask with this many consecutive values counts objects


def tally(facts: Sequence[Facts], marks: Collection[Mark], by: By) -> Tally:
    totals = Tally(Counter(), Counter(), [])
    tokens = {mark: token_of(mark, by) for mark in marks if by == "name" or mark != BACKGROUND}
    for fact in facts:
        totals.files.append(set())
        for mark, pixels, solid in zip(fact.marks, fact.pixels.tolist(), fact.solid_pixels.tolist(), strict=True):
            if pixels and (token := tokens.get(mark)) is not None:
                totals.pixels[token] += pixels
                totals.solid[token] += solid
                totals.files[-1].add(token)
    return totals


def read_by(facts: Sequence[Facts], marks: Collection[Mark], typed: Sequence[str]) -> By:
    """Whether a mark's value, colour or name tells its class. `typed` are the config's tokens."""
    stored = [mark for mark in marks if mark.name is None]
    if not stored:
        return "name"
    if any(mark.value is None for mark in stored) or any(map(is_colour, typed)):
        return "colour"
    colours, values = defaultdict(set), defaultdict(set)
    for mark in stored:
        values[mark.colour].add(mark.value)
        if mark.paletted:
            colours[mark.value].add(mark.colour)
    # An optimiser renumbers each file's palette, and then only the colours hold from file to file.
    renumbered = bool(colours) and max([*map(len, colours.values()), *map(len, values.values())]) > 1
    if not renumbered or any(map(is_number, typed)):
        return "value"
    distinct = all(len({mark.colour for mark in fact.marks}) == len(set(fact.marks)) for fact in facts)
    return "colour" if distinct else "value"


def are_pictures(totals: Tally) -> bool:
    """Whether the masks hold many values and hardly an area of one, as photos do."""
    return len(totals.pixels) > 200 and totals.solid.total() < 0.1 * totals.pixels.total()


def void_values(values: Collection[int], totals: Tally, voc_palette: bool) -> list[int]:
    """The values that are void by convention: negative ones, and 255 or 65535 far above a run of indices."""
    void = [value for value in values if value < 0]
    *rest, top = sorted(value for value in values if value >= 0) or [0]
    if top not in (255, 65535) or len(rest) < 2 or set(totals.pixels) == {"0", "255"}:
        return void
    if rest == [0, 1] and not voc_palette and not any({"1", str(top)} <= tokens for tokens in totals.files):
        return void  # some masks may be 0/1 and others 0/255
    indices = any(b - a <= INDEX_GAP for a, b in pairwise(rest)) and rest[-1] < 200
    return [*void, top] if indices or voc_palette or top > 255 >= rest[-1] else void


def are_indices(values: Sequence[int]) -> bool:
    """Whether the values count classes, so that each should stay its class's index."""
    return bool(values) and max(values) < 255 and math.gcd(*values) == 1 and min(filter(None, values)) <= INDEX_GAP


def instance_evidence(totals: Tally, void: Collection[str]) -> str | None:
    """Why the masks seem to number objects, if they do."""
    files = [objects for tokens in totals.files if (objects := tokens - {"0", BLACK, *void})]
    uses = Counter(token for tokens in files for token in tokens)
    if len(uses) >= 10 and len(files) >= 5 and sum(count == 1 for count in uses.values()) >= 0.9 * len(uses):
        return f"they hold {len(uses):,} different values, and nearly each is in one mask only"
    # Numbering starts afresh in each mask, so every mask holds the first n values and no later one.
    numbers = bool(uses) and all(map(is_number, uses))
    order = sorted(uses, key=int) if numbers else [token for token, _ in uses.most_common()]
    counts = [len(tokens) for tokens in files if tokens == set(order[: len(tokens)])]
    if len(order) >= 3 and len(counts) >= max(3, 0.98 * len(files)) and uses[order[-1]] < 0.75 * len(files):
        first = f"{order[0]}, {order[1]}"
        return f"each holds the values {first}, ... up to a count that runs from {min(counts)} to {max(counts)}"
    if numbers and (typical := statistics.median(map(len, files))) >= CROWD:
        gapless = statistics.median(len(tokens) / max(1, *map(int, tokens)) for tokens in files) >= 0.8
        if gapless and len({len(tokens) for tokens in files}) >= min(len(files), 2):
            return f"a typical mask holds {typical:.0f} consecutive values"
    return None
