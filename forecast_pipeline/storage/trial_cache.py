"""Finished trainings by key, one file each, shared by all searches of a dataset."""

from dataclasses import dataclass
from pathlib import Path

from safetensors import safe_open

from forecast_pipeline.models.outcomes import Curve, Outcome
from forecast_pipeline.storage import files, records

WEIGHT = "weight:"


@dataclass(frozen=True)
class TrialCache:
    folder: Path

    def get(self, key: str) -> Outcome | None:
        path = self.folder / f"{key}.safetensors"
        if not path.exists():
            return None
        with safe_open(path, "numpy") as file:
            stored, arrays = records.from_json(file.metadata()["outcome"], path), records.read_arrays(path)
        weights = {
            name.removeprefix(WEIGHT): array for name, array in arrays.items() if name.startswith(WEIGHT)
        }
        return Outcome(
            stored["status"],
            records.parse(Curve, stored["curve"]),
            arrays.get("predictions"),
            weights or None,
        )

    def __setitem__(self, key: str, outcome: Outcome) -> None:
        arrays = {WEIGHT + name: array for name, array in (outcome.weights or {}).items()}
        if outcome.predictions is not None:
            arrays["predictions"] = outcome.predictions
        stored = records.to_json({"status": outcome.status, "curve": outcome.curve})
        with files.atomic(self.folder / f"{key}.safetensors") as temporary:
            records.write_arrays(temporary, arrays, {"outcome": stored})
