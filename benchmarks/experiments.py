"""Train, score and time the experiment table, and write it into docs/accuracy.md.

    python benchmarks/experiments.py DATA             # DATA holds camvid/ and dubai/
    python benchmarks/experiments.py DATA --jobs 12   # a large GPU has room for many at once

What benchmarks/experiments.json holds is skipped, and a stopped run is resumed. Delete that file and
runs/experiments to start afresh. All models get the same loop, data, augmentation and frozen levels.
"""

import argparse
import json
import multiprocessing
import re
import statistics
from collections.abc import Iterable
from concurrent.futures import Executor, ProcessPoolExecutor, as_completed
from dataclasses import asdict
from functools import partial
from itertools import chain
from pathlib import Path

import torch
from experiment import ADAMW, GRAPHS, PLAIN, Experiment
from measuring import markdown_row
from network_speed import step_seconds
from peers import PEERS

from pffnet.files import write_atomic
from pffnet.hardware import choose_device
from pffnet.parallel import cores

ROOT = Path(__file__).parents[1]
RESULTS, PAGE = ROOT / "benchmarks/experiments.json", ROOT / "docs/accuracy.md"
RATES, SEEDS = (5e-4, 1e-3, 2e-3), range(3)
RATED = (*PEERS, *GRAPHS, ADAMW)  # the models that choose their own rate
STANDARD_STEPS, FEWER_STEPS = 910, (300, 455)
DEVICES = {"cpu": "CPU", "cuda": "GPU"}


def saved(**wanted: object) -> list[dict]:
    rows = json.loads(RESULTS.read_bytes()) if RESULTS.exists() else []
    return [row for row in rows if wanted.items() <= row.items()]


def save(row: dict) -> None:
    write_atomic(RESULTS, ("[\n" + ",\n".join(map(json.dumps, [*saved(), row])) + "\n]\n").encode())


def rate_scores(model: str) -> dict[float, float]:
    """The validation mIoU of each rate tried, on the short schedule and with the first seed. The best comes first."""
    tried = saved(model="gat" if model == PLAIN else model, backbone="resnet18", seed=0)
    return {row["rate"]: row["val"] for row in sorted(tried, key=lambda row: -row["val"])}


def best_rate(model: str) -> float:
    return next(iter(rate_scores(model)), RATES[1])


def groups() -> list[list[Experiment]]:
    """The rows of the table, each with its seeds."""
    standard = partial(Experiment, backbone="resnet50", steps=STANDARD_STEPS)
    repeated = [partial(Experiment, model) for model in GRAPHS]
    once = [partial(Experiment, model) for model in (ADAMW, *PEERS)]
    once += [partial(standard, model) for model in ("gat", "none", *PEERS)]
    once += [partial(standard, "gat", steps=steps) for steps in FEWER_STEPS]
    once += [partial(standard, PLAIN, steps=FEWER_STEPS[-1])]
    once += [partial(standard, model, data="dubai") for model in ("gat", "none")]
    kinds = [(kind, SEEDS) for kind in repeated] + [(kind, SEEDS[:1]) for kind in once]
    return [[kind(best_rate(kind.args[0]), seed) for seed in seeds] for kind, seeds in kinds]


def carry_out(experiments: Iterable[Experiment], pool: Executor, data: Path, workers: int) -> None:
    started = {pool.submit(each.carry_out, data, workers): each for each in experiments if not saved(**asdict(each))}
    for future in as_completed(started):
        if not future.exception():
            save(asdict(started[future]) | future.result())
    for future in started:
        future.result()  # a failure is raised only now, so that it costs no other result


def time_steps(experiments: list[Experiment]) -> None:
    """Runs that share a machine slow each other, so steps are timed afterwards, by turns."""
    device = choose_device().type
    for backbone in ("resnet18", "resnet50"):
        if not saved(backbone=backbone, device=device):
            kinds = {each.model: each for each in experiments if each.backbone == backbone}
            for model, seconds in step_seconds({model: each.learner() for model, each in kinds.items()}, 7).items():
                save({"model": model, "backbone": backbone, "device": device, "step": round(seconds, 5)})


def spread(values: list[float]) -> str:
    return f"{statistics.fmean(values):.1f}" + f" ({min(values):.1f} to {max(values):.1f})" * (len(values) > 1)


def markdown(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join([markdown_row(*header, header=True), *(markdown_row(*row) for row in rows)])


def rate_table() -> str:
    scores = {model: found for model in RATED if len(found := rate_scores(model)) > 1}
    rows = [[model, *(f"{found[r]:.1f}" if r in found else "" for r in RATES)] for model, found in scores.items()]
    return markdown(["Model", *(f"{rate:g}" for rate in RATES)], rows)


def table(rows: list[list[Experiment]], split: str) -> str:
    header = ["Model", "Steps", "Rate", f"mIoU on `{split}`", "Boundary IoU", *(f"{d}, s" for d in DEVICES.values())]
    lines = []
    for seeds in rows:
        if not (results := [row for each in seeds for row in saved(**asdict(each))]):
            continue
        first = seeds[0]
        timed = (saved(model=first.model, backbone=first.backbone, device=device) for device in DEVICES)
        figures = (spread([row[key] for row in results]) for key in (split, f"{split}_boundary"))
        times = (f"{found[0]['step'] * first.steps:,.1f}" if found else "" for found in timed)
        lines.append([first.model, str(first.steps), f"{first.rate:g}", *figures, *times])
    return markdown(header, lines)


def write_tables() -> None:
    page, tables = PAGE.read_text(encoding="utf-8"), {"rates": rate_table()}
    for data, backbone, split in (
        ("camvid", "resnet18", "val"),
        ("camvid", "resnet50", "test"),
        ("dubai", "resnet50", "val"),
    ):
        rows = [seeds for seeds in groups() if (seeds[0].data, seeds[0].backbone) == (data, backbone)]
        tables[f"{data} {backbone}"] = table(rows, split)
    for name, text in tables.items():
        before, _, after = re.split(f"<!-- /?{name} -->", page)
        page = f"{before}<!-- {name} -->\n{text}\n<!-- /{name} -->{after}"
    write_atomic(PAGE, page.encode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    share, spawn = max(1, cores() // options.jobs), multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(options.jobs, spawn, torch.set_num_threads, (share,)) as pool:
        workers = min(share - 1, 8) if torch.cuda.is_available() else 0
        run = partial(carry_out, pool=pool, data=options.data.resolve(), workers=workers)
        try:
            run(Experiment(model, rate) for rate in RATES for model in RATED)
            run(sorted(chain(*groups()), key=lambda each: -each.steps))
            time_steps([seeds[0] for seeds in groups()])
        finally:  # a stopped job shows the rows that it has
            pool.shutdown(cancel_futures=True)
            write_tables()


if __name__ == "__main__":
    main()
