"""A model with its loss and optimiser: one step, and all the state that a step depends on."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import numpy as np
import torch
from timm.layers import convert_sync_batchnorm
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from pffnet.config.segmentation import Train
from pffnet.errors import PffnetError
from pffnet.hardware import autocast, choose_device, choose_precision
from pffnet.inference.torch_runtime import TorchRuntime
from pffnet.models.network import PFFNet
from pffnet.training.objective import Objective
from pffnet.training.optimisers import Optimisers
from pffnet.training.replay import Replay
from pffnet.training.team import Team

BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d)  # SyncBatchNorm has the other processes' values too, so needs no guard


class Learner:
    def __init__(self, model: nn.Module, train: Train, class_pixels: np.ndarray, team: Team) -> None:
        if train.batch_size < team.size * train.accumulate:
            raise PffnetError(
                f"train.batch_size is the batch of all {team.size} process(es) and all {train.accumulate} pass(es) "
                f"together. Raise it to at least {team.size * train.accumulate}."
            )
        self.train, self.team = train, team
        self.device = choose_device(train.device)
        self.precision = choose_precision(self.device, train.precision)
        if team.size > 1 and self.device.type == "cuda":  # torch has no such layer for CPUs
            convert_sync_batchnorm(model)  # torch's own would drop the activation that some of timm's norms hold
        self.model = model
        self.objective = Objective(model, train, class_pixels, team).to(self.device)
        for module in self.objective.modules():
            if isinstance(module, nn.Conv2d):
                module.to(memory_format=torch.channels_last)
        self._shared: DistributedDataParallel | None = None
        if team.size > 1:
            self._shared = DistributedDataParallel(self.objective, find_unused_parameters=not isinstance(model, PFFNet))
        self._loss: Callable[[Tensor, Tensor], Tensor] = self._shared or self.objective
        if train.compile:
            self._loss = torch.compile(self._loss)
        self._replays = train.cuda_graph and self.device.type == "cuda" and team.size == 1
        self.optimisers = Optimisers(self.objective, train, self.precision, self._replays)
        self._phase: tuple[bool, Callable[[Tensor, Tensor], Tensor]] | None = None

    def step(self, images: Tensor, labels: Tensor, rate: float, settling: bool = False) -> Tensor:
        """Learn from `images [B,H,W,C]` at the backbone's learning rate `rate`, and return the loss.

        While `settling`, batch norm uses its running statistics and leaves them as they are.
        """
        self.optimisers.set_rate(rate)
        if self._phase is None or self._phase[0] != settling:
            work = partial(self._step, settling=settling)
            self._phase = settling, Replay(work, self.device) if self._replays else work
        return self._phase[1](images.to(self.device, non_blocking=True), labels.to(self.device, non_blocking=True))

    def _step(self, images: Tensor, labels: Tensor, settling: bool) -> Tensor:
        self.objective.zero_grad()
        passes, losses = self.train.accumulate, []
        for number, part in enumerate(zip(images.tensor_split(passes), labels.tensor_split(passes), strict=True), 1):
            with self._shared.no_sync() if self._shared and number < passes else nullcontext():
                losses.append(self._backward(*part, 1 / passes, settling))
        self.optimisers.step()
        return torch.stack(losses).sum()

    def _backward(self, images: Tensor, labels: Tensor, weight: float, settling: bool) -> Tensor:
        self.objective.train()
        for module in self.model.modules() if settling else ():
            if isinstance(module, (*BATCH_NORMS, nn.SyncBatchNorm)):
                module.eval()
        with _lone_values_allowed(self.model) if len(images) == 1 else nullcontext():
            with autocast(self.device, self.precision):
                loss = weight * self._loss(images.permute(0, 3, 1, 2), labels)  # channels-last in memory
            self.optimisers.scaler.scale(loss).backward()
        return loss.detach()

    def runtime(self) -> TorchRuntime:
        """The live model, for validation."""
        self.team.copy_buffers(self.model)
        return TorchRuntime(self.model.eval(), self.device, self.precision)

    def is_finite(self) -> bool:
        return bool(torch.stack([tensor.isfinite().all() for tensor in self.model.state_dict().values()]).all())

    def state(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        weights = {f"weights/{name}": tensor for name, tensor in self.objective.state_dict().items()}
        return weights | self.optimisers.state(), self.optimisers.scaler.state_dict()

    def restore(self, tensors: Mapping[str, Tensor], scaler: dict[str, Any]) -> None:
        weights = {key for key in tensors if key.startswith("weights/")}
        self.objective.load_state_dict({key.removeprefix("weights/"): tensors[key] for key in weights})
        self.optimisers.restore({key: tensors[key] for key in tensors.keys() - weights})
        if scaler:
            self.optimisers.scaler.load_state_dict(scaler)


@contextmanager
def _lone_values_allowed(model: nn.Module) -> Iterator[None]:
    """One value per channel, as after global pooling in a batch of one, has no variance: use the running one."""

    def guard(norm: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        if inputs[0].numel() == inputs[0].shape[1]:
            norm.eval()

    hooks = [module.register_forward_pre_hook(guard) for module in model.modules() if isinstance(module, BATCH_NORMS)]
    try:
        yield
    finally:
        for hook in hooks:
            hook.remove()
