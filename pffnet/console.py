"""Messages and progress bars, on standard error."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, Self

QUIET_SECONDS = 0.5  # work that ends sooner shows no bar
LOG_SECONDS = 30  # between progress lines, where standard error is not a terminal


_muted = ContextVar("muted", default=False)


def say(message: str) -> None:
    if not _muted.get():
        print(message, file=sys.stderr, flush=True)


@contextmanager
def muted(mute: bool = True) -> Iterator[None]:
    """No messages and no bars, from this thread."""
    token = _muted.set(mute)
    try:
        yield
    finally:
        _muted.reset(token)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


class Progress:
    """A bar with a status and the time left. In a log file it prints a line now and then."""

    _bar_shown = False  # a terminal has room for one live bar, so an inner one stays hidden

    def __init__(self, title: str, total: int, done: int = 0) -> None:
        self.title, self.total, self.done = title, total, done
        self._first, self._start = done, time.monotonic()
        self._printed = self._start
        self._stack = ExitStack()
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def advance(self, status: str = "") -> None:
        self.done += 1
        now = time.monotonic()
        if now - self._start < QUIET_SECONDS or _muted.get():
            return
        left = (now - self._start) / (self.done - self._first) * max(self.total - self.done, 0)
        text = f"{self.done}/{self.total}  {status + '  ' if status else ''}{duration(left)} left"
        if not sys.stderr.isatty():
            if now - self._printed >= LOG_SECONDS:
                say(f"{self.title} {text}")
                self._printed = now
            return
        if self._bar is None and not Progress._bar_shown:
            self._show_bar()
        if self._bar is not None:
            self._bar.update(self._bar.task_ids[0], completed=self.done, total=self.total, text=text)

    def _show_bar(self) -> None:
        from rich import console, progress

        columns = (
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(bar_width=20),
            progress.TextColumn("{task.fields[text]}", markup=False),
        )
        bar = progress.Progress(
            *columns, console=console.Console(stderr=True), transient=True, redirect_stdout=False, refresh_per_second=2
        )
        bar.add_task(self.title, text="")
        self._bar = self._stack.enter_context(bar)
        Progress._bar_shown = True
        self._stack.callback(setattr, Progress, "_bar_shown", False)


def track[T](items: Iterable[T], title: str, total: int) -> Iterator[T]:
    with Progress(title, total) as progress:
        for item in items:
            yield item
            progress.advance()
