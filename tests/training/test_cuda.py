"""What only a GPU can show. These are skipped without one."""

import copy
import json
import signal

import numpy as np
import pytest
import torch
from quick import TINY, TINY_NETWORK, small_module

import pffnet
from pffnet import PFFNet, PffnetError, Segmenter
from pffnet.config.segmentation import Train
from pffnet.training.learner import Learner
from pffnet.training.team import Team

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")

ON_GPU = [*TINY, "train.device=cuda", "train.precision=auto"]


def learner_of(model, **settings):
    return Learner(copy.deepcopy(model), Train(device="cuda", **settings), np.array([9, 3, 1]), Team())


def batch(seed):
    random = torch.Generator().manual_seed(seed)
    labels = torch.randint(0, 4, (4, 64, 64), dtype=torch.uint8, generator=random)
    return torch.rand(4, 64, 64, 3, generator=random).pin_memory(), labels.pin_memory()


@pytest.mark.parametrize("accumulate", [1, 4])
def test_replayed_steps_give_the_losses_gradients_and_statistics_of_plain_ones(accumulate, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    model = PFFNet(3, **TINY_NETWORK)
    pair = [learner_of(model, precision="float32", accumulate=accumulate, cuda_graph=on) for on in (True, False)]
    for step in range(8):
        replayed, plain = (learner.step(*batch(step), 1e-4, settling=step >= 4) for learner in pair)
        torch.testing.assert_close(replayed, plain, rtol=1e-3, atol=0)
        gradients = [torch.cat([p.grad.flatten() for p in learner.model.parameters()]) for learner in pair]
        assert (gradients[0] - gradients[1]).norm() < 0.05 * gradients[1].norm()
        pair[0].runtime()(np.zeros((1, 3, 40, 50), np.float32))  # a validation between steps
    torch.testing.assert_close(*(learner.model.state_dict() for learner in pair), rtol=0, atol=2e-3)


def test_your_own_module_runs_its_python_on_every_step():
    learner, calls = learner_of(small_module(3)), []
    learner.model.register_forward_hook(lambda *_: calls.append(1))
    for step in range(4):
        learner.step(*batch(step), 1e-4)
    assert len(calls) == 4


@pytest.mark.parametrize("cuda_graph", [True, False])
@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_a_step_never_waits_for_the_gpu(precision, cuda_graph):
    learner = learner_of(PFFNet(3, **TINY_NETWORK), precision=precision, cuda_graph=cuda_graph)
    for step in range(2):
        learner.step(*batch(step), 1e-4)
    inputs = batch(2)
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = learner.step(*inputs, 1e-4)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()


def test_a_run_stopped_and_resumed_on_a_gpu_predicts_alike_on_a_gpu_and_a_cpu(shapes, tmp_path, monkeypatch):
    steps, step = iter(range(1000)), Learner.step

    def interrupted(*arguments):
        if next(steps) == 50:
            signal.raise_signal(signal.SIGINT)
        return step(*arguments)

    monkeypatch.setattr(Learner, "step", interrupted)
    with pytest.raises(KeyboardInterrupt):
        pffnet.train(shapes, [*ON_GPU, "train.steps=300", "train.batch_size=4", "train.lr=5e-3"], out="run")
    run = pffnet.resume("run")
    assert json.loads((run / "metrics.json").read_bytes())["val_miou"] > 0.4
    image, on_gpu = next((shapes / "test/images").iterdir()), Segmenter.load(run)
    assert on_gpu.runtime.precision != torch.float32
    mask = on_gpu.predict(image).mask
    assert (mask == Segmenter.load(run, device="cpu").predict(image).mask).mean() > 0.99
    assert (mask == on_gpu.explain(image).prediction.mask).mean() > 0.99


@pytest.mark.usefixtures("no_export")
def test_a_full_gpu_names_the_setting_to_change(few_shapes):
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(2e8 / torch.cuda.get_device_properties(0).total_memory)
    try:
        with pytest.raises(PffnetError, match=r"train\.accumulate=2"):
            pffnet.train(few_shapes, [*ON_GPU, "train.batch_size=32", "train.crop=512", "train.workers=0"])
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
