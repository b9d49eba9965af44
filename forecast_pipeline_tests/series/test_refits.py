"""Whatever is asked for, no forecast of a backtest comes from a training that saw past its cutoff."""

import numpy as np
import pandas as pd
import pytest

from forecast_pipeline.errors import UserError
from forecast_pipeline.series.assembling import build_windows
from forecast_pipeline.series.layout import LayoutSettings, plan_layout
from forecast_pipeline.series.loading import load_rows
from forecast_pipeline.series.refits import Timeline, plan_refits, rehearsal, replayed_origins, scheduled
from forecast_pipeline.series.settings import ReadSettings


def random_timeline(random):
    """Series that begin, pause and end at times of their own."""
    step, parts = random.choice(["h", "D", "MS"]), []
    for name in range(random.integers(1, 4)):
        times = pd.date_range("1990-01-01", periods=400, freq=step)[
            random.integers(20) : random.integers(300, 400)
        ]
        pause = random.integers(100, 200)
        times = times.delete(slice(pause, pause + random.integers(30)))
        parts.append(pd.DataFrame({"id": f"s{name}", "time": times, "y": random.normal(size=len(times))}))
    series = load_rows(pd.concat(parts), ReadSettings(target="y", series_id="id"))[0]
    issue_time = "10:00" if step == "h" and random.random() < 0.5 else None
    shape = LayoutSettings(
        horizon=None if issue_time else int(random.integers(1, 9)), lookback=12, issue_time=issue_time
    )
    return Timeline.of(build_windows(series, plan_layout(series, [series.trusted], shape, None), None))


@pytest.mark.parametrize("seed", range(12))
def test_each_origin_belongs_to_the_last_training_before_it(seed):
    random = np.random.default_rng(seed)
    timeline = random_timeline(random)
    windows, times = timeline.windows, timeline.times
    for until in map(int, random.choice(times[220:-60], 5)):
        origins = replayed_origins(timeline, until, times[-1], int(random.integers(1, 4)))
        due = scheduled(timeline, origins, until, random.choice(["", "0 2 * * *", "@monthly"]), "UTC")
        count = int(random.choice([1, 2, 6, 1000]))
        plan = plan_refits(windows, origins, until, due, count)
        assert len(plan) == min(count, max(len(due), len(set(windows.times[origins - 1]))))
        assert sorted(np.concatenate([refit.origins for refit in plan])) == sorted(origins)
        for refit, following in zip(plan, [*(own.until for own in plan[1:]), np.inf], strict=True):
            cutoffs = windows.times[refit.origins - 1]
            assert until <= refit.until <= cutoffs.min() and cutoffs.max() < following
        first = rehearsal(timeline, until, 0.5, True, 50)
        assert (
            first.until <= windows.times[first.origins - 1].min()
            and windows.times[first.origins].max() <= until
        )


@pytest.mark.parametrize("seed", range(6))
def test_the_start_that_an_error_suggests_is_late_enough(seed):
    timeline = random_timeline(np.random.default_rng(seed))
    with pytest.raises(UserError, match="too few") as refused:
        rehearsal(timeline, timeline.before("1980-01-01"), 0.8, True, 50)
    start = str(refused.value).rpartition(" at ")[2].removesuffix(" or later.")
    assert len(rehearsal(timeline, timeline.before(start), 0.8, True, 50).origins)
