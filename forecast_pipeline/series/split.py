"""The chronological split of each series into training, validation and test rows."""

from dataclasses import dataclass

import numpy as np

from forecast_pipeline.errors import UserError
from forecast_pipeline.schema import setting


@dataclass(frozen=True, kw_only=True)
class SplitSettings:
    split: tuple[float, float, float] = setting(
        (0.7, 0.15, 0.15), "Training, validation and test rows of each series: fractions, or row counts."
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


def split_rows(lengths: np.ndarray, settings: SplitSettings) -> Split:
    shares = np.array(settings.split)
    if (shares > 0).all() and np.isclose(shares.sum(), 1):
        # The nudge keeps 0.7 + 0.15 of 100 rows at 85, where floating point gives 84.99.
        ends = (lengths[:, None] * (shares.cumsum() / shares.sum()) + 1e-6).astype(np.int64)
    elif (shares >= 1).all() and (shares % 1 == 0).all():
        if shares.sum() > lengths.max():
            raise UserError(f"`split` asks for {shares.sum():.0f} rows, and the data has {lengths.max()}.")
        ends = np.minimum(shares.cumsum().astype(np.int64), lengths[:, None])
    else:
        raise UserError(
            f"`split` is {list(settings.split)}. Give three positive fractions that sum to 1, "
            "or three whole row counts."
        )
    train_end, valid_end, test_end = ends.T.copy()
    return Split(train_end, train_end + settings.gap, valid_end, valid_end + settings.gap, test_end)
