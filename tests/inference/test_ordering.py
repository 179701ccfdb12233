from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pffnet import Segmenter
from pffnet.data.drawn import draw_scene
from pffnet.data.formats.mask_files import MaskFile
from pffnet.data.samples import Sample
from pffnet.evaluation.scoring import score_samples
from pffnet.files import OutputFolder
from pffnet.inference.job import run_job
from pffnet.inference.ordering import by_size
from pffnet.inference.outputs import Options

SHAPES = [(40, 70), (100, 100), (70, 40), (40, 70), (100, 100), (70, 40)]
PREDICTED = [(100, 100)] * 2 + [(70, 40)] * 2 + [(40, 70)] * 2


@pytest.fixture
def samples():
    found = []
    for number, shape in enumerate(SHAPES):
        image, mask = Path(f"{number}.jpg"), Path(f"{number}.png")
        for path, pixels in zip((image, mask), draw_scene(number, *shape), strict=True):
            Image.fromarray(pixels).save(path)
        found.append(Sample(image.name, image, MaskFile(mask), None))
    return found


@pytest.fixture
def watched(segmenter):
    """A segmenter, and the shapes that its runtime has been given."""
    shapes = []

    def runtime(images):
        shapes.append(images.shape[2:])
        return np.zeros((1, len(segmenter.classes), *images.shape[2:]), np.float32)

    return Segmenter(runtime, segmenter.card), shapes


def test_a_job_takes_the_largest_images_first_and_each_size_together(samples, watched):
    segmenter, shapes = watched
    run_job(segmenter, {sample.image.stem: sample.image for sample in samples}, OutputFolder(Path("out")), Options())
    assert shapes == PREDICTED
    assert [Image.open(f"out/masks/{number}.png").size[::-1] for number in range(6)] == SHAPES


def test_scoring_does_so_too_and_lists_the_samples_as_they_were_given(samples, watched):
    segmenter, shapes = watched
    assert [score.sample for score in score_samples(segmenter, samples).samples] == samples
    assert shapes == PREDICTED


def test_a_turned_photo_counts_as_upright_and_an_unreadable_one_keeps_a_place(samples):
    (exif := Image.Exif())[0x0112] = 6  # shown after a quarter turn
    Image.new("RGB", (70, 40)).save("turned.jpg", exif=exif)
    Path("broken.jpg").write_text("no image")
    assert by_size([Path(name) for name in ("2.jpg", "0.jpg", "turned.jpg", "broken.jpg")]) == [3, 0, 2, 1]
