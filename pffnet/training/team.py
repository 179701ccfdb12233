"""The processes that train one run together. torchrun starts them; alone, a process is a team of one."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, distributed, nn

from pffnet.console import muted
from pffnet.errors import PffnetError, first_line
from pffnet.parallel import place_in_job


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """Only the leader writes files and prints progress."""
        return self.rank == 0

    def total(self, part: Tensor) -> Tensor:
        """The sum over all processes, with the gradient that one process alone would get for it."""
        if self.size == 1:
            return part
        whole = part.detach().clone()
        distributed.all_reduce(whole)
        return whole + self.size * (part - part.detach())  # DistributedDataParallel will divide by the size

    def largest(self, *numbers: int) -> list[int]:
        """Each number's maximum over all processes. It goes through the CPU, so no GPU is waited for."""
        values = torch.tensor(numbers)
        if self.size > 1:
            distributed.all_reduce(values, distributed.ReduceOp.MAX)
        return values.tolist()

    def gather[T](self, value: T) -> list[T]:
        """Every process's value, by rank."""
        values: list[Any] = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, value)
        return values

    def copy_buffers(self, module: nn.Module) -> None:
        """Give everyone the leader's normalisation statistics, which are the ones that get saved."""
        for buffer in module.buffers() if self.size > 1 else ():
            distributed.broadcast(buffer, 0)


@contextmanager
def joined(device: torch.device) -> Iterator[Team]:
    team = Team(*place_in_job())
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if team.size == 1:
        yield team
        return
    ours = not distributed.is_initialized()
    if ours:
        distributed.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
    try:
        with muted(not team.leads):
            yield team
    except RuntimeError as error:
        if not isinstance(error, distributed.DistError) and "gloo" not in str(error).lower():
            raise
        raise PffnetError(
            f"Another process of this training has stopped ({first_line(error)}). "
            "The run keeps its last checkpoint: continue it with --resume."
        ) from error
    finally:
        if ours:
            distributed.destroy_process_group()
