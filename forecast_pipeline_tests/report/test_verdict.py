import dataclasses

import numpy as np
import pandas as pd
import pytest

from forecast_pipeline.report.verdict import verdict
from forecast_pipeline.stages.order import materialize
from forecast_pipeline.stages.report_inputs import ReportInputs
from forecast_pipeline_tests.report.pages import words
from forecast_pipeline_tests.samples import hourly_load, tuned_dataset


@pytest.fixture(scope="module")
def judge(compared):
    """The verdict on models whose errors are noise of the given RMSE."""
    evidence = ReportInputs(compared, compared.artifacts.current("champion"), {}, None).evidence()
    actual = evidence.backtest.column("y")

    def judged(weights, **sizes):
        sizes = {"naive": 20, "seasonal_naive": 15, "linear": 10, "gwo": 10} | sizes
        noise = np.random.default_rng(0).normal(size=(len(sizes), len(actual)))
        noise /= np.sqrt(np.mean(noise**2, axis=1, keepdims=True))
        columns = {name: actual + size * own for (name, size), own in zip(sizes.items(), noise, strict=True)}
        metrics = pd.DataFrame(sizes.items(), columns=["model", "rmse"]).sort_values("rmse")
        return verdict(
            dataclasses.replace(
                evidence,
                backtest=dataclasses.replace(evidence.backtest, column=columns.get),
                metrics=metrics.assign(scaled_rmse=metrics["rmse"]),
                weights=weights,
                left_out={},
                searches=evidence.searches[:1],
            )
        )

    return judged


def test_a_clear_win_names_the_model_its_error_and_its_gain(judge):
    assert str(judge({"gwo": 0.5, "gwo #2": 0.25, "linear": 0.25}, champion=5, gwo=6)) == (
        "Use the champion, a blend of 2 tuned networks (75%) and linear (25%). "
        "The champion's test RMSE is 5.000 in the unit of load. "
        "That is 50% lower than the best baseline, linear (10.00), which is more than noise (p < 0.001). "
        "On its own, the tuned network (gwo) has an error 40% lower than that of linear, "
        "which is more than noise (p < 0.001)."
    )


def test_a_small_gain_is_called_noise(judge):
    assert "0.5% lower than the best baseline, linear (10.00), which is within noise" in str(
        judge({"gwo": 1}, champion=9.95)
    )


def test_a_baseline_that_wins_the_test_is_said_to_but_is_not_chosen_for_it(judge):
    result = judge({"gwo": 1}, champion=12, gwo=12, any_new_baseline=8)
    assert result.headline.startswith("Use the champion, which is the network tuned by gwo")
    assert "50% higher than the best baseline" in str(result)
    assert "the baseline any_new_baseline wins on the test rows" in str(result)
    assert "the tuned network (gwo) adds nothing" in str(result)


def test_a_baseline_that_wins_validation_is_the_model_to_use(judge):
    result = judge({"linear": 1}, champion=10)
    assert "the baseline linear alone" in result.headline
    assert "the best other baseline, seasonal_naive" in str(result)


def test_the_best_on_the_test_rows_is_named_without_counting_as_a_baseline(judge):
    text = str(judge({"gwo": 1}, champion=8, chronos=4, hand_set_lstm=5))
    assert "the best baseline, linear" in text
    assert "On the test rows chronos did best" in text


def test_a_slight_edge_over_persistence_is_nothing_and_a_proven_one_is_something(judge):
    slight = judge({"gwo": 1}, champion=9.9, naive=10.05)
    assert slight.headline == "Nothing beats persistence (repeating the last value) by a clear margin."
    assert "The largest edge over it is 1.5%" in str(slight)
    assert "persistence" not in str(judge({"gwo": 1}, champion=8.5, naive=10.05))


@pytest.mark.parametrize(("seed", "horizon"), [(0, 1), (1, 1), (2, 6), (3, 6), (4, 24)])
def test_on_a_random_walk_nothing_beats_persistence(tmp_path, seed, horizon):
    walk = hourly_load(1500).assign(load=np.random.default_rng(seed).normal(size=1500).cumsum())
    dataset = tuned_dataset(tmp_path, walk, horizon=horizon)
    assert (
        materialize(dataset, "comparison_report").summary["verdict"].startswith("Nothing beats persistence")
    )
    assert "Nothing beats persistence" in words(dataset)
    assert horizon > 1 or "lags its input" in words(dataset)
