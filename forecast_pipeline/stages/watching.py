"""Asking a database or a URL whether it has changed, without holding up a sensor's tick."""

import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

from forecast_pipeline.errors import UserError
from forecast_pipeline.remote.source import Columns
from forecast_pipeline.storage.mirror import Mirror, Sighting
from forecast_pipeline.storage.project import Dataset

PATIENCE = 8.0  # seconds that a tick waits for an answer
IMPATIENT_FOR = 120.0  # seconds after such a wait in which none is made: many datasets may share the server
REST_FACTOR, LONGEST_REST = 10, 300.0  # each second of an answer beyond the first earns the server a rest
LONGEST_STREAM = 6  # times `settle_seconds`: rows that never stop coming are read all the same


@dataclass
class Watcher:
    """A question that outlasts a tick goes on, and a later tick finds its answer on disk."""

    asking: dict[Path, tuple[threading.Thread, float]] = field(default_factory=dict)
    impatient_until: float = 0.0

    def signature(self, dataset: Dataset, mirror: Mirror) -> str:
        if self._waited(mirror) is None and _is_due(mirror.sighting(), dataset.settings.poll_seconds):
            thread = threading.Thread(target=mirror.look, args=[_columns(dataset)], daemon=True)
            self.asking[mirror.folder] = thread, time.monotonic()
            thread.start()
            if time.monotonic() >= self.impatient_until:
                thread.join(PATIENCE)
                if thread.is_alive():
                    self.impatient_until = time.monotonic() + IMPATIENT_FOR
        waited, seen = self._waited(mirror), mirror.sighting()
        if seen.error:
            raise UserError(seen.error)
        if seen.survey is None or (waited or 0) >= PATIENCE + 3 * max(seen.seconds, seen.survey_seconds):
            raise UserError(f"There is no answer yet to whether {mirror.source.label} has new rows.")
        return seen.survey.signature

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
