import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from quick import ROOT

import pffnet
from pffnet import Segmenter
from pffnet.runs import FORMAT_VERSION, Run

SAVED = ROOT / "tests" / "format-1"
EVERY_FORMAT = pytest.mark.parametrize("saved", range(1, FORMAT_VERSION + 1), indirect=True)


@pytest.fixture
def saved(request):
    """A run of format 1 unless another is asked for, with its data and the mask that it gave then."""
    shutil.copytree(SAVED.with_name(f"format-{getattr(request, 'param', 1)}"), "saved")
    shutil.copytree(SAVED / "data", "saved/data", dirs_exist_ok=True)
    return Path("saved/run")


@EVERY_FORMAT
@pytest.mark.parametrize("runtime", ["openvino", "torch"])
def test_a_saved_run_predicts_as_it_did(saved, runtime):
    expected = np.asarray(Image.open("saved/predicted.png"))
    found = Segmenter.load(saved, runtime=runtime, device="cpu").predict(SAVED / "data/val/images/004.png").mask
    assert len(np.unique(expected)) > 1
    assert (found == expected).mean() > 0.98


@EVERY_FORMAT
def test_a_saved_run_is_scored_explained_compared_and_exported(saved, cli):
    scores = json.loads(cli("evaluate", "--model", saved, "--data", "saved/data", "--json").out)
    assert scores["miou"] == pytest.approx(Run.open(saved).metrics()["val_miou"], abs=0.02)
    assert cli("explain", "saved/data/val/images/004.png", "--model", saved).code == 0
    assert cli("compare", saved).code == cli("export", "--model", saved).code == 0


def test_a_run_of_format_1_keeps_its_optimiser_and_schedule(saved):
    train = Run.open(saved).config().train
    assert (train.optimiser, train.cooldown, train.decoder_lr_factor) == ("adamw", 1, 3)


@EVERY_FORMAT
def test_a_saved_run_resumes(saved):
    metrics, config = Run.open(saved).metrics(), saved / "config.yaml"
    (saved / "metrics.json").unlink()
    config.write_text(config.read_text().replace("validations: 1", "validations: 2").replace("steps: 60", "steps: 61"))
    log = Run.open(pffnet.resume(saved)).log()
    assert len(log) == 61
    assert log[-1]["val_miou"] == pytest.approx(metrics["val_miou"], abs=0.03)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("run.json", lambda text: text.replace(b'"format_version": 1', b'"format_version": 99'), "Upgrade pffnet"),
        ("run.json", lambda text: text[:50], "run.json is damaged"),
        ("run.json", lambda text: text.replace(b'"input"', b'"other"'), "run.json"),
        ("model.onnx", lambda content: content[:5000], "model.onnx cannot be loaded"),
    ],
)
def test_a_newer_or_damaged_run_is_refused_with_the_cause(saved, cli, name, damage, message):
    (saved / name).write_bytes(damage((saved / name).read_bytes()))
    result = cli("infer", "saved/data/val/images", "--model", saved, "--device", "cpu")
    assert result.code == 1
    assert message in result.err


def test_the_newest_finished_run_is_the_default(saved):
    for age, name in enumerate(["unfinished", "newest", "older"]):
        shutil.copytree(saved, f"runs/{name}")
        os.utime(f"runs/{name}/metrics.json", (0, 1000 - age))
    Path("runs/unfinished/metrics.json").unlink()
    assert Run.newest().path == Path("runs/newest")


@pytest.mark.parametrize("card", ['{"epochs": 3}', "[]", ""])
def test_another_tools_runs_are_passed_over(saved, card):
    shutil.copytree(saved, "runs/mine")
    os.utime("runs/mine/metrics.json", (0, 1000))
    Path("runs/exp").mkdir()
    Path("runs/exp/metrics.json").write_text("{}")
    Path("runs/exp/run.json").write_text(card)
    assert Run.newest().path == Path("runs/mine")


def test_openvino_refuses_a_gpu(saved, cli):
    result = cli("infer", "saved/data/val/images", "--model", saved, "--runtime", "openvino", "--device", "cuda")
    assert (result.code, "on the CPU only" in result.err) == (1, True)
