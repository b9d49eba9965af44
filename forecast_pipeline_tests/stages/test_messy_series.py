"""Real meters, shops and plants under default settings, followed through to the scores and the forecast."""

import numpy as np
import pandas as pd
import pytest

from forecast_pipeline.errors import UserError
from forecast_pipeline_tests.samples import hourly_load
from forecast_pipeline_tests.stages.outputs import tuned

VALUES = ["forecast", "lo_80", "hi_80"]


def noise(rows, deviation, seed=0):
    return np.random.default_rng(seed).normal(0, deviation, rows)


def daily(values, **columns):
    return pd.DataFrame({"time": pd.date_range("2022-01-03", periods=len(values)), "y": values, **columns})


def weekly_course(rows, seed=0):
    return 100 + 18 * np.sin(2 * np.pi * np.arange(rows) / 7) + noise(rows, 1, seed)


def monthly(rows, seed=0):
    month = np.arange(rows)
    values = (200 + 2 * month) * (1 + 0.2 * np.sin(2 * np.pi * month / 12)) * (1 + noise(rows, 0.03, seed))
    return pd.DataFrame({"time": pd.date_range("2018", periods=rows, freq="MS"), "y": values})


def test_sales_that_die_out_or_are_rare_are_never_forecast_below_zero(tmp_path):
    random = np.random.default_rng(0)
    declining, rare = (
        random.poisson(np.linspace(60, 0, 300)),
        random.poisson(4, 300) * (random.random(300) < 0.1),
    )
    for name, values in (("declining", declining), ("rare", rare)):
        run = tuned(tmp_path / name, daily(values), horizon=14)
        assert run.forecast[VALUES].min(axis=None) >= 0
        assert run.predictions["champion-lo-80"].min() >= 0


def test_solar_power_is_zero_at_night(tmp_path):
    frame = hourly_load(720)
    sun = np.sin(np.pi * (frame["time"].dt.hour - 6) / 12).clip(0).round(6)
    forecast = tuned(tmp_path, frame.assign(load=sun * frame["load"]), horizon=24).forecast
    assert (forecast[VALUES][forecast["ds"].dt.hour < 6] == 0).all(axis=None)


@pytest.mark.parametrize(
    ("step", "is_open", "horizon"),
    [
        ("h", lambda times: (times.hour >= 7) & (times.hour < 19), 24),
        ("h", lambda times: (times.day_of_week < 5) & (times.hour >= 9) & (times.hour < 17), 30),
        ("D", lambda times: times.day_of_week < 6, 7),
    ],
    ids=["daylight", "business hours", "Monday to Saturday"],
)
def test_the_forecast_is_of_the_next_open_steps_from_the_model_even_from_a_few_rows(
    tmp_path, step, is_open, horizon
):
    times = pd.date_range("2023-01-02", periods=3000, freq=step)
    times = times[is_open(times)][: 500 + horizon]
    truth = np.asarray(50 + 3 * times.hour + 4 * times.day_of_week * (step == "D"))
    frame = pd.DataFrame({"time": times, "y": truth + noise(len(times), 0.5)})[:500]
    run = tuned(tmp_path, frame, horizon=horizon, lookback=12, holidays="DE" if step == "h" else None)
    assert run.summary("clean_series")["open_times"]
    for forecast in (run.forecast, run.model.predict(frame.tail(90))):
        assert list(forecast["ds"]) == list(times[500:])
        assert not forecast["fallback"].any()
        np.testing.assert_allclose(forecast["forecast"], truth[500:], atol=3)


def test_a_shop_that_alone_closes_on_sundays_gets_no_forecast_for_them(tmp_path):
    always, closing = daily(weekly_course(200), unique_id="a"), daily(weekly_course(200, 1), unique_id="b")
    closing = closing[closing["time"].dt.day_of_week < 6]
    run = tuned(tmp_path, pd.concat([always, closing]), horizon=7, lookback=14)
    assert "'b' Mon-Sat" in run.repairs["series_open_times"]["detail"]
    assert run.forecast.groupby("unique_id").size().to_dict() == {"a": 7, "b": 6}
    forecast = run.model.predict(closing.tail(30))
    np.testing.assert_allclose(forecast["forecast"], np.delete(weekly_course(207)[200:], 2), atol=5)


@pytest.fixture(scope="module")
def spiked(tmp_path_factory):
    """With a spike among the training, the validation and the test rows."""
    frame = hourly_load(720)
    frame.loc[[200, 550, 670], "load"] = 35_000.0
    return tuned(tmp_path_factory.mktemp("spiked"), frame, horizon=24)


def test_spikes_are_listed_and_scored_but_reach_neither_the_forecast_nor_its_interval(spiked):
    assert spiked.repairs["bad_readings"]["count"] == 3
    assert spiked.predictions["y"].max() == 35_000
    assert spiked.forecast[VALUES].stack().between(65, 135).all()
    assert spiked.predictions[["champion", "champion-hi-80"]].max(axis=None) < 135
    np.testing.assert_allclose(spiked.forecast["forecast"], hourly_load(744)["load"][720:], atol=9)


@pytest.mark.parametrize("factor", [0, 10])
def test_a_bad_last_reading_is_named_and_moves_the_forecast_by_under_3_percent(spiked, factor):
    frame = hourly_load(730)
    clean = spiked.model.predict(frame)
    frame.loc[729, "load"] *= factor
    with pytest.warns(UserWarning, match=str(frame["time"][729])):
        forecast = spiked.model.predict(frame)
    off = (forecast["forecast"] / clean["forecast"] - 1).abs()
    assert off.mean() < 0.01
    assert off[1:].max() < 0.03  # the first step follows the lost reading's own noise
    assert not clean.attrs["warnings"]


@pytest.mark.parametrize(("factor", "step"), [(1, 300), (1, 60), (0.2, 0)])
def test_a_new_level_is_followed_and_five_days_later_the_interval_is_narrow_again(tmp_path, factor, step):
    frame = hourly_load(1024)
    frame.loc[880:, "load"] = factor * frame["load"] + step
    forecast, truth = tuned(tmp_path, frame[:1000], horizon=24).forecast, frame["load"][1000:]
    for column in VALUES:
        np.testing.assert_allclose(forecast[column], truth, atol=20)


@pytest.mark.parametrize("fault", ["dropouts", "reset"])
def test_a_meter_rises_by_its_increments_and_is_scored_in_its_readings(tmp_path, fault):
    frame = hourly_load(744)
    truth = 45_000 + frame["load"].cumsum() / 100
    if fault == "reset":
        truth[650:] -= truth[650] - 0.4
    frame["load"] = truth.mask(frame.index.isin([300, 710, 719]) & (fault == "dropouts"), 0)
    run = tuned(tmp_path, frame[:720], horizon=24)
    assert run.summary("clean_series")["cumulative"] is True
    assert set(run.repairs) == {"meter_resets" if fault == "reset" else "bad_readings"}
    for column in VALUES:
        np.testing.assert_allclose(run.forecast[column], truth[720:], atol=1)
    scored = run.predictions.dropna(subset="y")
    np.testing.assert_allclose(scored["y"], truth.set_axis(frame["time"])[scored["ds"]])
    assert run.metrics["rmse"]["champion"] < 0.5
    # Ten rows would never be recognised as a meter.
    assert run.model.predict(frame[700:710])["forecast"].iloc[-1] == pytest.approx(truth[733], abs=6)


def test_a_price_that_never_moved_cannot_throw_the_forecast(tmp_path):
    price = np.r_[np.full(100, 1999.0), np.full(4, 1998.0), np.full(196, 1999.0), np.full(7, 2199.0)]
    run = tuned(
        tmp_path,
        daily(np.r_[weekly_course(300), [np.nan] * 7], price=price),
        future_covariates=["price"],
        horizon=7,
    )
    assert run.forecast[VALUES].stack().between(75, 125).all()
    (warning,) = run.summary("forecast")["warnings"]
    assert all(text in warning for text in ("'price'", "2199", "1998 to 1999"))


def heated_until(rows):
    times = pd.date_range("2023-01-02", periods=rows + 48, freq="30min")
    temperature = 10 + 6 * np.sin(np.arange(len(times)) / 7) + 4 * np.sin(np.arange(len(times)) / 31)
    load = 200 - 6 * temperature + noise(len(times), 1)
    return pd.DataFrame({"time": times, "load": load, "t": temperature}).assign(
        load=lambda frame: frame["load"].where(frame.index < rows)
    )


@pytest.fixture(scope="module")
def heating(tmp_path_factory):
    return tuned(
        tmp_path_factory.mktemp("heating"), heated_until(900), future_covariates=["t"], horizon=48
    ).model


@pytest.mark.parametrize("first", [0, 900])
def test_fahrenheit_for_celsius_gives_a_plausible_forecast_and_names_the_trained_range(heating, first):
    frame = heated_until(900)
    frame.loc[first:, "t"] = frame["t"] * 1.8 + 32
    with pytest.warns(UserWarning, match=r"'t'.*0\.\d+ to 19\.\d+"):
        assert heating.predict(frame)["forecast"].between(60, 220).all()


@pytest.mark.parametrize("empty", [[920], [947], range(901, 948, 2)], ids=["one", "the last", "hourly"])
def test_holes_in_the_coming_temperatures_are_filled_and_listed(heating, empty):
    frame = heated_until(900)
    whole = heating.predict(frame)
    frame.loc[empty, "t"] = np.nan
    with pytest.warns(UserWarning, match="'t'"):
        forecast = heating.predict(frame)
    assert not forecast["fallback"].any()
    np.testing.assert_allclose(forecast["forecast"], whole["forecast"], rtol=0.05)


def test_series_that_start_late_or_end_spoil_no_other(tmp_path):
    day = np.arange(400)
    parts = {
        "a": weekly_course(400),
        "new": 50 * weekly_course(400, 1) * (day >= 300),
        "ended": 50 * weekly_course(400, 2) * (day < 310),
        "closed": weekly_course(200, 3),
    }
    frame = pd.concat(daily(values, unique_id=name) for name, values in parts.items())
    run = tuned(tmp_path, frame, horizon=7, lookback=14)
    forecast = run.forecast.set_index("unique_id")["forecast"]
    np.testing.assert_allclose(forecast["a"], weekly_course(407)[400:], atol=4)
    np.testing.assert_allclose(forecast["new"], 50 * weekly_course(407)[400:], rtol=0.05)
    assert (forecast["ended"] == 0).all()
    assert list(run.summary("forecast")["fallback_reasons"]) == ["ended"]


def test_four_years_of_months_are_forecast_about_as_well_as_by_ets_and_labelled(tmp_path):
    from statsmodels.tsa.exponential_smoothing.ets import ETSModel

    import forecast_pipeline

    rows, truth = monthly(60)[:48], monthly(60)["y"][48:].to_numpy()
    with pytest.warns(UserWarning, match="little tested"):
        model = forecast_pipeline.fit(rows, horizon=12, pretrained=False, workers=1)
    ets = ETSModel(rows["y"], "mul", "add", True, "mul", 12).fit(disp=False).forecast(12)
    assert np.abs(model.predict(rows)["forecast"] - truth).mean() < 1.25 * np.abs(ets - truth).mean()


def test_intervals_from_a_single_year_of_errors_still_cover(tmp_path):
    covered = []
    for seed in range(10):
        frame = monthly(60, seed)
        frame["y"] += noise(60, 6, seed + 10).cumsum()
        run = tuned(tmp_path / str(seed), frame, horizon=12, lookback="auto", split=[36, 12, 12])
        covered.append(run.summary("champion")["coverage"]["80"])
    assert np.mean(covered) >= 0.7


@pytest.mark.parametrize(
    ("rows", "step", "horizon"), [(5, "YS", 3), (14, "D", 7), (30, "MS", 12), (60, "h", 48)]
)
def test_a_few_rows_get_a_forecast_with_an_interval(tmp_path, rows, step, horizon):
    frame = pd.DataFrame({"time": pd.date_range("2001", periods=rows, freq=step), "y": 100 + noise(rows, 5)})
    forecast = tuned(tmp_path, frame, horizon=horizon, lookback="auto").forecast
    assert len(forecast) == horizon
    assert forecast["forecast"].between(80, 120).all()
    assert (forecast["hi_80"] - forecast["lo_80"]).min() > 5


def test_rows_too_few_to_test_anything_are_refused(tmp_path):
    with pytest.raises(UserError, match="Too few rows"):
        tuned(tmp_path, monthly(3), horizon=2, lookback="auto")


def generated(seed):
    """One of the kinds, with faults, and the range of its sound values or increments."""
    random = np.random.default_rng(seed)
    kind = ("faults", "meter", "opening hours", "launch", "covariate", "faults")[seed % 6]
    times = pd.date_range("2023-01-02", periods=1400, freq="h") + pd.Timedelta(hours=random.integers(168))
    if kind == "opening hours":
        times = times[(times.hour >= random.integers(5, 9)) & (times.day_of_week != random.integers(7))]
    times, level = times[:480], 10 ** random.uniform(-1, 5)
    wave = np.sin(2 * np.pi * times.hour.to_numpy() / 24 + random.uniform(0, 6))
    frame = pd.DataFrame({"time": times, "y": level * (1 + 0.3 * wave + random.normal(0, 0.02, 480))})
    if kind == "meter":
        frame["y"] = 1000 * level + frame["y"].cumsum()
    faults = random.choice(np.arange(60, 480, 30), 4, replace=False) + 29
    frame.loc[faults, "y"] *= random.choice([0, 10, np.nan], 4)
    if kind == "launch":
        late = frame.assign(y=50 * frame["y"] * (frame.index > random.integers(200, 460)), id="late")
        frame = pd.concat([frame.assign(id="y"), late], ignore_index=True)
    if kind == "covariate":
        frame["t"] = (10 * wave + random.normal(0, 1, 480)) * np.where(frame.index.isin(faults), 100, 1)
    settings = {"past_covariates": ["t"]} if kind == "covariate" else {}
    return frame, level, kind, settings | {"split": [300, 80, 70], "target": "y"}


@pytest.mark.parametrize("seed", range(6))
def test_any_such_series_gets_plausible_forecasts_that_no_later_row_changes(tmp_path, seed):
    frame, level, kind, settings = generated(seed)
    run, cutoff = tuned(tmp_path / "a", frame, **settings), frame["time"][400 + 7 * seed]
    assert np.isfinite(run.forecast[VALUES]).all(axis=None)
    own = run.forecast["forecast"][run.forecast["unique_id"] == "y"]
    assert (own.diff()[1:] if kind == "meter" else own).between(0.5 * level, 1.5 * level).all()

    other = frame.assign(y=frame["y"].where(frame["time"] <= cutoff, level * (5 + noise(len(frame), 1))))
    first, second = (
        rows[rows["cutoff"] <= cutoff].drop(columns="y").reset_index(drop=True)
        for rows in (run.predictions, tuned(tmp_path / "b", other, **settings).predictions)
    )
    shared = first.merge(second, on=["unique_id", "cutoff", "ds"])
    assert len(shared) >= len(first) - 21 > 0  # a meter's 6 + 5 + ... + 1 leads past its reset are not scored
    for column in ("champion", "champion-lo-80", "champion-hi-80"):
        np.testing.assert_allclose(shared[f"{column}_x"], shared[f"{column}_y"], rtol=1e-6)
