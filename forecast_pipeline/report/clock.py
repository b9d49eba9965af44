"""Times as the page shows them: on the wall clock of the series, whatever the reader's zone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

# By the milliseconds that all times are a multiple of, the length of an ISO text that loses nothing.
LENGTHS = {86_400_000: 10, 60_000: 16, 1000: 19}
DATE_LENGTH, FULL_LENGTH = 10, 23


@dataclass(frozen=True)
class Clock:
    times: pd.Index  # or row numbers

    @property
    def timed(self) -> bool:
        return isinstance(self.times, pd.DatetimeIndex)

    @cached_property
    def x(self) -> np.ndarray:
        """Milliseconds since 1970 on the wall clock, or the rows."""
        return _milliseconds(self.times.tz_localize(None)) if self.timed else self.times.to_numpy(float)

    @cached_property
    def length(self) -> int:
        """Of a time's text without its offset; 0 for rows."""
        fitting = (length for unit, length in LENGTHS.items() if not (self.x % unit).any())
        return next(fitting, FULL_LENGTH) if self.timed else 0

    @cached_property
    def offsets(self) -> np.ndarray | None:
        """From UTC in minutes, which tell the two hours apart when clocks go back."""
        if self.length <= DATE_LENGTH or self.times.tz is None:
            return None
        return np.round((self.x - _milliseconds(self.times.tz_convert(None))) / 60_000).astype(np.int16)

    @property
    def preposition(self) -> str:
        return {0: "at row", DATE_LENGTH: "on"}.get(self.length, "at")

    def texts(self) -> np.ndarray:
        codes, distinct = pd.factorize(self.times)
        if not self.timed:
            return distinct.astype(str).to_numpy()[codes]
        offsets = slice(FULL_LENGTH, None if self.offsets is not None else 0)
        stamps = (time.isoformat(" ", "milliseconds") for time in distinct.to_pydatetime())
        return np.array([stamp[: self.length] + stamp[offsets] for stamp in stamps], object)[codes]


def _milliseconds(times: pd.DatetimeIndex) -> np.ndarray:
    return times.as_unit("us").asi8 / 1000
