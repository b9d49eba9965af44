import dataclasses

import numpy as np
import pandas as pd
import pytest

from forecast_pipeline.series.origins import Origins
from forecast_pipeline.stages import checks
from forecast_pipeline.stages.order import materialize
from forecast_pipeline.storage import records
from forecast_pipeline_tests.samples import hourly_load, tuned_dataset


def finding(check, dataset, stage):
    return check(dataset, dataset.artifacts.current(stage))


def test_sound_data_passes(dataset):
    for check, stage in (
        (checks.few_missing, "clean_series"),
        (checks.no_flat_line, "clean_series"),
        (checks.enough_data, "windows"),
        (checks.splits_do_not_overlap, "windows"),
        (checks.search_succeeded, "search_result/gwo"),
        (checks.beats_seasonal_naive, "champion"),
        (checks.data_is_fresh, "forecast"),
    ):
        assert finding(check, dataset, stage).passed, check


def test_absent_rows_count_as_missing(arrive, rows):
    found = finding(checks.few_missing, arrive(rows[:400].drop(range(100, 200))), "clean_series")
    assert (found.passed, found.figures) == (False, {"share_missing": 0.25})


def test_a_stuck_sensor_is_named_with_its_start(arrive, rows):
    stuck = rows[:400].copy()
    stuck.loc[48:77, "load"] = 97.5
    found = finding(checks.no_flat_line, arrive(stuck), "clean_series")
    assert (found.passed, found.description) == (
        False,
        "load reads 97.5 for 30 steps from 2023-01-04 00:00:00.",
    )


def test_a_short_series_warns(arrive, rows):
    short = arrive(rows[:150])
    materialize(short, "scaled_splits")
    assert not checks.enough_data(short, materialize(short, "windows")).passed


def test_a_test_window_inside_the_validation_rows_is_found(dataset):
    windows = dataset.artifacts.current("windows")
    origins = windows.read("origins", Origins)
    records.write(windows.path, "origins", dataclasses.replace(origins, test=origins.test - 2))
    assert checks.splits_do_not_overlap(dataset, windows).figures == {"overlapping_windows": 2}


def test_a_champion_held_far_off_loses_and_its_intervals_miss(tmp_path):
    rows = hourly_load()
    rows.loc[408:, "load"] += np.arange(72) * 3.0  # the test rows run away from every interval
    dataset = tuned_dataset(tmp_path, rows, upper_bound=60.0)
    assert not finding(checks.beats_seasonal_naive, dataset, "champion").passed
    assert not finding(checks.intervals_cover, dataset, "champion").passed


@pytest.mark.parametrize(("hours_behind", "fresh"), [(2, True), (12, False)])
def test_a_growing_file_is_stale_once_its_forecast_has_run_out(dataset, arrive, hours_behind, fresh):
    start = pd.Timestamp.now().floor("h") - pd.Timedelta(hours=479 + hours_behind)
    later = arrive(hourly_load(start=start))
    assert checks.data_is_fresh(later, materialize(later, "forecast")).passed == fresh
