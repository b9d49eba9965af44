"""What the stages of one run share: its deadline, and where progress goes."""

import math
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from forecast_pipeline.settings import Settings


@dataclass(frozen=True)
class Progress:
    label: str
    done: int = 0
    total: int = 0
    best: float = math.inf
    seconds_left: float | None = None
    notice: bool = False  # it is to stay on the screen

    def __str__(self) -> str:
        parts = [f"trial {self.done} of {self.total}"] if self.total else []
        parts += [f"best {self.best:.5g}"] if math.isfinite(self.best) else []
        parts += [f"about {self.seconds_left:.0f} s left"] if self.seconds_left else []
        return f"{self.label}: {', '.join(parts)}" if parts else self.label


def print_notices(progress: Progress) -> None:
    if progress.notice:
        print(progress, file=sys.stderr)


@dataclass(frozen=True)
class Run:
    report: Callable[[Progress], None] = lambda progress: None
    deadline: float | None = None  # on the clock of `time.time`; by default `time_limit` from now
    promote: bool = False  # deploy the champion without the gate, and over a pin

    def deadline_for(self, settings: Settings) -> float:
        return self.deadline or time.time() + (settings.time_limit or math.inf)

    def seconds_left(self) -> float:
        return math.inf if self.deadline is None else max(0.0, self.deadline - time.time())

    def share(self, parts: int, reserve: float = 0.0) -> "Run":
        """The run of the first of `parts` jobs that split the time left, less `reserve` seconds, equally."""
        if self.deadline is None:
            return self
        return replace(self, deadline=time.time() + max(0.0, self.seconds_left() - reserve) / parts)
