"""Asking a database or a URL whether it has changed, without holding up a sensor's tick."""

import math
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

from forecast_pipeline.errors import UserError
from forecast_pipeline.remote.source import Columns
from forecast_pipeline.storage.mirror import Mirror, Sighting
from forecast_pipeline.storage.project import Dataset

PATIENCE, PERIOD = 8.0, 60.0  # seconds that ticks wait for answers, all datasets together, in each period
MOST_AT_ONCE = 4  # connections to one database
REST_FACTOR, LONGEST_REST = 10, 300.0  # each second of an answer beyond the first earns the server a rest
LONGEST_STREAM = 6  # times `settle_seconds`: rows that never stop coming are read all the same


@dataclass
class Watcher:
    """A question that outlasts a tick goes on, and a later tick finds its answer on disk."""

    asking: dict[Path, tuple[threading.Thread, float]] = field(default_factory=dict)
    turns: dict[str, threading.Semaphore] = field(default_factory=dict)
    patience: float = 0.0  # that is left of the period
    period_ends: float = -math.inf

    def signature(self, dataset: Dataset, mirror: Mirror) -> str:
        if self._waited(mirror) is None and _is_due(mirror.sighting(), dataset.settings.poll_seconds):
            self._ask(mirror, _columns(dataset))
        waited, seen = self._waited(mirror), mirror.sighting()
        if seen.error:
            raise UserError(seen.error)
        if seen.survey is None or (waited or 0) >= PATIENCE + 3 * max(seen.seconds, seen.survey_seconds):
            raise UserError(f"There is no answer yet to whether {mirror.source.label} has new rows.")
        return seen.survey.signature

    def _ask(self, mirror: Mirror, columns: Columns) -> None:
        turn = self.turns.setdefault(mirror.source.label, threading.Semaphore(MOST_AT_ONCE))

        def look() -> None:
            with turn:
                mirror.look(columns)

        thread, started = threading.Thread(target=look, daemon=True), time.monotonic()
        if started >= self.period_ends:
            self.patience, self.period_ends = PATIENCE, started + PERIOD
        self.asking[mirror.folder] = thread, started
        thread.start()
        thread.join(max(0.0, self.patience))
        self.patience -= time.monotonic() - started

    def _waited(self, mirror: Mirror) -> float | None:
        """For how long a question has been open, if one is."""
        thread, started = self.asking.get(mirror.folder, (None, 0.0))
        return time.monotonic() - started if thread and thread.is_alive() else None


signature = Watcher().signature


def is_settled(mirror: Mirror) -> bool:
    """By the last answer. A loader may commit one series after another."""
    seen, wait = mirror.sighting(), mirror.settle_seconds
    return (
        seen.asked_at - seen.changed_at >= wait or time.time() - seen.changing_since >= LONGEST_STREAM * wait
    )


def ask_now(dataset: Dataset, mirror: Mirror) -> None:
    """For a run, which has the time to wait for the answer."""
    if error := mirror.look(_columns(dataset)).error:
        raise UserError(error)


def _is_due(seen: Sighting, poll_seconds: float) -> bool:
    rest = max(poll_seconds, min(REST_FACTOR * (seen.seconds - 1), LONGEST_REST))
    return not 0 <= time.time() - seen.asked_at < rest


def _columns(dataset: Dataset) -> Columns:
    if (raw := dataset.artifacts.find("raw_series")) is None:
        return Columns()
    target = raw.summary["target"]
    return Columns(tuple(raw.summary["time"] or ()), target if isinstance(target, str) else None)
