"""What the benchmarks share: taking turns, whole commands, and the peers."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence

PFFNET = [sys.executable, "-m", "pffnet"]


def seconds_each[K](jobs: Mapping[K, Callable[[], object]], rounds: int, warm_up: int = 1) -> dict[K, float]:
    """Each job's median time. The jobs take turns, so that a change in the machine's speed meets them all."""
    times: dict[K, list[float]] = {name: [] for name in jobs}
    for _ in range(warm_up + rounds):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(values[warm_up:]) for name, values in times.items()}


def run_command(command: Sequence[object]) -> tuple[float, float]:
    """Its seconds, and its peak memory in GB (on Linux).

    A child's peak starts at its parent's, so the parent is this file, in a small process of its own.
    """
    printed = subprocess.run([sys.executable, __file__, *map(str, command)], stdout=subprocess.PIPE, check=False)
    if printed.returncode:
        raise SystemExit(f"{command} failed")
    seconds, gigabytes = map(float, printed.stdout.split())
    return seconds, gigabytes


def markdown_row(*cells: object, header: bool = False) -> str:
    return "| " + " | ".join(map(str, cells)) + " |" + ("\n|---|" + "--:|" * (len(cells) - 1)) * header


def print_row(*cells: object, header: bool = False) -> None:
    print(markdown_row(*cells, header=header), flush=True)


if __name__ == "__main__":
    import resource  # not on Windows, where the rest of this file works

    began = time.perf_counter()
    status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
    print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9)
    sys.exit(status)
