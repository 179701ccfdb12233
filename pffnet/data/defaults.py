"""The crop size and the schedule that suit a data set."""

import math

import numpy as np

from pffnet.config.segmentation import SegmentationConfig
from pffnet.data.survey import Survey

CROPS = (64, 320)
STEPS = (300, 5000)
PASSES = 20  # over the training set's pixels
STEADY_BATCH = 8  # fewer crops give batch norm noisy statistics
SETTLE = 0.25


def fill_defaults(config: SegmentationConfig, survey: Survey) -> SegmentationConfig:
    """The config with its scale, crop and schedule made explicit."""
    train = config.train
    shapes = np.array([survey.facts[index].shape for index in survey.indices("train")]) * survey.scaling.resize
    crop = train.crop or int(np.clip(np.median(shapes.min(1)) // 32 * 32, *CROPS))
    steps = train.steps
    if train.epochs:
        steps = math.ceil(train.epochs * len(shapes) / train.batch_size)
    elif not (steps or train.minutes):
        crops = np.maximum(shapes.prod(1) / crop**2, 1).sum()
        steps = int(np.clip(round(PASSES * crops / train.batch_size, -2), *STEPS))
    noisy = train.batch_size / train.accumulate < STEADY_BATCH
    settle = SETTLE * noisy if train.settle is None else train.settle
    return config.model_copy(
        update={
            "data": config.data.model_copy(update={"scale": survey.scaling.resize}),
            "train": train.model_copy(update={"crop": crop, "steps": steps, "epochs": None, "settle": settle}),
        }
    )
