"""Compiling a model for this CPU. That takes longer than a prediction, so the last few results are kept."""

import hashlib
import io
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import openvino as ov
from platformdirs import user_cache_path

from pffnet.errors import PffnetError
from pffnet.files import write_atomic
from pffnet.inference.doubling import without_doubling

KEPT_MODELS = 4


def compile_cached(core: ov.Core, path: Path, settings: Mapping[str, Any]) -> ov.CompiledModel:
    """OpenVINO's own cache has no size limit, and tells models apart by their files' dates."""
    folder = user_cache_path("pffnet", appauthor=False)
    entry = folder / f"{_key(core, path, settings.get('INFERENCE_PRECISION_HINT'))}.blob"
    with suppress(OSError, RuntimeError):  # absent or damaged
        compiled = core.import_model(io.BytesIO(entry.read_bytes()), "CPU", dict(settings))
        with suppress(OSError):
            entry.touch()
        return compiled
    compiled = compile_afresh(core, path, settings)
    with suppress(OSError, PffnetError):  # prediction also works from a read-only home
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomic(entry, compiled.export_model().getvalue())
        for old in sorted(folder.glob("*.blob"), key=lambda blob: blob.stat().st_mtime_ns)[:-KEPT_MODELS]:
            old.unlink()
    return compiled


def compile_afresh(core: ov.Core, path: Path, settings: Mapping[str, Any]) -> ov.CompiledModel:
    return core.compile_model(without_doubling(core.read_model(path)), "CPU", dict(settings))


def _key(core: ov.Core, path: Path, precision: object) -> str:
    parts = [ov.get_version(), precision]
    parts += [core.get_property("CPU", name) for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")]
    for part in (path, path.with_suffix(".bin")) if path.suffix == ".xml" else (path,):
        with part.open("rb") as file:
            parts.append(hashlib.file_digest(file, "sha256").hexdigest())
    return hashlib.sha256(repr(parts).encode()).hexdigest()
