"""One tick of a sensor: which datasets it looks at, and what it remembers of them."""

from typing import Any

import dagster as dg

from forecast_pipeline.defs.graph import Graph
from forecast_pipeline.errors import Damaged
from forecast_pipeline.fingerprints import fingerprint
from forecast_pipeline.storage import files, records

NEWEST, IN_TURN = 50, 100  # a look takes a few milliseconds


class Round:
    """Dagster stores the cursor of every tick, so the notes are in a file that the cursor only names."""

    def __init__(self, graph: Graph, context: dg.SensorEvaluationContext, sensor: str) -> None:
        self.folder = graph.project.output / ".sensors" / graph.name(sensor)
        self.stored, _, start = (context.cursor or "").partition("+")
        self.notes: dict[str, Any] = {}
        # Without its notes, a sensor compares every dataset with its last forecast.
        try:
            if self.stored.isalnum():
                self.notes = records.read_json(self.folder / f"{self.stored}.json")["datasets"]
        except Damaged:
            self.stored = ""

        self.names, self.next = graph.partitions(context.instance), 0
        if len(self.names) > NEWEST + IN_TURN:
            first = int(start) if start.isdigit() else 0
            newest = sorted(self.names, key=graph.project.listed().changed_at, reverse=True)[:NEWEST]
            self.next = (first + IN_TURN) % len(self.names)
            self.names = list(dict.fromkeys(newest + (2 * self.names)[first : first + IN_TURN]))

    def cursor(self) -> str:
        """A tick that fails leaves the cursor as it was, so that file stays until a later tick moves on."""
        path = self.folder / f"{fingerprint(self.notes)}.json"
        if self.notes and path.stem != self.stored:
            files.write_text(path, records.to_json({"datasets": self.notes}))
            for old in self.folder.glob("*.json"):
                if old.stem not in (path.stem, self.stored):
                    old.unlink(missing_ok=True)
        return f"{path.stem}+{self.next}"
