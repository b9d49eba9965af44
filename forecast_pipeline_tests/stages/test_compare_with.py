"""The user's present forecast is scored beside the models, and touches none of them."""

import numpy as np
import pandas as pd
import pytest

from forecast_pipeline import inspect
from forecast_pipeline.errors import UserError
from forecast_pipeline.evaluation.compared import compared_notes
from forecast_pipeline.settings import resolve
from forecast_pipeline.stages.data import check_task
from forecast_pipeline_tests.samples import hourly_load
from forecast_pipeline_tests.series.reading_helpers import cleaned, counts, hourly
from forecast_pipeline_tests.stages.outputs import tuned

LOAD = hourly_load()
PATCHY = (LOAD["load"] + 30).where(np.arange(len(LOAD)) % 4 == 0)
COLUMNS = {"forecast": LOAD["load"] + 0.5, "naive": PATCHY, "old": LOAD["load"][:100]}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    coming = pd.DataFrame({"time": [LOAD["time"].max() + pd.Timedelta("1h")], "forecast": [1e6]})
    rows = pd.concat([LOAD.assign(**COLUMNS), coming])
    return tuned(tmp_path_factory.mktemp("compared"), rows, compare_with=list(COLUMNS))


def test_it_is_scored_as_given_and_tested_against_the_champion(run):
    own = run.metrics.loc["forecast"]
    assert own[["rmse", "bias", "scored_share"]].tolist() == pytest.approx([0.5, 0.5, 1])
    assert own["p_against_champion"] < 0.05 and run.metrics.index[0] == "forecast"
    np.testing.assert_allclose(run.predictions["forecast"], run.predictions["y"] + 0.5)


def test_with_empty_cells_both_are_scored_on_the_rest_and_our_model_keeps_its_name(run):
    own, given = run.metrics.loc["naive (yours)"], run.predictions.dropna(subset="naive (yours)")
    assert own["rmse"] == pytest.approx(30) and run.metrics.loc["naive", "rmse"] < 20
    assert own["scored_share"] == pytest.approx(len(given) / len(run.predictions))
    assert own["champion_rmse"] == pytest.approx(np.sqrt(np.mean((given["champion"] - given["y"]) ** 2)))
    assert own["p_against_champion"] < 0.05
    patchy, absent = compared_notes(run.summary("champion"))
    assert "'naive (yours)' has empty cells" in patchy and "'old' is not on the leaderboard" in absent
    assert "old" not in run.metrics.index


def test_it_changes_no_forecast_and_a_model_does_not_need_it(run, tmp_path):
    without = tuned(tmp_path, LOAD)
    pd.testing.assert_frame_equal(run.predictions[without.predictions.columns], without.predictions)
    np.testing.assert_array_equal(run.forecast["forecast"], without.forecast["forecast"])
    np.testing.assert_allclose(run.model.predict(LOAD)["forecast"], without.forecast["forecast"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"compare_with": ("vendr",), "target": "load"}, "no column 'vendr'.*Did you mean 'vendor'"),
        (
            {"compare_with": ("vendor",), "past_covariates": ("vendor",)},
            "cannot also be the target or an input",
        ),
        ({"compare_with": ("load",), "target": "load"}, "cannot also be the target or an input"),
    ],
)
def test_a_column_that_cannot_be_compared_stops_a_tune_and_no_forecast(settings, message):
    rows = LOAD.assign(vendor=1.0)
    assert counts(cleaned(rows, **settings)) == {"not_compared": 1}
    with pytest.raises(UserError, match=message):
        check_task(rows, resolve(settings))
    with pytest.raises(UserError, match=message):
        inspect(rows, **settings)


def test_it_is_summed_like_the_target():
    rows = hourly().assign(vendor=[2.0] * 30 + [np.nan] + [2.0] * 17)
    series = cleaned(rows, compare_with=("vendor",), resample="D", resample_by="sum")
    np.testing.assert_array_equal(series.frame["compared:vendor"], [48, np.nan])
