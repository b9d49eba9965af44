"""What every forecaster in the registry must do."""

import dataclasses

import numpy as np
import pandas as pd
import pytest

from forecast_pipeline.forecasters import FORECASTERS
from forecast_pipeline.forecasters.base import Traceable, forecast_all
from forecast_pipeline.models.recipe import Recipe
from forecast_pipeline.models.training import Training
from forecast_pipeline.series.assembling import build_windows
from forecast_pipeline.series.layout import LayoutSettings, plan_layout
from forecast_pipeline.series.loading import load_rows
from forecast_pipeline.series.settings import ReadSettings
from forecast_pipeline.storage import records

DAYS, TRAINED, CUTOFF, HORIZON = 260, 170, 230, 5


def shops(changed_from=DAYS):
    """Two shops, and one that opens after the training rows. All that is not known ahead can change."""
    random, frames = np.random.default_rng(0), []
    for name, size, start in (("a", 1, 0), ("b", 300, 20), ("new", 7, 180)):
        price, visits = random.uniform(1, 2, DAYS), random.normal(50, 5, DAYS)
        sales = size * (100 + 20 * (np.arange(DAYS) % 7 > 4) - 15 * price + random.normal(0, 3, DAYS))
        sales[[100, CUTOFF - 1]] = np.nan
        sales[changed_from:] *= 3
        visits[changed_from:] += 40
        price[changed_from + HORIZON :] += 1
        frame = pd.DataFrame({"day": pd.date_range("2023", periods=DAYS), "shop": name, "sales": sales})
        frames.append(frame.assign(price=price, visits=visits)[start:])
    reading = ReadSettings(
        target="sales", series_id="shop", past_covariates=("visits",), future_covariates=("price",)
    )
    series, _ = load_rows(pd.concat(frames), reading)
    layout = plan_layout(
        series, [frames[0]["sales"].to_numpy()[:TRAINED]], LayoutSettings(horizon=HORIZON, lookback=14)
    )
    return build_windows(series, layout)


def rows_of(windows, day):
    return windows.rows_after(windows.times[windows.first[0] + day - 1])


def fitted(forecaster, windows):
    valid = rows_of(windows, TRAINED)[0] + np.arange(20)
    training, _ = Training.fit(windows, rows_of(windows, TRAINED), valid)
    return *forecaster.tuned(training, valid), training.anchor


def numbers(predictor, anchor, windows, origins):
    forecast = forecast_all({"it": predictor}, anchor, windows, origins)["it"]
    return (
        forecast.point[..., None]
        if forecast.quantiles is None
        else np.dstack([forecast.point, forecast.quantiles])
    )


@pytest.fixture(scope="module", params=list(FORECASTERS))
def forecaster(request):
    if request.param == "chronos":
        return FORECASTERS["chronos"](
            pretrained=request.getfixturevalue("tiny_chronos"), bfloat16=False
        ).prepared(print)
    network = {"recipe": Recipe(lookback=14, steps=12), "seeds": (0, 1), "stop_at": (6, 3)}
    return FORECASTERS[request.param](**network if request.param == "network" else {})


@pytest.fixture(scope="module")
def case(forecaster):
    windows = shops()
    tuned, predictor, anchor = fitted(forecaster, windows)
    origins = rows_of(windows, CUTOFF)
    return windows, tuned, predictor, anchor, origins, numbers(predictor, anchor, windows, origins)


def test_it_is_finite_and_in_each_series_own_unit(case):
    *_, found = case
    assert found.shape[:2] == (3, HORIZON) and np.isfinite(found).all()
    assert (np.abs(found[..., 0] / [[1], [300], [7]] - 85) < 60).all()


def test_nothing_after_a_cutoff_reaches_it(forecaster, case):
    *_, origins, found = case
    windows = shops(changed_from=CUTOFF)
    _, predictor, anchor = fitted(forecaster, windows)
    np.testing.assert_array_equal(numbers(predictor, anchor, windows, origins), found)
    assert not np.allclose(
        numbers(predictor, anchor, windows, origins + 9), numbers(*case[2:4], case[0], origins + 9)
    )


def test_it_is_the_same_after_saving_and_loading(case, tmp_path):
    windows, tuned, predictor, anchor, origins, found = case
    predictor.save(tmp_path)
    stored = records.from_json(records.to_json(tuned.settings), tmp_path)
    again = records.parse(type(tuned), stored)
    assert again == tuned
    np.testing.assert_array_equal(
        numbers(again.load(tmp_path, windows.layout), anchor, windows, origins), found
    )


def test_it_is_the_same_alone_or_in_a_batch(case):
    windows, _, predictor, anchor, origins, found = case
    alone = np.concatenate([numbers(predictor, anchor, windows, origin[None]) for origin in origins])
    np.testing.assert_allclose(alone, found, rtol=1e-4)


def test_it_can_be_traced_if_it_says_so(case):
    windows, tuned, predictor, anchor, origins, found = case
    assert isinstance(predictor, Traceable) == tuned.exportable
    if tuned.exportable:
        (inputs,) = anchor.inputs(windows, origins)
        traced = inputs.forecast(predictor.traced(inputs.scaled)[..., None])
        np.testing.assert_allclose(traced.point, found[..., 0], rtol=1e-5)


def test_its_settings_are_frozen(forecaster):
    assert dataclasses.replace(forecaster) == forecaster and type(forecaster).__dataclass_params__.frozen
