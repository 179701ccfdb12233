"""`train` and `resume`: from a config to a finished run folder."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import nn

from pffnet.config.loading import ConfigSource, load_config
from pffnet.config.segmentation import SegmentationConfig
from pffnet.console import duration, say
from pffnet.data.crops import Crops
from pffnet.data.defaults import fill_defaults
from pffnet.data.reading import caching_reader
from pffnet.data.samples import SPLITS
from pffnet.data.survey import Survey, survey
from pffnet.errors import PffnetError
from pffnet.hardware import choose_device, keep_freed_memory
from pffnet.inference.card import ModelCard
from pffnet.parallel import place_in_job
from pffnet.reports.tables import describe_data
from pffnet.runs import Run, require_unused
from pffnet.training.board import require_tensorboard
from pffnet.training.finish import finish
from pffnet.training.learner import Learner
from pffnet.training.loop import fit
from pffnet.training.start import adopt_architecture, build_model, saved_architecture
from pffnet.training.team import Team, joined

MACHINE_KEYS = "device precision accumulate compile cuda_graph workers cache_gb".split()
MOVABLE = ("data.root", *(f"train.{key}" for key in MACHINE_KEYS))
STEP_TO_FORWARD = 3.2  # the cost of training on a pixel over that of predicting it


def train(
    config: ConfigSource,
    overrides: Sequence[str] = (),
    *,
    out: str | Path | None = None,
    model: nn.Module | None = None,
) -> Path:
    """Train on a config file, a data folder or a mapping, and return the run folder.

    `overrides` are `key=value` settings. `model` is your own module, trained in place of a PFFNet:
    it takes images `[B,bands,H,W]` in 0..1 and returns logits `[B,classes,H,W]`.
    """
    settings = load_config(config, overrides)
    folder = None if out is None else Path(out)
    if not isinstance(settings, SegmentationConfig):
        from pffnet.sagpool import training

        if model is not None or place_in_job()[1] > 1:
            raise PffnetError("`model=` and torchrun are for segmentation, and this config has `task: graphs`.")
        require_unused(folder)
        return training.train(settings, folder)

    with _working(settings) as team, ExitStack() as stack:
        if team.leads:
            require_unused(folder)
        settings = adopt_architecture(settings)
        data = _checked_data(settings)
        settings = fill_defaults(settings, data)
        architecture = saved_architecture(settings) if model is None else None
        card = ModelCard(data.coding, data.scaling, settings.train.crop or 0, architecture)
        learner = _learner(settings, card, data, model, team, resuming=False)
        run = None
        if team.leads:
            run = Run.create(folder, settings.data.root.name, "segmentation", card.describe())
            stack.enter_context(run.locked())
            run.save_splits(_split_names(data))
            run.save_config(settings)
        run = team.gather(run)[0]
        assert run is not None
        _train(run, settings, card, data, learner)
    return run.path


def resume(run: str | Path, overrides: Sequence[str] = (), *, model: nn.Module | None = None) -> Path:
    """Continue a run from its last checkpoint. `overrides` may say where things are now, such as `data.root=...`."""
    folder = Run.open(run)
    if folder.finished:
        say(f"{run} is already finished. To train it further, start a new run with model.init_from={run}.")
        return folder.path
    if folder.task == "graphs" and not overrides:
        from pffnet.sagpool import training

        return training.resume(folder)
    if any(override.partition("=")[0] not in MOVABLE for override in overrides) or folder.task == "graphs":
        raise PffnetError(
            f"A resumed run keeps its settings. Of a segmentation run's, only these can change: {', '.join(MOVABLE)}."
        )
    settings = folder.config(overrides)
    assert isinstance(settings, SegmentationConfig)
    card = ModelCard.from_description(folder.description())
    if (card.architecture is None) != (model is not None):
        advice = "pass a new one of your module as `model=`" if model is None else "leave out `model=`"
        raise PffnetError(f"To continue {run} with the model that it began with, {advice} in `pffnet.resume`.")
    with _working(settings) as team, folder.locked() if team.leads else nullcontext():
        data = _checked_data(settings)
        if _split_names(data) != folder.splits() or data.coding.table != card.coding.table:
            raise PffnetError(
                f"The images or classes in {settings.data.root} have changed since {run} began. "
                f"Restore them, or start a new run with model.init_from={run}."
            )
        learner = _learner(settings, card, data, model, team, resuming=folder.has_checkpoint)
        if team.leads:
            folder.save_config(settings)
        _train(folder, settings, card, replace(data, scaling=card.scaling), learner)
    return folder.path


@contextmanager
def _working(config: SegmentationConfig) -> Iterator[Team]:
    """Join the other processes, if any, and turn a lack of memory into advice."""
    if config.train.tensorboard:
        require_tensorboard()
    with joined(choose_device(config.train.device)) as team:
        try:
            yield team
        except (RuntimeError, MemoryError) as error:
            if "shared memory" in str(error):
                raise PffnetError(
                    "The loading processes ran out of shared memory. Lower train.workers, which also works with "
                    "--resume, or give a container more with `docker run --shm-size=2g`."
                ) from error
            if not (isinstance(error, MemoryError) or re.search("out of memory|can't allocate memory", str(error))):
                raise
            raise PffnetError(
                f"Training ran out of memory. Set train.accumulate={2 * config.train.accumulate}, which also works "
                "with --resume, or lower train.batch_size or train.crop."
            ) from error


def _checked_data(config: SegmentationConfig) -> Survey:
    data = survey(config.data)
    data.require_trainable()
    say(describe_data(data.summary()))
    return data


def _split_names(data: Survey) -> dict[str, list[str]]:
    return {split: [sample.name for sample in data.samples(split)] for split in SPLITS if data.indices(split)}


def _learner(
    config: SegmentationConfig, card: ModelCard, data: Survey, model: nn.Module | None, team: Team, resuming: bool
) -> Learner:
    torch.manual_seed(config.train.seed)
    module = build_model(config, card, resuming) if model is None else model
    return Learner(module, config.train, data.counts[data.indices("train")].sum(0), team)


def _train(run: Run, config: SegmentationConfig, card: ModelCard, data: Survey, learner: Learner) -> None:
    schedule = config.train
    length = f"{schedule.steps} steps" if schedule.steps else duration(60 * (schedule.minutes or 0))
    together = f", in {learner.team.size} processes" if learner.team.size > 1 else ""
    resized = f", on images resized by {card.scaling.resize}" if card.scaling.resize != 1 else ""
    say(
        f"Training in {run.path}: {length} of {schedule.batch_size} crops of {card.crop}{resized}, "
        f"on {learner.device} in {str(learner.precision).removeprefix('torch.')}{together}."
    )
    if learner.device.type == "cpu":
        keep_freed_memory()
    training, held_out = data.indices("train"), data.indices("val") or data.indices("train")
    validation = [data.facts[index].sample for index in held_out]
    pixels = sum(np.prod(data.facts[index].shape) for index in held_out) * card.scaling.resize**2
    cost = float(pixels / (schedule.batch_size * card.crop**2 * STEP_TO_FORWARD))
    shapes = [data.facts[index].shape for index in training]
    with caching_reader(data.samples("train"), shapes, card.coding, card.scaling, schedule.cache_gb) as reader:
        history = fit(run, learner, Crops(reader, data.counts[training], card.crop, schedule), card, validation, cost)
    if learner.team.leads:
        finish(run, learner, history, validation)
