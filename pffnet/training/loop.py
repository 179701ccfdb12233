"""The training loop."""

import math
import statistics
import time
from collections.abc import Sequence
from contextlib import closing

import numpy as np
import torch
from torch import Tensor

from pffnet.config.segmentation import Train
from pffnet.console import Progress, say
from pffnet.data.crops import Crops
from pffnet.data.samples import Sample
from pffnet.evaluation.scoring import Evaluation, interleave, score_samples
from pffnet.inference.card import ModelCard
from pffnet.inference.segmenter import Segmenter
from pffnet.runs import Run
from pffnet.training.batches import batches
from pffnet.training.board import Record, board
from pffnet.training.checkpoints import History, diverged, restore, save
from pffnet.training.interrupts import stop_requests
from pffnet.training.learner import Learner
from pffnet.training.schedule import Pace, learning_rate, settling_start

CHECKPOINT_SECONDS = 180
GPU_READ_STEPS = 10  # reading a loss makes the host wait for the GPU, so several are read at once


def fit(
    run: Run, learner: Learner, crops: Crops, card: ModelCard, validation: Sequence[Sample], validation_cost: float
) -> History:
    """Train from the run's checkpoint, if it has one, to the end. `validation_cost` is one validation, in steps."""
    train, team = learner.train, learner.team
    history = restore(run, learner)
    pace, saved = Pace(train, validation_cost, history.seconds), time.monotonic()
    steps = train.steps or history.step + 1000  # with a time budget, it is set anew after each step
    unread: list[tuple[dict[str, float], Tensor]] = []

    with (
        stop_requests() as stop,
        closing(batches(crops, history.step, learner.device, team)) as source,
        Progress("Training", steps, history.step) as progress,
        board(run.tensorboard_path if train.tensorboard and team.leads else None, history.step + 1) as record,
    ):
        while history.validations < train.validations:
            if _validations_due(train, history.step, steps) <= history.validations:
                began, rate = time.monotonic(), learning_rate(train, history.step, steps)
                _seed_dropout(train.seed, history.step, team.rank)
                loss = learner.step(*next(source), rate, history.step >= settling_start(train, steps))
                history.step, history.seconds = history.step + 1, pace.seconds
                unread.append(({"step": history.step, "lr": float(f"{rate:.4g}"), "seconds": pace.seconds}, loss))
                if learner.device.type == "cpu" or len(unread) == GPU_READ_STEPS:
                    _log(unread, run, history, record)
                pace.record(time.monotonic() - began)
                if train.minutes and history.step < steps:
                    steps = pace.affordable_steps(history.step, train.validations - history.validations)
                pace.announce(steps - history.step, train.validations - history.validations)
                progress.total = steps
                progress.advance(_status(history))

            late = time.monotonic() - saved > CHECKPOINT_SECONDS
            stopping, overdue, steps = team.largest(stop.requested, late, steps * team.leads)
            due = _validations_due(train, history.step, steps)
            if due > history.validations or stopping or overdue:
                _log(unread, run, history, record)
                save(run, learner, history)  # before validating, which can take long
                saved = time.monotonic()
            try:
                if stopping:
                    raise KeyboardInterrupt
                if due > history.validations:
                    with stop.at_once():
                        evaluation = _validate(learner, card, validation)
                    _note_validation(evaluation, run, learner, history, record)
                    history.validations, history.seconds = due, pace.seconds
                    save(run, learner, history)
            except KeyboardInterrupt:
                say(f"Stopped after step {history.step}. Continue with `pffnet train --resume {run.path}`.")
                raise
    return history


def _validations_due(train: Train, step: int, steps: int) -> int:
    return min(step * train.validations // steps, train.validations)


def _seed_dropout(seed: int, step: int, rank: int) -> None:
    torch.manual_seed(int(np.random.default_rng([seed, 2, step, rank]).integers(2**63)))


def _log(unread: list[tuple[dict[str, float], Tensor]], run: Run, history: History, record: Record) -> None:
    for row, tensor in unread:
        if not math.isfinite(loss := float(tensor)):
            raise diverged(run, int(row["step"]))
        history.log.append({"step": row["step"], "loss": round(loss, 5), **row, "seconds": round(row["seconds"], 2)})
        record(int(row["step"]), {"loss": loss, "lr": row["lr"]})
    unread.clear()


def _status(history: History) -> str:
    loss = f"loss {statistics.fmean(row['loss'] for row in history.log[-20:]):.3f}" if history.log else ""
    return loss + (f"  best val mIoU {history.best['miou']:.3f}" if history.best else "")


def _validate(learner: Learner, card: ModelCard, samples: Sequence[Sample]) -> Evaluation:
    """Each process scores its share of the samples. None is scored twice."""
    team = learner.team
    share = score_samples(Segmenter(learner.runtime(), card), samples[team.rank :: team.size])
    return interleave(team.gather(share))


def _note_validation(evaluation: Evaluation, run: Run, learner: Learner, history: History, record: Record) -> None:
    summary = evaluation.summary()
    figures = {"val_miou": summary["miou"], "val_pixel_accuracy": summary["pixel_accuracy"]}
    history.log[-1] |= figures
    record(history.step, figures)
    say(f"Step {history.step}: validation mIoU {summary['miou']:.3f}")
    if history.best is None or summary["miou"] >= history.best["miou"]:
        history.keep_as_best(evaluation)
        if learner.team.leads:
            run.save_weights(learner.model.state_dict())
