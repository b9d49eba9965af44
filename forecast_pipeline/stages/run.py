"""What the stages of one run share: its deadline, and where progress goes."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from forecast_pipeline.progress import Progress, print_notices
from forecast_pipeline.settings import Settings


@dataclass(frozen=True)
class Run:
    report: Callable[[Progress], None] = print_notices
    deadline: float | None = None  # on the clock of `time.time`; by default `time_limit` from now
    promote: bool = False  # deploy the champion without the gate, and over a pin
    guarded: bool = False  # nobody checked the file, so one that has lost rows is refused

    def deadline_for(self, settings: Settings) -> float:
        return self.deadline or time.time() + (settings.time_limit or math.inf)

    def seconds_left(self) -> float:
        return math.inf if self.deadline is None else max(0.0, self.deadline - time.time())

    def share(self, parts: int, reserve: float = 0.0) -> "Run":
        """The run of the first of `parts` jobs that split the time left, less `reserve` seconds, equally."""
        if self.deadline is None:
            return self
        return replace(self, deadline=time.time() + max(0.0, self.seconds_left() - reserve) / parts)
