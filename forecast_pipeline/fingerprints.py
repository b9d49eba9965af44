"""Short names for values: equal values get equal names, in any process."""

import dataclasses
import hashlib
import json
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd


def fingerprint(*values: object) -> str:
    """Takes JSON values, dataclasses, arrays, and paths, which stand for their file's content."""
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=_plain).encode()).hexdigest()[:16]


def forecast_id(forecast: "pd.DataFrame") -> str:
    """The same for a forecast whenever it is made."""
    return fingerprint(forecast.drop(columns="issued_at").to_csv(index=False, lineterminator="\n"))


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray):
        return [value.shape, hashlib.sha256(np.ascontiguousarray(value).tobytes()).hexdigest()]
    if isinstance(value, Path):
        with value.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}  # type: ignore[arg-type]
