"""Telling the values that were meant from those that soft edges and lossy compression have added."""

from collections.abc import Collection, Sequence

import numpy as np

from pffnet.config.segmentation import MAX_CLASSES
from pffnet.data.labels import RawLabel
from pffnet.data.marks import INDEX_GAP, Mark, Tally, is_colour, is_number
from pffnet.errors import PffnetError
from pffnet.images.drawing import rgb_of

NEAR = 24  # levels; JPEG noise stays within this of the true value
AREA = 0.25  # a mark fills areas if more than this share of its pixels is solid
_FEW_MARKS = 8  # a mask with no more than this was hardly blurred
_LINE_PIXELS = 16  # fewer may be the tip of a soft edge
_COMMON = 0.02  # of all stray pixels; a blend of three colours, where they meet, is rarer
_MOST_CLASSES_IN_A_BLUR = 1000


def distances(tokens: Sequence[str], others: Sequence[str]) -> np.ndarray:
    """`[tokens,others]`: how far apart values or colours are, in levels of one channel."""
    return np.sqrt(((_channels(tokens)[:, None] - _channels(others)[None]) ** 2).mean(2))


def is_near(token: str, others: Sequence[str]) -> bool:
    """Whether noise could have made `token` from one of the `others`."""
    return bool(others) and bool(distances([token], others).min() <= NEAR)


def nearest(tokens: Sequence[str], others: Sequence[str]) -> dict[str, str]:
    return {token: others[index] for token, index in zip(tokens, distances(tokens, others).argmin(1), strict=True)}


def solid_pixels(label: RawLabel) -> np.ndarray:
    """About how many of each mark's pixels lie in an area or a line. Those of a soft edge or of JPEG noise do not."""
    long = label.lengths >= 3
    middles = (np.cumsum(label.lengths) - label.lengths // 2 - 1)[long]
    flat, runs = label.expand(np.arange(len(label.marks), dtype=np.uint16)).ravel(), label.runs[long]
    up, down = ([flat.take(middles + side * n * label.shape[1], mode="clip") for n in (1, 2, 3)] for side in (-1, 1))

    def count(where: np.ndarray) -> np.ndarray:
        return np.bincount(label.runs[where], label.lengths[where], len(label.marks)).astype(np.int64)

    area, line = np.zeros_like(long), np.zeros_like(long)
    area[long] = (up[0] == runs) & (down[0] == runs)
    # A thin line has the same area on both sides, and a soft edge has not. The line may take up two rows.
    beside = [np.where(rows[0] == runs, rows[1:], rows[:2]) for rows in (up, down)]
    line[long] = (np.concatenate(beside) == beside[0][0]).all(0)
    line[1:-1] |= ~long[1:-1] & long[:-2] & long[2:] & (label.runs[:-2] == label.runs[2:])
    if len(label.marks) <= _FEW_MARKS:
        line[long] |= up[0] == down[0]
        return count(area | line)
    in_lines = count(line & ~area)
    return count(area) + in_lines * (in_lines >= np.maximum(_LINE_PIXELS, label.pixels() / 2)) * (not label.lossy)


def crisp_areas(marks: Sequence[Mark], pixels: np.ndarray, solid: np.ndarray) -> list[Mark]:
    """The values and colours of one mask that are surely no blur."""
    if len(marks) > _FEW_MARKS:
        return []
    sure = solid >= np.maximum(0.6 * pixels, 25)
    return [mark for mark, is_sure in zip(marks, sure, strict=True) if is_sure and mark.name is None]


def true_tokens(totals: Tally, lossy: object, listed: Collection[str]) -> list[str] | None:
    """If soft edges or compression have added values, the ones that were meant.

    `lossy` names a mask that is compressed with loss, if one is. `listed` are the colours that files give classes.
    """
    tokens = [token for token, _ in totals.pixels.most_common()]
    solid = [token for token in tokens if totals.fills_areas(token, AREA) or (token in listed and not lossy)]
    if not (solid or lossy):
        return None  # an edge needs an area
    if all(map(is_number, tokens)):
        # A thin white line has no solid pixel either, but nothing blends into the brightest value.
        solid += [token for token in ("0", "255") if token in tokens and token not in solid]
    meant: list[str] = []
    crowded = []  # close to a more common value, though they fill areas too
    for token in solid[:_MOST_CLASSES_IN_A_BLUR]:
        if not is_near(token, meant) or (token in listed and not lossy):
            meant.append(token)
        elif totals.fills_areas(token, 0.6):
            crowded.append(token)
    if not (lossy or crowded):
        meant += _unblended(totals, meant)
    strays = list(set(tokens) - set(meant))
    if lossy:
        if strays and not (meant := _through_noise(totals, meant, crowded)):
            raise PffnetError(
                f"{lossy} is compressed with loss, as a JPEG is, which has blurred the mask values into each other "
                f"({len(tokens):,} different ones). Export the masks again as PNG."
            )
        return meant
    if crowded or len(meant) < 2 or not any(is_colour(token) or int(token) > 127 for token in strays):
        return None
    return meant if len(strays) >= 3 or distances(strays, meant).min(1).max() <= 8 else None


def _through_noise(totals: Tally, meant: list[str], crowded: list[str]) -> list[str]:
    """The values of lossy masks, or none if a class may have been lost among them."""
    tokens, pixels = zip(*totals.pixels.most_common(), strict=True)
    large = 0.01 * sum(pixels)
    if not meant or any(is_number(t) and int(t) <= INDEX_GAP and totals.solid[t] > large for t in crowded):
        return []  # class indices differ by less than the noise
    far = np.array(pixels) * (distances(tokens, meant).min(1) > NEAR)
    if len(meant) == 1:  # small objects have no even area, but their pixels gather around one value
        top = tokens[far.argmax()]
        return [*meant, top] if far[distances(tokens, [top])[:, 0] <= NEAR].sum() > 0.4 * far.sum() else []
    return meant if len(meant) == 2 or far.sum() < large else []


def _unblended(totals: Tally, meant: list[str]) -> list[str]:
    """The common strays that no mixture of two classes gives: classes too thin to have a solid pixel."""
    found: list[str] = []
    while len(meant) + len(found) <= MAX_CLASSES:
        known = {*meant, *found}
        strays = {token: pixels for token, pixels in totals.pixels.items() if token not in known}
        least = _COMMON * sum(strays.values())
        gaps = {token: _off_blends(token, meant + found) for token, pixels in strays.items() if pixels >= least}
        if max(gaps.values(), default=0) <= NEAR:
            break
        found.append(max(gaps, key=gaps.__getitem__))  # the others may be its soft edge
    return found


def _off_blends(token: str, classes: Sequence[str]) -> float:
    """The distance to the nearest line segment between two of the `classes`."""
    ends = _channels(classes) - _channels([token])
    along = ends[None] - ends[:, None]  # [from,to,channels]
    share = -(ends[:, None] * along).sum(2) / np.maximum((along**2).sum(2), 1)
    return float(np.sqrt(((ends[:, None] + share.clip(0, 1)[..., None] * along) ** 2).mean(2).min()))


def _channels(tokens: Sequence[str]) -> np.ndarray:
    return np.array([rgb_of(token) if is_colour(token) else [int(token)] * 3 for token in tokens], float)
