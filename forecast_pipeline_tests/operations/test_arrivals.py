import time

import pytest

from forecast_pipeline.errors import UserError
from forecast_pipeline.stages import arrivals
from forecast_pipeline.stages.run import Run
from forecast_pipeline.stages.turns import training_turn
from forecast_pipeline_tests.samples import make_dataset


@pytest.mark.parametrize(
    ("ending", "seconds_later", "settled"),
    [("5.5\n", 50, False), ("5.5\n", 150, True), ("5.", 150, False), ("5.", 650, True)],
)
def test_a_file_that_ends_inside_a_line_must_rest_longer(
    tmp_path, rows, monkeypatch, ending, seconds_later, settled
):
    dataset = make_dataset(tmp_path, rows[:9], settle_seconds=100)
    with dataset.source.open("a") as file:
        file.write(f"2023-01-02 09:00:00,10{ending}")
    later = time.time() + seconds_later
    monkeypatch.setattr(time, "time", lambda: later)
    assert arrivals.is_settled(dataset) == settled


def test_a_file_that_never_rests_names_the_setting(tmp_path, rows, monkeypatch):
    monkeypatch.setattr(arrivals, "LONGEST_WAIT", -1e6)
    with pytest.raises(UserError, match="settle_seconds"):
        arrivals.wait_until_settled(make_dataset(tmp_path, rows, settle_seconds=3600), Run())


def test_a_run_says_that_it_waits_for_the_cores_and_goes_ahead_at_its_time_limit(tmp_path, rows, monkeypatch):
    dataset, reports, left = make_dataset(tmp_path, rows), [], iter([2.0, 1.0, 0.0])
    monkeypatch.setattr(Run, "seconds_left", lambda run: next(left))
    with training_turn(dataset, Run()), training_turn(dataset, Run(reports.append)):
        assert ["waiting" in report.label for report in reports] == [True, True]
