import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import forecast_pipeline as fp
from forecast_pipeline.models.parameters import weights_of
from forecast_pipeline_tests.samples import QUICK, hourly_load
from forecast_pipeline_tests.serving.models import with_network

VALUES = ["forecast", "lo_80", "hi_80"]


@pytest.fixture(scope="module")
def model():
    return with_network(hourly_load())


def test_a_saved_model_forecasts_the_same_in_a_new_process(model, tmp_path):
    model.save(tmp_path / "model")
    hourly_load().to_parquet(tmp_path / "rows.parquet")
    script = "import forecast_pipeline as fp; fp.load('model').predict('rows.parquet').to_parquet('out')"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, timeout=120)
    expected = model.predict(hourly_load())
    pd.testing.assert_frame_equal(
        pd.read_parquet(tmp_path / "out")[["ds", *VALUES]], expected[["ds", *VALUES]]
    )
    files = (path for path in (tmp_path / "model").rglob("*") if path.is_file())
    assert {path.suffix for path in files} <= {".json", ".safetensors", ".parquet", ".txt"}


def test_a_forecast_from_cut_rows_equals_the_backtest_at_that_cutoff(model):
    frame = hourly_load(600).drop(range(545, 549))
    windows = model.prepare(frame)
    backtest = model.blend(windows, windows.first + 550).point[0]
    np.testing.assert_allclose(model.predict(frame.loc[:549])["forecast"], backtest, rtol=1e-6)


def test_a_forecast_of_times_that_were_trained_on_is_marked(model):
    assert [model.predict(hourly_load(rows)).attrs["in_sample"] for rows in (479, 480)] == [True, False]


def test_any_level_and_bound_can_be_asked_for_after_training(model):
    usual, asked = model.predict(hourly_load()), model.predict(hourly_load(), levels=97.5, upper_bound=105)
    assert (asked["lo_97.5"] <= asked["lo_80"]).all()
    np.testing.assert_allclose(asked["forecast"], usual["forecast"].clip(upper=105))
    assert asked["hi_97.5"].max() == 105
    with pytest.raises(fp.UserError, match="percentages"):
        model.predict(hourly_load(), levels=[0.9])


def test_new_rows_may_be_written_another_way_but_the_task_is_fixed(model):
    frame = hourly_load().rename(columns={"time": "when"})
    frame.loc[3, "load"] = -9999
    forecast = model.predict(frame, time="when", missing_values=[-9999])
    np.testing.assert_allclose(forecast["forecast"], model.predict(hourly_load())["forecast"], rtol=1e-6)
    with pytest.raises(fp.UserError, match="`horizon` is fixed in training"):
        model.predict(hourly_load(), horizon=12)


def test_a_target_in_another_case_is_the_same_series(model):
    rows = hourly_load().tail(150)
    columns = ["unique_id", *VALUES]
    pd.testing.assert_frame_equal(
        model.predict(rows.rename(columns=str.upper))[columns], model.predict(rows)[columns]
    )


def test_rows_in_another_zone_get_the_calendar_of_the_training_rows():
    frame = hourly_load()
    frame["time"] = frame["time"].dt.tz_localize("Asia/Tokyo")
    model = with_network(frame)
    in_utc = model.predict(frame.assign(time=frame["time"].dt.tz_convert("UTC")))
    pd.testing.assert_frame_equal(in_utc[["ds", *VALUES]], model.predict(frame)[["ds", *VALUES]])


def test_rows_of_another_step_are_refused(model):
    frame = hourly_load()
    for step in ("15min", "D"):
        with pytest.raises(fp.UserError, match="resample"):
            model.predict(frame.assign(time=pd.date_range("2023", periods=len(frame), freq=step)))


def test_predicting_leaves_the_callers_rows_as_they_were(model):
    frame = hourly_load()
    frame.loc[470, "load"] = np.nan
    before = frame.copy()
    model.predict(frame)
    pd.testing.assert_frame_equal(frame, before)


def test_recalibrated_intervals_widen_with_the_errors_since_training(model):
    frame = hourly_load(900)
    frame.loc[480:, "load"] += np.random.default_rng(0).normal(0, 15, 420)
    kept, learnt = (model.predict(frame, recalibrate=flag) for flag in (False, True))
    assert ((learnt["hi_80"] - learnt["lo_80"]) > 2 * (kept["hi_80"] - kept["lo_80"])).all()
    assert learnt["forecast"].equals(kept["forecast"])


def test_saving_overwrites_only_on_request_and_only_a_model(model, tmp_path):
    model.save(tmp_path / "model")
    with pytest.raises(fp.UserError, match="already exists"):
        model.save(tmp_path / "model")
    model.save(tmp_path / "model", overwrite=True)
    (tmp_path / "model" / "notes.txt").write_text("mine")
    with pytest.raises(fp.UserError, match="more than a saved model"):
        model.save(tmp_path / "model", overwrite=True)
    assert (tmp_path / "model" / "notes.txt").read_text() == "mine"
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_a_damaged_or_newer_model_is_one_message(model, tmp_path):
    model.save(tmp_path)
    (tmp_path / "anchor.safetensors").write_bytes(b"half")
    with pytest.raises(fp.UserError, match="not a whole saved model"):
        fp.load(tmp_path)
    card = json.loads((tmp_path / "model.json").read_text())
    (tmp_path / "model.json").write_text(json.dumps(card | {"format_version": 3}))
    with pytest.raises(fp.UserError, match="format version 3"):
        fp.load(tmp_path)


def all_weights(model):
    return weights_of(model.anchor) | model.predictors["gwo #0"].weights[0]


def test_an_update_on_a_few_new_rows_moves_the_networks_a_little_and_keeps_the_rest(model):
    before = all_weights(model)
    updated = model.update(hourly_load(560)[460:])
    after = all_weights(updated)
    moved = {name: np.abs(after[name] - before[name]).max(initial=0) for name in before}
    assert 0 < max(moved.values()) < 0.02
    assert not any(moved[name] for name in moved if name.startswith(("linear", "seasonal_profile")))
    assert all(np.array_equal(array, before[name]) for name, array in all_weights(model).items())
    assert (updated.card.version, updated.card.trained_until) == (2, "2023-01-25 07:00:00")
    assert np.array_equal(updated.anchor.learnt.scale, model.anchor.learnt.scale)


def test_an_update_on_all_rows_learns_a_changed_pattern(model):
    frame = hourly_load(1506)
    frame.loc[480:, "load"] += 25 * np.sin(2 * np.pi * np.arange(480, 1506) / 7)
    old, new = (m.predict(frame[:1500])["forecast"] for m in (model, model.update(frame[:1500])))
    truth = frame["load"][1500:].to_numpy()
    assert np.abs(new - truth).mean() < 0.5 * np.abs(old - truth).mean()


def test_an_update_on_a_short_series_of_another_size_takes_its_scale(model, tmp_path):
    frame = hourly_load(126, seed=5)
    frame["load"] *= 50
    model.update(frame[:120]).save(tmp_path)
    forecast = fp.load(tmp_path).predict(frame[:120])
    np.testing.assert_allclose(forecast["forecast"], frame["load"][120:], atol=50 * 12)
    assert (forecast["hi_80"] - forecast["lo_80"]).between(50 * 3, 50 * 20).all()


def test_an_update_needs_some_windows(model):
    with pytest.raises(fp.UserError, match="Too few rows"):
        model.update(hourly_load(20))


def test_a_search_can_start_from_a_saved_model(model, tmp_path):
    model.save(tmp_path)
    tuned = fp.fit(hourly_load(300, seed=3, start="2024-01-01"), **QUICK, init_from=tmp_path)
    assert tuned.card.blueprint.starts_from == {str(tmp_path)}
    assert "gwo" in set(tuned.metrics["model"])
