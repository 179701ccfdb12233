import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from quick import PFFNET, ROOT, TINY, small_module
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn

import pffnet
from pffnet import PffnetError, Segmenter
from pffnet.config.segmentation import Train
from pffnet.runs import Run
from pffnet.training.learner import Learner
from pffnet.training.schedule import Pace, learning_rate
from pffnet.training.team import Team


def test_a_short_run_learns_shapes_that_it_has_not_seen(demo_run, cli):
    assert json.loads(cli("evaluate", "--model", demo_run, "--split", "test", "--json").out)["miou"] > 0.8


def test_the_run_folder_holds_all_that_the_manual_lists(demo_run):
    names = {"run.json", "config.yaml", "splits.json", "log.csv", "metrics.json", "model.onnx", "model.safetensors"}
    assert names | {"checkpoint.safetensors"} <= {path.name for path in demo_run.iterdir()}
    run = Run.open(demo_run)
    assert [row["step"] for row in run.log()] == list(range(1, 81))
    assert run.metrics()["val_miou"] == max(row.get("val_miou", 0) for row in run.log())
    assert 11e6 < run.metrics()["parameters"] < 13e6  # ResNet-18 has 11.2 million without its classifier
    assert run.metrics()["training_seconds"] >= run.log()[-1]["seconds"] > 0


def test_the_demo_then_infer_works_with_no_further_argument(cli):
    demo = cli("demo", *TINY)
    assert demo.code == 0
    assert len(list(Path("pffnet-demo/predictions/overlays").iterdir())) == 16
    image = next(Path("pffnet-demo/shapes/test/images").iterdir())
    done = subprocess.run([sys.executable, ROOT / "tools/infer.py", image], capture_output=True, text=True, check=True)
    assert "Using the model in runs" in done.stderr
    assert Image.open(Path("predictions/masks", image.name)).size == (128, 128)


@pytest.mark.parametrize(
    ("cooldown", "eighths"),
    [(1, [4, 8, 8, 7, 6, 5, 4, 3, 2, 1]), (0.4, [4, 8, 8, 8, 8, 8, 8, 6, 4, 2]), (0, [4, *[8] * 9])],
)
def test_the_rate_rises_holds_and_falls_without_reaching_zero(cooldown, eighths):
    rates = [learning_rate(Train(lr=8, warmup=0.2, cooldown=cooldown), step, 10) for step in range(10)]
    assert rates == pytest.approx(eighths)


def test_settling_warms_up_again_to_a_lower_rate():
    rates = [learning_rate(Train(lr=1.0, warmup=0.4, cooldown=1, settle=0.5), step, 10) for step in range(4, 10)]
    assert rates == pytest.approx([1, 5 / 6 * 0.2, 4 / 6 * 0.4, 3 / 6 * 0.4, 2 / 6 * 0.4, 1 / 6 * 0.4])


@pytest.mark.parametrize(("batch", "counted"), [(2, 3), (8, 4)])
def test_small_batches_stop_changing_batch_norms_statistics_for_the_last_quarter(few_shapes, no_export, batch, counted):
    run = Run.open(pffnet.train(few_shapes, [*TINY, "train.steps=4", f"train.batch_size={batch}"]))
    assert run.weights()["fusions.0.norm.num_batches_tracked"] == counted


def test_a_time_budget_leaves_room_for_the_validations():
    pace = Pace(Train(minutes=10), validation_cost=20, seconds_so_far=100)
    for seconds in (9, 9, 2, 2):  # the first steps are slow, and do not count
        pace.record(seconds)
    assert pace.affordable_steps(50, validations_left=3) == 50 + (600 - 100 - 3 * 20 * 2) / 2


def test_a_run_with_a_time_budget_ends_validated(few_shapes):
    run = Run.open(pffnet.train(few_shapes, [*TINY, "train.minutes=0.02"], model=small_module()))
    assert "val_miou" in run.log()[-1]


def test_your_own_module_goes_through_the_same_loop_and_predicts_without_its_class(few_shapes):
    module = small_module()
    before = module[0].weight.clone()
    run = pffnet.train(few_shapes, TINY, model=module)
    assert not module[0].weight.equal(before)
    assert Segmenter.load(run).predict(np.zeros((37, 51, 3), np.uint8)).mask.shape == (37, 51)


def test_a_module_with_the_wrong_number_of_classes_is_refused(few_shapes):
    with pytest.raises(PffnetError, match="returns 7 logits for a pixel, and the data has 4 classes"):
        pffnet.train(few_shapes, TINY, model=small_module(7))


@pytest.mark.parametrize(
    "settings",
    [["train.batch_size=1", "train.crop=32"], ["train.batch_size=23"], ["train.crop=151", "train.precision=bfloat16"]],
    ids=["a batch of one", "a set smaller than a batch", "an odd crop larger than the images"],
)
def test_awkward_sizes_train(few_shapes, settings, no_export):
    assert np.isfinite([row["loss"] for row in Run.open(pffnet.train(few_shapes, [*TINY, *settings])).log()]).all()


def test_accumulating_like_parts_gives_the_gradient_of_the_whole_batch():
    images, labels = torch.rand(2, 32, 32, 3).repeat(2, 1, 1, 1), torch.randint(0, 4, (2, 32, 32)).repeat(2, 1, 1)
    module, gradients = nn.Conv2d(3, 4, 1), []
    for passes in (1, 2):
        Learner(module, Train(accumulate=passes, device="cpu", precision="float32"), np.ones(4), Team()).step(
            images, labels, 0
        )
        gradients.append(module.weight.grad.clone())
    torch.testing.assert_close(*gradients)


def test_fine_tuning_keeps_the_weights_and_matches_classes_by_name(few_shapes, demo_run, no_export):
    classes = "data.classes=[{triangle: 3}, {other: [0, 1, 2]}]"
    settings = [f"model.init_from={demo_run}", classes, "train.steps=1", "train.lr=1e-12", "train.crop=64"]
    earlier, tuned = Run.open(demo_run).weights(), Run.open(pffnet.train(few_shapes, settings)).weights()
    assert len(tuned["classifier.weight"]) == 2
    torch.testing.assert_close(tuned["classifier.weight"][0], earlier["classifier.weight"][3])
    torch.testing.assert_close(tuned["fusions.0.refine.0.weight"], earlier["fusions.0.refine.0.weight"])


def test_tensorboard_gets_the_figures_of_the_log(few_shapes, no_export):
    run = Run.open(pffnet.train(few_shapes, [*TINY, "train.tensorboard=true"], model=small_module()))
    events = EventAccumulator(str(run.tensorboard_path)).Reload()
    assert [event.value for event in events.Scalars("loss")] == pytest.approx([r["loss"] for r in run.log()], abs=1e-4)
    assert events.Scalars("val_miou")[0].step == 4


def test_a_run_never_overwrites_another(few_shapes, cli, no_export):
    first, second = (pffnet.train(few_shapes, TINY, model=small_module()) for _ in range(2))
    assert first != second
    weights = (first / "model.safetensors").read_bytes()
    assert "already exists" in cli("train", few_shapes, *TINY, "--out", first).err
    assert (first / "model.safetensors").read_bytes() == weights


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train.step=5"], "Did you mean 'steps'"),
        (["data.root=nowhere"], "nowhere does not exist"),
        (["data.classes=[a, b, c]"], "has the value 3"),
        (["train.device=cuda:99"], "no device cuda:99"),
        (["train.accumulate=5"], "Raise it to at least 5"),
        (["model.weights=absent.safetensors"], "absent.safetensors does not exist"),
    ],
)
def test_a_mistake_gives_one_message_and_no_run(few_shapes, cli, arguments, message):
    result = cli("train", few_shapes, *TINY, *arguments)
    assert result.code == 1
    assert message in result.err
    assert result.err.count("Error:") == 1
    assert not Path("runs").exists()


def test_an_unreadable_image_is_named_before_the_first_step(few_shapes, cli):
    shutil.copytree(few_shapes, "data")
    Path("data/train/images/003.png").write_bytes(b"not a picture")
    assert "003.png is not a readable image" in cli("train", "data", *TINY).err
    assert not Path("runs").exists()


def test_without_the_backbones_weights_training_stops_and_says_which_to_fetch(few_shapes, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    done = subprocess.run([*PFFNET, "train", few_shapes], capture_output=True, text=True)
    assert done.returncode == 1
    assert "timm/resnet50.a1_in1k/resolve/main/model.safetensors" in done.stderr
    assert "Traceback" not in done.stderr
    assert not Path("runs").exists()
