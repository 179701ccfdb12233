"""The learning rate at each step, and how many steps there is time for."""

import statistics
import time
from collections import deque

from pffnet.config.segmentation import Train
from pffnet.console import duration, say

ESTIMATE_SECONDS = 20  # of steps, before the time left is first printed
SETTLING_RATE = 0.4  # fixed statistics no longer undo a shift of the features, so steps must be smaller
WARM_STEPS = 2  # the first steps also allocate memory and choose kernels


def learning_rate(train: Train, step: int, steps: int) -> float:
    """A linear rise, a plateau, and a linear fall toward zero. Settling has a lower rate, and warms up too."""
    warmup = max(1, round(train.warmup * steps))
    fall = max(1, min(train.cooldown * steps, steps - warmup))
    rate = train.lr * min((step + 1) / warmup, (steps - step) / fall, 1)
    if step < (start := settling_start(train, steps)):
        return rate
    return rate * SETTLING_RATE * min((step - start + 1) / max(1, train.warmup * (steps - start)), 1)


def settling_start(train: Train, steps: int) -> int:
    """From this step on, batch norm uses its running statistics, so the model trains just as it will predict."""
    return steps - int((train.settle or 0) * steps)


class Pace:
    """Times the steps. `validation_cost` is the time of one validation, in steps."""

    def __init__(self, train: Train, validation_cost: float, seconds_so_far: float) -> None:
        self.train, self.validation_cost = train, validation_cost
        self._start = time.monotonic() - seconds_so_far
        self._recent: deque[float] = deque(maxlen=100)
        self._count, self._announced = 0, False

    @property
    def seconds(self) -> float:
        """Since the run began, without the time for which it was stopped."""
        return time.monotonic() - self._start

    @property
    def per_step(self) -> float:
        return statistics.fmean(list(self._recent)[len(self._recent) // 2 :])

    def record(self, seconds: float) -> None:
        self._count += 1
        if self._count == WARM_STEPS + 1:
            self._recent.clear()
        self._recent.append(seconds)

    def affordable_steps(self, step: int, validations_left: int) -> int:
        """The length of a run that ends within `train.minutes`. Validating may take at most half of that."""
        budget = 60 * (self.train.minutes or 0)
        scoring = min(validations_left * self.validation_cost * self.per_step, budget / 2)
        if self._count <= WARM_STEPS and self.seconds < budget:
            return step + 1000  # too early to tell
        return step + max(0, round((budget - self.seconds - scoring) / self.per_step))

    def announce(self, steps_left: int, validations_left: int) -> None:
        """Say once how long training will take."""
        if not self._announced and self._count > WARM_STEPS and self._count * self.per_step > ESTIMATE_SECONDS:
            left = (steps_left + validations_left * self.validation_cost) * self.per_step
            say(f"{self.per_step:.2f} s a step: training will take about {duration(left)} more.")
            self._announced = True
