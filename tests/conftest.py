import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from filelock import FileLock
from huggingface_hub import constants
from hypothesis import HealthCheck, settings

import pffnet
from pffnet.cli.main import main
from pffnet.data.drawn import draw_data_set

REAL_DATA = Path(__file__).parents[2] / "shared" / "data"

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@dataclass
class Result:
    code: int
    out: str
    err: str


@pytest.fixture(scope="session", autouse=True)
def _own_cache_folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HUB_CACHE", constants.HF_HUB_CACHE)  # the backbone's weights stay where they are
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def _own_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli(capsys):
    """Runs `pffnet` in this process."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Result(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def real():
    """The path of a real data set. The test is skipped where that is absent."""

    def find(name):
        if not (REAL_DATA / name).exists():
            pytest.skip(f"the real data set {name} is absent")
        return REAL_DATA / name

    return find


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """A folder that the first test process to ask for it fills with `make(folder)`. The others wait."""
    own = tmp_path_factory.getbasetemp()
    common = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own

    def find(name, make):
        folder, done = common / "once" / name, common / f"{name}.done"
        with FileLock(common / f"{name}.lock"):
            if not done.exists():
                shutil.rmtree(folder, ignore_errors=True)  # what a failed attempt left
                make(folder)
                done.touch()
        return folder

    return find


@pytest.fixture(scope="session")
def shapes(made_once):
    return made_once("shapes", lambda root: draw_data_set(root, train=100, val=8, test=8))


@pytest.fixture(scope="session")
def demo_run(shapes, made_once):
    """A short form of the demo's run. All tests share it, so none may change it."""
    recipe = ["model.backbone=resnet18", "train.steps=80", "train.batch_size=8", "train.crop=96", "train.validations=2"]
    return made_once("demo", lambda out: pffnet.train(shapes, recipe, out=out))


@pytest.fixture(scope="session")
def few_shapes(tmp_path_factory):
    root = tmp_path_factory.mktemp("data") / "few"
    draw_data_set(root, train=10, val=3, test=2)
    return root
