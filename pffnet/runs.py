"""The run folder. No other module knows its file names. `docs/runs.md` describes the format."""

import csv
import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pffnet import __version__
from pffnet.errors import PffnetError, first_line
from pffnet.files import atomic, csv_bytes, write_atomic

if TYPE_CHECKING:
    from torch import Tensor

    from pffnet.config.loading import Config

FORMAT_VERSION = 2
# Format 1 had no keys for its recipe, and let `cuda_graph` be null.
FORMAT_1_SETTINGS = ("train.optimiser=adamw", "train.cooldown=1", "train.cuda_graph=false")
RUNS = Path("runs")


def unused_path(parent: Path, name: str) -> Path:
    """`parent/name`, or `name-2` and so on if that is taken."""
    paths = (parent / (name if attempt == 1 else f"{name}-{attempt}") for attempt in itertools.count(1))
    return next(path for path in paths if not path.exists())


def require_unused(folder: Path | None) -> None:
    """Refuse an `--out` that already holds something."""
    if folder and folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        resume = f", or continue it with `pffnet train --resume {folder}`" if Run(folder).can_resume else ""
        raise PffnetError(f"{folder} already exists and is not empty. Choose another --out{resume}.")


@dataclass(frozen=True)
class Run:
    """A run folder, or an exported model folder, which holds a part of one."""

    path: Path

    @classmethod
    def create(cls, out: Path | None, name: str, task: str, description: Mapping[str, Any]) -> Self:
        """Start a run in `out`, or in a new folder under `runs/`. `description` is what prediction must know."""
        require_unused(out)
        run = cls(out or unused_path(RUNS, f"{name}-{datetime.now():%Y%m%d-%H%M%S}"))
        header = {"format_version": FORMAT_VERSION, "pffnet_version": __version__, "task": task}
        try:
            run.path.mkdir(parents=True, exist_ok=True)
            (run.path / "run.json").touch(exist_ok=False)  # of two trainings aimed at one folder, one wins
        except OSError as error:
            raise PffnetError(f"{run.path} cannot hold a new run: {error.strerror}. Choose another --out.") from error
        run._write_json("run.json", {**header, **description})
        return run

    @classmethod
    def open(cls, path: str | Path, task: str | None = None) -> Self:
        run = cls(Path(path))
        if not (run.path / "run.json").is_file():
            state = "is not a run folder: it has no run.json" if run.path.exists() else "does not exist"
            raise PffnetError(f"{path} {state}. Give a folder that `pffnet train` or `pffnet export` wrote.")
        description = run.description()
        version = description.get("format_version")
        if not isinstance(version, int) or "task" not in description:
            raise PffnetError(f"{run.path / 'run.json'} was not written by pffnet. Give one of its run folders.")
        if version > FORMAT_VERSION:
            raise PffnetError(
                f"{path} has format version {version}, and this pffnet reads {FORMAT_VERSION}. Upgrade pffnet."
            )
        if task and description["task"] != task:
            raise PffnetError(
                f"{path} is a run for `task: {description['task']}`, and this command needs `task: {task}`."
            )
        return run

    @classmethod
    def newest(cls) -> Self:
        """The segmentation run under `runs/` that finished last."""
        for metrics in sorted(RUNS.glob("*/metrics.json"), key=lambda path: path.stat().st_mtime_ns, reverse=True):
            card = metrics.with_name("run.json")
            ours = card.is_file() and b'"pffnet_version"' in card.read_bytes()  # other tools write to `runs/` too
            if ours and cls.open(metrics.parent).task == "segmentation":
                return cls(metrics.parent)
        raise PffnetError(
            f"There is no finished segmentation run under {RUNS}/. "
            "Make one with `pffnet train DATA` or `pffnet demo`, or name one with --model."
        )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other trainings out. The system frees the lock when a process dies."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.path / ".lock", timeout=0)
        try:
            lock.acquire()
        except Timeout:
            raise PffnetError(f"Another process is training {self.path}. Wait for it, or stop it first.") from None
        try:
            for leftover in self.path.glob(".*.partial*"):
                leftover.unlink()
            yield
        finally:
            lock.release()

    @property
    def exists(self) -> bool:
        return (self.path / "run.json").is_file() and (self.config_path.is_file() or self.onnx_path.is_file())

    @property
    def task(self) -> str:
        return str(self.description()["task"])

    @property
    def finished(self) -> bool:
        return (self.path / "metrics.json").is_file()

    @property
    def can_resume(self) -> bool:
        return self.config_path.is_file() and not self.finished

    @property
    def has_checkpoint(self) -> bool:
        return (self.path / "checkpoint.safetensors").is_file()

    @property
    def config_path(self) -> Path:
        return self.path / "config.yaml"

    @property
    def weights_path(self) -> Path:
        return self.path / "model.safetensors"

    @property
    def onnx_path(self) -> Path:
        return self.path / "model.onnx"

    @property
    def int8_path(self) -> Path:
        """An OpenVINO model. Its weights lie beside it, with the suffix `.bin`."""
        return self.path / "model.int8.xml"

    @property
    def report_path(self) -> Path:
        return self.path / "report.html"

    @property
    def tensorboard_path(self) -> Path:
        return self.path / "tensorboard"

    def description(self) -> dict[str, Any]:
        return self._read_json("run.json")

    def config(self, overrides: Sequence[str] = ()) -> Config:
        from pffnet.config.loading import load_config

        if not self.config_path.is_file():
            raise PffnetError(f"{self.path} has no config.yaml. Give the run folder that `pffnet train` wrote.")
        older = self.description()["format_version"] == 1 and self.task == "segmentation"
        return load_config(self.config_path, [*FORMAT_1_SETTINGS * older, *overrides])

    def save_config(self, config: Config) -> None:
        from pffnet.config.loading import dump_config

        write_atomic(self.config_path, dump_config(config).encode())

    def metrics(self) -> dict[str, Any]:
        return self._read_json("metrics.json")

    def save_metrics(self, metrics: Mapping[str, Any]) -> None:
        """This marks the run as finished."""
        self._write_json("metrics.json", metrics)

    def splits(self) -> dict[str, Any]:
        return self._read_json("splits.json")

    def save_splits(self, splits: Mapping[str, Any]) -> None:
        self._write_json("splits.json", splits)

    def log(self) -> list[dict[str, float]]:
        """The training log. A row leaves out the columns that are empty in it."""
        if not (self.path / "log.csv").is_file():
            return []
        with (self.path / "log.csv").open(encoding="utf-8-sig", newline="") as file:
            try:
                return [{key: float(value) for key, value in row.items() if value} for row in csv.DictReader(file)]
            except (TypeError, ValueError) as error:
                raise self._damaged("log.csv", error) from error

    def save_log(self, rows: Sequence[Mapping[str, float]]) -> None:
        columns = list(dict.fromkeys(key for row in rows for key in row))
        write_atomic(self.path / "log.csv", csv_bytes([columns, *([row.get(key) for key in columns] for row in rows)]))

    def weights(self) -> dict[str, Tensor]:
        if not self.weights_path.is_file():
            resume = f" Continue it with `pffnet train --resume {self.path}`." if self.can_resume else ""
            raise PffnetError(f"{self.path} has no {self.weights_path.name}.{resume}")
        return self._read_tensors(self.weights_path.name)[0]

    def save_weights(self, weights: Mapping[str, Tensor]) -> None:
        self._write_tensors(self.weights_path.name, weights, {})

    def checkpoint(self) -> tuple[dict[str, Tensor], dict[str, Any]] | None:
        """The tensors and the other state for resuming, if any was saved."""
        return self._read_tensors("checkpoint.safetensors") if self.has_checkpoint else None

    def save_checkpoint(self, tensors: Mapping[str, Tensor], state: Mapping[str, Any]) -> None:
        """One file holds both, so they can never be from different steps."""
        self._write_tensors("checkpoint.safetensors", tensors, state)

    def _read_json(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads((self.path / name).read_bytes()))
        except FileNotFoundError:
            raise PffnetError(f"{self.path} has no {name}: it is not a finished training run.") from None
        except (TypeError, ValueError) as error:
            raise self._damaged(name, error) from error

    def _write_json(self, name: str, content: Mapping[str, Any]) -> None:
        text = json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False)
        write_atomic(self.path / name, f"{text}\n".encode(errors="backslashreplace"))

    def _read_tensors(self, name: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
        from safetensors import SafetensorError, safe_open

        try:
            with safe_open(self.path / name, "pt") as file:
                tensors = {key: file.get_tensor(key).clone() for key in list(file.keys())}
                return tensors, json.loads((file.metadata() or {}).get("state", "{}"))
        except SafetensorError as error:
            raise self._damaged(name, error) from error

    def _write_tensors(self, name: str, tensors: Mapping[str, Tensor], state: Mapping[str, Any]) -> None:
        import torch
        from safetensors.torch import save

        # Copies, since safetensors takes neither channels-last nor tied tensors.
        plain = {k: t.detach().to("cpu", copy=True, memory_format=torch.contiguous_format) for k, t in tensors.items()}
        with atomic(self.path / name) as temporary:
            temporary.write_bytes(save(plain, {"state": json.dumps(state)}))

    def _damaged(self, name: str, error: Exception) -> PffnetError:
        return PffnetError(f"{self.path / name} is damaged ({first_line(error)}). Copy it again from its source.")
