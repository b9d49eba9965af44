import asyncio
import subprocess
import sys
import tempfile

import numpy as np
import pandas as pd
import pytest

import forecast_pipeline as fp
from forecast_pipeline_tests.samples import QUICK, hourly_load


def test_fit_leaves_no_files_and_gives_the_test_scores(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    frame = hourly_load()
    model = fp.fit(frame, **QUICK | {"horizon": np.int64(1), "levels": (95,)})
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
    persistence = np.sqrt(np.mean(frame["load"].diff()[408:] ** 2))
    assert model.metrics.set_index("model")["rmse"]["naive"] == pytest.approx(persistence, rel=1e-5)
    model.save("model")
    pd.testing.assert_frame_equal(fp.load("model").metrics, model.metrics)
    assert "hi_95" in model.predict(frame)


def test_a_dataframe_with_a_time_index_and_odd_columns_fits_as_its_file_does(tmp_path):
    frame = hourly_load()
    frame.to_csv(tmp_path / "load.csv", index=False)
    odd = frame.set_index("time").rename_axis(None).assign(note=["x", 3, None] * 160)
    odd[7] = "seven"
    from_frame = fp.fit(odd, target="load", **QUICK).predict(odd)
    from_file = fp.fit(tmp_path / "load.csv", **QUICK).predict(tmp_path / "load.csv")
    np.testing.assert_allclose(from_frame["forecast"], from_file["forecast"], rtol=1e-5)


def test_fit_warns_when_its_scores_assume_perfect_weather():
    frame = hourly_load().assign(t=np.random.default_rng(0).normal(size=480))
    with pytest.warns(UserWarning, match="perfect weather"):
        fp.fit(frame, future_covariates="t", **QUICK)


def test_a_script_without_a_main_guard_runs_once_on_two_workers_and_without_dagster(tmp_path):
    hourly_load().to_csv(tmp_path / "load.csv", index=False)
    (tmp_path / "script.py").write_text(
        "import sys, forecast_pipeline as fp\n"
        f"model = fp.fit('load.csv', **{QUICK | {'workers': 2}})\n"
        "print(len(model.predict('load.csv')), 'dagster' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, timeout=300)
    assert (done.stdout.split(), done.stderr) == ([b"6", b"False"], b"")


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_run_keeps_a_dataframe_as_a_dataset_also_inside_a_notebooks_event_loop(tmp_path):
    seen = []

    async def cell():
        return fp.run(hourly_load(), project=tmp_path, progress=seen.append, **QUICK)

    result = asyncio.run(cell())
    assert (result.name, result.report) == ("load", tmp_path / "output/load/report.html")
    assert result.report.exists() and result.champion_deployed and result.verdict
    assert max(progress.done for progress in seen) == QUICK["trials"]
    errors = result.test_predictions["champion"] - result.test_predictions["y"]
    assert result.metrics.set_index("model")["mae"]["champion"] == pytest.approx(errors.abs().mean())
    np.testing.assert_allclose(result.model.predict(hourly_load())["forecast"], result.forecast["forecast"])
    assert fp.inspect("load", project=tmp_path)["observed"] == 480
    assert (
        fp.predict("load", hourly_load(490), project=tmp_path)["cutoff"][0] == hourly_load(490)["time"].max()
    )

    with pytest.raises(fp.UserError, match="Too few rows"):
        fp.run(hourly_load(10), project=tmp_path, **QUICK)
    assert fp.inspect("load", project=tmp_path)["observed"] == 480


def test_a_dataframe_never_replaces_a_users_file(tmp_path):
    (tmp_path / "data").mkdir()
    hourly_load().to_parquet(tmp_path / "data/load.parquet")
    with pytest.raises(fp.UserError, match="already stands for"):
        fp.run(hourly_load(300), project=tmp_path, **QUICK)
    assert len(pd.read_parquet(tmp_path / "data/load.parquet")) == 480


@pytest.mark.parametrize("call", [fp.fit, fp.run, fp.inspect])
def test_wrong_arguments_are_user_errors(call, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(fp.UserError, match="to_frame"):
        call(hourly_load()["load"])
    with pytest.raises(fp.UserError, match="Did you mean 'horizon'"):
        call(hourly_load(), horizont=3)
    with pytest.raises(fp.UserError, match="the DataFrame has no column 'power'"):
        call(hourly_load(), target="power")
    assert not list(tmp_path.iterdir())
