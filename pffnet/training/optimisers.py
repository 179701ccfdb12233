"""Which parameter learns how: Muon for the new layers' matrices, and AdamW for the rest."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from pffnet.config.segmentation import Train
from pffnet.training.muon import Muon
from pffnet.training.objective import Objective

NARROWEST = 8  # a matrix with fewer rows or columns is more like a few vectors


class Optimisers:
    """Their rates are tensors, and a step never waits for the device, so it can be `replayed`."""

    def __init__(self, objective: Objective, train: Train, precision: torch.dtype, replayed: bool) -> None:
        device = next(objective.parameters()).device
        groups, matrices = _groups(objective, train)
        self.adamw = torch.optim.AdamW(groups, fused=device.type != "mps", capturable=replayed)
        self.muon = Muon(matrices, precision) if matrices else None
        self.scaler = torch.amp.GradScaler(device.type, enabled=precision == torch.float16)
        self._named = {"optimiser": self.adamw, **({"muon": self.muon} if self.muon else {})}

    def set_rate(self, rate: float) -> None:
        """`rate` is the backbone's."""
        for optimiser in self._named.values():
            for group in optimiser.param_groups:
                group["lr"].fill_(rate * group["factor"])

    def step(self) -> None:
        self.scaler.step(self.adamw)
        if self.muon:
            self.scaler.unscale_(self.muon)  # `scaler.step` would wait for the device to learn of an overflow
            self.muon.step()
        self.scaler.update()

    def state(self) -> dict[str, Tensor]:
        return {
            f"{kind}/{index}/{name}": tensor
            for kind, optimiser in self._named.items()
            for index, moments in optimiser.state_dict()["state"].items()
            for name, tensor in moments.items()
        }

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        saved: dict[str, dict[int, dict[str, Tensor]]] = {}
        for key, tensor in tensors.items():
            kind, index, name = key.split("/")
            saved.setdefault(kind, {}).setdefault(int(index), {})[name] = tensor
        if saved and saved.keys() != self._named.keys():
            raise ValueError("the checkpoint is of other optimisers")
        for kind, moments in saved.items():
            optimiser = self._named[kind]
            optimiser.load_state_dict({**optimiser.state_dict(), "state": moments})
            # The fused optimiser walks raw memory, so its moments must be laid out as their parameters are.
            for parameter, state in optimiser.state.items():
                state |= {name: torch.empty_like(parameter).copy_(state[name]) for name in state.keys() - {"step"}}


def _groups(objective: Objective, train: Train) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """For AdamW, and for Muon.

    The backbone of a user's own module is the part that it calls `backbone` or `encoder`, else all of it.
    """
    model = objective.model
    pretrained = {
        id(parameter) for parameter in getattr(model, "backbone", getattr(model, "encoder", model)).parameters()
    }
    matrices = {id(layer.weight) for layer in model.modules() if _suits_muon(layer, objective.classes)} - pretrained
    members: dict[tuple[bool, float, float], list[Tensor]] = {}
    for parameter in objective.parameters():
        if parameter.requires_grad:
            by_muon = train.optimiser == "muon" and id(parameter) in matrices
            factor = 1.0 if id(parameter) in pretrained else train.decoder_lr_factor
            members.setdefault((by_muon, factor, train.weight_decay * (parameter.dim() > 1)), []).append(parameter)
    groups: tuple[list[dict[str, Any]], list[dict[str, Any]]] = [], []
    for (by_muon, factor, decay), parameters in members.items():
        rate = torch.zeros((), device=parameters[0].device)
        groups[by_muon].append({"params": parameters, "lr": rate, "factor": factor, "weight_decay": decay})
    return groups


def _suits_muon(layer: nn.Module, classes: int) -> bool:
    """A layer that mixes channels, unless it has a row for each class: those rows have little to do with each other."""
    if not isinstance(layer, nn.Linear | nn.Conv2d):
        return False
    return min(layer.weight.shape[:2]) >= NARROWEST and len(layer.weight) != classes
