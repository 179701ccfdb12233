"""Batches of crops, from any step on, in this process or from workers."""

import itertools
import os
import signal
import sys
from collections.abc import Generator

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from pffnet.data.crops import Crops
from pffnet.errors import PffnetError
from pffnet.parallel import cores
from pffnet.training.team import Team


class _Batches(Dataset[tuple[Tensor, Tensor] | str]):
    def __init__(self, crops: Crops, team: Team) -> None:
        self.crops, self.team = crops, team

    def __getitem__(self, step: int) -> tuple[Tensor, Tensor] | str:
        size = self.crops.train.batch_size
        numbers = range(step * size, (step + 1) * size)[self.team.rank :: self.team.size]
        try:
            images, labels = zip(*(self.crops[number] for number in numbers), strict=True)
        except PffnetError as error:
            return str(error)  # raised in a worker, it would arrive wrapped in a traceback
        return torch.from_numpy(np.stack(images)), torch.from_numpy(np.stack(labels))


def batches(crops: Crops, first_step: int, device: torch.device, team: Team) -> Generator[tuple[Tensor, Tensor]]:
    """This process's share of each batch, without end: images `[B,H,W,C]` and labels `[B,H,W]`.

    Close it to end the workers, which ignore signals.
    """
    workers = crops.train.workers
    if workers is None:
        workers = 0 if device.type == "cpu" else min(8, (cores() - 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))
    loader = DataLoader(
        _Batches(crops, team),
        batch_size=None,
        sampler=itertools.count(first_step),
        num_workers=workers,
        pin_memory=device.type == "cuda",
        # Python's default there is a fork server, whose workers would not notice that the trainer was killed.
        multiprocessing_context="fork" if workers and sys.platform == "linux" else None,
        worker_init_fn=_start_worker,
        generator=torch.Generator(),  # else it would draw from the global one
    )
    for batch in loader:
        if isinstance(batch, str):
            raise PffnetError(batch)
        yield batch[0], batch[1]


def _start_worker(_: int) -> None:
    cv2.setNumThreads(0)
    for stop in (signal.SIGINT, signal.SIGTERM):  # they reach the whole group, and the trainer must finish its step
        signal.signal(stop, signal.SIG_IGN)
