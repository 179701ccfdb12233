"""Scoring a model on samples. Validation during training and `pffnet evaluate` both come here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from pffnet.console import track
from pffnet.data.reading import read_labelled
from pffnet.data.samples import Sample
from pffnet.errors import PffnetError
from pffnet.evaluation.confusion import confusion_matrix, mean_iou, scores
from pffnet.inference.ordering import by_size
from pffnet.inference.regions import drop_small
from pffnet.inference.segmenter import Segmenter
from pffnet.parallel import threaded


@dataclass(frozen=True)
class SampleScore:
    sample: Sample
    miou: float | None  # of this image alone: for ranking images, not for averaging
    pixel_accuracy: float | None
    missed: bool  # it has a labelled object of which no pixel was found
    false_alarm: bool  # it has a predicted object of which no pixel is right


@dataclass(frozen=True)
class Evaluation:
    names: list[str]
    matrix: np.ndarray  # [true,predicted], over all samples
    samples: list[SampleScore]

    def summary(self) -> dict[str, Any]:
        """What `pffnet evaluate --json` prints."""
        if not self.matrix.any():
            raise PffnetError(
                f"All pixels of the {len(self.samples)} sample(s) to score are void. Check data.ignore and the labels."
            )
        return {
            **scores(self.matrix, self.names),
            "images": len({score.sample.file for score in self.samples}),
            "images_with_missed_object": len({score.sample.file for score in self.samples if score.missed}),
            "images_with_false_alarm": len({score.sample.file for score in self.samples if score.false_alarm}),
        }


def score_samples(
    segmenter: Segmenter,
    samples: Sequence[Sample],
    tta: bool = False,
    threshold: float | None = None,
    min_area: int = 0,
) -> Evaluation:
    """At the labels' own resolution. An object is a connected region of any class but the background."""
    card, classes = segmenter.card, len(segmenter.classes)
    objects = np.arange(classes) >= card.coding.has_background

    def score(sample: Sample) -> tuple[np.ndarray, SampleScore]:
        picture, labels = read_labelled(sample, card.coding, card.scaling.bands)
        predicted = segmenter.predict_picture(picture, sample.image, tta=tta, threshold=threshold).mask
        predicted = drop_small(predicted, min_area)
        matrix = confusion_matrix(labels, predicted, classes)
        missed = _has_unmatched_object(labels, predicted, matrix.sum(1) * objects, labels < classes)
        false_alarm = _has_unmatched_object(predicted, labels, matrix.sum(0) * objects, labels < classes)
        accuracy = float(matrix.trace() / matrix.sum()) if matrix.any() else None
        return matrix, SampleScore(sample, mean_iou(matrix), accuracy, missed, false_alarm)

    order = by_size([sample.image for sample in samples])
    results = threaded(score, (samples[index] for index in order), segmenter.threads)
    total, per_sample = np.zeros((classes, classes), np.int64), {}
    for index, (matrix, sample_score) in zip(order, track(results, "Scoring", len(samples)), strict=True):
        total += matrix
        per_sample[index] = sample_score
    return Evaluation(segmenter.classes, total, [per_sample[index] for index in range(len(samples))])


def interleave(shares: Sequence[Evaluation]) -> Evaluation:
    """Join the evaluations of `samples[0::n]`, `samples[1::n]` and so on."""
    count = sum(len(share.samples) for share in shares)
    samples = [shares[index % len(shares)].samples[index // len(shares)] for index in range(count)]
    return Evaluation(shares[0].names, np.sum([share.matrix for share in shares], 0), samples)


def _has_unmatched_object(mask: np.ndarray, other: np.ndarray, pixels: np.ndarray, counted: np.ndarray) -> bool:
    for index in np.flatnonzero(pixels):
        inside = mask == index
        count, numbers = cv2.connectedComponents(inside.view(np.uint8))
        seen, matched = (
            np.bincount(numbers[inside & where], minlength=count) > 0 for where in (counted, other == index)
        )
        if (seen & ~matched).any():
            return True
    return False
