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
        self.optimiser = torch.optim.AdamW(self._parameter_groups(), fused=self.device.type != "mps")
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=self.precision == torch.float16)
        self._shared: DistributedDataParallel | None = None
        if team.size > 1:
            self._shared = DistributedDataParallel(self.objective, find_unused_parameters=not isinstance(model, PFFNet))
        self._loss: Callable[[Tensor, Tensor], Tensor] = self._shared or self.objective
        if train.compile:
            self._loss = torch.compile(self._loss)
        # A user's own module may branch on its input, which a replay would silently pass over.
        wanted = isinstance(model, PFFNet) if train.cuda_graph is None else train.cuda_graph
        self._replays = wanted and self.device.type == "cuda" and team.size == 1
        self._phase: tuple[bool, Callable[[Tensor, Tensor], Tensor]] | None = None

    def step(self, images: Tensor, labels: Tensor, rate: float, settling: bool = False) -> Tensor:
        """Learn from `images [B,H,W,C]` at the backbone's learning rate `rate`, and return the loss.

        While `settling`, batch norm uses its running statistics and leaves them as they are.
        """
        for group in self.optimiser.param_groups:
            group["lr"] = rate * group["factor"]
        if self._phase is None or self._phase[0] != settling:
            work = partial(self._gradients, settling=settling)
            self._phase = settling, Replay(work, self.device) if self._replays else work
        loss = self._phase[1](images.to(self.device, non_blocking=True), labels.to(self.device, non_blocking=True))
        self.scaler.step(self.optimiser)
        self.scaler.update()
        return loss

    def _gradients(self, images: Tensor, labels: Tensor, settling: bool) -> Tensor:
        self.optimiser.zero_grad()
        passes, losses = self.train.accumulate, []
        for number, part in enumerate(zip(images.tensor_split(passes), labels.tensor_split(passes), strict=True), 1):
            with self._shared.no_sync() if self._shared and number < passes else nullcontext():
                losses.append(self._backward(*part, 1 / passes, settling))
        return torch.stack(losses).sum()

    def _backward(self, images: Tensor, labels: Tensor, weight: float, settling: bool) -> Tensor:
        self.objective.train()
        for module in self.model.modules() if settling else ():
            if isinstance(module, (*BATCH_NORMS, nn.SyncBatchNorm)):
                module.eval()
        with _lone_values_allowed(self.model) if len(images) == 1 else nullcontext():
            with autocast(self.device, self.precision):
                loss = weight * self._loss(images.permute(0, 3, 1, 2), labels)  # channels-last in memory
            self.scaler.scale(loss).backward()
        return loss.detach()

    def runtime(self) -> TorchRuntime:
        """The live model, for validation."""
        self.team.copy_buffers(self.model)
        return TorchRuntime(self.model.eval(), self.device, self.precision)

    def is_finite(self) -> bool:
        return bool(torch.stack([tensor.isfinite().all() for tensor in self.model.state_dict().values()]).all())

    def state(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        tensors = {f"weights/{name}": tensor for name, tensor in self.objective.state_dict().items()}
        for index, moments in self.optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser/{index}/{name}": tensor for name, tensor in moments.items()}
        return tensors, self.scaler.state_dict()

    def restore(self, tensors: Mapping[str, Tensor], scaler: dict[str, Any]) -> None:
        weights: dict[str, Tensor] = {}
        moments: dict[int, dict[str, Tensor]] = {}
        for key, tensor in tensors.items():
            kind, name = key.split("/", 1)
            if kind == "weights":
                weights[name] = tensor
            else:
                index, name = name.split("/")
                moments.setdefault(int(index), {})[name] = tensor
        self.objective.load_state_dict(weights)
        self.optimiser.load_state_dict({**self.optimiser.state_dict(), "state": moments})
        # The fused optimiser walks raw memory, so its moments must be laid out as their parameters are.
        for parameter, state in self.optimiser.state.items():
            for name in ("exp_avg", "exp_avg_sq"):
                state[name] = torch.empty_like(parameter).copy_(state[name])
        if scaler:
            self.scaler.load_state_dict(scaler)

    def _parameter_groups(self) -> list[dict[str, Any]]:
        """The backbone of a user's own module is the part that it calls `backbone` or `encoder`, else all of it."""
        backbone = getattr(self.model, "backbone", getattr(self.model, "encoder", self.model))
        pretrained = {id(parameter) for parameter in backbone.parameters()}
        groups: dict[tuple[float, float], list[Tensor]] = {}
        for parameter in self.objective.parameters():
            if parameter.requires_grad:
                factor = 1.0 if id(parameter) in pretrained else self.train.decoder_lr_factor
                groups.setdefault((factor, self.train.weight_decay * (parameter.dim() > 1)), []).append(parameter)
        return [{"params": members, "factor": key[0], "weight_decay": key[1]} for key, members in groups.items()]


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
