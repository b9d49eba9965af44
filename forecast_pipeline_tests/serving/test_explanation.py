"""Explanations add up to the forecast, and find the effects that a series was built with."""

import dataclasses

import numpy as np
import pandas as pd
import pytest

import forecast_pipeline as fp
from forecast_pipeline.cli import main
from forecast_pipeline.evaluation.blend import Member
from forecast_pipeline.forecasters.pretrained import Chronos
from forecast_pipeline.series.typical import typical_course
from forecast_pipeline.serving import explanation
from forecast_pipeline.serving.fitted import Fitted
from forecast_pipeline_tests.samples import QUICK, hourly_load

HORIZON, PER_DEGREE, PER_SALE = QUICK["horizon"], 3.0, 25.0
COMING = np.array([8.0, 4, 0, -4, -8, 0])  # degrees above the usual
SALES = np.array([0, 1, 1, 0, 0, 0])


@pytest.fixture(scope="module")
def rows():
    """Two shops. `sale` is text, `forecast` is a covariate without effect, and `calm` never changes."""

    def shop(seed):
        frame, random = hourly_load(700, seed), np.random.default_rng(seed + 10)
        degrees = np.r_[random.normal(0, 5, 700 - HORIZON), COMING]
        sale = np.r_[random.random(700 - HORIZON) < 0.1, SALES]
        load = (frame["load"] + PER_DEGREE * degrees + PER_SALE * sale)[:-HORIZON]
        others = {"forecast": random.normal(size=700), "calm": 1.0, "size": seed}
        sale = np.where(sale, "half price", "none")
        return frame.assign(shop=f"shop {seed}", load=load, temperature=15 + degrees, sale=sale, **others)

    return pd.concat([shop(0), shop(1)], ignore_index=True)


@pytest.fixture(scope="module")
def model(rows):
    columns = {"future_covariates": ["temperature", "sale", "calm"], "past_covariates": ["forecast"]}
    columns |= {"static_covariates": ["size"]}
    with pytest.warns(UserWarning, match="perfect weather"):
        return fp.fit(rows, target="load", series_id="shop", **columns, **QUICK | {"trials": 1})


def assert_adds_up(parts, forecast):
    assert parts[["unique_id", "ds", "forecast"]].equals(forecast[["unique_id", "ds", "forecast"]])
    np.testing.assert_allclose(parts.iloc[:, 3:].sum(axis=1), forecast["forecast"], rtol=1e-12)


def test_it_recovers_the_effects_that_the_series_was_built_with(model, rows):
    parts = model.explain(rows)
    assert_adds_up(parts, model.predict(rows))
    np.testing.assert_allclose(parts["temperature"], np.tile(PER_DEGREE * COMING, 2), atol=2.5)
    np.testing.assert_allclose(parts["sale"], np.tile(PER_SALE * SALES, 2), atol=2.5)
    np.testing.assert_allclose(parts["forecast (covariate)"], 0, atol=1)
    assert (parts["calm"] == 0).all()
    wave = 100 + 20 * np.sin(2 * np.pi * parts["ds"].dt.hour / 24)
    np.testing.assert_allclose(parts["typical_course"], wave, atol=5)


def test_higher_recent_readings_show_in_their_own_part(model, rows):
    last_day = rows["time"] > rows["time"].max() - pd.Timedelta(hours=HORIZON + 24)
    moved = (
        model.explain(rows.assign(load=rows["load"] + 10 * last_day)).iloc[:, 2:]
        - model.explain(rows).iloc[:, 2:]
    )
    assert moved["forecast"].mean() > 1
    assert moved["recent_readings"].mean() == pytest.approx(moved["forecast"].mean(), abs=0.5)


def test_weather_forecasts_are_explained_as_they_were_issued(model, rows):
    coming = rows[rows["load"].isna()]
    weather = coming.assign(
        issued_at=coming["time"].min() - pd.Timedelta(hours=2), temperature=15 - np.tile(COMING, 2)
    )
    weather = weather[["issued_at", "time", "shop", "temperature"]]
    parts = model.explain(rows, weather=weather)
    assert_adds_up(parts, model.predict(rows, weather=weather))
    np.testing.assert_allclose(parts["temperature"], np.tile(-PER_DEGREE * COMING, 2), atol=2.5)


def test_the_parts_add_up_at_a_bound_and_in_a_fallback(model, rows):
    assert_adds_up(model.explain(rows, upper_bound=90), model.predict(rows, upper_bound=90))
    measured = rows.dropna()
    parts = model.explain(measured)
    assert_adds_up(parts, model.predict(measured))
    assert len(parts.attrs["fallback_reasons"]) == 2 and (parts["temperature"] == 0).all()


def test_a_costly_model_gets_few_forecasts_and_its_least_covariates_share_a_part(
    model, rows, tiny_chronos, monkeypatch
):
    chronos = Chronos(pretrained=tiny_chronos)
    members = (Member("linear", "linear", {}, 0.9), Member("chronos", "chronos", chronos.settings, 0.1))
    blueprint = dataclasses.replace(model.card.blueprint, members=members)
    model = dataclasses.replace(
        model,
        card=dataclasses.replace(model.card, blueprint=blueprint),
        predictors={"linear": explanation.Linear(), "chronos": chronos},
    )
    forecast, calls, blend = model.predict(rows), [], Fitted.blend
    monkeypatch.setattr(explanation, "SECONDS", 0)
    monkeypatch.setattr(explanation, "FEWEST_FORECASTS", 4)
    monkeypatch.setattr(Fitted, "blend", lambda *given: calls.append(1) or blend(*given))
    parts = model.explain(rows)
    assert_adds_up(parts, forecast)
    assert list(parts.columns[5:]) == ["temperature", "calm", "other_covariates"] and len(calls) == 4 + 1


def test_a_forecast_that_was_issued_is_not_made_again(model, rows, monkeypatch):
    asked, calls, blend = (
        (model, model.prepare(rows), model.card.blueprint.output, ["shop 1"]),
        [],
        Fitted.blend,
    )
    monkeypatch.setattr(Fitted, "blend", lambda *given: calls.append(1) or blend(*given))
    afresh, made = explanation.explain(*asked), len(calls)
    pd.testing.assert_frame_equal(explanation.explain(*asked, issued=afresh["forecast"].to_numpy()), afresh)
    assert len(calls) == 2 * made - 1


def test_the_command_explains_the_series_that_it_is_asked_for(model, rows, tmp_path, capsys):
    model.save(tmp_path / "model")
    rows.to_csv(tmp_path / "rows.csv", index=False)
    command = ["explain", str(tmp_path / "model"), str(tmp_path / "rows.csv"), "--series"]
    assert main([*command, "shop 1", "--output", str(tmp_path / "parts.parquet")]) == 0
    parts, whole = pd.read_parquet(tmp_path / "parts.parquet"), model.explain(rows)[HORIZON:]
    assert set(parts["unique_id"]) == {"shop 1"}
    np.testing.assert_allclose(parts.iloc[:, 2:], model.explain(rows, series="shop 1").iloc[:, 2:], atol=1e-9)
    # In a batch of another size, rounding can tip a value over one tree's threshold.
    np.testing.assert_allclose(parts.iloc[:, 2:], whole.iloc[:, 2:], atol=0.1)
    assert main([*command, "shop1"]) == 2 and "Did you mean 'shop 1'?" in capsys.readouterr().err


@pytest.mark.parametrize(("count", "affordable"), [(1, 8), (3, 8), (4, 8), (5, 128), (9, 40)])
def test_covariates_that_act_in_pairs_share_that_effect_equally(count, affordable):
    random, asked = np.random.default_rng(count), set()
    alone, pairs = random.normal(size=count), np.triu(random.normal(size=(count, count)), 1)

    def forecast(typical):
        asked.add(typical)
        real = np.array([column not in typical for column in range(count)])
        return np.array(real @ alone + real @ pairs @ real)

    found = explanation.shapley_values(forecast, [frozenset({column}) for column in range(count)], affordable)
    np.testing.assert_allclose(found, alone + (pairs + pairs.T).sum(axis=1) / 2)
    assert len(asked) <= affordable


def test_the_typical_course_keeps_a_pattern_and_drops_noise():
    random, steps, rows = np.random.default_rng(0), np.arange(-650, 0), np.arange(-5, 200)

    def typical(*columns):
        return typical_course(np.column_stack(columns).astype(float), (24, 168), rows)

    assert np.ptp(typical(random.normal(size=650))) == 0
    np.testing.assert_allclose(typical(steps % 24 + random.normal(size=650))[:, 0], rows % 24, atol=0.7)
    np.testing.assert_array_equal(typical(steps % 168 < 120)[:, 0], rows % 168 < 120)
    category = random.choice(3, 650, p=[0.3, 0.45, 0.25])
    assert (typical(*(category == kind for kind in range(3))) == [0, 1, 0]).all()
