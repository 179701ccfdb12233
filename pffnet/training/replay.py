"""Replaying a step's GPU kernels as one CUDA graph. Launching them one by one takes longer than running them."""

import gc
from collections.abc import Callable

import torch
from torch import Tensor


class Replay:
    """Wraps `work(images, labels)`, which must launch the same kernels on every call.

    The first call runs as it is, so that libraries can choose their kernels, and the second is recorded.
    Tensors that the recorded call makes, such as gradients, are refilled in place by every later one.
    """

    def __init__(self, work: Callable[[Tensor, Tensor], Tensor], device: torch.device) -> None:
        self.work, self.device = work, device
        self._stream = torch.cuda.Stream(device)  # the default stream cannot be recorded
        self._inputs: tuple[Tensor, Tensor] | None = None
        self._recording: tuple[torch.cuda.CUDAGraph, Tensor] | None = None

    def __call__(self, images: Tensor, labels: Tensor) -> Tensor:
        with torch.cuda.device(self.device):
            if self._inputs is None:
                self._inputs = images.clone(), labels.clone()
                self._stream.wait_stream(torch.cuda.current_stream())
                with torch.cuda.stream(self._stream):
                    result = self.work(*self._inputs)
                torch.cuda.current_stream().wait_stream(self._stream)
                return result.clone()
            self._inputs[0].copy_(images)
            self._inputs[1].copy_(labels)
            if self._recording is None:
                gc.collect()  # an earlier run's graph that is freed during the recording would break it
                graph = torch.cuda.CUDAGraph()
                # The loader's thread pins memory meanwhile, which the default mode forbids.
                with torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
                    self._recording = graph, self.work(*self._inputs)
            graph, result = self._recording
            graph.replay()
            return result.clone()
