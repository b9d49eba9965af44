"""The chronological split into training, validation and test rows, at the same two times in every series."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from forecast_pipeline.errors import UserError
from forecast_pipeline.schema import setting

STUB = 0.05  # a series this much shorter than the longest does not move the split


@dataclass(frozen=True, kw_only=True)
class SplitSettings:
    split: tuple[float, float, float] = setting(
        (0.7, 0.15, 0.15), "Training, validation and test rows: fractions of all rows, or counts of steps."
    )
    gap: int = setting(0, "Rows left unscored at the start of the validation and test blocks.", ge=0)


@dataclass(frozen=True)
class Split:
    """Row numbers within each series. A block runs from its start up to, not including, its end."""

    train_end: np.ndarray
    valid_start: np.ndarray
    valid_end: np.ndarray
    test_start: np.ndarray
    test_end: np.ndarray


def split_rows(times: Sequence[np.ndarray], settings: SplitSettings) -> Split:
    """`times` are each series' own. One that ends early or starts late has empty blocks."""
    shares = np.array(settings.split)
    if (shares > 0).all() and np.isclose(shares.sum(), 1):
        longest = max(map(len, times))
        steps = np.sort(np.concatenate([own for own in times if len(own) >= STUB * longest]))
        # The nudge keeps 0.7 + 0.15 of 100 rows at 85, where floating point gives 84.99.
        counts = (len(steps) * (shares.cumsum() / shares.sum()) + 1e-6).astype(np.int64)
    elif (shares >= 1).all() and (shares % 1 == 0).all():
        steps, counts = np.unique(np.concatenate(times)), shares.cumsum().astype(np.int64)
        if counts[-1] > len(steps):
            raise UserError(f"`split` asks for {counts[-1]} rows, and the data has {len(steps)}.")
    else:
        raise UserError(
            f"`split` is {list(settings.split)}. Give three positive fractions that sum to 1, "
            "or three whole row counts."
        )
    cuts = np.append(steps, np.iinfo(np.int64).max)[counts]
    train_end, valid_end, test_end = np.array([np.searchsorted(own, cuts) for own in times]).T.copy()
    # A series that starts inside a block has no rows before it to keep a distance from.
    valid_start, test_start = (end + settings.gap * (end > 0) for end in (train_end, valid_end))
    return Split(train_end, valid_start, valid_end, test_start, test_end)
