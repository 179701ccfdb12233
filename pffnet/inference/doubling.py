"""A PFFNet's last step doubles its logits' size. That step is taken from OpenVINO.

OpenVINO doubles, crops and reorders them in a buffer each, which for 150 classes takes as long as the ResNet.
"""

import cv2
import numpy as np
import openvino as ov

HALF_SIZE = "half_size_logits"
_BILINEAR = {"mode": "linear_onnx", "shape_calculation_mode": "scales", "coordinate_transformation_mode": "half_pixel"}


def without_doubling(model: ov.Model) -> ov.Model:
    """A model that ends by doubling and cropping gives `HALF_SIZE` instead. Any other is kept."""
    node = model.get_results()[0]
    for kind in ("Slice", "Slice", "Interpolate"):  # every export ends by cropping both sides to the image's
        node = node.input_value(0).get_node()
        if node.get_type_name() != kind:
            return model
    half_size, factors = node.input_value(0), node.input_value(1).get_node()
    if (
        not _BILINEAR.items() <= node.get_attributes().items()
        or factors.get_type_name() != "Constant"
        or factors.get_data().tolist() != [1, 1, 2, 2]
    ):
        return model
    half_size.set_names({HALF_SIZE})
    return ov.Model([half_size], model.get_parameters())


def doubled(logits: np.ndarray, height: int, width: int) -> np.ndarray:
    """The step that was taken out: `[B,C,h,w]` to `[B,C,height,width]`."""
    batch, classes, rows, columns = logits.shape
    result = np.empty((batch, classes, 2 * rows, 2 * columns), np.float32)
    for index in np.ndindex(batch, classes):
        cv2.resize(logits[index], (2 * columns, 2 * rows), result[index], interpolation=cv2.INTER_LINEAR)
    return result[:, :, :height, :width]
