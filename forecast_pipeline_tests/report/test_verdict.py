import dataclasses
import re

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

    def judged(weights, reach=1.28, present=(), **sizes):
        sizes = {"naive": 20, "seasonal_naive": 15, "linear": 10, "gwo": 10} | sizes
        noise = np.random.default_rng(0).normal(size=(len(sizes), len(actual)))
        noise /= np.sqrt(np.mean(noise**2, axis=1, keepdims=True))
        columns = {name: actual + size * own for (name, size), own in zip(sizes.items(), noise, strict=True)}
        metrics = pd.DataFrame(sizes.items(), columns=["model", "rmse"]).sort_values("rmse")
        metrics["mae"] = [np.abs(columns[name] - actual).mean() for name in metrics["model"]]
        for end, sign in (("lo", -1), ("hi", 1)):
            columns[f"champion-{end}-80"] = columns["champion"] + sign * reach * sizes["champion"]
        networks = dict.fromkeys(("gwo", "gwo #2"), "transformer_bilstm")
        return verdict(
            dataclasses.replace(
                evidence,
                backtest=dataclasses.replace(evidence.backtest, column=columns.get),
                metrics=metrics.assign(scaled_rmse=metrics["rmse"]),
                series_metrics=metrics.assign(unique_id=evidence.backtest.windows.ids[0]),
                coverage={"80": np.mean(np.abs(columns["champion"] - actual) <= reach * sizes["champion"])},
                weights=weights,
                left_out={},
                searches=evidence.searches[:1],
                names=dataclasses.replace(evidence.names, networks=networks, present=present),
            )
        )

    return judged


def test_the_opening_figures_follow_from_the_published_predictions(compared):
    rows = pd.read_parquet(compared.output / "test_predictions.parquet")
    miss, season = ((rows[name] - rows["y"]).abs() for name in ("champion", "seasonal_naive"))
    summary = compared.artifacts.current("comparison_report").summary
    assert summary["headline"] == (
        f"The forecast of load is off by {miss.mean():.2f} on average, or {miss.sum() / rows['y'].sum():.1%}."
    )
    spread, repeating, *_, held = summary["findings"]
    assert f"9 in 10 of its values were within {miss.quantile(0.9):.2f}" in spread
    gain = 1 - miss.mean() / season.mean()
    assert (
        repeating == f"It misses by {gain:.0%} less than repeating the last day (off by {season.mean():.2f})."
    )
    assert f"held {rows['y'].between(rows['champion-lo-80'], rows['champion-hi-80']).mean():.0%}" in held
    assert not re.search(
        r"RMSE|champion|noise|gwo|p [=<]", " ".join([summary["headline"], *summary["findings"]])
    )


def test_a_panels_headline_is_its_middle_series_and_not_its_largest(panel):
    rows = pd.read_parquet(panel.output / "test_predictions.parquet")
    sums = rows.assign(miss=(rows["champion"] - rows["y"]).abs()).groupby("unique_id")[["miss", "y"]].sum()
    summary = panel.artifacts.current("comparison_report").summary
    assert summary["headline"].startswith("For the typical series")
    assert f"off by {(sums['miss'] / sums['y']).median():.1%} on average" in summary["headline"]


def test_the_details_name_the_models_their_error_and_their_gain(judge):
    assert judge({"gwo": 0.5, "gwo #2": 0.25, "linear": 0.25}, champion=5, gwo=6).details == (
        "The model that makes the forecast, the champion, is a blend chosen on the validation rows: "
        "2 tuned Transformer-BiLSTM networks (75%) and linear regression (25%).",
        "Models are ranked by RMSE, which weighs large misses more. The champion's is 5.000: 50% lower than "
        "that of the best baseline, linear regression (10.00), a gap too large to be chance (p < 0.001).",
        "On its own, the Transformer-BiLSTM, tuned by grey wolf, has an error 40% lower than that of linear "
        "regression, a gap too large to be chance (p < 0.001).",
    )


def test_a_small_gain_is_called_chance(judge):
    assert (
        "0.5% lower than that of the best baseline, linear regression (10.00), a gap that could be chance"
        in str(judge({"gwo": 1}, champion=9.95))
    )


def test_a_baseline_that_wins_the_test_is_said_to_but_is_not_chosen_for_it(judge):
    result = judge({"gwo": 1}, champion=12, gwo=12, any_new_baseline=8)
    assert result.details[0].endswith("won on the validation rows: Transformer-BiLSTM, tuned by grey wolf.")
    assert "50% higher than that of the best baseline" in str(result)
    assert "A simple baseline, any_new_baseline, wins the test" in " ".join(result.findings)
    assert "tuned by grey wolf, adds nothing" in str(result)


def test_a_baseline_that_wins_validation_is_said_to_make_the_forecast(judge):
    result = judge({"linear": 1}, champion=10)
    assert "comes from a simple baseline alone: linear regression" in " ".join(result.findings)
    assert "the best other baseline, repeating the last day" in str(result)


def test_the_best_on_the_test_rows_is_named_without_counting_as_a_baseline(judge):
    text = str(judge({"gwo": 1}, champion=8, chronos=4, hand_set_lstm=5))
    assert "the best baseline, linear" in text
    assert "with an error 50% below the champion's: Chronos" in text


def test_a_slight_edge_over_persistence_is_nothing_and_a_proven_one_is_something(judge):
    slight = judge({"gwo": 1}, champion=9.9, naive=10.05)
    assert slight.headline.startswith(
        "Nothing beats persistence (repeating the last value) by a clear margin."
    )
    assert "The largest edge over persistence is 1.5%" in str(slight)
    proven = str(judge({"gwo": 1}, champion=8.5, naive=10.05))
    assert "persistence" not in proven and "less than repeating the last value" in proven


@pytest.mark.parametrize(
    ("reach", "advice"), [(0.6, "too narrow"), (1.28, "about as it should"), (2.5, "wider than it needs")]
)
def test_the_range_is_judged_by_what_it_held(judge, reach, advice):
    assert advice in judge({"gwo": 1}, reach, champion=8).findings[-1]


def test_the_users_forecast_is_compared_with_but_is_no_baseline(judge):
    wins = judge({"gwo": 1}, present=("vendor",), champion=8, vendor=4)
    assert "more than your forecast “vendor”" in wins.findings[2]
    assert "100% higher than yours, a gap too large to be chance. So your forecast wins" in wins.findings[2]
    assert "vendor" not in " ".join(wins.details)
    assert "50% lower than yours" in judge({"gwo": 1}, present=("vendor",), champion=8, vendor=16).findings[2]


@pytest.mark.parametrize(("seed", "horizon"), [(0, 1), (1, 1), (2, 6), (3, 6), (4, 24)])
def test_on_a_random_walk_nothing_beats_persistence(tmp_path, seed, horizon):
    walk = hourly_load(1500).assign(load=np.random.default_rng(seed).normal(size=1500).cumsum())
    dataset = tuned_dataset(tmp_path, walk, horizon=horizon)
    assert (
        materialize(dataset, "comparison_report").summary["verdict"].startswith("Nothing beats persistence")
    )
    assert "Nothing beats persistence" in words(dataset)
    assert horizon > 1 or "lags its input" in words(dataset)
