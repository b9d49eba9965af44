"""The stages from the file to windows redo exactly what a change reaches."""

import pytest

from forecast_pipeline.errors import UserError
from forecast_pipeline.series.reading import sources
from forecast_pipeline.stages import data
from forecast_pipeline.stages.order import materialize
from forecast_pipeline_tests.samples import hourly_load, make_dataset

STAGES = ("raw_series", "clean_series", "scaled_splits", "windows")


def redone(dataset):
    return sum(not materialize(dataset, stage).cached for stage in STAGES)


@pytest.mark.parametrize(
    ("rows", "settings", "count"),
    [
        (480, {"trials": 9, "workers": 2}, 0),
        (480, {"horizon": 3}, 1),
        (480, {"split": [0.6, 0.2, 0.2]}, 2),
        (480, {"target": "LOAD", "time": "time"}, 1),
        (481, {}, 4),
    ],
)
def test_only_the_stages_that_a_change_reaches_are_redone(tmp_path, rows, settings, count):
    assert redone(make_dataset(tmp_path, hourly_load())) == 4
    assert redone(make_dataset(tmp_path, hourly_load(rows), **settings)) == count


def test_a_file_past_the_limit_is_refused_before_it_is_hashed(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MAX_BYTES", 100)
    monkeypatch.delattr(data, "fingerprint")
    with pytest.raises(UserError, match="the limit is 100"):
        materialize(make_dataset(tmp_path, hourly_load()), "raw_series")
