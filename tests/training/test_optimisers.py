import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from quick import TINY_NETWORK, small_module
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

from pffnet import PFFNet
from pffnet.config.segmentation import Train
from pffnet.training.learner import Learner
from pffnet.training.muon import Muon, orthogonalise
from pffnet.training.team import Team


def muon_of(weight, decay=0.0):
    return Muon([{"params": [weight], "lr": torch.tensor(0.01), "weight_decay": decay}], torch.float32)


@given(st.integers(2, 40), st.integers(2, 40), st.integers(-8, 8), st.integers(0, 99))
def test_every_direction_of_a_gradient_gets_about_the_same_length(rows, columns, exponent, seed):
    random = torch.Generator().manual_seed(seed)
    left, _, right = torch.linalg.svd(torch.randn(rows, columns, generator=random), full_matrices=False)
    found = orthogonalise(left * torch.logspace(exponent, exponent - 2, len(right)) @ right, torch.float32)
    lengths = left.T @ found @ right.T
    torch.testing.assert_close(lengths, lengths.diag().diag(), rtol=0, atol=2e-3)
    assert 0.6 < lengths.diag().min() <= lengths.diag().max() < 1.25


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_a_convolution_moves_as_under_torchs_muon(layout):
    torch.manual_seed(0)
    start = torch.randn(8, 12, 3, 3)
    ours, theirs = nn.Parameter(start.clone(memory_format=layout)), nn.Parameter(start.flatten(1).clone())
    reference = torch.optim.Muon([theirs], lr=0.01, weight_decay=0.1, momentum=0.9, adjust_lr_fn="match_rms_adamw")
    optimisers = muon_of(ours, 0.1), reference
    for gradient in torch.randn(4, *start.shape):
        ours.grad, theirs.grad = gradient.clone(memory_format=layout), gradient.flatten(1).clone()
        for optimiser in optimisers:
            optimiser.step()
    assert (ours.flatten(1) - theirs).norm() < 0.03 * (start.flatten(1) - theirs).norm()


@pytest.mark.parametrize("value", [0.0, float("inf"), float("nan")])
def test_an_empty_or_overflowed_gradient_moves_nothing(value):
    weight = nn.Parameter(torch.ones(8, 8))
    weight.grad = torch.full((8, 8), value)
    muon_of(weight).step()
    assert (weight == 1).all()


def trained_by_muon(model, **settings):
    optimisers = Learner(model, Train(device="cpu", **settings), np.ones(11), Team()).optimisers
    chosen = [weight for group in getattr(optimisers.muon, "param_groups", []) for weight in group["params"]]
    others = [weight for group in optimisers.adamw.param_groups for weight in group["params"]]
    assert all(sum(weight is other for other in chosen + others) == 1 for weight in model.parameters())
    return {name for name, weight in model.named_parameters() if any(weight is other for other in chosen)}


def test_muon_takes_only_the_matrices_between_the_backbone_and_the_classifier():
    names = trained_by_muon(PFFNet(11, **TINY_NETWORK))
    assert {"projections.4.0.weight", "fusions.0.refine.0.weight", "fusions.0.message.adjacency.key.weight"} <= names
    assert not [name for name in names if name.startswith(("backbone", "classifier")) or name.endswith("bias")]
    assert not trained_by_muon(PFFNet(11, **TINY_NETWORK), optimiser="adamw")
    assert not trained_by_muon(small_module(11))


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_a_step_passes_no_values_between_python_and_tensors(precision):
    """On a GPU, each such copy would wait for all queued kernels."""
    copies = []

    class Copies(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            reads = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(function.tags)
            if reads or function is torch.ops.aten.lift_fresh.default:
                copies.append(function)
            return function(*args, **(kwargs or {}))

    train = Train(device="cpu", precision=precision, loss={"lovasz": 1})
    learner = Learner(PFFNet(3, **TINY_NETWORK), train, np.array([9, 3, 1]), Team())
    batch = torch.rand(2, 32, 32, 3), torch.randint(0, 4, (2, 32, 32), dtype=torch.uint8)
    with Copies():
        loss = learner.step(*batch, 1e-4)
        assert copies == []
        assert float(loss * torch.tensor([2.0])) > 0
    assert len(copies) == 2
