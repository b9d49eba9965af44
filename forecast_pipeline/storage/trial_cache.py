"""Finished trainings by key, one file each, shared by all searches of a dataset."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from forecast_pipeline.fingerprints import fingerprint
from forecast_pipeline.models.outcomes import Curve, Outcome, Weights
from forecast_pipeline.storage import files, records


@dataclass(frozen=True)
class TrialCache:
    folder: Path

    def get(self, key: str) -> Outcome | None:
        """A damaged file counts as none, and is overwritten once its training has run again."""
        path = self.folder / f"{key}.safetensors"
        try:
            with safe_open(path, "numpy") as file:
                metadata, arrays = file.metadata() or {}, records.read_arrays(path)
            if metadata["checksum"] != fingerprint(metadata["outcome"], arrays):
                return None
        except (FileNotFoundError, SafetensorError, KeyError):
            return None
        stored = records.from_json(metadata["outcome"], path)
        folds: dict[int, Weights] = {}
        for name, array in arrays.items():
            fold, _, own = name.partition("/")
            folds.setdefault(int(fold), {})[own] = array
        weights = tuple(folds[fold] for fold in sorted(folds))
        return Outcome(stored["status"], records.parse(Curve, stored["curve"]), weights)

    def __setitem__(self, key: str, outcome: Outcome) -> None:
        arrays = {
            f"{i}/{name}": np.ascontiguousarray(array)
            for i, fold in enumerate(outcome.weights)
            for name, array in fold.items()
        }
        stored = records.to_json({"status": outcome.status, "curve": outcome.curve})
        with files.atomic(self.folder / f"{key}.safetensors") as temporary:
            records.write_arrays(
                temporary, arrays, {"outcome": stored, "checksum": fingerprint(stored, arrays)}
            )
