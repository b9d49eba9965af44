"""Which windows are trained on, validated on and tested on."""

from dataclasses import dataclass

import numpy as np

from forecast_pipeline.errors import UserError
from forecast_pipeline.schema import setting
from forecast_pipeline.series import calendar
from forecast_pipeline.series.split import Split, SplitSettings
from forecast_pipeline.series.windows import Windows

FEWEST_TRAINING_WINDOWS = 8
MOST_TEST_VALUES = 30_000_000
# Unless the settings ask for more, a block with over the first many values is scored on the second many.
USUAL_VALUES, SAMPLED_VALUES = 1_000_000, 200_000
FEWEST_SAMPLED = 1000  # origins
GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True, kw_only=True)
class OriginSettings:
    folds: int = setting(
        1, "Rolling-origin folds of the validation block; each trains on all rows before it.", ge=1
    )
    validation_windows: int | None = setting(
        None, "The most validation windows, evenly spread. By default 20,000, or fewer of a huge block.", ge=8
    )
    test_stride: int | None = setting(
        None, "Score exactly every n-th test origin. By default as many as every model can afford.", ge=1
    )
    test_offset: int = setting(0, "Test rows to pass before the first scored origin.", ge=0)


@dataclass(frozen=True)
class Origins:
    """Rows of `Windows`. A model trained up to `stops` has seen only rows before them, one per series."""

    fold_stops: np.ndarray  # (folds, series)
    refit_stops: np.ndarray  # (series,)
    valid: np.ndarray
    valid_fold: np.ndarray  # the fold of each validation origin
    test: np.ndarray
    cut_off: bool = False  # whether validation windows reach past their block, and need `Windows.border`
    scarce: bool = (
        False  # whether the rows are too few to train and choose among models that learn from windows
    )

    def reference_stops(self, windows: Windows) -> np.ndarray:
        """What errors are scaled by: a series' training rows, or else those before its first origin."""
        return np.maximum(self.fold_stops[0], np.minimum(windows.first + windows.layout.warmup, windows.end))


def between(
    windows: Windows, starts: np.ndarray, stops: np.ndarray, values: np.ndarray, whole: bool, stride: int = 1
) -> np.ndarray:
    """The origins of windows that hold one of `values` within these rows: all of each, or else its start."""
    horizon = windows.layout.horizon
    starts = np.maximum(starts, windows.first + windows.layout.warmup)
    origins = np.concatenate(
        [np.arange(a, b - (horizon - 1) * whole, stride) for a, b in zip(starts, stops, strict=True)]
    )
    measured = np.r_[0, np.cumsum(~np.isnan(values))]
    return origins[
        measured[np.minimum(origins + horizon, stops[windows.series_of(origins)])] > measured[origins]
    ]


def whole_windows(windows: Windows, stops: np.ndarray) -> np.ndarray:
    """Those that can be learnt from before `stops`."""
    return between(windows, windows.first, stops, windows.trusted, whole=True)


def training_origins(windows: Windows, stops: np.ndarray) -> np.ndarray:
    """A short series has so few whole windows that those which its end cuts off count too."""
    if len(origins := whole_windows(windows, stops)) >= FEWEST_TRAINING_WINDOWS:
        return origins
    return between(windows, windows.first, stops, windows.trusted, whole=False)


def scored_between(
    windows: Windows, starts: np.ndarray, stops: np.ndarray, stride: int = 1, whole: bool = True
) -> np.ndarray:
    """Day-ahead, only the origins whose cutoff is the last row to arrive by the issue time."""
    settings = windows.layout.inputs
    if settings.issue_time is None:
        return between(windows, starts, stops, windows.actual, whole, stride)
    origins = between(windows, starts, stops, windows.actual, whole)
    issues = (windows.local + settings.delay - settings.issue_clock - 1) // calendar.DAY
    origins = origins[issues[origins] > issues[origins - 1]]
    # When clocks go back, an issue time in the repeated hour passes twice. Only the first pass counts.
    again = (np.diff(issues[origins]) == 0) & (np.diff(windows.series_of(origins)) == 0)
    return np.delete(origins, np.flatnonzero(again) + 1)[::stride]


def thin(origins: np.ndarray, most: int) -> np.ndarray:
    """At most `most` of the origins, one from each equal stretch. Its place in the stretch varies, so that
    no time of day is left out."""
    if len(origins) <= most:
        return origins
    edges = np.linspace(0, len(origins), most + 1).astype(np.int64)
    return origins[np.random.default_rng(0).integers(edges[:-1], edges[1:])]


def by_priority(windows: Windows, origins: np.ndarray, every_series: bool = False) -> np.ndarray:
    """The origins in an order of which every beginning is spread evenly, over the times of day too.

    So models that can afford different numbers of origins share those of the costliest.
    """
    order = np.argsort(np.arange(len(origins)) * GOLDEN % 1)
    if every_series:
        firsts = np.sort(np.unique(windows.series_of(origins[order]), return_index=True)[1])
        order = np.r_[order[firsts], np.delete(order, firsts)]
    return origins[order]


def affordable(windows: Windows, origins: np.ndarray, most: int, every_series: bool = False) -> np.ndarray:
    """The first `most` by priority, in time order. With `every_series`, at least one of each."""
    most = max(most, len(np.unique(windows.series_of(origins))) * every_series)
    return np.sort(by_priority(windows, origins, every_series)[:most])


def independent_horizons(windows: Windows, origins: np.ndarray) -> np.ndarray:
    """Per origin, the share of its scored rows that the origin before did not forecast."""
    return np.minimum(1, np.diff(origins, prepend=-np.inf) / windows.delivered(origins).sum(axis=1).clip(1))


def plan_origins(
    windows: Windows, split: Split, split_settings: SplitSettings, settings: OriginSettings
) -> Origins:
    layout, first = windows.layout, windows.first
    validated = (split.valid_end - np.maximum(split.valid_start, layout.warmup)).max()
    tested = (split.test_end - split.test_start).max()
    if split.train_end.max() <= layout.warmup or validated < settings.folds or tested < 1:
        raise UserError(_too_few_rows(windows, split_settings, settings.folds))

    # A block without room for whole windows is scored on the leads that fall within it.
    whole = bool(validated >= layout.horizon + max(layout.horizon, settings.folds) - 1)
    valid = scored_between(windows, first + split.valid_start, first + split.valid_end, whole=whole)
    valid = thin(valid, settings.validation_windows or min(20_000, _usual(valid, layout.horizon)))
    test_start, stride = first + split.test_start + settings.test_offset, settings.test_stride or 1
    test = scored_between(windows, test_start, first + split.test_end, stride, tested >= layout.horizon)
    training = training_origins(windows, first + split.train_end)
    for name, origins in (("training", training), ("validation", valid), ("test", test)):
        if not len(origins):
            raise UserError(
                f"The {name} rows hold no measured value to forecast. Change `split`, or add rows."
            )
    if settings.test_stride is None:
        test = affordable(windows, test, _usual(test, layout.horizon), every_series=True)
    elif len(test) * layout.horizon > MOST_TEST_VALUES:
        stride = settings.test_stride * -(-len(test) * layout.horizon // MOST_TEST_VALUES)
        raise UserError(
            f"{len(test):,} test origins of {layout.horizon} steps are past the limit of "
            f"{MOST_TEST_VALUES:,} test values. Set `test_stride` to {stride} or more."
        )

    # A fold begins at one time in all series, and is trained on the rows before that, less the gap.
    times = np.unique(windows.times[valid])
    starts = np.unique(times[np.arange(settings.folds) * len(times) // settings.folds])
    later = [np.maximum(windows.rows_after(start - 1) - split_settings.gap, first) for start in starts[1:]]
    valid_fold = np.searchsorted(starts, windows.times[valid], side="right") - 1
    stops = np.stack([first + split.train_end, *later])
    needed = max(FEWEST_TRAINING_WINDOWS, 0 if whole else 4 * layout.horizon)
    checked = between(windows, first + split.valid_start, first + split.valid_end, windows.trusted, whole)
    scarce = len(whole_windows(windows, stops[0])) < needed or not len(checked)
    return Origins(stops, first + split.valid_end, valid, valid_fold, test, not whole, scarce)


def _usual(origins: np.ndarray, horizon: int) -> int:
    """How many to score. Every model's forecasts of them are stored, and neighbours say much the same."""
    if len(origins) * horizon <= USUAL_VALUES:
        return len(origins)
    return max(SAMPLED_VALUES // horizon, min(FEWEST_SAMPLED, USUAL_VALUES // horizon))


def _too_few_rows(windows: Windows, settings: SplitSettings, folds: int) -> str:
    layout = windows.layout
    needed = np.array([layout.warmup + 1, settings.gap + folds, settings.gap + 1])
    total = int(np.ceil((needed * sum(settings.split) / np.array(settings.split)).max()))
    return (
        f"Too few rows: the longest series has {(windows.end - windows.first).max()}, and a look-back of "
        f"{layout.warmup} needs at least {total} with this `split` ({needed[0]} to train on, {needed[1]} to "
        f"validate and {needed[2]} to test). Add rows, or shorten `lookback`."
    )
