import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn import metrics

from pffnet import Segmenter
from pffnet.config.segmentation import Data
from pffnet.data.survey import survey
from pffnet.evaluation.confusion import confusion_matrix, scores
from pffnet.evaluation.scoring import score_samples
from pffnet.inference.card import ModelCard


@given(seed=st.integers(0, 999), classes=st.sampled_from([2, 5, 255]))
def test_scores_equal_scikit_learns(seed, classes):
    labels, predicted = np.random.default_rng(seed).integers(0, classes, (2, 80, 80), np.uint8)
    labels[:3] = 255
    found = scores(confusion_matrix(labels, predicted, classes), list(map(str, range(classes))))
    pair = labels[3:].ravel(), predicted[3:].ravel()
    precision, recall, dice, _ = metrics.precision_recall_fscore_support(*pair, average=None)
    expected = {
        "iou": metrics.jaccard_score(*pair, average=None),
        "dice": dice,
        "precision": precision,
        "recall": recall,
    }
    for key, values in expected.items():
        np.testing.assert_allclose([entry[key] for entry in found["classes"]], values)
    assert found["miou"] == pytest.approx(expected["iou"].mean())
    assert found["pixel_accuracy"] == pytest.approx(metrics.accuracy_score(*pair))


def test_a_class_in_neither_labels_nor_predictions_is_left_out():
    found = scores(np.array([[3, 0, 1], [0, 0, 0], [0, 0, 0]]), ["seen", "absent", "only predicted"])
    assert [entry["iou"] for entry in found["classes"]] == [0.75, None, 0]
    assert found["miou"] == 0.375


def test_miou_comes_from_one_matrix_and_objects_are_counted_by_image():
    """The images are the predictions: the model only tells light from dark."""
    rows = {
        "right": ([0, 1, 1, 1, 1, 0, 0, 0], [0, 1, 1, 1, 0, 0, 0, 0]),
        "missed": ([1, 0, 0, 1, 0, 0, 0, 0], [1, 0, 0, 0, 0, 0, 0, 0]),
        "alarm": ([0, 0, 0, 0, 0, 0, 0, 0], [0, 0, 0, 0, 0, 0, 1, 0]),
    }
    for name, pair in rows.items():
        for kind, row in zip(("masks", "images"), pair, strict=True):
            Path(kind).mkdir(exist_ok=True)
            Image.fromarray(np.uint8([row]) * 255).save(f"{kind}/{name}.png")
    found = survey(Data(root="."))
    model = Segmenter(lambda x: np.stack([1 - x[:, 0], x[:, 0]], 1), ModelCard(found.coding, found.scaling, 64, None))
    summary = score_samples(model, [fact.sample for fact in found.facts]).summary()
    assert summary["miou"] == pytest.approx((17 / 20 + 4 / 7) / 2)
    assert (summary["images_with_missed_object"], summary["images_with_false_alarm"]) == (1, 1)


def test_evaluate_equals_scikit_learn_on_the_masks_that_infer_writes(cli, demo_run, shapes):
    cli("infer", shapes / "test/images", "--model", demo_run)
    folders = shapes / "test/masks", Path("predictions/masks")
    labels, predicted = (np.ravel([Image.open(path) for path in sorted(folder.iterdir())]) for folder in folders)
    found = json.loads(cli("evaluate", "--model", demo_run, "--split", "test", "--json").out)
    assert [entry["name"] for entry in found["classes"]] == ["background", "disc", "box", "triangle"]
    assert found["miou"] == pytest.approx(metrics.jaccard_score(labels, predicted, average="macro"))


def test_a_label_that_the_run_does_not_know_is_refused_by_name(cli, demo_run, shapes):
    shutil.copytree(shapes / "test", "new")
    Image.new("L", (128, 128), 9).save("new/masks/110.png")
    assert "110.png has the value 9" in cli("evaluate", "--model", demo_run, "--data", "new").err
