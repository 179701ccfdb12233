import errno
import multiprocessing
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from quick import ONE_THREAD, TINY, same_tensors, small_module

import pffnet
from pffnet import PffnetError, Segmenter
from pffnet.runs import Run
from pffnet.training import loop
from pffnet.training.learner import Learner

EIGHT_STEPS = [*TINY, "train.steps=8", "train.validations=2"]
# The command, with no export, and with a checkpoint after every step, so that kills also land in writes.
EAGER_PROGRAM = """
from pffnet.cli.main import main
from pffnet.training import finish, loop

finish.write_onnx = lambda *arguments: None
loop.CHECKPOINT_SECONDS = 0
main()
"""
EAGER = [sys.executable, "-c", EAGER_PROGRAM]

pytestmark = pytest.mark.usefixtures("no_export")


@pytest.fixture
def at_step(monkeypatch):
    """Calls a function with the learner, once, just before a step."""

    def arrange(number, action):
        steps, original = iter(range(1, 10_000)), Learner.step

        def step(learner, *arguments):
            if next(steps) == number:
                action(learner)
            return original(learner, *arguments)

        monkeypatch.setattr(Learner, "step", step)

    return arrange


@pytest.fixture
def stopped(few_shapes, at_step):
    shutil.copytree(few_shapes, "data")
    at_step(3, lambda _: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        pffnet.train("data", EIGHT_STEPS, out="run")
    return Run.open("run")


def final_state(run):
    return Run.open(run).checkpoint()[0] | Run.open(run).weights()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("module", [lambda: None, small_module], ids=["PFFNet", "own module with dropout"])
def test_a_signal_writes_a_checkpoint_and_resuming_changes_nothing(few_shapes, at_step, number, module):
    torch.manual_seed(0)
    whole = pffnet.train(few_shapes, EIGHT_STEPS, model=module())
    at_step(5, lambda _: signal.raise_signal(number))
    torch.manual_seed(0)
    with pytest.raises(KeyboardInterrupt):
        pffnet.train(few_shapes, EIGHT_STEPS, out="run", model=module())
    assert Run.open("run").checkpoint()[1]["history"]["step"] == 5
    pffnet.resume("run", model=module())
    assert same_tensors(final_state("run"), final_state(whole))
    assert [row["loss"] for row in Run.open("run").log()] == [row["loss"] for row in Run.open(whole).log()]


def test_a_signal_to_the_workers_too_still_writes_a_checkpoint_and_ends_them(few_shapes, at_step):
    def signal_everyone(_):
        workers = multiprocessing.active_children()
        assert workers
        for process in (*workers, multiprocessing.current_process()):
            os.kill(process.pid, signal.SIGTERM)
        time.sleep(0.3)

    at_step(3, signal_everyone)
    with pytest.raises(KeyboardInterrupt):
        pffnet.train(few_shapes, [*EIGHT_STEPS, "train.workers=1"], out="run")
    assert Run.open("run").checkpoint()[1]["history"]["step"] == 3
    assert not multiprocessing.active_children()


def test_workers_end_when_the_trainer_is_killed(few_shapes):
    command = [*EAGER, "train", few_shapes, *TINY, "train.steps=9999", "train.workers=1", "--out", "run"]
    with subprocess.Popen(command, env=ONE_THREAD) as process:
        while not Path("run/log.csv").exists() and process.poll() is None:
            time.sleep(0.1)
        workers = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    assert workers
    _, left = psutil.wait_procs(workers, timeout=15)
    orphans = [worker for worker in left if worker.status() != psutil.STATUS_ZOMBIE]
    for worker in orphans:
        worker.kill()
    assert not orphans


def kill_and_resume(data, kills, steps):
    settings = [data, *TINY, f"train.steps={steps}", "train.validations=3"]
    subprocess.run([*EAGER, "train", *settings, "--out", "whole"], env=ONE_THREAD, check=True)
    command, log, delays = [*EAGER, "train", *settings, "--out", "run"], Path("run/log.csv"), random.Random(0)
    for kill in range(1, kills + 1):
        with subprocess.Popen(command, env=ONE_THREAD) as process:
            while not log.exists() or log.read_text().count("\n") < kill * steps // (kills + 2):
                assert process.poll() is None
                time.sleep(0.005)
            time.sleep(delays.uniform(0, 0.1))
            process.kill()
        assert not Run.open("run").finished
        command = [*EAGER, "train", "--resume", "run"]
    subprocess.run(command, env=ONE_THREAD, check=True)
    assert same_tensors(final_state("run"), final_state("whole"))
    assert not list(Path("run").glob(".*partial*"))


def test_a_killed_run_resumes_to_the_weights_of_an_undisturbed_one(few_shapes):
    kill_and_resume(few_shapes, kills=1, steps=18)


@pytest.mark.slow
def test_so_does_a_run_that_is_killed_ten_times(few_shapes):
    kill_and_resume(few_shapes, kills=10, steps=144)


def test_a_stopped_run_predicts(stopped):
    assert Segmenter.load(stopped.path).predict(np.zeros((20, 30, 3), np.uint8)).mask.shape == (20, 30)


def test_a_run_resumes_after_it_and_its_data_have_moved(stopped):
    shutil.move("data", "moved data"), shutil.move("run", "moved run")
    assert Run.open(pffnet.resume("moved run", ["data.root=moved data"])).metrics()["steps"] == 8


def test_resuming_refuses_other_settings_other_data_and_a_second_trainer(stopped):
    with pytest.raises(PffnetError, match="keeps its settings"):
        pffnet.resume("run", ["train.lr=1"])
    with stopped.locked(), pytest.raises(PffnetError, match="Another process is training"):
        pffnet.resume("run")
    Path("data/train/images/001.png").unlink()
    with pytest.raises(PffnetError, match="have changed"):
        pffnet.resume("run")


def test_a_truncated_checkpoint_is_named_and_the_weights_are_left_alone(stopped, cli):
    weights = stopped.weights_path.read_bytes()
    os.truncate("run/checkpoint.safetensors", 100_000)
    assert "checkpoint.safetensors is damaged" in cli("train", "--resume", "run").err
    assert stopped.weights_path.read_bytes() == weights


def poison(learner):
    learner.model.classifier.bias.data[0] = float("nan")


def exhaust_memory(_):
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")


def exhaust_shared_memory(_):
    raise RuntimeError("DataLoader worker (pid 7) is killed by signal: Bus error. Workers are out of shared memory.")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (poison, "stopped being finite at step 4"),
        (exhaust_memory, "Set train.accumulate=2"),
        (exhaust_shared_memory, "Lower train.workers"),
        (lambda _: shutil.rmtree("data/val/images"), r"010\.png does not exist"),
    ],
)
def test_a_fault_in_mid_run_is_named_and_leaves_a_state_that_resumes(stopped, at_step, few_shapes, fault, message):
    at_step(1, fault)
    with pytest.raises(PffnetError, match=message):
        pffnet.resume("run")
    pffnet.resume("run", [f"data.root={few_shapes}"])
    assert same_tensors(final_state("run"), final_state(pffnet.train(few_shapes, EIGHT_STEPS)))


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EROFS])
def test_a_full_or_read_only_disk_leaves_the_last_checkpoint(stopped, at_step, monkeypatch, number):
    def write_half(path, content):
        with path.open("wb") as file:
            file.write(content[: len(content) // 2])
        raise OSError(number, os.strerror(number))

    before = {path: path.read_bytes() for path in stopped.path.glob("*.safetensors")}
    at_step(1, lambda _: monkeypatch.setattr(Path, "write_bytes", write_half))
    with pytest.raises(PffnetError, match=f"cannot be written: {os.strerror(number)}"):
        pffnet.resume("run")
    assert {path: path.read_bytes() for path in stopped.path.glob("*.safetensors")} == before


def test_checkpoints_follow_the_clock(few_shapes, at_step, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    at_step(3, exhaust_memory)
    with pytest.raises(PffnetError):
        pffnet.train(few_shapes, TINY, out="run")
    assert Run.open("run").checkpoint()[1]["history"]["step"] == 2


def test_a_failed_export_never_costs_the_weights(few_shapes, monkeypatch, capsys):
    monkeypatch.undo()
    monkeypatch.setattr(torch.onnx, "export", lambda *arguments, **options: 1 / 0)
    run = Run.open(pffnet.train(few_shapes, TINY, out=few_shapes.parent / "unexported"))
    assert "could not be exported" in capsys.readouterr().err
    assert run.finished
    assert not run.onnx_path.exists()
    assert Segmenter.load(run.path).predict(np.zeros((20, 30, 3), np.uint8)).mask.shape == (20, 30)
