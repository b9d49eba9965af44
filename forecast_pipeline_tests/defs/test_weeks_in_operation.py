"""Weeks of arriving rows, with nobody at the keyboard until a bad model and a rollback."""

import numpy as np
import pandas as pd
import pytest

from forecast_pipeline_tests.defs.operating import Operator, trials_of, write_dataset
from forecast_pipeline_tests.samples import hourly_load

DAY, HISTORY, SHIFT = 24, 30, 37  # rows in a day; days


def load_that_shifts():
    """A large customer joins: the level jumps, and a cycle of five hours appears."""
    frame = hourly_load(60 * DAY)
    later = frame.index[SHIFT * DAY :]
    frame.loc[later, "load"] += 50 + 25 * np.sin(2 * np.pi * later / 5)
    return frame


@pytest.mark.slow
def test_weeks_of_rows_bring_refresh_drift_search_promotion_refusal_and_rollback(tmp_path):
    rows = load_that_shifts()
    project = write_dataset(tmp_path, rows[: HISTORY * DAY], horizon=DAY)
    operator, versions = Operator(project), project.dataset("load").versions

    def arrive(days):
        rows[: days * DAY].to_csv(project.data / "load.csv", index=False)
        (refresh,) = operator.launch(*operator.sense("new_rows"))
        assert refresh.success
        issued = pd.read_csv(project.output / "load" / "forecast.csv", parse_dates=["cutoff"])
        assert set(issued["cutoff"]) == {rows["time"][days * DAY - 1]}
        return int(issued["model_version"].iloc[0])

    operator.sense("datasets")
    assert operator.run("tune").success
    first_search = trials_of(project)

    # Unchanged rows launch nothing.
    for _, requests in (
        operator.sense("new_rows"),
        operator.sense("drift"),
        operator.schedule("retrain_schedule"),
        operator.schedule("search_schedule"),
    ):
        assert not requests

    # A quiet week: a forecast a day, then a retraining, and no trial for any of it.
    for day in range(HISTORY + 1, SHIFT + 1):
        assert arrive(day) == 1
        assert not operator.sense("drift")[1]
    assert operator.shown("forecast")["live_rmse"] < 1.5 * operator.shown("champion")["rmse"]
    (retrain,) = operator.launch(*operator.schedule("retrain_schedule"))
    assert retrain.success
    assert versions.state().events[-1].action in ("promoted", "refused")
    assert len(trials_of(project)) == len(first_search)

    # The level shifts. Yesterday's forecast is scored, and drift starts a search near the old winner.
    before_shift = arrive(SHIFT + 1)
    assert not operator.check("forecast", "no_drift").passed
    (search,) = operator.launch(*operator.sense("drift"))
    assert search.success
    assert operator.shown("search_result", "load|gwo")["warm_started"]
    assert trials_of(project)["search_id"].nunique() == 2
    # One day is too little to judge the new model on, and the same evidence starts no second search.
    assert versions.state().events[-1].action == "waiting"
    assert arrive(SHIFT + 2) == before_shift
    assert not operator.sense("drift")[1]

    # With two weeks of the new level the retrained champion wins, and the drift ends.
    for day in range(SHIFT + 4, SHIFT + 15, 2):
        arrive(day)
    drifting = operator.shown("forecast")["live_rmse"]
    operator.launch(*operator.schedule("retrain_schedule"))
    promoted = versions.state().version
    assert (versions.state().events[-1].action, promoted) == ("promoted", before_shift + 1)
    for day in range(SHIFT + 15, SHIFT + 18):
        assert arrive(day) == promoted
    assert operator.shown("forecast")["live_rmse"] < drifting
    assert operator.check("forecast", "no_drift").passed

    # Somebody tunes with a mistyped bound. That champion never serves.
    seen = len(versions.state().events)
    assert operator.run("tune", upper_bound=20.0).success
    assert versions.state().events[seen].action == "refused"
    assert operator.shown("deployed_model")["champion"] != operator.shown("champion")["fingerprint"]
    assert operator.shown("deployed_model")["settings"].get("upper_bound") is None

    # A rollback serves at once, and holds against the schedules until it is released.
    assert operator.run("roll_back", ops={"roll_back_dataset": {"config": {"version": before_shift}}}).success
    assert operator.shown("forecast")["model_version"] == before_shift
    assert arrive(SHIFT + 18) == before_shift
    assert not operator.schedule("retrain_schedule")[1]
    assert not operator.schedule("search_schedule")[1]
    assert operator.run("release").success
    assert operator.schedule("retrain_schedule")[1]
