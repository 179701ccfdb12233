"""From stored values to the network's input."""

import numpy as np
import pytest
import tifffile
from builders import NUMBERS, SHAPE, boxes, labels_of, pairs, photo, said, save, surveyed
from hypothesis import given
from hypothesis import strategies as st

from pffnet.errors import PffnetError
from pffnet.images.drawing import overlay
from pffnet.images.picture import make_picture
from pffnet.images.scaling import Scaling, resize_image, resize_mask


def tiff_set(draw, split="train", **options):
    for name in NUMBERS:
        save(f"set/{split}/masks/{name}.png", boxes(name))
        pixels = np.atleast_3d(draw(photo(split + name)))
        layout = {"planarconfig": "contig"} if pixels.shape[2] > 1 else {}
        tifffile.imwrite(f"set/{split}/{name}.tif", pixels.squeeze(), photometric="minisblack", **layout, **options)


def test_12_bit_images_fill_the_range_that_the_training_set_has():
    tiff_set(lambda rgb: np.linspace(100, 4000, rgb[..., 0].size).reshape(SHAPE).astype(np.uint16))
    tiff_set(lambda rgb: rgb[..., 0].astype(np.uint16) * 250, "val")
    scaled = surveyed().scaling.normalise(make_picture(np.uint16([[0, 100, 2050, 4000, 60000]])), "x")
    assert scaled[0, :, 0] == pytest.approx([0, 0, 0.5, 1, 1], abs=0.002)


@pytest.mark.parametrize(("level", "side", "images"), [(20_000, 3, 6), (10, 3, 6), (20_000, 30, 80)])
def test_a_small_or_rare_class_is_not_clipped_as_an_outlier_though_a_hot_pixel_is(level, side, images):
    for number in range(images):
        pixels = np.random.default_rng(number).normal(1000, 20, (128, 128)).astype(np.uint16)
        mask = np.zeros(pixels.shape, np.uint8)
        mask[50 : 50 + side, 70 : 70 + side] = number == 0 or side < 10
        pixels[mask > 0], pixels[5, 5] = level, 65_535
        save(f"set/images/{number}.png", pixels)
        save(f"set/masks/{number}.png", mask)
    low, high = np.array(surveyed().scaling.ranges["uint16"])[:, 0]
    assert (low, high) == pytest.approx((min(level, 938), max(level, 1062)), abs=10)


@pytest.mark.parametrize("marker", [np.nan, np.inf, -9999])
def test_no_data_gets_into_neither_the_scaling_nor_the_labels(marker):
    def draw(rgb):
        values = 10 + rgb[..., 0].astype(np.float32) / 255
        values[:20] = marker
        return values

    tiff_set(draw, extratags=[(42113, "s", 0, "-9999", True)])
    found = surveyed()
    low, high = found.scaling.ranges["float32"]
    assert 10 <= low[0] < high[0] <= 11
    assert all((mask[:20] == 255).all() and (mask[20:] < 2).all() for mask in labels_of(found).values())
    assert found.summary()["ignored_pixels"] == 5 * 20 * 64
    assert np.isfinite(found.scaling.normalise(make_picture(draw(photo(0))), "x")).all()


def test_each_of_many_bands_has_its_own_range_and_data_bands_chooses():
    tiff_set(lambda rgb: np.dstack([rgb, rgb]).astype(np.uint16) + np.uint16([0, 1000, 2000, 3000, 4000, 5000]))
    assert (np.array(surveyed().scaling.ranges["uint16"]) // 1000).tolist() == [[0, 1, 2, 3, 4, 5]] * 2
    assert (np.array(surveyed("data.bands=[6, 2]").scaling.ranges["uint16"]) // 1000).tolist() == [[5, 1]] * 2


def test_a_fourth_band_that_is_tagged_as_alpha_but_looks_like_data_is_pointed_out():
    for name in pairs("images/{}.tif"):
        save(f"set/{name}", np.dstack([photo(name), photo(0)[..., 0]]))
    assert "`data.bands: [1, 2, 3, 4]`" in said(surveyed(), "notices")
    assert surveyed("data.bands=[1, 2, 3, 4]").scaling.channels == 4


def test_grey_and_colour_mix():
    pairs()
    save("set/images/002.jpg", photo(2)[..., 0])
    found = surveyed()
    assert found.listing.errors == []
    assert found.scaling.normalise(make_picture(np.uint8([[7]])), "x").tolist() == [[[7, 7, 7]]]


def test_images_with_another_band_count_or_depth_than_training_has_are_named():
    tiff_set(lambda rgb: rgb)
    tiff_set(lambda rgb: np.dstack([rgb, rgb]), "val")
    tiff_set(lambda rgb: rgb.astype(np.uint16), "test")
    errors = said(surveyed(), "errors")
    assert "Most images have 3 bands, but not val/001.tif (6)" in errors
    assert "test/001.tif (uint16)" in errors


@pytest.mark.parametrize(
    ("pixels", "cause"), [(np.zeros((2, 2, 4), np.uint8), "4 band"), (np.zeros((2, 2, 3), np.uint16), "16-bit")]
)
def test_prediction_refuses_what_training_never_saw(pixels, cause):
    with pytest.raises(PffnetError, match=f"a.tif has {cause}"):
        Scaling().normalise(make_picture(pixels), "a.tif")


@given(st.integers(1, 150), st.integers(1, 150))
def test_resizing_a_mask_makes_no_new_value(height, width):
    resized = resize_mask(np.uint8([0, 9, 255])[boxes(0, 3)], (height, width))
    assert resized.shape == (height, width)
    assert set(np.unique(resized)) <= {0, 9, 255}


@given(st.integers(1, 9), st.integers(1, 100), st.integers(1, 100))
def test_resizing_keeps_every_band(bands, height, width):
    resized = resize_image(np.broadcast_to(np.arange(bands, dtype=np.uint8), (*SHAPE, bands)).copy(), (height, width))
    assert resized.shape == (height, width, bands)
    assert (resized == np.arange(bands)).all()


def test_an_overlay_tints_classes_and_leaves_black_and_void_clear():
    drawn = overlay(np.full((1, 3, 3), 100, np.uint8), np.uint8([[0, 1, 255]]), ["#000000", "#C80000"])
    assert drawn.tolist() == [[[100, 100, 100], [150, 50, 50], [100, 100, 100]]]
