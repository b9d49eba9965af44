"""Chronos in a run. An oracle stands in for it, but for the one test of the real model."""

import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch

import forecast_pipeline as fp
from forecast_pipeline.forecasters import pretrained
from forecast_pipeline.models.distribution import NORMAL
from forecast_pipeline.stages import contest
from forecast_pipeline.stages.order import materialize
from forecast_pipeline_tests.samples import QUICK, hourly_load
from forecast_pipeline_tests.stages.outputs import tuned

ROWS = hourly_load(1206)
VALUES = ROWS["load"].to_numpy()


@pytest.fixture
def oracle(tmp_path, monkeypatch):
    """Finds where a history ends, and tells what came next, but for some `noise`."""
    own = SimpleNamespace(noise=0.0, asked=0, folder=tmp_path / "weights")
    own.folder.mkdir()
    (own.folder / "model.safetensors").write_text("one")

    def predict_quantiles(histories, horizon, levels):
        own.asked += len(histories)
        ends = [np.abs(VALUES - history[-1].item()).argmin() + 1 for history in histories]
        told = [
            VALUES[end : end + horizon] + np.random.default_rng(end).normal(0, own.noise, horizon)
            for end in ends
        ]
        return [torch.tensor(values[:, None] + own.noise * NORMAL) for values in told], None

    monkeypatch.setattr(
        pretrained, "_pipeline", lambda *_: (SimpleNamespace(predict_quantiles=predict_quantiles), True)
    )
    monkeypatch.setattr(pretrained.Chronos, "cost", lambda *_: 0.5)
    monkeypatch.setattr(contest, "ENOUGH_ORIGINS", 60)
    own.run = lambda **settings: tuned(tmp_path, ROWS[:1200], pretrained=str(own.folder), **settings)
    return own


def test_it_joins_the_champion_and_the_test_origins_are_thinned_for_all(oracle):
    outputs = oracle.run()
    assert outputs.summary("champion")["weights"] == {"chronos": 1.0}
    np.testing.assert_allclose(outputs.forecast["forecast"], VALUES[1200:], rtol=1e-5)
    cutoffs = outputs.predictions["cutoff"].drop_duplicates()
    assert len(cutoffs) == 60 and outputs.predictions.notna().all(axis=None)
    assert cutoffs.diff().max() <= pd.Timedelta(hours=5) and cutoffs.dt.hour.nunique() > 20


def test_a_given_stride_is_kept_exactly(oracle):
    cutoffs = oracle.run(test_stride=2).predictions["cutoff"].drop_duplicates()
    assert cutoffs.tolist() == ROWS["time"][1019:1194:2].tolist()


def test_it_stops_early_where_it_would_get_no_weight(oracle):
    oracle.noise = 30.0
    outputs = oracle.run()
    assert (
        oracle.asked == contest.PROBE
        and "times linear's" in outputs.summary("champion")["left_out"]["chronos"]
    )
    assert outputs.predictions["cutoff"].nunique() == 175


def test_other_weights_under_the_same_name_are_not_answered_from_the_cache(oracle):
    dataset = oracle.run().dataset
    assert materialize(dataset, "chronos").cached
    (oracle.folder / "model.safetensors").write_text("other")
    assert not materialize(dataset, "chronos").cached


@pytest.mark.parametrize("noise", [0.0, 2.5], ids=["alone", "blended"])
@pytest.mark.parametrize(
    "fate", [shutil.rmtree, lambda folder: (folder / "model.safetensors").write_text("other")]
)
def test_without_its_weights_a_model_forecasts_from_the_rest_and_says_so(oracle, noise, fate):
    oracle.noise = noise
    model = oracle.run().model
    assert not model.predict(ROWS[:1200])["fallback"].any()
    fate(oracle.folder)
    forecast = model.predict(ROWS[:1200])
    assert forecast["fallback"].all() and "chronos is missing" in forecast.attrs["fallback_reasons"]["load"]
    np.testing.assert_allclose(forecast["forecast"], VALUES[1200:], atol=10)
    assert (forecast["hi_80"] - forecast["lo_80"]).between(2, 20).all()


def test_the_export_is_the_best_blend_without_it_and_has_scores_of_its_own(oracle, tmp_path):
    oracle.noise = 2.5
    outputs = oracle.run(horizon=2)
    model, scores = outputs.model, outputs.metrics["rmse"]
    assert scores["champion"] < scores["exported"] < scores["seasonal_naive"]
    with pytest.warns(UserWarning, match="cannot hold 'chronos'"):
        model.export_onnx(tmp_path / "m.onnx")
    (values,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(
        None, model.onnx_inputs(ROWS[:1200])["load"]
    )
    np.testing.assert_allclose(values[0], model.exported().predict(ROWS[:1200])["forecast"], rtol=1e-5)


def test_offline_the_run_goes_on_and_the_report_says_so(tmp_path):
    outputs = tuned(tmp_path, hourly_load(), pretrained="nobody/has-this")
    assert "could not be downloaded" in materialize(outputs.dataset, "comparison_report").summary["verdict"]
    assert outputs.forecast["forecast"].notna().all() and not materialize(outputs.dataset, "chronos").cached


def test_the_download_is_announced_with_its_size_before_it_starts(monkeypatch, capsys):
    def download(model, allow_patterns, dry_run=False):
        if dry_run:
            return [SimpleNamespace(file_size=123_400_000)]
        assert "123 MB" in capsys.readouterr().err
        raise OSError("announced")

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    with pytest.raises(pretrained.Unavailable) as caught:
        pretrained.Chronos(pretrained="a/model").prepared(lambda text: print(text, file=sys.stderr))
    assert str(caught.value.__cause__) == "announced"


def test_switched_off_it_asks_no_server(monkeypatch):
    monkeypatch.setattr(pretrained.Chronos, "prepared", lambda *_: pytest.fail("it was prepared"))
    assert "chronos" not in set(fp.fit(hourly_load(), **QUICK).metrics["model"])


REAL = """
import numpy as np, pandas as pd, forecast_pipeline as fp
random = np.random.default_rng(0)
sale = random.random(207) < 0.3
rows = pd.DataFrame({"day": pd.date_range("2023", periods=207), "sale": 1.0 * sale})
rows["units"] = (100 + 50 * sale + random.normal(0, 2, 207)) * np.where(rows.index < 200, 1, np.nan)
model = fp.fit(rows, target="units", future_covariates=["sale"], horizon=7, trials=1, steps=6, lookback=14,
               finalists=1, confirm_seeds=1, workers=1, test_stride=4, forecasters={"theta": False})
print(model.metrics.set_index("model")["rmse"].get("chronos"))
"""


def test_the_real_model_takes_part_by_default_and_uses_a_covariate():
    online = {name: value for name, value in os.environ.items() if name != "HF_HUB_OFFLINE"}
    done = subprocess.run(
        [sys.executable, "-c", REAL], env=online, capture_output=True, text=True, check=True
    )
    if "could not be downloaded" in done.stderr:
        pytest.skip("Chronos-2 could not be downloaded")
    assert float(done.stdout) < 6  # without the covariate it could not be below 22
