"""Quantising an ONNX model to 8 bits, for OpenVINO."""

import logging
import re
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import openvino as ov

from pffnet.data.samples import Sample
from pffnet.errors import PffnetError
from pffnet.images.decode import open_image
from pffnet.images.picture import Window
from pffnet.inference.card import ModelCard
from pffnet.inference.openvino_runtime import shared_core
from pffnet.inference.scores import network_input

CALIBRATION_IMAGES = 48
CALIBRATION_SIDE = 512
# Of a fusion block, only the 3x3 convolution gains.
IN_FLOAT = re.compile(r"^/model/(fusions\.\d/(?!refine)|classifier/|Resize)")


def quantise(source: Path, target: Path, card: ModelCard, samples: Sequence[Sample]) -> None:
    """Convolutions become int8. The graph's edges and the classifier are fragile, and stay float."""
    try:
        import nncf
        from nncf.quantization.range_estimator import RangeEstimatorParametersSet
    except ImportError:
        raise PffnetError('--int8 needs NNCF. In pffnet\'s folder, run: pip install ".[int8]"') from None
    nncf.set_log_level(logging.ERROR)
    model = shared_core().read_model(source)
    kept = list(filter(IN_FLOAT.search, (op.get_friendly_name() for op in model.get_ops())))
    chosen = np.random.default_rng(0).permutation(len(samples))[:CALIBRATION_IMAGES]
    calibration = nncf.Dataset([samples[index] for index in chosen], lambda sample: _centre(sample, card))
    with redirect_stdout(sys.stderr):
        quantised = nncf.quantize(
            model,
            calibration,
            subset_size=len(chosen),
            preset=nncf.QuantizationPreset.MIXED,
            ignored_scope=nncf.Scope(names=kept, validate=False),
            # A few outlying activations would otherwise take most of the 256 values.
            advanced_parameters=nncf.AdvancedQuantizationParameters(
                activations_range_estimator_params=RangeEstimatorParametersSet.MEAN_QUANTILE
            ),
        )
    ov.save_model(quantised, target, compress_to_fp16=False)


def _centre(sample: Sample, card: ModelCard) -> np.ndarray:
    picture = open_image(sample.image, card.scaling.bands).read(sample.window)
    height, width = (min(side, round(CALIBRATION_SIDE / card.scaling.resize)) for side in picture.shape)
    picture = picture.crop(Window((picture.shape[0] - height) // 2, (picture.shape[1] - width) // 2, height, width))
    return np.ascontiguousarray(network_input(card.scaling.normalise(picture, sample.image), card.scaling.resize))
