import itertools
import pickle

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from pffnet.config.segmentation import Data, Train
from pffnet.data.crops import Crops
from pffnet.data.reading import Reader, caching_reader
from pffnet.data.survey import survey
from pffnet.training.batches import batches
from pffnet.training.team import Team

CPU = torch.device("cpu")


class InMemory:
    def __init__(self, pixels, mask):
        self.samples = [(pixels, mask)]

    def read(self, index):
        return self.samples[index]


def crops_of(mask, side, bands=3, **train):
    pixels = np.repeat((mask * 40)[..., None], bands, 2)
    return Crops(InMemory(pixels, mask), np.bincount(mask.ravel())[None], side, Train(**train))


def crops_from(root, **train):
    found = survey(Data(root=root))
    reader = Reader(found.samples("train"), found.coding, found.scaling)
    return Crops(reader, found.counts[found.indices("train")], 48, Train(**train))


@given(
    height=st.integers(1, 90),
    width=st.integers(1, 90),
    number=st.integers(0, 999),
    bands=st.sampled_from([3, 5]),
    augment=st.sampled_from(["photo", "overhead", "microscope", "none"]),
)
def test_a_crop_invents_no_label_and_pads_with_void(height, width, number, bands, augment):
    mask = np.random.default_rng(0).choice(np.uint8([1, 5]), (height, width))
    pixels, labels = crops_of(mask, 40, bands, augment=augment)[number]
    assert pixels.shape == (40, 40, bands)
    assert 0 <= pixels.min() <= pixels.max() <= 1
    assert set(np.unique(labels)) <= {1, 5, 255}
    if 1.5 * min(height, width) < 39:
        assert 255 in labels


@pytest.mark.parametrize("augment", ["photo", "overhead", "microscope"])
def test_labels_move_with_their_pixels(augment):
    mask = np.kron(np.random.default_rng(0).choice(np.uint8([1, 5]), (8, 8)), np.ones((16, 16), np.uint8))
    for number in range(12):
        pixels, labels = crops_of(mask, 64, augment=augment)[number]
        bright = pixels[..., 0] > (pixels.min() + pixels.max()) / 2
        assert (bright == (labels == 5)).mean() > 0.96


def test_crops_seek_out_a_rare_class():
    mask = np.zeros((600, 600), np.uint8)
    mask[500:510, 100:110] = 1
    seeking, blind = (sum(1 in crops_of(mask, 48, rare_crops=share)[n][1] for n in range(60)) for share in (0.5, 0))
    assert seeking > 20
    assert blind < 5


def test_each_epoch_shows_every_image_once_in_a_new_order_and_with_new_changes(few_shapes):
    crops = crops_from(few_shapes)
    first, second = ([crops.sample_index(n) for n in range(start, start + 10)] for start in (0, 10))
    assert sorted(first) == sorted(second) == list(range(10))
    assert first != second
    assert len({crops[number][0].tobytes() for number in range(30)}) == 30


def test_a_batch_follows_from_seed_and_step_alone(few_shapes):
    def take(first, count, **train):
        return [
            images
            for images, _ in itertools.islice(batches(crops_from(few_shapes, **train), first, CPU, Team()), count)
        ]

    here = take(0, 4)
    assert all(map(torch.equal, here, take(0, 4, workers=2), strict=True))
    assert here[3].equal(take(3, 1)[0])
    assert not here[0].equal(take(0, 1, seed=1)[0])


def test_processes_share_out_each_batch(few_shapes):
    crops = crops_from(few_shapes, batch_size=5)
    whole, even, odd = (next(batches(crops, 7, CPU, team))[0] for team in (Team(), Team(0, 2), Team(1, 2)))
    assert even.equal(whole[0::2])
    assert odd.equal(whole[1::2])


def test_crops_survive_pickling_for_spawned_workers(few_shapes):
    crops = crops_from(few_shapes)
    assert np.array_equal(pickle.loads(pickle.dumps(crops))[3][0], crops[3][0])


def test_large_images_are_cached_within_the_limit_and_outside_the_data(tmp_path):
    for kind, number in itertools.product(("images", "masks"), range(4)):
        (tmp_path / kind).mkdir(exist_ok=True)
        pixels = np.random.default_rng(number).integers(0, 2, (8, 8), np.uint8).repeat(100, 0).repeat(100, 1)
        Image.fromarray(pixels * 255).save(tmp_path / kind / f"{number}.png")
    found, before = survey(Data(root=tmp_path)), sorted(tmp_path.rglob("*"))
    samples = [fact.sample for fact in found.facts]
    with caching_reader(samples, [(800, 800)] * 4, found.coding, found.scaling, gigabytes=0.006) as reader:
        for index in [0, 1, 2, 3] * 2:
            assert all(
                map(
                    np.array_equal,
                    reader.read(index),
                    Reader(samples, found.coding, found.scaling).read(index),
                    strict=True,
                )
            )
        assert 5e6 < sum(file.stat().st_size for file in reader.cache.iterdir()) <= 6e6
    assert not reader.cache.exists()
    assert sorted(tmp_path.rglob("*")) == before
