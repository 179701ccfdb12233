"""From what masks hold to class indices."""

import shutil

import cv2
import numpy as np
import pytest
import rasterio
from builders import COLOURS, NUMBERS, SHAPE, assert_reads, boxes, pairs, photo, pixels_of, said, save, surveyed
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from pffnet.config.segmentation import Data
from pffnet.data.discovery import discover
from pffnet.data.reading import read_labelled
from pffnet.errors import PffnetError


def with_masks(draw, classes=2, suffix="png", shape=SHAPE, root="set", **options):
    """A set whose mask files hold `draw(class indices)`."""
    truth = {}
    for name in NUMBERS:
        truth[f"images/{name}.jpg"] = mask = boxes(name, classes, shape)
        save(f"{root}/images/{name}.jpg", photo(name, shape))
        save(f"{root}/masks/{name}.{suffix}", draw(mask), **options)
    return truth


def mapped(truth, *classes):
    return {file: np.array(classes)[mask] for file, mask in truth.items()}


def softened(mask):
    return cv2.GaussianBlur(mask * 255, (0, 0), 0.8)


def read_anew(coding, root="new"):
    """As `evaluate --data` does."""
    return {sample.file: read_labelled(sample, coding, [])[1] for sample in discover(Data(root=root)).samples}


BINARY = {
    "0/1": (lambda mask: mask, "png"),
    "0/255": (lambda mask: mask * 255, "png"),
    "1-bit": (lambda mask: mask > 0, "png"),
    "1-bit TIFF": (lambda mask: mask > 0, "tif"),
    "16-bit": (lambda mask: mask.astype(np.uint16) * 65535, "png"),
    "float TIFF": (lambda mask: mask.astype(np.float32), "tif"),
    "white RGB": (lambda mask: np.dstack([mask * 255] * 3), "bmp"),
    "red": (lambda mask: COLOURS[mask], "png"),
    "black paint on a clear layer": (lambda mask: np.dstack([mask * 0] * 3 + [mask * 255]), "png"),
    "red paint on a clear white layer": (lambda mask: np.uint8([(255, 255, 255, 0), (255, 0, 0, 255)])[mask], "png"),
    "JPEG": (lambda mask: mask * 255, "jpg"),
    "red JPEG": (lambda mask: np.uint8([(0, 0, 0), (255, 0, 0)])[mask], "jpg"),
    "lossy WebP": (lambda mask: mask * 255, "webp"),
}


@pytest.mark.parametrize("kind", BINARY)
def test_a_two_class_mask_gives_background_and_foreground_however_it_is_stored(kind):
    truth = with_masks(BINARY[kind][0], suffix=BINARY[kind][1])
    found = surveyed()
    assert_reads(found, truth, 0.002 * (kind == "red JPEG"))
    assert found.coding.names == ["background", "foreground"]


@pytest.mark.parametrize(
    ("values", "classes"),
    [
        ((0, 1, 2, 3), (0, 1, 2, 3)),
        ((0, 128, 255), (0, 1, 2)),
        ((0, 85, 170, 255), (0, 1, 2, 3)),
        ((0, 38, 75, 113), (0, 1, 2, 3)),
        ((0, 1, 2, 255), (0, 1, 2, 255)),
        ((0, 1, 255), (0, 1, 255)),
        ((0, 2, 15, 255), (0, 2, 15, 255)),
        ((10, 20, 30, 255), (0, 1, 2, 255)),
        ((0, 1, 2, 65535), (0, 1, 2, 255)),
        ((0, 1000, 30000), (0, 1, 2)),
    ],
    ids=str,
)
def test_255_is_void_above_indices_and_a_class_among_grey_levels(values, classes):
    truth = pairs(values=values)
    assert_reads(surveyed(), mapped(truth, *classes))


def test_soft_edges_are_cut_above_127():
    truth = with_masks(softened)
    found = surveyed()
    assert_reads(found, {file: softened(mask) > 127 for file, mask in truth.items()})
    assert found.coding.names == ["background", "foreground"]


def test_negative_values_and_nan_are_void():
    truth = with_masks(lambda mask: np.float32([0, 1, -9999, np.nan])[mask], 4, "tif")
    assert_reads(surveyed(), mapped(truth, 0, 1, 255, 255))


def test_a_mix_of_0_1_and_0_255_masks_does_not_lose_the_second_kind_as_void():
    truth = pairs(names="123", values=(0, 1)) | pairs(names="456", values=(0, 255))
    line = "`data.classes: {background: 0, foreground: [1, 255]}`"
    assert line in said(surveyed(), "notices")
    assert_reads(surveyed(line.strip("`").replace(": ", "=", 1)), truth)


def test_16_bit_rgb_masks_keep_their_low_bytes():
    truth = with_masks(lambda mask: cv2.imencode(".png", np.dstack([mask.astype(np.uint16)] * 3))[1].tobytes(), 3)
    assert_reads(surveyed(), truth)


def test_colours_of_equal_grey_stay_apart():
    colours = [(0, 0, 0), (0, 130, 0), (255, 0, 0)]
    assert len(set(Image.fromarray(np.uint8([colours[1:]])).convert("L").tobytes())) == 1
    truth = pairs(values=colours)
    found = surveyed()
    assert_reads(found, truth)
    assert found.coding.colours == ["#000000", "#008200", "#FF0000"]


@pytest.mark.parametrize("suffix", ["png", "tif", "bmp", "gif"])
def test_a_palette_mask_is_read_by_index(suffix):
    truth = pairs(mask="masks/{}." + suffix, values=(0, 1, 2), palette=[(250, 250, 0), (9, 9, 200), (90, 0, 0)])
    assert_reads(surveyed(), truth)


def test_palettes_that_differ_from_file_to_file_are_read_by_colour():
    truth = pairs(names="12", values=(0, 1, 2), palette=COLOURS[[0, 2, 1]])
    truth |= pairs(names="34", values=(2, 0, 1), palette=COLOURS[[2, 1, 0]])
    assert_reads(surveyed(), truth)
    assert "palettes differ" in said(surveyed(), "notices")
    truth |= pairs(names="56", values=COLOURS[[0, 2, 1]])
    assert_reads(surveyed(), truth)


@pytest.mark.parametrize("values", [(0, 60, 100, 150, 200, 250), sorted(map(tuple, (COLOURS * 1.9).astype(int)))])
def test_thin_lines_are_classes_and_not_soft_edges(values):
    mask = np.zeros(SHAPE, np.uint8)
    mask[30:, 40:], mask[:, 5], mask[3:40, 12:14], mask[20, 20:], mask[10, 20:] = 1, 2, 3, 4, len(values) - 1
    truth = with_masks(lambda _: np.uint8(values)[mask])
    assert_reads(surveyed(), dict.fromkeys(truth, mask))


def test_a_few_blended_colours_join_the_nearest_class():
    colours = np.uint8([(0, 0, 0), (0, 0, 255), (255, 0, 0)])
    truth = with_masks(lambda mask: cv2.GaussianBlur(colours[mask], (0, 0), 0.5), 3)
    assert_reads(surveyed(), truth, 0.002)


def test_a_value_outside_the_classes_stops_training_and_is_named_with_its_file():
    pairs(values=(0, 1, 2))
    pairs(names=["odd"], values=(0, 1, 7))
    with pytest.raises(PffnetError, match=r"odd\.png has the value 7, which is none of the 3 classes.*ignore: \[7\]"):
        surveyed("data.classes=[a, b, c]").require_trainable()


def test_a_level_that_the_config_omits_is_refused_though_the_edges_are_soft():
    with_masks(lambda mask: cv2.GaussianBlur(np.uint8([0, 128, 255])[mask], (0, 0), 0.5), 3)
    assert "has the value 128" in said(surveyed("data.classes={a: 0, b: 255}"), "errors")


@pytest.mark.parametrize(("values", "suffix"), [((0, 1, 2), "jpg"), ((0, 1, 2), "png"), ((0, 4, 255), "jpg")])
def test_indices_saved_as_jpeg_are_refused_under_any_suffix(values, suffix):
    with_masks(lambda mask: np.uint8(values)[mask], 3, suffix, (160, 160), format="JPEG")
    assert f"001.{suffix} is compressed with loss" in said(surveyed(), "errors")


def test_a_jpeg_in_which_a_thin_class_would_vanish_is_refused():
    colours = np.uint8([(0, 0, 0), (0, 0, 255), (255, 0, 0), (0, 255, 0)])
    with_masks(lambda mask: colours[np.where(np.arange(160) % 40 < 2, 3, mask)], 3, "jpg", (160, 160))
    assert "Export the masks again as PNG" in said(surveyed(), "errors")


def test_photos_in_the_place_of_masks_are_refused():
    for name in NUMBERS:
        save(f"set/images/{name}.jpg", photo(name))
        save(f"set/masks/{name}.png", photo(name)[..., 0])
    assert "pictures, not masks" in said(surveyed(), "errors")


@pytest.mark.parametrize("numbering", ["afresh", "throughout", "crowds"])
def test_masks_that_number_objects_are_refused_with_the_evidence_and_the_choices(numbering):
    for place, count in enumerate((3, 1, 4, 2, 3)):
        start = 10 * place * (numbering == "throughout")
        pairs(names=[place], values=(0, *range(start + 1, start + count + 1)))
    if numbering == "crowds":
        shutil.rmtree("set")
        for count in (30, 40):
            save(f"set/{count}.png", photo(count))
            cells = np.arange(48, dtype=np.uint16).reshape(6, 8).repeat(8, 0).repeat(8, 1)
            save(f"set/{count}_mask.png", cells * (cells <= count))
    evidence = {"afresh": "from 1 to 4", "throughout": "in one mask only", "crowds": "35 consecutive"}[numbering]
    errors = said(surveyed(), "errors")
    assert evidence in errors
    assert all(f"data.instances: {choice}" in errors for choice in ("foreground", "border", "classes"))
    assert surveyed("data.instances=foreground").coding.names == ["background", "foreground"]
    assert len(surveyed("data.instances=classes").coding.names) > 4


def test_a_border_class_keeps_touching_objects_apart():
    numbers = np.zeros(SHAPE, np.uint8)
    numbers[10:30, 10:30], numbers[10:30, 30:50] = 1, 255
    expected = (numbers > 0) * 2
    expected[11:29, 11:29] = expected[11:29, 31:49] = 1
    truth = with_masks(lambda _: numbers)
    assert_reads(surveyed("data.instances=border"), dict.fromkeys(truth, expected))


def test_a_value_that_may_be_void_trains_as_a_class_and_the_notice_gives_the_line():
    truth = pairs(values=(0, 1, 2, 3))
    assert_reads(surveyed(), truth)
    assert "`data.ignore: [3]`" in said(surveyed(), "notices")
    assert_reads(surveyed("data.ignore=[3]"), mapped(truth, 0, 1, 2, 255))
    assert "void" not in said(surveyed("data.ignore=[3]"), "notices")


@pytest.mark.parametrize(
    ("values", "settings", "classes"),
    [
        ((0, 1, 2, 3), ["classes={ground: 0, thing: [1, 3], other: 2}"], (0, 1, 2, 1)),
        ((0, 1, 2), ["classes={2: a, 0: b, 1: c}"], (1, 2, 0)),
        ((0, 128, 255), ["classes=[a, b, c]"], (0, 1, 2)),
        ((0, 1, 255), ["classes={a: 0, b: 1, c: 255}"], (0, 1, 2)),
        ((0, 1, 2, 3), ["classes=[a, b, c]", "ignore=0"], (255, 0, 1, 2)),
        ((0, 1, 2), ["classes=[a, b, c]", "ignore=0"], (255, 0, 1)),
        ((0, 1, 2), ["classes=[unlabelled, a, b]", "ignore=0"], (255, 1, 2)),
        ((0, 1, 2, 3), ["classes=[a, b, c]", "ignore=1"], (0, 255, 1, 2)),
        ((0, 1, 2), ["classes=[a, b, c]", "ignore=b"], (0, 255, 1)),
        (COLOURS[:2], ["classes=[good, bad]"], (0, 1)),
        (COLOURS[:3], ["classes={a: #008000, b: [#000000, #800000]}"], (1, 1, 0)),
        (COLOURS[:3], ["classes=[{name: a, color: #008000}, {name: b, color: [128, 0, 0]}]", "ignore=0"], (255, 1, 0)),
    ],
)
def test_the_config_names_orders_merges_and_ignores_classes(values, settings, classes):
    truth = pairs(values=values)
    assert_reads(surveyed(*(f"data.{setting}" for setting in settings)), mapped(truth, *classes))


def test_names_are_never_given_to_colours_by_order():
    pairs(values=COLOURS[:3])
    assert "does not say which is 'a'" in said(surveyed("data.classes=[a, b, c]"), "errors")


def test_a_value_given_to_two_classes_is_refused():
    pairs(values=(0, 1, 2))
    assert "gives 1 to both 'a' and 'b'" in said(surveyed("data.classes={a: [0, 1], b: [1, 2]}"), "errors")


def test_more_values_than_the_limit_of_classes_are_refused():
    with_masks(lambda _: np.arange(0, 1800, 6, np.uint16).reshape(15, 20).repeat(8, 0).repeat(8, 1), shape=(120, 160))
    assert "300 different values, past the limit of 255" in said(surveyed(), "errors")


def test_labels_of_one_class_are_refused():
    with_masks(lambda mask: mask * 0)
    assert "at least two classes" in said(surveyed(), "errors")


@given(st.lists(st.integers(0, 254), min_size=2, max_size=5, unique=True), st.data())
def test_any_values_follow_any_config(values, data):
    truth = pairs(values=values)
    order = data.draw(st.permutations(range(len(values))))
    void = order[2:3]
    kept = [place for place in order if place not in void]
    classes = ", ".join(f"c{place}: {values[place]}" for place in kept)
    found = surveyed(f"data.classes={{{classes}}}", f"data.ignore={[values[place] for place in void]}")
    assert_reads(found, mapped(truth, *(kept.index(p) if p in kept else 255 for p in range(len(values)))))


@given(st.lists(st.tuples(*[st.integers(0, 254)] * 3), min_size=2, max_size=5, unique=True))
def test_any_colours_each_become_one_class(colours):
    truth = pairs(values=colours)
    found = surveyed()
    expected = sum(np.bincount(mask.ravel()) for mask in truth.values())
    assert sorted(filter(None, pixels_of(found).values())) == sorted(expected)


def test_new_labels_are_read_with_the_saved_coding_and_not_one_of_their_own():
    pairs(values=(0, 128, 255))
    truth = pairs(values=(0, 255), root="new")
    labels = read_anew(surveyed().coding)
    assert all((labels[file] == 2 * mask).all() for file, mask in truth.items())


@pytest.mark.parametrize(("trained", "new"), [(lambda mask: mask * 255, 1), (softened, 1), (softened, 128)])
def test_new_labels_with_another_coding_are_refused(trained, new):
    with_masks(trained)
    pairs(values=(0, new), root="new")
    with pytest.raises(PffnetError, match=f"001.png has the value {new}"):
        read_anew(surveyed().coding)


def test_a_model_trained_on_shapes_reads_black_and_white_masks():
    for name in NUMBERS:
        save(f"set/{name}.jpg", photo(name))
        save(f"set/{name}.txt", "0 0.1 0.1 0.9 0.1 0.5 0.9")
    truth = pairs(values=(0, 255), root="new")
    labels = read_anew(surveyed().coding)
    assert all((labels[file] == mask).all() for file, mask in truth.items())


def test_a_mask_of_another_size_is_named_with_both_sizes():
    pairs()
    save("set/masks/003.png", np.zeros((40, 60), np.uint8))
    assert "003.png is 60x40, but its image is 64x48" in said(surveyed(), "errors")


@pytest.mark.parametrize("mask_is", ["upright", "as stored", "tagged too"])
def test_a_mask_follows_a_photo_that_exif_turns(mask_is):
    (exif := Image.Exif())[0x0112] = 6
    truth = {f"{name}.jpg": boxes(name) for name in NUMBERS}
    for file, mask in truth.items():
        save(f"set/{file}", np.rot90(photo(file)), exif=exif)
        tag = {"exif": exif} if mask_is == "tagged too" else {}
        save(f"set/{file[:3]}_mask.png", mask if mask_is == "upright" else np.rot90(mask), **tag)
    assert_reads(surveyed(), truth)


def test_a_turn_that_the_size_cannot_show_is_pointed_out():
    pairs()
    (exif := Image.Exif())[0x0112] = 3
    save("set/images/002.jpg", photo(2), exif=exif)
    assert "turned by their EXIF tag without a change of size: images/002.jpg" in said(surveyed(), "notices")


TEN_COLOURS = np.uint8([*COLOURS, (128, 0, 128), (0, 128, 128), (255, 255, 255), (255, 255, 0), (255, 0, 0)])


def counts_of(found):
    found.require_trainable()
    return sorted(found.counts.sum(0).tolist())


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize("width", [1, 2])
@pytest.mark.parametrize("values", [TEN_COLOURS, np.uint8([0, 60, 120, 180, 240, 150, 210, 30, 90, 255])], ids=len)
def test_thin_lines_stay_classes_among_many_others(values, width, turned):
    mask = np.arange(7).repeat(18)[:, None].repeat(126, 1)
    for index in (7, 8, 9):
        mask[:, index * 12 : index * 12 + width] = index
    mask = mask.T if turned else mask
    with_masks(lambda _: values[mask], shape=mask.shape)
    assert counts_of(surveyed()) == sorted(5 * np.bincount(mask.ravel()))


def test_thin_colours_between_two_classes_are_no_blend_of_them():
    mask = np.arange(7).repeat(18)[None].repeat(126, 0)
    mask[:, 18], mask[:, 54], mask[:, 90] = 7, 8, 9
    with_masks(lambda _: TEN_COLOURS[mask], shape=mask.shape)
    assert counts_of(surveyed()) == sorted(5 * np.bincount(mask.ravel()))


@pytest.mark.parametrize("method", [cv2.INTER_AREA, cv2.INTER_LINEAR, cv2.INTER_LANCZOS4])
@pytest.mark.parametrize("values", [TEN_COLOURS[[0, 7, 8, 9, 4]], np.uint8([0, 255])], ids=len)
def test_round_shapes_that_were_resized_softly_gain_no_class(values, method):
    for name in NUMBERS:
        clouds = np.random.default_rng(int(name)).normal(size=(5, 5, len(values))).astype(np.float32)
        mask = np.argmax([cv2.resize(cloud, (300, 300), interpolation=cv2.INTER_CUBIC) for cloud in clouds.T], 0)
        save(f"set/images/{name}.jpg", photo(name, (128, 128)))
        save(f"set/masks/{name}.png", cv2.resize(values[mask], (128, 128), interpolation=method))
    assert len(counts_of(surveyed())) == len(values)


@pytest.mark.parametrize(("draw", "suffix"), [(lambda mask: mask * 255, "jpg"), (softened, "png")])
def test_blur_is_neither_an_object_nor_a_border(draw, suffix):
    truth = with_masks(draw, suffix=suffix)
    truth = {file: np.uint8(draw(mask) > 127) for file, mask in truth.items()}
    assert_reads(surveyed("data.instances=foreground", "data.ignore=unused"), truth)
    rims = {file: 2 * mask - cv2.erode(mask, np.ones((3, 3))) for file, mask in truth.items()}
    assert_reads(surveyed("data.instances=border"), rims)


def test_objects_of_one_pixel_are_no_blur():
    numbers = np.zeros(SHAPE, np.uint8)
    numbers[1:46:3, 1:52:3] = np.arange(1, 256).reshape(15, 17)
    truth = with_masks(lambda _: numbers)
    assert_reads(surveyed("data.instances=foreground"), dict.fromkeys(truth, numbers > 0))


@pytest.mark.parametrize(
    ("values", "nodata", "classes"),
    [
        ((0, 1, 99), 99, (0, 1, 255)),
        ((0, 1, 2, 3), 3, (0, 1, 2, 255)),
        ((0, 128, 255), 255, (0, 1, 255)),
        ((0, 255), 255, (0, 1)),
        ((0, 1, 2), 0, (0, 1, 2)),
    ],
    ids=str,
)
def test_a_masks_no_data_tag_makes_void_unless_it_is_on_the_background_or_the_only_class(values, nodata, classes):
    truth = with_masks(lambda mask: np.uint8(values)[mask], len(values), "tif", tiffinfo={42113: str(nodata)})
    assert_reads(surveyed(), mapped(truth, *classes))


def test_a_masks_own_mask_band_makes_void():
    truth = with_masks(lambda mask: mask, suffix="tif")
    for name in NUMBERS:
        truth[f"images/{name}.jpg"][:5] = 255
        with rasterio.open(f"set/masks/{name}.tif", "r+") as file:
            file.write_mask(truth[f"images/{name}.jpg"] != 255)
    assert_reads(surveyed(), truth)
