"""The commands, code and configs that the manual shows are run, page by page, on drawn data with tiny models."""

import re
import runpy
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from quick import ONE_THREAD, ROOT, TINY, TORCHRUN

from pffnet.config import loading
from pffnet.training import api

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
ELSEWHERE = ("make", "python3.14", "git", "cd", "pip", "source", "pytest")  # CI and the install tests cover these


def blocks(page):
    return re.findall(r"^```(sh|python|yaml)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def draw_graphs(folder):
    """Twenty paths of five or six nodes, in the TU format."""
    sizes = np.tile([5, 6], 10)
    owners = np.repeat(np.arange(1, 21), sizes)
    starts = np.flatnonzero(owners[:-1] == owners[1:]) + 1
    folder.mkdir(parents=True)
    for name, table in ("A", np.c_[starts, starts + 1]), ("graph_indicator", owners), ("graph_labels", sizes):
        np.savetxt(folder / f"DD_{name}.txt", table, fmt="%d", delimiter=", ")


@pytest.fixture
def _a_readers_folder(few_shapes, demo_run, monkeypatch):
    shutil.copytree(few_shapes, "my_folder")
    shutil.copytree(few_shapes / "test/images", "photos")
    shutil.copytree(demo_run, "runs/my_run")
    shutil.copytree(ROOT / "configs", "configs")
    Image.open(next(Path("photos").iterdir())).save("photo.jpg")
    draw_graphs(Path("data/DD"))
    load = loading.load_config

    def shortened(source, overrides=()):
        config = load(source, overrides)
        return load(config, ["train.epochs=1", "data.fold_count=2"] if config.task == "graphs" else TINY)

    monkeypatch.setattr(api, "load_config", shortened)


def run_command(words, cli):
    if words[0] == "torchrun":
        words = [str(ROOT / word) if word.startswith("tools/") else word for word in words[1:]]
        subprocess.run([*TORCHRUN, *words, *TINY], env=ONE_THREAD, check=True)
    elif words[0] == "python" and words[1].startswith("tools/"):
        run_command(["pffnet", Path(words[1]).stem, *words[2:]], cli)
    elif words[0] == "python":
        assert words[1] == "-m" or (ROOT / words[1]).is_file()  # a benchmark: too slow to run here
    elif words[:2] in (["pffnet", "download"], ["pffnet", "demo"]):  # these have tests of their own
        assert cli(*words[1:], "--help").code == 0
    elif words[0] not in ELSEWHERE:
        result = cli(*words[1:])
        assert (words[0], result.code) == ("pffnet", 0), f"{words}: {result.err}"


@pytest.mark.usefixtures("_a_readers_folder")
@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_what_a_page_shows_works(page, cli):
    names = {}
    for language, text in blocks(page):
        if language == "python":
            exec(text, names)
        elif language == "yaml":
            Path("shown.yaml").write_text(text, encoding="utf-8")
            assert loading.load_config("shown.yaml").data.root
        else:
            for words in filter(None, (shlex.split(line, comments=True) for line in text.splitlines())):
                run_command(words, cli)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall("^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_config_page_is_up_to_date():
    page = runpy.run_path(str(ROOT / "tools/config_page.py"))["page"]()
    assert (ROOT / "docs/config.md").read_text(encoding="utf-8") == f"{page}\n", "run `make docs`"
