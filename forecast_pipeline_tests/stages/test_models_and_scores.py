"""Whole tunes on inputs that show a leak or a wrong score."""

from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest

from forecast_pipeline.errors import UserError
from forecast_pipeline.series.origins import Origins
from forecast_pipeline.serving.blueprint import Blueprint
from forecast_pipeline.serving.calibration import Units
from forecast_pipeline.stages.order import materialize
from forecast_pipeline.stages.results import SearchResult
from forecast_pipeline.stages.run import Run
from forecast_pipeline.stages.turns import training_turn
from forecast_pipeline.storage.artifacts import CODE_VERSIONS
from forecast_pipeline_tests.samples import hourly_load, make_dataset
from forecast_pipeline_tests.serving.models import with_network
from forecast_pipeline_tests.stages.outputs import tuned

TEST_START = 408  # 85% of 480 rows


def search_of(outputs, optimizer="gwo"):
    return outputs.dataset.artifacts.current(f"search_result/{optimizer}").read("result", SearchResult)


def trials_of(outputs):
    return [(trial.params, trial.curve.scores) for trial in search_of(outputs).repeats[0].trials]


def test_test_rows_a_thousand_times_larger_change_no_choice(tmp_path):
    frame = hourly_load()
    larger = frame.assign(load=frame["load"] * np.where(frame.index >= TEST_START, 1000, 1))
    one, other = (tuned(tmp_path / n, f, trials=4, lookback="auto") for n, f in (("a", frame), ("b", larger)))
    scalers = [vars(o.dataset.artifacts.current("windows").read("units", Units)) for o in (one, other)]
    np.testing.assert_equal(*scalers)
    assert trials_of(one) == trials_of(other)
    assert one.summary("search_result/gwo")["params"] == other.summary("search_result/gwo")["params"]
    assert one.summary("champion")["weights"] == other.summary("champion")["weights"]


@pytest.mark.parametrize(
    "repairs", [{}, {"spike_threshold": 2.0, "median_filter": 3}], ids=["plain", "repaired"]
)
def test_rows_after_a_cutoff_do_not_reach_it_even_across_a_gap(tmp_path, repairs):
    frame, cutoff = hourly_load(), 440
    frame.loc[cutoff - 3 : cutoff, "load"] = np.nan
    changed = frame.assign(load=frame["load"] + np.where(frame.index > cutoff, 500, 0))
    one, other = (
        tuned(tmp_path / name, rows, **repairs).predictions.drop(columns="y")
        for name, rows in (("a", frame), ("b", changed))
    )
    known = one["cutoff"] <= frame["time"][cutoff]
    assert one["cutoff"][known].max() == frame["time"][cutoff]
    pd.testing.assert_frame_equal(one[known], other[known])
    assert not one[~known].equals(other[~known])


def test_the_forecast_continues_a_ramp(tmp_path):
    ramp = hourly_load().assign(load=np.arange(1.0, 481))
    np.testing.assert_allclose(tuned(tmp_path, ramp).forecast["forecast"], np.arange(481, 487), atol=0.05)


def test_when_every_trial_diverges_the_run_says_why_and_a_baseline_forecasts(tmp_path):
    outputs = tuned(tmp_path, hourly_load(), trials=3, descent="sgd", learning_rate=1e30, clip="none")
    assert "All 3 trials diverged" in outputs.summary("champion")["left_out"]["gwo"]
    assert "gwo" not in outputs.metrics.index and outputs.forecast["forecast"].notna().all()


@pytest.mark.parametrize(("refit", "last_row"), [(True, TEST_START - 1), (False, 335)])
def test_a_refit_with_early_stopping_records_the_dates_it_trained_on(tmp_path, refit, last_row):
    frame = hourly_load()
    final = tuned(tmp_path, frame, epochs=4, patience=1, refit=refit).summary("final_model/gwo")
    assert final["error"] is None
    assert [final["trained_from"], final["trained_until"]] == [
        str(frame["time"][row]) for row in (0, last_row)
    ]


def test_a_tune_does_not_depend_on_the_one_before_it(tmp_path):
    alone = tuned(tmp_path / "alone", hourly_load())
    tuned(tmp_path / "other", hourly_load(seed=5), seed=3, model="lstm")
    pd.testing.assert_frame_equal(tuned(tmp_path / "after", hourly_load()).predictions, alone.predictions)


def test_rolling_folds_validate_only_on_rows_after_their_own_training(tmp_path):
    outputs = tuned(tmp_path, hourly_load(), folds=3)
    origins = outputs.dataset.artifacts.current("windows").read("origins", Origins)
    assert len(np.unique(origins.fold_stops)) == 3 and "gwo" in outputs.metrics.index
    assert (origins.valid >= origins.fold_stops[origins.valid_fold, 0]).all()


def test_repeats_and_the_ablation_are_scored(tmp_path):
    outputs = tuned(tmp_path, hourly_load(), repeats=2, seed=7, ablation=True)
    repeats = outputs.summary("test_metrics/gwo")["repeats"]
    assert [repeat["seed"] for repeat in repeats] == [7, 8] and repeats[0]["rmse"] != repeats[1]["rmse"]
    hand_set = {f"hand_set_{name}" for name in ("lstm", "bilstm", "transformer", "transformer_bilstm")}
    assert hand_set < set(outputs.metrics.index) and hand_set.isdisjoint(
        outputs.summary("champion")["weights"]
    )


def test_settings_found_by_two_optimizers_count_once(tmp_path):
    outputs = tuned(tmp_path, hourly_load(), optimizers=["gwo", "pso"])
    assert outputs.predictions["gwo"].equals(outputs.predictions["pso"])
    members = outputs.dataset.artifacts.current("champion").read("blueprint", Blueprint).members
    assert [member.forecaster for member in members].count("network") == 1


def test_a_search_can_start_from_a_saved_model_but_not_score_the_rows_it_learnt(tmp_path):
    source = tuned(tmp_path / "source", hourly_load(), hidden=24)
    start = {"init_from": str(source.dataset.versions.deployed())}
    outputs = tuned(tmp_path / "short", hourly_load(300, seed=1, start="2024-01-01"), **start)
    assert search_of(outputs).best.finalists[0].recipe.hidden == 24
    with pytest.raises(UserError, match="that this run would score"):
        tuned(tmp_path / "same", hourly_load(500).assign(load=hourly_load()["load"]), **start)


@pytest.mark.parametrize(
    "rows",
    [
        hourly_load(400),
        hourly_load().assign(load=lambda f: f["load"] + (f.index == 479)),
        hourly_load(seed=3).rename(columns={"load": "other"}),
    ],
    ids=["shorter", "revised", "another series"],
)
def test_a_model_trained_past_the_first_cutoff_is_no_starting_point(tmp_path, rows):
    with_network(hourly_load()).save(tmp_path / "model")
    with pytest.raises(UserError, match="that this run would score"):
        tuned(tmp_path, rows, init_from=str(tmp_path / "model"))


def test_a_refit_is_trained_again_when_the_code_changes(tmp_path, monkeypatch):
    dataset = tuned(tmp_path, hourly_load()).dataset
    before = len(list(dataset.output.glob("cache/*/*")))
    monkeypatch.setitem(CODE_VERSIONS, "final_model", "newer")
    materialize(dataset, "final_model", "gwo")
    assert len(list(dataset.output.glob("cache/*/*"))) == before + 1


def test_a_stage_works_on_what_it_was_handed_before_it_waited(tmp_path):
    dataset = tuned(tmp_path, hourly_load()).dataset
    handed = dataset.artifacts.current("windows")
    with ExitStack() as turn:
        turn.enter_context(training_turn(dataset, Run()))

        def meanwhile(progress):
            materialize(make_dataset(tmp_path, hourly_load(), horizon=3), "windows")
            turn.close()

        assert materialize(dataset, "baselines", run=Run(meanwhile)).source("windows") == handed
    assert dataset.artifacts.current("windows") != handed
