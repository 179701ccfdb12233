"""Running an exported model on a CPU, through OpenVINO."""

import functools
import os
import queue
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import openvino as ov

from pffnet.errors import PffnetError, first_line
from pffnet.inference.compiled import compile_afresh, compile_cached
from pffnet.inference.doubling import HALF_SIZE, doubled

KERNEL_LIMIT = "ONEDNN_PRIMITIVE_CACHE_CAPACITY"


@functools.cache
def shared_core() -> ov.Core:
    """Each core installs a signal stack. Freeing two out of order leaves a dead one, and the next signal crashes."""
    return ov.Core()


def has_bf16() -> bool:
    return "BF16" in shared_core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


@contextmanager
def _few_kernels_kept() -> Iterator[None]:
    """Kernels are made for each image size, and oneDNN keeps them for all streams: here, for about four sizes.

    OpenVINO's oneDNN reads the limit as the first model loads. It is then unset, since torch's would read it too.
    """
    if KERNEL_LIMIT in os.environ:
        yield
        return
    os.environ[KERNEL_LIMIT] = "300"
    try:
        yield
    finally:
        os.environ.pop(KERNEL_LIMIT, None)


class OpenVINORuntime:
    """`many` tunes for throughput over many images, with one call under way per stream.

    OpenVINO picks bf16 by itself where the CPU has it, unless `float32` is asked for.
    """

    def __init__(self, path: Path, many: bool = False, float32: bool = False, cache: bool = True) -> None:
        settings: dict[str, Any] = {
            "PERFORMANCE_HINT": "THROUGHPUT" if many else "LATENCY",
            "ENABLE_CPU_PINNING": False,
            "CPU_RUNTIME_CACHE_CAPACITY": 0,  # each stream's kernels for each image size; see `_few_kernels_kept`
        }
        core = shared_core()
        # The default on Arm is float16, whose range the edge weights do not fit.
        if float32 or not has_bf16():
            settings["INFERENCE_PRECISION_HINT"] = "f32"
        try:
            with _few_kernels_kept():
                self._compiled = (compile_cached if cache else compile_afresh)(core, path, settings)
        except RuntimeError as error:
            raise PffnetError(f"{path} cannot be loaded ({first_line(error)}). Copy or export it again.") from error
        self._half_size = HALF_SIZE in self._compiled.output(0).get_names()
        streams = int(self._compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS"))
        self.threads = streams + 1
        self._idle: queue.LifoQueue[Any] = queue.LifoQueue()
        for _ in range(streams):
            self._idle.put(self._compiled.create_infer_request())

    def __call__(self, images: np.ndarray) -> np.ndarray:
        request = self._idle.get()
        try:
            request.set_input_tensor(ov.Tensor(np.ascontiguousarray(images), shared_memory=False))
            request.start_async()
            request.wait()
            logits = request.get_output_tensor().data
            return doubled(logits, *images.shape[2:]) if self._half_size else np.array(logits)
        finally:
            self._idle.put(request)
